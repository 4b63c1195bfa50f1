-- Shared by the tests that compare several workers with one.
\ir steps.sql
\ir loading.sql

ALTER SYSTEM SET batch.max_workers = 5;
SELECT pg_reload_conf() \gset

CREATE SEQUENCE arrivals MINVALUE 0;

-- As pause_when, this holds each process after its first chunk until so many have done one.
CREATE FUNCTION company(workers int) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
	chunks int := coalesce(nullif(current_setting('test.chunks', true), ''), '0');
	deadline timestamptz := clock_timestamp() + '30 s';
BEGIN
	PERFORM set_config('test.chunks', (chunks + 1)::text, false);
	IF chunks = 1 THEN
		PERFORM nextval('arrivals');
		WHILE (SELECT last_value FROM arrivals) < workers LOOP
			ASSERT clock_timestamp() < deadline, 'too few workers took part';
			PERFORM pg_sleep(0.002);
		END LOOP;
	END IF;
	RETURN false;
END $$;

-- Defines and runs the job "shared".  The step is a call with "@" for the job, the step and the workers.
CREATE PROCEDURE attempt_shared(step text, workers int) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM setval('arrivals', 0), batch.create_job('shared', replace => true);
	EXECUTE 'SELECT batch.' || regexp_replace(step, '@(.*)\)\s*$',
		format($q$'shared', 'shared'\1, workers => %s, pause_when => 'company(%1$s)')$q$, workers));
	CALL attempt('shared');
END $$;

CREATE FUNCTION digest(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format($q$SELECT count(*) || ' ' || md5(coalesce(string_agg(q::text, ' ' ORDER BY q::text), ''))
		FROM (%s) q$q$, query) INTO result;
	RETURN result;
END $$;

-- All that a user can see of the instance, with the rows of the query.
CREATE FUNCTION result(query text) RETURNS text
BEGIN ATOMIC
	SELECT concat_ws(' | ', outcome('shared'), NULLIF((latest('shared')).message, ''), digest(query),
		format('%s read, %s written, %s filtered, skipped %s+%s+%s', sum(read_count), sum(write_count),
			sum(filter_count), sum(read_skip_count), sum(process_skip_count), sum(write_skip_count)),
		digest('SELECT source, line, phase, sqlstate, message, raw, item, fatal FROM batch.skipped_item'))
	FROM batch.step_execution WHERE job_name = 'shared' AND parent_id IS NULL;
END;

CREATE TABLE comparison (label text, workers int, took_part bigint, result text);

-- Runs the step with 1, 2 and 5 workers, after the setup each time.
CREATE PROCEDURE compare(label text, setup text, step text, query text = 'TABLE target')
LANGUAGE plpgsql AS $$
DECLARE
	workers int;
BEGIN
	FOREACH workers IN ARRAY '{5, 2, 1}'::int[] LOOP
		PERFORM batch.drop_job('shared', if_exists => true);
		EXECUTE setup;
		CALL attempt_shared(step, workers);
		INSERT INTO comparison SELECT label, workers, last_value, result(query) FROM arrivals;
	END LOOP;
END $$;

-- Empties the comparison.  The pattern is for the result of one worker.
CREATE FUNCTION verdicts(pattern text = 'COMPLETED | %') RETURNS SETOF text LANGUAGE sql AS $$
	WITH taken AS (DELETE FROM comparison RETURNING *)
	SELECT CASE WHEN this.workers = 1 THEN alike(this.result, pattern, this.label)
		ELSE is(this.took_part || ' took part: ' || this.result, this.workers || ' took part: ' || one.result,
			seeded(format('%s: the same with %s workers', this.label, this.workers))) END
	FROM taken this JOIN taken one ON one.label = this.label AND one.workers = 1
$$;
