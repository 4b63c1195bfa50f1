-- Shared by the tests that run jobs.

SELECT set_config('test.scratch', :'scratch', false) \gset

-- Writes a file in the scratch folder, and returns its path.
CREATE FUNCTION put(name text, content text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	path text := current_setting('test.scratch') || '/' || name;
	object oid := lo_from_bytea(0, convert_to(content, 'UTF8'));
BEGIN
	PERFORM lo_export(object, path), lo_unlink(object);
	RETURN path;
END $$;

-- Commits, and polls until the condition holds.
CREATE PROCEDURE await(condition text) LANGUAGE plpgsql AS $$
DECLARE
	deadline timestamptz := clock_timestamp() + '2 min';
	holds bool;
BEGIN
	LOOP
		COMMIT;
		EXECUTE 'SELECT ' || condition INTO holds;
		EXIT WHEN holds;
		IF clock_timestamp() > deadline THEN
			RAISE 'timed out waiting for %', condition;
		END IF;
		PERFORM pg_sleep(0.005);
	END LOOP;
END $$;

CREATE PROCEDURE await_idle() LANGUAGE plpgsql AS $$
BEGIN
	CALL await('NOT EXISTS (SELECT FROM batch.job_execution WHERE end_time IS NULL)');
END $$;

-- As batch.run, but a failure is left for the test to examine.
CREATE PROCEDURE attempt(job text, parameters jsonb = NULL, if_complete text = NULL)
LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch.start(job, parameters, if_complete);
	CALL await_idle();
END $$;

-- Defines or redefines a job that loads a file of (id, n) into a table of the job's name.
CREATE PROCEDURE define_load(job text, records text, options text = NULL) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE TABLE IF NOT EXISTS %I (id int PRIMARY KEY, n int)', job);
	PERFORM batch.create_job(job, replace => true);
	EXECUTE format('SELECT batch.add_step($1, $2, $3, $4%s)', ', ' || options)
	USING job, 'load',
		batch.csv_reader(put(job || '.csv', E'id,n\n' || replace(records, ' ', E'\n') || E'\n'),
			columns => 'id int, n int'),
		batch.table_writer(quote_ident(job));
END $$;

-- The records are separated by spaces.
CREATE PROCEDURE attempt_load(job text, records text, options text = NULL) LANGUAGE plpgsql AS $$
BEGIN
	CALL define_load(job, records, options);
	CALL attempt(job);
END $$;

-- Records 1 to count; n is unreadable where the condition on id holds.
CREATE FUNCTION records(count int, is_bad text = 'false') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format($q$SELECT string_agg(id || CASE WHEN %s THEN ',x' ELSE ',1' END, ' ')
		FROM generate_series(1, $1) id$q$, is_bad) INTO result USING count;
	RETURN result;
END $$;

CREATE FUNCTION rows_of(source regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format($q$SELECT string_agg(t::text, ' ' ORDER BY t) FROM %s t$q$, source) INTO result;
	RETURN coalesce(result, '');
END $$;

-- These describe a job's latest execution.

CREATE FUNCTION latest(job text) RETURNS batch.history
RETURN (SELECT h FROM batch.history h WHERE job_execution_id = batch.last_execution(job));

CREATE FUNCTION outcome(job text) RETURNS text
RETURN concat_ws(' ', (latest(job)).status, (latest(job)).sqlstate);

CREATE FUNCTION steps(job text) RETURNS SETOF batch.step_execution
BEGIN ATOMIC
	SELECT * FROM batch.step_execution WHERE job_execution_id = batch.last_execution(job);
END;

CREATE FUNCTION path_taken(job text) RETURNS text
RETURN (SELECT string_agg(step_name || ':' || status, ' ' ORDER BY step_execution_id) FROM steps(job));

CREATE FUNCTION counts(job text) RETURNS text
RETURN (SELECT format('%s read, %s written, %s filtered, skipped %s+%s+%s', read_count, write_count,
			filter_count, read_skip_count, process_skip_count, write_skip_count)
		FROM steps(job));

-- As line:phase:sqlstate, with a mark on the item that failed the step.
CREATE FUNCTION skips(job text) RETURNS text
RETURN (SELECT coalesce(string_agg(concat_ws(':', line, phase, sqlstate,
			CASE WHEN fatal THEN 'fatal' END), ' ' ORDER BY line), '')
		FROM batch.skipped_item WHERE job_execution_id = batch.last_execution(job));

-- Holds a job at a known point for as long as the test keeps the gate closed.

CREATE FUNCTION gate() RETURNS bool LANGUAGE sql SET lock_timeout = 0
AS 'SELECT pg_advisory_xact_lock_shared(1); SELECT true';

CREATE PROCEDURE close_gate() LANGUAGE sql AS 'SELECT pg_advisory_lock(1)';
CREATE PROCEDURE open_gate() LANGUAGE sql AS 'SELECT pg_advisory_unlock(1)';

CREATE PROCEDURE await_gate(waiters int = 1) LANGUAGE plpgsql AS $$
BEGIN
	CALL await(format($q$count(*) >= %s FROM pg_locks WHERE locktype = 'advisory' AND NOT granted$q$,
		waiters));
END $$;
