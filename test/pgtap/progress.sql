-- The views progress, health and metrics, while jobs are held at known points.
\ir include/steps.sql
SELECT no_plan();

CREATE TABLE source (id int PRIMARY KEY, code text UNIQUE NOT NULL);
INSERT INTO source SELECT i, lpad(i::text, 6, '0') FROM generate_series(100001, 110000) i;
ANALYZE source;

-- Runs a step up to the chunk after the given id.
CREATE PROCEDURE hold(job text, reader jsonb, after int, options text = '') LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch.create_job(job);
	EXECUTE format('SELECT batch.add_step($1, $2, $3, $4, chunk_size => 500%s)', options)
	USING job, 'step', reader,
		batch.sql_writer(format('SELECT gate() FROM items WHERE id::int > %s LIMIT 1', 100000 + after));
	CALL start_to_gate(job);
END $$;

CREATE FUNCTION percent() RETURNS numeric
RETURN (SELECT round(percent) FROM batch.progress WHERE parent_id IS NULL);

CALL hold('table', batch.table_reader('source'), 2500);
SELECT results_eq('SELECT job_name, step_name, state, waiting_for, bar, percent, read_count::int FROM batch.progress',
	$$VALUES ('table', 'step', 'waiting', 'a lock held by process ' || pg_backend_pid(), '#####...............', 25.0, 2500)$$,
	'a table, by its key');
SELECT ok(rows_per_second > 0 AND abs(extract(epoch FROM time_left - 3 * elapsed)) <= 3, 'rate and time left')
FROM batch.progress;
SELECT is(application_name || '; ' || query,
	format('batch worker for execution %1$s; batch: job "table", step "step", execution %1$s', job_execution_id),
	'pids leads to pg_stat_activity')
FROM batch.progress JOIN pg_stat_activity ON pid = ANY (pids);
SELECT results_eq('SELECT problem, launcher_pid, running::int, queued::int FROM batch.health',
	$$SELECT NULL, pid, 1, 0 FROM pg_stat_activity WHERE backend_type = 'batch launcher'$$, 'health');
SELECT ok(busy_workers >= 1 AND free_workers = max_workers - busy_workers, 'its workers') FROM batch.health;

SELECT batch.stop('table', immediate => true) \gset
CALL await_idle();
SELECT results_eq('SELECT running::int, resumable::int, last_status, last_read_count::int, last_success FROM batch.metrics',
	$$VALUES (0, 1, 'STOPPED', 2500, NULL::timestamptz)$$, 'metrics');
SELECT batch.restart('table') \gset
CALL await_gate();
SELECT results_eq('SELECT percent, read_count::int, time_left FROM batch.progress', $$VALUES (25.0, 0, NULL::interval)$$,
	'a restart keeps the share that is done, but not the pace');
CALL finish_from_gate();
SELECT is_empty('TABLE batch.progress', 'nothing is left of a job that has ended');
SELECT results_eq('SELECT resumable::int, last_status, last_success FROM batch.metrics',
	$$SELECT 0, last_status, last_end_time FROM batch.job WHERE last_status = 'COMPLETED'$$, 'metrics and job');

CALL hold('text key', batch.table_reader('source', key => '{code}'), 4000);
SELECT is(percent(), 40.0, 'a key that is no number');
CALL finish_from_gate();
CALL hold('query', batch.query_reader('SELECT id, repeat(code, 20) FROM source ORDER BY id'), 6000);
SELECT is(percent(), 60.0, 'a stored result');
CALL finish_from_gate();

SELECT count(put(format('part%s.csv', part), lines))
FROM (SELECT (id - 100001) / 5000 AS part, E'id\n' || string_agg(id || E'\n', '' ORDER BY id) AS lines
	  FROM source GROUP BY 1) parts \gset
CALL hold('files', batch.csv_reader(:'scratch' || '/part*.csv'), 7500);
SELECT is(percent(), 75.0, 'files, by their bytes');
CALL finish_from_gate();

CALL batch.export($$SELECT i AS id, (SELECT string_agg(md5(i || ' ' || j), '') FROM generate_series(1, 30) j) AS noise
	FROM generate_series(100001, 110000) i$$, :'scratch' || '/packed.csv.gz');
CALL hold('packed', batch.csv_reader(:'scratch' || '/packed.csv.gz'), 5000);
SELECT cmp_ok(abs(percent() - 50), '<=', 5.0, 'a compressed file');
CALL finish_from_gate();
CALL hold('program', batch.csv_reader(program => ARRAY['cat', :'scratch' || '/part0.csv']), 1000);
SELECT results_eq('SELECT percent, bar, read_count::int FROM batch.progress', 'VALUES (NULL::numeric, NULL, 1000)',
	'a program''s output has no known length');
CALL finish_from_gate();

CALL hold('workers', batch.table_reader('source'), 3000, ', workers => 2');
CALL await('(SELECT cardinality(pids) = 2 AND read_count = 3000 FROM batch.progress)');
SELECT is(percent(), 30.0, 'workers share a row');
SELECT results_eq($$SELECT split_part(application_name, ' ', 2) FROM batch.progress JOIN pg_stat_activity ON pid = ANY (pids) ORDER BY 1$$,
	ARRAY['helper', 'worker'], 'and are told apart by name');
CALL finish_from_gate();

CALL hold('partitions', batch.table_reader('source'), 7500, ', partitioner => ''VALUES (1), (2)''');
SELECT results_eq('SELECT step_name, percent, cardinality(pids) FROM batch.progress',
	$$VALUES ('step', 37.5, 1), ('step:1', 75.0, 1)$$, 'a partition has its own row, and adds to its step''s');
CALL finish_from_gate();

-- What a job waits for

SELECT batch.create_job('child', 'n int'), batch.add_tasklet('child', 'pause', 'SELECT', pause_when => 'true'),
	batch.create_job('parent', 'n int'), batch.add_job_step('parent', 'call', 'child'),
	batch.start('parent', '{"n": 1}') AS first, batch.start('parent', '{"n": 2}') AS second \gset
CALL await($$EXISTS (SELECT FROM batch.progress WHERE state = 'paused')$$);
SELECT results_eq($$SELECT job_name, step_name, state, regexp_replace(waiting_for, '\d+', 'N') FROM batch.progress$$,
	$$VALUES ('parent', 'call', 'waiting', 'job "child", execution N'), ('parent', NULL, 'queued', 'max_running'),
		('child', 'pause', 'paused', 'pause_when')$$, 'a child, its turn, and a throttle');
SELECT batch.stop(:second::bigint), batch.stop(:first::bigint) \gset
CALL await_idle();

SELECT batch.create_job('slow'), batch.add_step('slow', 'step', batch.table_reader('source'),
	batch.sql_writer('SELECT FROM items'), chunk_size => 100, max_rows_per_second => 0.01), batch.start('slow') \gset
CALL await($$EXISTS (SELECT FROM batch.progress WHERE waiting_for = 'max_rows_per_second' AND read_count = 100)$$);
SELECT batch.tune('slow', max_rows_per_second => 1e9) \gset
CALL await_idle();
SELECT is(outcome('slow'), 'COMPLETED', 'a rate');

SELECT * FROM finish();
