-- For tests that load generated files and then look at whatever came of it.
-- For other random inputs, set the psql variable "seed" to an integer.
\set ON_ERROR_STOP on
\if :{?seed}
\else
	\set seed 1
\endif

SET client_min_messages = warning;
SELECT set_config('test.seed', :'seed', false), set_config('test.scratch', :'scratch', false),
	setseed(:seed / 2147483648.0) \gset

CREATE FUNCTION seeded(label text) RETURNS text LANGUAGE sql
RETURN format('%s (seed %s)', label, current_setting('test.seed'));

CREATE FUNCTION pick(low int, high int) RETURNS int LANGUAGE sql
RETURN low + floor(random() * (high - low + 1));

CREATE FUNCTION scratch_path(name text) RETURNS text LANGUAGE sql
RETURN current_setting('test.scratch') || '/' || name;

CREATE FUNCTION save_bytes(name text, content bytea) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	object oid := lo_from_bytea(0, content);
BEGIN
	PERFORM lo_export(object, scratch_path(name));
	PERFORM lo_unlink(object);
	RETURN scratch_path(name);
END
$$;

CREATE FUNCTION save_query(name text, query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('COPY (%s) TO %L (FORMAT csv, HEADER)', query, scratch_path(name));
	RETURN scratch_path(name);
END
$$;

CREATE SEQUENCE job_number;
GRANT USAGE ON job_number TO PUBLIC;

CREATE FUNCTION new_job() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	job text := 'job_' || nextval('public.job_number');
BEGIN
	PERFORM batch.create_job(job);
	RETURN job;
END
$$;

-- Unlike batch.run, this returns when the job fails.
CREATE PROCEDURE run_to_end(job text, INOUT outcome batch.history) LANGUAGE plpgsql AS $$
DECLARE
	execution bigint := batch.start(job);
BEGIN
	LOOP
		COMMIT;
		SELECT * INTO outcome FROM batch.history WHERE job_execution_id = execution;
		EXIT WHEN outcome.end_time IS NOT NULL;
		PERFORM pg_sleep(0.005);
	END LOOP;
END
$$;

-- Returns NULL for equal lists.  A whole list would be too long to read.
CREATE FUNCTION first_difference(have text[], want text[]) RETURNS text LANGUAGE sql
BEGIN ATOMIC
	SELECT format('entry %s of %s is %L, but should be %L of %s', n, cardinality(have),
		left(h, 1000), left(w, 1000), cardinality(want))
	FROM unnest(have, want) WITH ORDINALITY pair (h, w, n)
	WHERE h IS DISTINCT FROM w ORDER BY n LIMIT 1;
END;
