-- Readers, writers and units are plain jsonb, so a role can make them up.  None gains from that.
\ir include/jobs.sql
SELECT no_plan();

CREATE TABLE source (id int PRIMARY KEY);
CREATE TABLE heap (id int);
CREATE TABLE sink (id int);
CREATE TABLE closed AS SELECT 1 AS id;
INSERT INTO source VALUES (1), (2);
SELECT put('ids.csv', E'id\n1\n') AS path, lo_from_bytea(0, 'id') AS object \gset

CREATE ROLE maker LOGIN;
GRANT USAGE ON SCHEMA batch TO maker;
GRANT ALL ON source, heap, sink TO maker;

-- Returns the SQLSTATE with which the step is refused or fails, or else its status.
CREATE FUNCTION verdict(reader jsonb, writer jsonb = batch.table_writer('sink')) RETURNS text
LANGUAGE plpgsql SET client_min_messages = error AS $$
DECLARE
	result text;
BEGIN
	PERFORM batch.create_job('made'), batch.add_step('made', 's', reader, writer);
	PERFORM batch.test_run('made');
	SELECT coalesce(sqlstate, status) INTO result FROM batch.history WHERE job_name = 'made';
	RAISE 'undo';
EXCEPTION WHEN OTHERS THEN
	RETURN coalesce(result, SQLSTATE);
END $$;

SET ROLE maker;
SELECT is(verdict('{"reader": "table", "source": "source"}'), 'COMPLETED', 'a sound one works');
SELECT is(verdict(reader), '42501', label)
FROM (VALUES ('a file', jsonb_build_object('reader', 'csv', 'path', :'path')),
	('a program', '{"reader": "csv", "program": ["true"]}'),
	('a large object', jsonb_build_object('reader', 'csv', 'large_object', :object)),
	('a table', '{"reader": "table", "source": "closed"}'),
	('a queue', '{"reader": "queue", "source": "closed"}'),
	('the catalog', '{"reader": "table", "source": "batch_catalog.job"}')) v(label, reader);
SELECT batch.create_job('out'), batch.add_step('out', 's', batch.table_reader('source'),
	jsonb_build_object('writer', 'csv', 'path', :'path', 'if_exists', 'replace')) \gset
CALL attempt('out');
SELECT is((latest('out')).sqlstate, '42501', 'a file to write');
SELECT is(verdict('{"reader": "table", "source": "source", "owner": 10}'), '22023', 'an unknown option');
SELECT is(verdict('{"reader": "shipped"}'), '22023', 'a chunk that nobody sent');
RESET ROLE;

-- Every option of every kind, with values of every wrong type
CREATE TABLE garbled AS
SELECT proname, key, value, CASE role WHEN 'reader' THEN verdict(made) ELSE verdict(batch.table_reader('source'), made) END
FROM pg_proc, split_part(proname, '_', 1) kind, split_part(proname, '_', 2) role, unnest(proargnames) key,
	jsonb_array_elements('[-1, 1e30, "", true, [], [null], [[]], {"id": {}}]') value,
	LATERAL (SELECT jsonb_object_agg(k, v) || jsonb_build_object(role, kind, key, value) AS made
		FROM jsonb_each(jsonb_build_object('path', :'path' || CASE role WHEN 'writer' THEN '.out' ELSE '' END,
			'source', 'source', 'query', 'TABLE source', 'target', 'sink', 'command', 'SELECT',
			'positions', '["1-2"]'::jsonb)) e(k, v)
		WHERE k = ANY (proargnames)) m
WHERE pronamespace = 'batch'::regnamespace AND role IN ('reader', 'writer');
SELECT cmp_ok(count(*), '>', 1000::bigint, 'garbled options have been tried') FROM garbled;
SELECT is_empty($$SELECT * FROM garbled WHERE verdict LIKE 'XX%'$$, 'and none gives an internal error');

-- Units

CREATE PROCEDURE attempt_unit(step jsonb, tuning jsonb, items jsonb = NULL) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch.node_start(jsonb_build_object(
		'job', '{"job": "unit", "parameters": "batch_unit text", "replace": true}'::jsonb, 'kind', 'chunk',
		'step', jsonb_build_object('step', 's', 'writer', batch.table_writer('sink')) || step,
		'listeners', '{}'::jsonb, 'parameters', '{}'::jsonb, 'context', '{}'::jsonb),
		gen_random_uuid()::text, tuning, items, NULL);
	CALL await_idle();
END $$;

SET client_min_messages = error;
SET ROLE maker;
\set shipped '{"reader": {"reader": "shipped"}}'
CALL attempt_unit(:'shipped', '{}', '{"source": "s", "columns": "id int", "items": [["(1)", false]]}');
SELECT is((latest('unit')).status, 'COMPLETED', 'a sound chunk is written');
CALL attempt_unit(:'shipped', '{}', '{"source": "s", "columns": "LIKE closed", "items": [["(1)", false]]}');
SELECT is((latest('unit')).sqlstate, '42601', 'its columns are only columns');
CALL attempt_unit(:'shipped', '{}', '{"source": "s", "columns": "id internal", "items": [["(1)", false]]}');
SELECT is((latest('unit')).sqlstate, '42P16', 'of types that a table could have');
CALL attempt_unit(:'shipped', '{}', '{"source": "s", "columns": "id int", "items": [[1], 2]}');
SELECT is((latest('unit')).sqlstate, '22023', 'and its items are checked');

CALL attempt_unit('{"reader": {"reader": "table", "source": "heap"}, "partition_columns": "name text"}',
	'{"partition_name": "p", "partition_bindings": {}, "partition_slice": {"key": "", "after": {}, "highest": {}}}');
SELECT is((latest('unit')).sqlstate, '22023', 'a table with no key has no slices');
SELECT throws_ok($$CALL attempt_unit('{"reader": {"reader": "table", "source": "source"},
	"partition_columns": "CHECK (true)"}', '{}')$$, '42601', NULL, 'a partition''s columns are only columns');
RESET ROLE;

SELECT * FROM finish();
