-- Several workers on tables give the result of one, or are refused.
\ir include/workers.sql
SELECT no_plan();

CREATE TABLE original AS
SELECT id, nullif(id / 7, 3) AS grp, pick(0, 99) AS n, md5(id::text) AS tag
FROM generate_series(1, 4000) id WHERE id < 2000 OR random() < 0.7;
CREATE TABLE source (LIKE original, PRIMARY KEY (id), UNIQUE (tag));
CREATE INDEX ON source (grp);
CREATE TABLE target (id int PRIMARY KEY, grp int, n int CHECK (n <> 13), tag text);
CREATE TABLE total (grp int UNIQUE NULLS NOT DISTINCT, n bigint);

\set fresh '''TRUNCATE source, target, total; INSERT INTO source TABLE original'''

-- Readers

CREATE FUNCTION copy(reader text, options text = 'chunk_size => NULL') RETURNS text
RETURN format($$add_step(@, batch.%s, batch.table_writer('target'), skip_limit => 9999, %s)$$, reader, options);

CALL compare('by key', :fresh, copy($$table_reader('source')$$));
CALL compare('by key, fixed chunks', :fresh, copy($$table_reader('source')$$, 'chunk_size => 61'));
CALL compare('by a text key', :fresh, copy($$table_reader('source', key => '{tag}')$$));
CALL compare('by a repeated key with NULLs', :fresh, copy($$table_reader('source', key => '{grp}', lock => true)$$));
CALL compare('a query by key', :fresh, copy($$query_reader('TABLE source', key => '{grp,id}')$$, 'chunk_size => 200'));
CALL compare('a stored result', :fresh, copy($$query_reader('TABLE source ORDER BY id')$$));
CALL compare('a queue', :fresh, copy($$queue_reader('source')$$), 'TABLE target UNION ALL TABLE source');
SELECT verdicts(format('COMPLETED | %s | %%', digest('TABLE original EXCEPT SELECT * FROM original WHERE n = 13')));

CALL compare('a filter', :fresh, copy($$table_reader('source', filter => 'n % 5 <> 0')$$, 'chunk_size => 100'));
CALL compare('groups that are skipped whole', :fresh, copy($$table_reader('source', group_by => '{grp}')$$));
SELECT verdicts();

CREATE FUNCTION summing(reader text) RETURNS text
RETURN format($$add_step(@, batch.%s, batch.table_writer('total'), chunk_size => 100,
	processor => 'SELECT grp, sum(n) AS n FROM items GROUP BY grp')$$, reader);

CALL compare('sums of groups', :fresh, summing($$table_reader('source', group_by => '{grp}')$$), 'TABLE total');
CALL compare('sums of stored groups', :fresh,
	summing($$query_reader('TABLE source ORDER BY grp', group_by => '{grp}')$$), 'TABLE total');
SELECT verdicts(format('COMPLETED | %s | %%', digest('SELECT grp, sum(n) FROM original GROUP BY grp')));

-- Writers

CALL compare('every chunk upserts the same keys', :fresh, $$add_step(@, batch.table_reader('source'),
	batch.table_writer('total', on_conflict => 'update'), processor => 'SELECT n AS grp, id AS n FROM items',
	chunk_size => 150)$$, 'TABLE total');
SELECT verdicts(format('COMPLETED | %s | %%', digest('SELECT n, max(id) FROM original GROUP BY n')));

CALL compare('every chunk adds to one row', :fresh || '; INSERT INTO total VALUES (0, 0)',
	$$add_step(@, batch.table_reader('source'),
		batch.sql_writer('UPDATE total SET n = (n * 31 + (SELECT sum(id) FROM items)) % 1000003'),
		chunk_size => 150)$$, 'TABLE total');
CALL compare('a writer that updates the rows of its chunk', :fresh, $$add_step(@, batch.table_reader('source'),
	batch.sql_writer('UPDATE source SET n = items.n + 1 FROM items WHERE source.id = items.id'))$$, 'TABLE source');
CALL compare('repeatable read', :fresh,
	copy($$table_reader('source')$$, $$chunk_size => 200, settings => '{default_transaction_isolation=repeatable read}'$$));

CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree);
CALL compare('parents in earlier and in later chunks', 'TRUNCATE tree', $$add_step(@,
	batch.query_reader('SELECT id, (id * 7) % 20 * 100 + 1 AS parent FROM original WHERE id % 100 <> 1
		UNION ALL SELECT id, NULL FROM original WHERE id % 100 = 1 ORDER BY id'),
	batch.table_writer('tree'), chunk_size => 200)$$, 'TABLE tree');
SELECT verdicts();

SELECT format($$add_step(@, batch.table_reader('source'), batch.csv_writer(%L, if_exists => 'replace'))$$,
		scratch_path('out.csv')) AS export,
	format('SELECT pg_read_file(%L)', scratch_path('out.csv')) AS exported,
	format('SELECT pg_read_file(%L)', save_query('copied.csv', 'TABLE original ORDER BY id')) AS copied \gset
CALL compare('a file keeps the order', :fresh, :'export', :'exported');
SELECT verdicts(format('COMPLETED | %s | %%', digest(:'copied')));

-- DML steps

CREATE FUNCTION dml(command text, options text = 'chunk_size => NULL') RETURNS text
RETURN format('add_dml_step(@, %L, %s)', command, options);

CALL compare('UPDATE', :fresh, dml('UPDATE source SET n = n + 1 WHERE n < 50'), 'TABLE source');
CALL compare('UPDATE by a repeated key', :fresh,
	dml('UPDATE source SET n = n + 1 WHERE n < 50', $$key => '{grp}', chunk_size => 90$$), 'TABLE source');
SELECT verdicts(format('COMPLETED | %s | %%', digest('SELECT id, grp, n + (n < 50)::int, tag FROM original')));

CALL compare('DELETE', :fresh, dml('DELETE FROM source WHERE n < 50'), 'TABLE source');
SELECT verdicts(format('COMPLETED | %s | %%', digest('SELECT * FROM original WHERE n >= 50')));

CALL compare('a move that skips', :fresh,
	dml('WITH moved AS (DELETE FROM source RETURNING *) INSERT INTO target TABLE moved', 'skip_limit => 9999'),
	'SELECT true, * FROM target UNION ALL SELECT false, * FROM source');
SELECT verdicts(format('COMPLETED | %s | %%', digest('SELECT n <> 13, * FROM original')));

-- An index is as full as after one INSERT.

CREATE TABLE serial (id int PRIMARY KEY, n int);
CALL fill('many', 30000);
SELECT batch.drop_job('shared') \gset
CALL attempt_shared($$add_step(@, batch.table_reader('many'), batch.table_writer('serial'), chunk_size => 200)$$, 5);
SELECT is(outcome('shared') || ' ' || count(*), 'COMPLETED 30000', 'ascending keys are loaded') FROM serial;
SELECT cmp_ok(pg_indexes_size('serial')::numeric, '<=', pg_indexes_size('many') * 1.02,
	'and their index is no larger for the workers');

-- While the step runs

TRUNCATE source, target;
INSERT INTO source SELECT * FROM original WHERE n <> 13;
CALL define_step('tuned', batch.table_reader('source'), batch.table_writer('target'),
	$$chunk_size => 100, pause_when => 'gate_after(1) OR (SELECT count(*) > 100 AND company(3) FROM target)'$$);
SELECT setval('arrivals', 0) \gset
CALL start_to_gate('tuned');
SELECT batch.tune('tuned', workers => 3) \gset
CALL finish_from_gate();
SELECT is(concat_ws(' ', outcome('tuned'), last_value, digest('TABLE target')), 'COMPLETED 3 ' || digest('TABLE source'),
	'tune brings in workers') FROM arrivals;

-- Whoever has written pauses for good, and the second chunk fails.
CREATE TABLE writer (pid int);
CALL attempt_step('paused', batch.table_reader('source'),
	batch.sql_writer('INSERT INTO writer SELECT pg_backend_pid() / (min(id) < 50)::int FROM items'),
	$$chunk_size => 100, workers => 2, pause_when => 'pg_backend_pid() IN (TABLE writer)'$$);
SELECT is(outcome('paused'), 'FAILED 22012', 'one worker''s failure does not wait for the end of another''s pause');

-- Refusals

CREATE FUNCTION defining(step text) RETURNS text
RETURN format($$SELECT batch.create_job('refused'), batch.%s$$, replace(step, '@', $$'refused', 'step'$$));

SELECT throws_like(defining(step), 'cannot use several workers for a step that both reads and writes table%', label)
FROM (VALUES
	('a processor that reads the target', copy($$table_reader('source')$$,
		$$workers => 2, processor => 'SELECT * FROM items WHERE n NOT IN (SELECT n FROM target)'$$)),
	('a check that does', copy($$table_reader('source')$$,
		$$workers => 2, checks => ARRAY['n NOT IN (SELECT n FROM target)']$$)),
	('a filter that does', copy($$table_reader('source', filter => 'n NOT IN (SELECT n FROM target)')$$, 'workers => 2')),
	('MERGE', $$add_step(@, batch.table_reader('source'), batch.sql_writer('MERGE INTO total USING items
		ON total.grp = items.grp WHEN NOT MATCHED THEN INSERT VALUES (items.grp, 0)'), workers => 2)$$)
) _ (label, step);
SELECT throws_ok(defining(copy($$table_reader('source')$$, 'workers => 0')), '22023', NULL, 'no workers');
SELECT throws_ok(defining($$add_tasklet(@, 'SELECT', workers => 2)$$), '22023',
	'a tasklet takes workers only with a partitioner or a grid_size', 'a tasklet that has nothing to share');

SELECT finish();
