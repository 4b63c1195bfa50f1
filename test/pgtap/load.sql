-- CALL batch.load: its job's name, and when the same call resumes.
\ir include/jobs.sql
SELECT no_plan();

CREATE TABLE payment (id int, n int);
CREATE SCHEMA other;
CREATE TABLE other.payment (id int, n int);
CREATE ROLE loader SUPERUSER LOGIN;

CREATE FUNCTION last_job() RETURNS text
RETURN (SELECT job_name FROM batch.history WHERE job_execution_id = batch.last_execution());

CREATE PROCEDURE make_older(age interval) LANGUAGE sql AS $$
	UPDATE batch_catalog.job_execution SET end_time = now() - age WHERE id = batch.last_execution()
$$;

-- The name

SELECT put('a.csv', E'id,n\n1,1\n2,x\n3,1\n') AS a, put('b.csv', E'id,n\n4,1\n') AS b \gset
\set ON_ERROR_STOP off
CALL batch.load('payment', :'a');
\set ON_ERROR_STOP on
SELECT is(:'SQLSTATE'::text, '22P02', 'load raises its job''s error');
SELECT last_job() AS job \gset
SELECT alike(:'job'::text, 'load\_payment\_%', 'the job is named for its table');

CALL batch.load('public."payment"', batch.csv_reader(:'a'), skip_limit => 1, chunk_size => 1);
SELECT is(last_job(), :'job', 'the name depends on no option, and not on how the target or source is written');
SELECT is(rows_of('payment'), '(1,1) (3,1)', 'so a higher skip_limit resumes');
SELECT is(count(*), 1::bigint, 'the same instance') FROM batch.job_instance;

CALL batch.load('payment', :'b');
SELECT isnt(last_job(), :'job', 'another source is another job');
SET search_path = other, public;
CALL batch.load('payment', :'a', skip_limit => 1);
RESET search_path;
SELECT isnt(last_job(), :'job', 'so is a target in another schema');
SELECT is(rows_of('other.payment'), '(1,1) (3,1)', 'which the search_path finds');
SET ROLE loader;
CALL batch.load('payment', :'a', skip_limit => 1);
RESET ROLE;
SELECT isnt(last_job(), :'job', 'so is another owner');

CREATE TABLE "Odd ""name""" (id int, n int);
CALL batch.load('"Odd ""name"""', :'b', job => 'named');
SELECT is(last_job() || ' ' || rows_of('"Odd ""name"""'), 'named (4,1)', 'the job can be given a name');

-- Loading again

TRUNCATE payment;
\set ON_ERROR_STOP off
CALL batch.load('payment', :'b');
SELECT is(:'SQLSTATE'::text, '58P02', 'a file that was loaded is an error');
CALL batch.load('payment', :'scratch' || '//./b.csv');
SELECT is(:'SQLSTATE'::text, '58P02', 'however its path is spelled');
\set ON_ERROR_STOP on
SELECT is(rows_of('payment'), '', 'and is not loaded');

TRUNCATE payment;
CALL batch.load('payment', :'b', only_new => false);
CALL batch.load('payment', batch.csv_reader(:'b', only_new => false));
SELECT is(rows_of('payment'), '(4,1) (4,1)', 'unless only_new is off, in the call or in the reader');
CALL batch.load('payment', :'b', only_new => false, if_complete => 'skip');
SELECT is(rows_of('payment'), '(4,1) (4,1)', 'if_complete applies');

TRUNCATE payment;
\set days :scratch '/day_*.csv'
SELECT put('day_1.csv', E'id,n\n1,1\n') \gset
CALL batch.load('payment', :'days');
CALL batch.load('payment', :'days');
SELECT is(counts(last_job()), '0 read, 0 written, 0 filtered, skipped 0+0+0', 'a wildcard may find nothing new');
SELECT put('day_2.csv', E'id,n\n2,1\n') \gset
CALL batch.load('payment', :'days');
SELECT is(rows_of('payment'), '(1,1) (2,1)', 'and loads each file once');

-- It takes the options of add_step, and is an ordinary job

TRUNCATE payment;
CALL batch.load('payment', put('options.csv', E'id,n\n1,1\n2,-1\n3,0\n'), checks => '{n >= 0}',
	processor => $$SELECT id, current_setting('app.n')::int AS n FROM items WHERE n > 0$$,
	skip_percent => 50, settings => '{app.n=7}');
SELECT is(rows_of('payment') || ' ' || skips(last_job()), '(1,7) 3:process:23514', 'options reach the step');
SELECT batch.drop_job(last_job());
CALL batch.load('payment', :'scratch' || '/options.csv');
SELECT is(count(*), 4::bigint, 'dropping the job forgets its files') FROM payment;

-- The three-day rule

TRUNCATE payment;
SELECT put('old.csv', E'id,n\n1,1\n2,x\n3,1\n4,0\n5,1\n') AS old \gset
CREATE TABLE divisor AS SELECT 0 AS d;
\set options 'processor => ''SELECT id, n FROM items, divisor WHERE 1 / (n + d) >= 0'', skip_on => ''{22P02}'''
\set ON_ERROR_STOP off
CALL batch.load('payment', :'old', :options);
CALL make_older('71 hours');
CALL batch.load('payment', :'old', :options, skip_limit => 1);
SELECT is(:'SQLSTATE'::text, '22012', 'within three days the same call resumes');

UPDATE divisor SET d = 1;
CALL make_older('73 hours');
CALL batch.load('payment', :'old', :options, skip_limit => 1);
\set ON_ERROR_STOP on
SELECT alike(:'LAST_ERROR_MESSAGE'::text, '%more than three days ago', 'after that it is refused');
SELECT is(rows_of('payment'), '(1,1) (3,1)', 'and loads nothing');
SELECT batch.restart(last_job()) \gset
CALL batch.wait(:restart);
SELECT is(rows_of('payment'), '(1,1) (3,1) (4,0) (5,1)', 'restart resumes it');

TRUNCATE payment;
\set ON_ERROR_STOP off
CALL batch.load('payment', :'old', job => 'given up');
\set ON_ERROR_STOP on
CALL make_older('1 year');
SELECT batch.abandon('given up');
CALL batch.load('payment', :'old', job => 'given up', skip_limit => 1);
SELECT is(rows_of('payment'), '(1,1) (3,1) (4,0) (5,1)', 'after abandon, a new instance continues the file');

CALL attempt_load('defined', '1,1 2,x');
CALL make_older('1 year');
CALL attempt_load('defined', '1,1 2,x', 'skip_limit => 1');
SELECT is(outcome('defined'), 'COMPLETED', 'the rule is for one-liners only');

-- Children before their parents, further apart than a first chunk is usually long

CREATE TABLE chain (id int PRIMARY KEY, n int REFERENCES chain);
SELECT put('chain.csv', E'id,n\n' || string_agg(concat(i, ',', nullif(i + 1, 5001)), E'\n' ORDER BY i))
	AS chain
FROM generate_series(1, 5000) i \gset
CALL batch.load('chain', :'chain');
SELECT is(count(*), 5000::bigint, 'a small file may refer forward to its own rows') FROM chain;

SELECT * FROM finish();
