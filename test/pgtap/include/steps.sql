-- Shared by the tests of steps that go through tables.  Options are arguments, as SQL.
\ir jobs.sql

CREATE PROCEDURE define_step(job text, reader jsonb, writer jsonb, options text = NULL)
LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch.create_job(job, replace => true);
	EXECUTE format('SELECT batch.add_step($1, $1, $2, $3%s)', ', ' || options) USING job, reader, writer;
END $$;

CREATE PROCEDURE attempt_step(job text, reader jsonb, writer jsonb, options text = NULL)
LANGUAGE plpgsql AS $$
BEGIN
	CALL define_step(job, reader, writer, options);
	CALL attempt(job);
END $$;

-- The kind is dml_step or tasklet.
CREATE PROCEDURE define_command(kind text, job text, command text, options text = NULL)
LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch.create_job(job, replace => true);
	EXECUTE format('SELECT batch.add_%s($1, $1, $2%s)', kind, ', ' || options) USING job, command;
END $$;

CREATE PROCEDURE attempt_dml(job text, command text, options text = NULL) LANGUAGE plpgsql AS $$
BEGIN
	CALL define_command('dml_step', job, command, options);
	CALL attempt(job);
END $$;

-- Makes a table of (id, n) with n = 0 and the ids from 1 to count.
CREATE PROCEDURE fill(name text, count int) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE TABLE %I (id int PRIMARY KEY, n int)', name);
	EXECUTE format('INSERT INTO %I SELECT generate_series(1, $1), 0', name) USING count;
END $$;

-- The rows of a query, in its order.
CREATE FUNCTION listing(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format($q$SELECT string_agg(q::text, ' ') FROM (%s) q$q$, query) INTO result;
	RETURN coalesce(result, '');
END $$;

CREATE FUNCTION chunks(job text) RETURNS int RETURN (SELECT commit_count FROM steps(job));

-- As pause_when, this holds a step at the gate, outside any chunk, once it has committed so many.
CREATE FUNCTION gate_after(chunks int) RETURNS bool
RETURN EXISTS (SELECT FROM batch.step_execution
			   WHERE job_execution_id = batch.execution_id() AND commit_count = chunks) AND NOT gate();

CREATE PROCEDURE start_to_gate(job text) LANGUAGE plpgsql AS $$
BEGIN
	CALL close_gate();
	PERFORM batch.start(job);
	CALL await_gate();
END $$;

CREATE PROCEDURE finish_from_gate() LANGUAGE plpgsql AS $$
BEGIN
	CALL open_gate();
	CALL await_idle();
END $$;

CREATE PROCEDURE stop_at_gate(job text) LANGUAGE plpgsql AS $$
BEGIN
	CALL start_to_gate(job);
	PERFORM batch.stop(job, immediate => true);
	CALL await_idle();
	CALL open_gate();
END $$;

-- Lets the job go on until it waits for a row that the caller's open transaction has changed.
CREATE PROCEDURE open_gate_until_blocked() LANGUAGE plpgsql AS $$
DECLARE
	deadline timestamptz := clock_timestamp() + '2 min';
BEGIN
	CALL open_gate();
	WHILE NOT EXISTS (SELECT FROM pg_locks WHERE locktype IN ('transactionid', 'relation') AND NOT granted) LOOP
		ASSERT clock_timestamp() < deadline, 'the job never waited for a row or a table';
		PERFORM pg_sleep(0.005);
	END LOOP;
END $$;
