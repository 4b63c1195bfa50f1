-- Parameters, late binding, instances and settings.
\ir include/jobs.sql
SELECT no_plan();

CREATE TABLE seen (value text);
CREATE TABLE divisor AS SELECT 1 AS d;

-- Returns what the jobs have noted since the last call.
CREATE FUNCTION noted() RETURNS text LANGUAGE sql AS $$
	WITH taken AS (DELETE FROM seen RETURNING value) SELECT string_agg(value, ' ') FROM taken
$$;

-- A job that notes an expression, unless the divisor is zero.
CREATE PROCEDURE define(job text, parameters text, expression text, non_identifying text[] = NULL,
	settings text[] = NULL, restartable bool = true)
LANGUAGE sql AS $$
	SELECT batch.create_job(job, parameters, non_identifying, restartable, settings => settings,
		replace => true);
	SELECT batch.add_tasklet(job, 'note',
		format('INSERT INTO public.seen SELECT %s FROM public.divisor WHERE 1 / d = 1', expression));
$$;

CREATE FUNCTION runs(job text) RETURNS text
RETURN (SELECT string_agg(run_id || ':' || status, ' ' ORDER BY job_execution_id)
		FROM batch.job_execution WHERE job_name = job);

-- Types

CREATE TYPE pair AS (a int, b text);
CALL define('typed', 'i bigint, n numeric(5,2), b bool, a int[], p pair, j jsonb, y bytea, f float8',
	$$concat_ws('|', params.i + 1, params.n, NOT params.b, params.a[2], (params.p).b,
		params.j -> 'k', length(params.y), params.f = 0.1::float8 + 0.2::float8)$$);
CALL batch.run('typed', '{"i": 9007199254740993, "n": "1.005", "b": true, "a": [1, 2],
	"p": {"a": 1, "b": "x"}, "j": {"k": [1]}, "y": "\\x00ff", "f": 0.30000000000000004}');
SELECT is(noted(), '9007199254740994|1.01|f|2|x|[1]|2|t', 'values arrive whole, with their declared types');

CALL define('short', 'code varchar(2)', 'params.code');
SELECT throws_ok($$SELECT batch.start('short', '{"code": "abc"}')$$, '22001', NULL,
	'a value that is too long is refused, not cut');

CALL define('text', $$word text DEFAULT 'default'$$, $$coalesce(params.word, 'null') || ' params.word'$$);
CALL batch.run('text', $${"word": "'); DROP TABLE seen; -- $1 {word}"}$$);
SELECT is(noted(), $$'); DROP TABLE seen; -- $1 {word} params.word$$, 'values are bound, never spliced');
CALL batch.run('text', '{"word": null}');
SELECT is(noted(), 'null params.word', 'a null is a value, and does not call for the default');
SELECT jsonb_build_object('word', string_agg(md5(n::text), '')) AS long FROM generate_series(1, 1000) n \gset
CALL batch.run('text', :'long');
SELECT is(length(noted()), 32012, 'a value may be longer than an index entry');

CALL define('alias', 'x int DEFAULT 1',
	'concat(params.x, (SELECT params.x + params.y FROM (SELECT 2 AS x, 3 AS y) params))');
CALL batch.run('alias');
SELECT is(noted(), '15', 'a FROM alias named params wins where it is in scope');

-- Defaults

CREATE SEQUENCE ticket;
CALL define('held', 'n bigint DEFAULT nextval(''ticket'')', 'params.n', '{n}');
SELECT ok(NOT is_called, 'a default is not evaluated at definition') FROM ticket;
UPDATE divisor SET d = 0;
CALL attempt('held');
CALL attempt('held');
UPDATE divisor SET d = 1;
SELECT batch.restart('held') \gset
CALL batch.wait('held');
SELECT is(noted(), '1', 'a default holds for the instance, through a launch and a restart');
CALL batch.run('held');
SELECT cmp_ok(noted()::int, '>', 1, 'the next instance has its own');

-- Identity

CALL define('same', $$day date DEFAULT '2027-02-01', at timestamptz DEFAULT '2027-02-01 12:00Z',
	n int DEFAULT 1, span interval DEFAULT '-1 day +2 hours', amount numeric DEFAULT 1.5$$, 'params.n');
CALL batch.run('same');
SET DateStyle = 'SQL, DMY';
SET TimeZone = 'Asia/Tokyo';
SET IntervalStyle = sql_standard;
SELECT throws_like(format('SELECT batch.start(%L, %L)', 'same', parameters), '%already completed%',
	format('%s is the same instance', parameters))
FROM (VALUES ('{}'), ('{"n": "01"}'), ('{"day": "1 Feb 2027"}'), ('{"at": "2027-02-01 21:00+09"}'),
	('{"span": "P-1DT2H"}'), ('{"amount": 1.50}')) v(parameters);
RESET DateStyle;
RESET TimeZone;
RESET IntervalStyle;
CALL batch.run('same', '{"n": 2}');
SELECT is(noted(), '1 2', 'another value is another instance');

SET DateStyle = 'SQL, DMY';
CALL define('styled', 'day date', $$to_char(params.day, 'FMDD Mon')$$);
UPDATE divisor SET d = 0;
CALL attempt('styled', '{"day": "01/02/2027"}');
RESET DateStyle;
UPDATE divisor SET d = 1;
CALL define('styled', 'day date', $$to_char(params.day, 'FMDD Mon')$$);
CALL batch.run('styled', '{"day": "2027-02-01"}');
SELECT is(noted() || ' ' || runs('styled'), '1 Feb 1:FAILED 1:COMPLETED',
	'an instance resumes under another DateStyle');

CALL define('noted', 'n int, who text DEFAULT ''nobody''', 'params.who', '{who}');
UPDATE divisor SET d = 0;
CALL attempt('noted', '{"n": 1, "who": "ann"}');
CALL attempt('noted', '{"n": 1, "who": "bob"}');
UPDATE divisor SET d = 1;
CALL batch.run('noted', '{"n": 1}');
SELECT is(runs('noted'), '1:FAILED 1:FAILED 1:COMPLETED', 'a non-identifying value makes no new instance');
SELECT is(noted(), 'bob', 'it keeps the last value given');

-- if_complete

SELECT throws_ok($$SELECT batch.start('noted', '{"n": 1, "who": "eve"}')$$, '55000', NULL,
	'with identifying parameters, the default is error');
SELECT batch.last_execution('noted') AS completed \gset
SELECT is(batch.start('noted', '{"n": 1}', 'skip'), :completed::bigint,
	'skip returns the execution that completed');
CALL batch.run('noted', '{"n": 1}', if_complete => 'rerun');
SELECT is(runs('noted'), '1:FAILED 1:FAILED 1:COMPLETED 2:COMPLETED', 'rerun takes the next run_id');
SELECT is(noted(), 'nobody', 'and inherits no value');

CALL define('plain', NULL, '1');
CALL batch.run('plain');
CALL batch.run('plain');
SELECT is(runs('plain'), '1:COMPLETED 2:COMPLETED', 'with no identifying parameter, the default is rerun');
SELECT throws_ok($$SELECT batch.start('plain', if_complete => 'error')$$, '55000', NULL, 'unless it is given');
UPDATE divisor SET d = 0;
CALL attempt('plain');
CALL attempt('plain', if_complete => 'rerun');
CALL attempt('plain', if_complete => 'skip');
SELECT is(runs('plain'), '1:COMPLETED 2:COMPLETED 3:FAILED 3:FAILED 3:FAILED',
	'a failed instance resumes, whatever if_complete says');

CALL define('once', 'n int DEFAULT 1', '1', restartable => false);
CALL attempt('once');
SELECT ok(NOT (latest('once')).can_resume, 'a job that is not restartable cannot resume');
SELECT throws_like($$SELECT batch.start('once')$$, '%not restartable', 'by a launch');
SELECT throws_like($$SELECT batch.restart('once')$$, '%not restartable', 'or by restart');
SELECT batch.abandon('once');
UPDATE divisor SET d = 1;
CALL batch.run('once');
SELECT is(runs('once'), '1:ABANDONED 2:COMPLETED', 'once abandoned, it runs anew');
TRUNCATE seen;

-- Settings

CREATE SCHEMA app;
CREATE FUNCTION app.home() RETURNS text RETURN 'app';
CREATE FUNCTION public.home() RETURNS text RETURN 'public';
SET search_path = app, public;
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'German';
SET work_mem = '9MB';
CALL define('creator', 'home text DEFAULT home(), at text DEFAULT to_timestamp(0)',
	$$concat_ws('|', home(), to_timestamp(0), params.home, params.at, current_setting('work_mem'))$$);
CALL define('overrides', NULL, 'concat(home(), to_timestamp(0))',
	settings => '{search_path=public, timezone=UTC}');
RESET search_path;
RESET TimeZone;
RESET DateStyle;
RESET work_mem;
CALL batch.run('creator');
SELECT is(noted(), 'app|01.01.1970 09:00:00 JST|app|01.01.1970 09:00:00 JST|' || current_setting('work_mem'),
	'a job and its defaults run under the creator''s search_path, TimeZone and DateStyle, and no more');
SELECT is(home(), 'public', 'a launch leaves the caller''s settings alone');
CALL batch.run('overrides');
SELECT is(noted(), 'public01.01.1970 00:00:00 UTC', 'settings override them');

\set note '$$INSERT INTO seen SELECT concat_ws(''|'', current_setting(''work_mem''), current_setting(''lock_timeout''), current_setting(''app.tag''))$$'
SELECT batch.create_job('layers', settings => '{work_mem=7MB, "app.tag=a=b, c"}');
SELECT batch.add_tasklet('layers', 'own', :note, settings => '{work_mem=8MB, lock_timeout=0}');
SELECT batch.add_tasklet('layers', 'inherited', :note);
CALL batch.run('layers');
SELECT is(noted(), '8MB|0|a=b, c 7MB|2s|a=b, c', 'a step''s settings override the job''s, for that step');

CALL define('slow', NULL, 'pg_sleep(100)', settings => '{statement_timeout=20ms}');
CALL attempt('slow');
SELECT is(outcome('slow'), 'FAILED 57014', 'statement_timeout applies');

CALL define('isolated', NULL, $$current_setting('transaction_isolation')$$,
	settings => '{default_transaction_isolation=serializable}');
CALL batch.run('isolated');
SELECT is(noted(), 'serializable', 'so does the isolation level');

-- Paths

CREATE PROCEDURE define_path(job text, parameters text, path text) LANGUAGE sql AS $$
	SELECT batch.create_job(job, parameters);
	SELECT batch.add_step(job, 'load', batch.csv_reader(path), batch.table_writer('seen'));
$$;
SELECT count(put(name, E'value\n' || name || E'\n'))
FROM unnest('{eu_2027-02-01_007.csv, a.csv, b.csv, [ab].csv}'::text[]) name \gset

SET DateStyle = 'SQL, DMY';
CALL define_path('formats', 'region text, day date, n int', :'scratch' || '/{region}_{day}_{n:FM000}.csv');
RESET DateStyle;
CALL batch.run('formats', '{"region": "eu", "day": "2027-02-01", "n": 7}');
SELECT is(noted(), 'eu_2027-02-01_007.csv', 'a path takes values, with a format or in ISO style');

CALL define_path('name', 'name text', :'scratch' || '/{name}.csv');
CALL attempt('name', '{"name": "../scratch/a"}');
SELECT is(outcome('name'), 'FAILED 22023', 'a value cannot add a folder');
CALL attempt('name', '{"name": "*"}');
SELECT is(outcome('name'), 'FAILED 22023', 'or a *');
CALL attempt('name', '{"name": "?"}');
SELECT is(outcome('name'), 'FAILED 22023', 'or a ?');
CALL attempt('name', '{"name": null}');
SELECT is(outcome('name'), 'FAILED 22004', 'or be null');
CALL batch.run('name', '{"name": "[ab]"}');
SELECT is(noted(), '[ab].csv', 'brackets in a value are part of the name');

CALL define_path('folder', 'a text, b text', :'scratch' || '/{a}{b}/scratch/a.csv');
CALL attempt('folder', '{"a": ".", "b": "."}');
SELECT is(outcome('folder'), 'FAILED 22023', 'values cannot climb to another folder, even together');
CALL attempt('folder', '{"a": "", "b": ""}');
SELECT is(outcome('folder'), 'FAILED 22023', 'or drop one');

CALL define_path('whole', 'path text', '{path}');
CALL batch.run('whole', jsonb_build_object('path', :'scratch' || '/?.csv'));
SELECT is(noted(), 'a.csv b.csv', 'a value that is the whole path may have folders and wildcards');
CALL attempt('whole', '{"path": "a.csv"}');
SELECT is(outcome('whole'), 'FAILED 42602', 'but must be absolute');

SELECT * FROM finish();
