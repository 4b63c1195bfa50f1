-- Items that are in order are not sorted again, and give what core gives for the whole table.
\ir include/loading.sql
\ir include/steps.sql
SELECT no_plan();

CREATE TABLE entry AS
SELECT id, nullif(pick(0, 60), 7) AS account, nullif(pick(0, 3), 0) AS kind,
	(ARRAY['a', 'B', 'b', 'é', 'Z', NULL])[pick(1, 6)]::varchar AS label, pick(-99, 99) / 4.0 AS amount
FROM generate_series(1, 1500) id ORDER BY random();
ALTER TABLE entry ADD PRIMARY KEY (id);

CREATE PROCEDURE compare(group_by text[], processor text, options text = 'chunk_size => 200',
	INOUT verdict text = NULL)
LANGUAGE plpgsql AS $$
DECLARE
	oracle text := 'WITH items AS MATERIALIZED (TABLE entry) ' || processor;
BEGIN
	EXECUTE format('DROP TABLE IF EXISTS outcome; CREATE TABLE outcome AS %s WITH NO DATA', oracle);
	CALL attempt_step('groups', batch.table_reader('entry', group_by => group_by), batch.table_writer('outcome'),
		format('processor => %L, %s', processor, options));
	verdict := bag_eq('TABLE outcome', oracle, seeded(processor));
END $$;

CREATE PROCEDURE compare_all(INOUT verdicts text = NULL) LANGUAGE plpgsql AS $$
DECLARE
	test record;
	verdict text;
BEGIN
	FOR test IN VALUES
		('{account}'::text[], 'SELECT account, sum(amount), count(DISTINCT label) FROM items GROUP BY 1'),
		('{account}', 'SELECT account FROM items WHERE amount > 20 GROUP BY 1 HAVING count(*) > 2'),
		('{account}', 'SELECT account, max(id) FROM items GROUP BY 1 ORDER BY 1 DESC'),
		('{account}', 'SELECT account, kind, min(label) FROM items GROUP BY 1, 2'),
		('{account}', 'SELECT DISTINCT ON (account) * FROM items ORDER BY account, id'),
		('{account}', 'SELECT DISTINCT ON (account) * FROM items ORDER BY account NULLS FIRST, id DESC'),
		('{account}', 'SELECT id, sum(amount) OVER (PARTITION BY account ORDER BY id) FROM items'),
		('{account}', 'SELECT id, lag(label) OVER (PARTITION BY account ORDER BY -id) FROM items'),
		('{label, kind}', 'SELECT label, kind, avg(amount) FROM items GROUP BY 1, 2'),
		('{label, kind}', 'SELECT kind, label, avg(amount) FROM items GROUP BY 1, 2')
	LOOP
		CALL compare(test.column1, test.column2, verdict => verdict);
		verdicts := concat_ws(E'\n', verdicts, verdict);
	END LOOP;
END $$;

SET client_min_messages = warning;
CALL compare_all();
CREATE INDEX ON entry (account, id);
CREATE INDEX ON entry (label, kind, id);
CALL compare_all();

CALL compare('{account}', 'SELECT account, sum(amount) FROM items GROUP BY 1', 'chunk_size => 30, workers => 2');
CALL compare('{account}', 'SELECT account FROM items GROUP BY 1 HAVING account % 2 = 0');
SELECT is(filter_count, read_count - write_count, 'what a group does not yield is filtered') FROM steps('groups');

CREATE TABLE total (account int, ids int[]);
CALL attempt_step('failing', batch.table_reader('entry', group_by => '{account}'), batch.table_writer('total'),
	$$skip_limit => -1, processor => 'SELECT account + 0 / (account % 20) AS account,
		array_agg(id + 0 / (id % 500)) AS ids FROM items GROUP BY account'$$);
SELECT bag_eq('TABLE total', $$SELECT account, array_agg(id ORDER BY id) FROM entry GROUP BY 1
	HAVING (account % 20 = 0) IS NOT TRUE AND bool_and(id % 500 > 0)$$, 'only the groups that fail are skipped');

TRUNCATE total;
CALL attempt_step('renamed', batch.table_reader('entry', 'id, kind AS account', group_by => '{account}'),
	batch.table_writer('total'),
	$$chunk_size => 9999, processor => 'SELECT account, array_agg(id ORDER BY id) AS ids FROM items GROUP BY 1'$$);
SELECT bag_eq('TABLE total', 'SELECT kind, array_agg(id ORDER BY id) FROM entry GROUP BY 1',
	'items that are out of order are sorted');

-- A sort of one of these groups would need a temporary file.
CREATE TABLE large (id int PRIMARY KEY, account int);
INSERT INTO large SELECT id, id % 3 FROM generate_series(1, 15000) id;
CREATE INDEX ON large (account, id);
TRUNCATE total;
CALL attempt_step('large', batch.table_reader('large', group_by => '{account}'), batch.table_writer('total'),
	$$settings => '{work_mem=64kB, temp_file_limit=0}',
	processor => 'SELECT account, array_agg(id) AS ids FROM items GROUP BY account'$$);
SELECT bag_eq('TABLE total', 'SELECT account, array_agg(id ORDER BY id) FROM large GROUP BY 1',
	'groups that an index has in order are never sorted');

SELECT * FROM finish();
