-- The views: Spring Batch's six, history and skipped_item, and the counters in them.
\ir include/jobs.sql
SELECT no_plan();

SELECT is((SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute
		   WHERE attrelid = ('batch.' || view)::regclass
			 AND attnum BETWEEN 1 AND cardinality(string_to_array(columns, ' '))),
	columns, format('%s begins with Spring Batch''s columns', view))
FROM (VALUES
	('job_instance', 'job_instance_id version job_name job_key'),
	('job_execution', 'job_execution_id version job_instance_id create_time start_time end_time status '
		'exit_code exit_message last_updated'),
	('job_execution_params', 'job_execution_id parameter_name parameter_type parameter_value identifying'),
	('job_execution_context', 'job_execution_id short_context serialized_context'),
	('step_execution', 'step_execution_id version step_name job_execution_id create_time start_time '
		'end_time status commit_count read_count filter_count write_count read_skip_count '
		'write_skip_count process_skip_count rollback_count exit_code exit_message last_updated'),
	('step_execution_context', 'step_execution_id short_context serialized_context')) v(view, columns);

-- One instance, which fails in its third chunk and then completes

CREATE TABLE payment (id int PRIMARY KEY, amount numeric NOT NULL, memo text);
SELECT put('payments.csv', $$id,amount,memo
1,10,"two
lines"
2,ten,"a, b"

3,0,filtered
4,-4,negative
5,50,
1,11,again
6,,no amount
7,70
$$) AS path \gset

CREATE PROCEDURE define(path text, skip_limit int) LANGUAGE sql AS $$
	SELECT batch.create_job('pay', 'day date, who text DEFAULT ''ann''', '{who}', replace => true);
	SELECT batch.add_tasklet('pay', 'prepare', 'SELECT 1');
	SELECT batch.add_step('pay', 'load', batch.csv_reader(path), batch.table_writer('payment'),
		'SELECT id, amount * 2 AS amount, memo FROM items WHERE amount IS DISTINCT FROM 0',
		'{amount >= 0}', chunk_size => 2, skip_limit => skip_limit);
$$;
CALL define(:'path', 2);
CALL attempt('pay', '{"day": "2027-01-01"}');

SELECT results_eq(
	$$SELECT job_name, parameters, status, ARRAY[read_count, write_count, filter_count, skip_count]::int[],
		failed_step, sqlstate, message, can_resume FROM batch.history$$,
	$$VALUES ('pay', '{"day": "2027-01-01", "who": "ann"}'::jsonb, 'FAILED', ARRAY[3, 1, 1, 2], 'load', '23505',
		'duplicate key value violates unique constraint "payment_pkey"', true)$$,
	'history has the committed totals and the error');
SELECT is(detail, E'Key (id)=(1) already exists.\nSkipping it would exceed the step''s skip_limit of 2.',
	'with its detail') FROM batch.history;
SELECT is(context, format('file "%s", line 9', :'path'), 'and its place') FROM batch.history;

CALL define(:'path', 5);
CALL batch.run('pay', '{"day": "2027-01-01", "who": "bob"}');

SELECT results_eq('SELECT status, message IS NULL, can_resume FROM batch.history ORDER BY job_execution_id',
	$$VALUES ('FAILED', false, false), ('COMPLETED', true, false)$$, 'a resumed execution cannot resume again');
SELECT results_eq('SELECT job_name, run_id::int, parameters, length(job_key) FROM batch.job_instance',
	$$VALUES ('pay', 1, '{"day": "2027-01-01"}'::jsonb, 32)$$, 'job_instance has the identifying parameters');
SELECT results_eq(
	$$SELECT e.status, e.exit_code, left(e.exit_message, 13) FROM batch.job_execution e
	  JOIN batch.job_instance i ON i.job_instance_id = e.job_instance_id ORDER BY e.job_execution_id$$,
	$$VALUES ('FAILED', 'FAILED', 'duplicate key'), ('COMPLETED', 'COMPLETED WITH SKIPS', '')$$,
	'job_execution has the last step''s exit code');
SELECT results_eq(
	$$SELECT concat_ws(' ', job_execution_id, parameter_name, parameter_type, parameter_value, identifying)
	  FROM batch.job_execution_params ORDER BY 1$$,
	ARRAY['1 day date 2027-01-01 Y', '1 who text ann N', '2 day date 2027-01-01 Y', '2 who text bob N'],
	'job_execution_params');
SELECT results_eq(
	$$SELECT job_execution_id::int, step_name, status, exit_code, sqlstate,
		ARRAY[commit_count, rollback_count, read_count, write_count, filter_count,
			read_skip_count, process_skip_count, write_skip_count]::int[]
	  FROM batch.step_execution ORDER BY step_execution_id$$,
	$$VALUES (1, 'prepare', 'COMPLETED', 'COMPLETED', NULL, ARRAY[1, 0, 0, 0, 0, 0, 0, 0]),
		(1, 'load', 'FAILED', 'FAILED', '23505', ARRAY[2, 1, 3, 1, 1, 1, 1, 0]),
		(2, 'load', 'COMPLETED', 'COMPLETED WITH SKIPS', NULL, ARRAY[2, 0, 3, 1, 0, 1, 0, 2])$$,
	'step_execution counts each execution''s own committed work');
SELECT bag_eq('SELECT job_execution_id, short_context::jsonb FROM batch.job_execution_context',
	'SELECT job_execution_id, context FROM batch.job_execution', 'each job execution has a context');
SELECT bag_eq('SELECT step_execution_id, short_context::jsonb FROM batch.step_execution_context',
	'SELECT step_execution_id, context FROM batch.step_execution', 'so has each step execution');

SELECT ok(every((j.create_time <= j.start_time AND j.start_time <= s.start_time AND s.start_time <= s.end_time
		AND s.end_time <= j.end_time AND h.duration = j.end_time - j.start_time) IS TRUE),
	'a step''s times lie within its job''s')
FROM batch.job_execution j JOIN batch.step_execution s USING (job_execution_id)
JOIN batch.history h USING (job_execution_id);
SELECT ok(every(least(read_time, process_time, write_time) > '0'
		AND read_time + process_time + write_time <= end_time - start_time), 'and its phases within its own')
FROM batch.step_execution WHERE step_name = 'load';

SELECT results_eq(
	$$SELECT job_execution_id::int, phase, line::int, raw, item, column_name, sqlstate, fatal
	  FROM batch.skipped_item ORDER BY job_execution_id, line$$,
	$$VALUES
		(1, 'read', 4, '2,ten,"a, b"', '{"id": "2", "amount": "ten", "memo": "a, b"}'::jsonb, 'amount', '22P02', false),
		(1, 'process', 7, '4,-4,negative', '{"id": 4, "amount": -4, "memo": "negative"}', NULL, '23514', false),
		(1, 'write', 9, '1,11,again', '{"id": 1, "amount": 11, "memo": "again"}', NULL, '23505', true),
		(2, 'write', 9, '1,11,again', '{"id": 1, "amount": 11, "memo": "again"}', NULL, '23505', false),
		(2, 'write', 10, '6,,no amount', '{"id": 6, "amount": null, "memo": "no amount"}', 'amount', '23502', false),
		(2, 'read', 11, '7,70', NULL, NULL, '22P04', false)$$,
	'skipped_item has physical lines, and each item as it was read');
SELECT ok(every((k.job_name = 'pay' AND step_name = 'load' AND source = :'path' AND replayed_by IS NULL
		AND skipped_at BETWEEN start_time AND end_time) IS TRUE), 'with its job, step, file and time')
FROM batch.skipped_item k JOIN batch.job_execution USING (job_execution_id);

-- While a job waits and runs

SELECT batch.create_job('held', 'n int');
SELECT batch.add_tasklet('held', 'gate', $t$SELECT gate(); DO $$ BEGIN RAISE 'm' USING HINT = 'h'; END $$$t$);
CALL close_gate();
SELECT batch.start('held', '{"n": 1}'), batch.start('held', '{"n": 2}') \gset
CALL await_gate();
SELECT results_eq(
	$$SELECT status, exit_code, start_time IS NULL, end_time IS NULL, duration IS NULL, can_resume
	  FROM batch.history WHERE job_name = 'held' ORDER BY job_execution_id$$,
	$$VALUES ('STARTED', 'UNKNOWN', false, true, false, false), ('STARTING', 'UNKNOWN', true, true, true, false)$$,
	'history shows what runs and what waits');
SELECT results_eq($$SELECT status, exit_code, end_time IS NULL FROM batch.step_execution WHERE job_name = 'held'$$,
	$$VALUES ('STARTED', 'EXECUTING', true)$$, 'so does step_execution');
CALL open_gate();
CALL await_idle();
SELECT is((latest('held')).hint, 'h', 'history keeps an error''s hint');
SELECT is(count(DISTINCT job_key), 2::bigint, 'instances have different keys')
FROM batch.job_instance WHERE job_name = 'held';

-- Every record is accounted for, at any chunk size

CREATE TABLE record AS
SELECT id, id + 1 AS line,
	CASE WHEN id % 17 = 0 THEN 'read' WHEN id % 13 = 0 OR id % 11 = 0 THEN 'process'
		 WHEN id % 7 = 0 THEN 'filtered' WHEN id % 5 = 0 OR id BETWEEN 200 AND 300 THEN 'write'
		 ELSE 'written' END AS fate
FROM generate_series(1, 400) id;
CREATE VIEW size AS
SELECT 'size_' || coalesce(n::text, 'adaptive') AS job, n FROM unnest('{1, 7, 400, 10000, NULL}'::int[]) n;

SELECT format('CREATE TABLE %I (id int CHECK (id %% 5 <> 0 AND id NOT BETWEEN 200 AND 300), n int)', job),
	format('CALL attempt_load(%L, %L, %L)', job, records(400, 'id % 17 = 0'),
		format('chunk_size => %L, skip_limit => %s, checks => %L, processor => %L',
			n, (SELECT count(*) FROM record WHERE fate IN ('read', 'process', 'write')), '{id % 13 <> 0}',
			'SELECT id, n FROM items WHERE CASE WHEN 1 / (id % 11) >= 0 THEN id % 7 <> 0 END'))
FROM size \gexec

SELECT bag_eq(
	format($$SELECT id + 1 AS line, 'written' AS fate FROM %I
		UNION ALL SELECT line::int, phase FROM batch.skipped_item WHERE job_name = %1$L$$, job),
	$$SELECT line, fate FROM record WHERE fate <> 'filtered'$$, job || ': each record meets its fate once')
FROM size;
SELECT is(counts(job),
	(SELECT format('%s read, %s written, %s filtered, skipped %s+%s+%s', count(*) FILTER (WHERE fate <> 'read'),
		count(*) FILTER (WHERE fate = 'written'), count(*) FILTER (WHERE fate = 'filtered'),
		count(*) FILTER (WHERE fate = 'read'), count(*) FILTER (WHERE fate = 'process'),
		count(*) FILTER (WHERE fate = 'write')) FROM record),
	job || ': and is counted once')
FROM size;

CREATE TABLE dropped (id int, n int);
CREATE FUNCTION drop_even() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RETURN CASE WHEN NEW.id % 2 = 1 THEN NEW END; END $$;
CREATE TRIGGER drop_even BEFORE INSERT ON dropped FOR EACH ROW EXECUTE FUNCTION drop_even();
CALL attempt_load('dropped', records(5));
SELECT is(counts('dropped'), '5 read, 3 written, 2 filtered, skipped 0+0+0', 'a row that a trigger drops is filtered');

SELECT * FROM finish();
