-- Partitions, by a partitioner and by a grid.
\ir include/steps.sql
SELECT no_plan();

CREATE FUNCTION parts(job text) RETURNS text
RETURN (SELECT string_agg(format('%s:%s:%s', split_part(step_name, ':', 2), status, write_count), ' ' ORDER BY step_name)
		FROM steps(job) WHERE parent_id IS NOT NULL);

CREATE FUNCTION parent(job text) RETURNS text
RETURN (SELECT concat_ws(' ', exit_code, read_count, write_count, read_skip_count) FROM steps(job) WHERE parent_id IS NULL);

-- Five files, five partitions, one table

CREATE TABLE sale (id int PRIMARY KEY, n int, file text, pid int DEFAULT pg_backend_pid());
CREATE FUNCTION put_sales(file int, is_bad text = 'false') RETURNS text
RETURN put(format('sales_%s.csv', file), E'id,n\n' || regexp_replace(records(10, is_bad), '(\S+) ?', file || E'0\\1\n', 'g'));
SELECT count(put_sales(file)) FROM generate_series(1, 5) file \gset

CREATE PROCEDURE define_sales(options text) LANGUAGE plpgsql AS $$
BEGIN
	CALL define_step('sales', batch.csv_reader('{path}', columns => 'id int, n int'), batch.table_writer('sale'),
		format($o$partitioner => %L, chunk_size => 3, processor => 'SELECT *, partition.name AS file FROM items', %s$o$,
			format('SELECT * FROM batch.files(%L)', current_setting('test.scratch') || '/sales_*.csv'), options));
END $$;

CALL define_sales($$workers => 3, pause_when => 'NOT gate()'$$);
CALL close_gate();
SELECT batch.start('sales') \gset
CALL await_gate(3);
SELECT is(parts('sales'), 'sales_1.csv:STARTED:0 sales_2.csv:STARTED:0 sales_3.csv:STARTED:0',
	'as many partitions run at once as there are workers');
CALL finish_from_gate();
SELECT is(parts('sales'), (SELECT string_agg(format('sales_%s.csv:COMPLETED:10', i), ' ') FROM generate_series(1, 5) i),
	'each has a step execution');
SELECT is(parent('sales'), 'COMPLETED 50 50 0', 'whose counters the parent sums');
SELECT is((latest('sales')).write_count, 50::bigint, 'and the history counts once');
SELECT is(count(*) FILTER (WHERE file = format('sales_%s.csv', left(id::text, 1))) || ' ' || count(DISTINCT pid), '50 3',
	'each row has the values of its partition, and three processes wrote them') FROM sale;

-- One fails, and is restarted alone

TRUNCATE sale;
SELECT put_sales(2, 'id = 8') \gset
CALL define_sales('workers => 2');
CALL attempt('sales');
SELECT is(parts('sales'), 'sales_1.csv:COMPLETED:10 sales_2.csv:FAILED:6 sales_3.csv:COMPLETED:10 '
	'sales_4.csv:COMPLETED:10 sales_5.csv:COMPLETED:10', 'a failure does not stop the other partitions');
SELECT is(outcome('sales') || ' ' || (latest('sales')).failed_step, 'FAILED 22P02 sales:sales_2.csv',
	'the job fails with its error');
SELECT is(skips('sales'), '9:read:22P02:fatal', 'and its item');

SELECT put_sales(2), put_sales(6) \gset
CALL define_sales('workers => 4');
CALL attempt('sales');
SELECT is(outcome('sales') || ' ' || parts('sales'), 'COMPLETED sales_2.csv:COMPLETED:4',
	'a restart runs only the rest of that one, and takes no new list');
SELECT is(count(*), 50::bigint, 'which completes the table') FROM sale;

TRUNCATE sale;
SELECT put_sales(2, 'id = 8'), put_sales(4, 'id = 1') \gset
CALL define_sales('workers => 2, skip_limit => 1');
CALL attempt('sales');
SELECT is(parent('sales'), 'COMPLETED WITH SKIPS 58 58 2', 'each partition has its own skip limit');

-- A stop

TRUNCATE sale;
CALL define_sales($$workers => 2, skip_limit => 1, pause_when => 'EXISTS (SELECT FROM sale WHERE file = partition.name) AND NOT gate()'$$);
CALL close_gate();
SELECT batch.start('sales') \gset
CALL await_gate(2);
SELECT batch.stop('sales', immediate => true) \gset
CALL await_idle();
CALL open_gate();
SELECT is(outcome('sales') || ' ' || parts('sales'), 'STOPPED sales_1.csv:STOPPED:3 sales_2.csv:STOPPED:3',
	'a stop reaches every partition that runs, and starts no other');
CALL attempt('sales');
SELECT is(outcome('sales') || ' ' || count(*), 'COMPLETED 58', 'and they all resume') FROM sale;

-- Tasklets, and the values of a partition

CREATE TABLE seen (name text, day date, tags int[]);
CREATE TABLE wanted AS SELECT * FROM (VALUES ($$it's$$, date '2027-01-31', '{1,2}'::int[]), ('b:c', NULL, NULL)) _ (name, day, tags);
CALL define_command('tasklet', 'values', 'INSERT INTO seen VALUES (partition.name, partition.day, partition.tags)',
	$$workers => 2, partitioner => 'TABLE wanted'$$);
CALL attempt('values');
SELECT is(rows_of('seen'), rows_of('wanted'), 'the values of a partition keep their types, and NULL');

TRUNCATE seen;
CALL define_command('tasklet', 'numbered',
	'INSERT INTO seen VALUES (partition.name, NULL, ARRAY[partition.number, partition.grid_size])', 'grid_size => 2');
CALL attempt('numbered');
SELECT is(rows_of('seen'), '(partition0,,"{0,2}") (partition1,,"{1,2}")', 'a grid numbers its partitions');

CALL define_command('tasklet', 'halved', 'SELECT 1 / partition.number', 'grid_size => 2');
CALL attempt('halved');
CALL define_command('tasklet', 'halved', 'SELECT');
CALL attempt('halved');
SELECT is(outcome('halved'), 'FAILED 55000', 'a tasklet does not do the work of its finished partitions again');

CREATE PROCEDURE attempt_list(partitioner text) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch.drop_job('list', if_exists => true);
	CALL define_command('tasklet', 'list', 'SELECT', format('partitioner => %L', partitioner));
	CALL attempt('list');
END $$;

CALL attempt_list('SELECT 1 AS name WHERE false');
SELECT is(path_taken('list'), 'list:COMPLETED', 'with no partition, the step completes');
CALL attempt_list('SELECT unnest(ARRAY[1, 2, 1]) AS name');
SELECT is((latest('list')).message || ', ' || path_taken('list'), 'more than one partition is named "1", list:FAILED',
	'a repeated name fails it before any has run');
CALL attempt_list('SELECT NULL::text AS name');
SELECT is(outcome('list'), 'FAILED 42602', 'and so does NULL');

SELECT throws_ok(format($$CALL define_command('tasklet', 'refused', %L, %L)$$, command, options), code, NULL, label)
FROM (VALUES
	('SELECT', $$partitioner => 'SELECT 1 AS a', grid_size => 2$$, '22023', 'a partitioner and a grid'),
	('SELECT', 'grid_size => 0', '22023', 'an empty grid'),
	('SELECT', $$partitioner => 'DELETE FROM seen'$$, '42601', 'a partitioner that is no SELECT'),
	('SELECT partition.b', $$partitioner => 'SELECT 1 AS a'$$, '42P02', 'a value that the partitioner lacks')
) _ (command, options, code, label);

-- A grid

CREATE TABLE source AS SELECT id * id AS id, id AS n FROM generate_series(1, 100) id;
ALTER TABLE source ADD PRIMARY KEY (id);
CREATE TABLE target (id int PRIMARY KEY, n int CONSTRAINT lucky CHECK (n <> 63));
CALL attempt_step('grid', batch.table_reader('source'), batch.table_writer('target'),
	'grid_size => 4, workers => 2, chunk_size => 10');
SELECT is(parts('grid'), 'partition0:COMPLETED:25 partition1:COMPLETED:25 partition2:FAILED:10 partition3:COMPLETED:25',
	'a grid cuts sparse keys into equal ranges');
ALTER TABLE target DROP CONSTRAINT lucky;
CALL attempt_step('grid', batch.table_reader('source'), batch.table_writer('target'), 'chunk_size => 10');
SELECT is((latest('grid')).message, 'cannot continue the step without its partitions', 'which a restart needs');
CALL attempt_step('grid', batch.table_reader('source'), batch.table_writer('target'), 'grid_size => 7');
SELECT is(parts('grid'), 'partition2:COMPLETED:15', 'and keeps, whatever grid_size says by then');
SELECT is(rows_of('target'), rows_of('source'), 'so each row is copied once');

TRUNCATE target;
ALTER TABLE target ADD CONSTRAINT lucky CHECK (n <> 63);
CALL attempt_step('late', batch.table_reader('source'), batch.table_writer('target'), 'chunk_size => 10');
CALL attempt_step('late', batch.table_reader('source'), batch.table_writer('target'), 'grid_size => 2, skip_limit => -1');
SELECT is(outcome('late') || ' ' || count(*), 'FAILED 55000 60', 'a step that began whole is not partitioned later')
FROM target;
ALTER TABLE target DROP CONSTRAINT lucky;

CALL attempt_dml('bump', 'UPDATE target SET n = n + 1000', 'grid_size => 7, workers => 3, chunk_size => 4');
SELECT is(parent('bump') || ' ' || count(*), 'COMPLETED 60 60 0 60', 'a DML step changes each row once')
FROM target WHERE n BETWEEN 1001 AND 1060;

CREATE TABLE repeated AS SELECT nullif(id / 40, 2) AS id, id AS n FROM generate_series(1, 100) id;
CREATE INDEX ON repeated (id);
CREATE TABLE copied (LIKE repeated);
CALL attempt_step('repeated', batch.table_reader('repeated', key => '{id}'), batch.table_writer('copied'), 'grid_size => 50');
SELECT is(rows_of('copied'), rows_of('repeated'), 'equal keys and NULLs are in one partition');

TRUNCATE copied;
CALL attempt_step('queue', batch.queue_reader('repeated'), batch.table_writer('copied'),
	'grid_size => 3, workers => 3, chunk_size => 5');
SELECT is(count(*) || ' ' || count(DISTINCT n) || rows_of('repeated'), '100 100', 'partitions empty a queue') FROM copied;

CALL attempt_step('nothing', batch.table_reader('repeated', key => '{id}'), batch.table_writer('copied'), 'grid_size => 3');
SELECT is(path_taken('nothing'), 'nothing:COMPLETED', 'an empty table has none');

CALL attempt_step('keyless', batch.query_reader('TABLE source'), batch.table_writer('copied'), 'grid_size => 3');
SELECT is(outcome('keyless'), 'FAILED 0A000', 'rows with no key cannot be cut');

TRUNCATE sale;
CALL batch.load('sale', :'scratch' || '/sales_*.csv', grid_size => 4, workers => 2, skip_limit => 1, job => 'folder');
SELECT is(parts('folder'), 'partition0:COMPLETED:10 partition1:COMPLETED:19 partition2:COMPLETED:9 partition3:COMPLETED:20',
	'a grid deals out whole files');
SELECT put_sales(0) \gset
CALL batch.load('sale', :'scratch' || '/sales_*.csv', grid_size => 4, workers => 2, skip_limit => 1, job => 'folder');
SELECT is(count(*), 68::bigint, 'and only_new knows them in whichever partition they are next') FROM sale;

-- Files as output

CALL batch.export('source', :'scratch' || '/out_{number}.csv', grid_size => 2, workers => 2, header => false);
SELECT is(pg_read_file(:'scratch' || '/out_0.csv') || pg_read_file(:'scratch' || '/out_1.csv'),
	string_agg(id || ',' || n || E'\n', '' ORDER BY id), 'each partition writes its own file') FROM source;

SELECT throws_ok($$CALL define_step('clash', batch.table_reader('source'),
	batch.csv_writer('/out/one.csv', if_exists => 'replace'), 'grid_size => 2')$$, '22023', NULL,
	'they must not replace each other''s');

SELECT finish();
