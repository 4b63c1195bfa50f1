-- A large query that is read by key is not run through for each chunk, whatever it does.
\ir include/steps.sql
SELECT no_plan();

-- Over 32 MB, and with no statistics
CREATE TABLE item WITH (fillfactor = 10, autovacuum_enabled = off)
AS SELECT id, id / 3 AS family, id * 7919 % 1000 AS n, repeat('x', 700) AS filler FROM generate_series(1, 6000) id;
ALTER TABLE item ADD PRIMARY KEY (id);
CREATE INDEX ON item (family);
CREATE TABLE target (id int, n bigint);

CREATE FUNCTION rows_read() RETURNS numeric
RETURN (SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
	WHERE oid = 'item'::regclass OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = 'item'::regclass));

CREATE FUNCTION way(job text) RETURNS text
RETURN (SELECT CASE WHEN reader_state ? 'select' THEN 'once' ELSE 'by key' END
	FROM batch_catalog.step_execution WHERE execution_id = batch.last_execution(job));

-- Each row would be read up to 120 times.
CREATE FUNCTION reads_little(query text, expected_way text, label text, reader jsonb = NULL)
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	before numeric;
BEGIN
	TRUNCATE target;
	CALL define_step('large', coalesce(reader, batch.query_reader(query, key => '{id}')),
		batch.table_writer('target'), 'chunk_size => 50');
	before := rows_read();
	PERFORM batch.test_run('large');
	RETURN NEXT ok((rows_read() - before) / 6000 BETWEEN 1 AND 10, label || ' reads each row a few times');
	RETURN NEXT is(way('large'), expected_way, expected_way);
	RETURN NEXT bag_eq('TABLE target', query, 'and gives its rows');
END $$;

SELECT reads_little('SELECT id, n FROM item WHERE n > 5', 'by key', 'a plain query');
SELECT reads_little('SELECT id, n FROM item ORDER BY n', 'by key', 'a query that sorts');
SELECT reads_little('SELECT family AS id, sum(n) AS n FROM item GROUP BY 1', 'by key', 'one that aggregates');
SELECT reads_little('SELECT i.id, s.n FROM item i, LATERAL (SELECT max(n) AS n FROM item WHERE id = i.id + 1) s',
	'by key', 'one whose subquery does');
SELECT reads_little('SELECT item.id, k AS n FROM generate_series(5001, 6100) k LEFT JOIN item ON id = k ORDER BY 2',
	'by key', 'one with keys that its table lacks');
SELECT reads_little('SELECT id, sum(n) OVER (ORDER BY id) AS n FROM item', 'once', 'a running sum');
SELECT reads_little('SELECT id + 1 AS id, n FROM item', 'once', 'a computed key');
SELECT reads_little('SELECT n AS id, count(*) AS n FROM item GROUP BY item.n', 'once', 'a key with no index');
SELECT reads_little('SELECT id, n FROM item UNION ALL SELECT family, n FROM item', 'by key', 'a union');

CREATE VIEW summed AS SELECT family AS id, sum(n) AS n FROM item GROUP BY 1;
SELECT reads_little('TABLE summed', 'by key', 'a view', batch.table_reader('summed', key => '{id}'));
SELECT reads_little('SELECT id, n FROM item WHERE n > 0', 'by key', 'a filter that aggregates',
	batch.table_reader('item', 'id, n', 'n > (SELECT min(k) FROM generate_series(0, 9) k)'));

TRUNCATE target;
CALL attempt_step('shared', batch.table_reader('summed', key => '{id}'), batch.table_writer('target'),
	'chunk_size => 100, workers => 2');
SELECT bag_eq('TABLE target', 'TABLE summed', 'workers share such a view');
TRUNCATE target;
CALL attempt_step('divided', batch.table_reader('summed', key => '{id}'), batch.table_writer('target'),
	'chunk_size => 100, grid_size => 3');
SELECT bag_eq('TABLE target', 'TABLE summed', 'and so do partitions');
TRUNCATE target;
CALL attempt_step('computed', batch.query_reader('SELECT id + 1 AS id, n FROM item', key => '{id}'),
	batch.table_writer('target'), 'grid_size => 3');
SELECT bag_eq('TABLE target', 'SELECT id + 1, n FROM item', 'which go by key even where that repeats work');

CALL attempt_step('locked', batch.query_reader('SELECT id, n FROM item WHERE id < 900 ORDER BY n', key => '{id}'),
	batch.sql_writer('UPDATE item SET n = -1 - items.n FROM items WHERE item.id = items.id'), 'chunk_size => 70');
SELECT is(count(*), 899::bigint, 'locked rows are each changed once') FROM item WHERE n < 0;

SELECT * FROM finish();
