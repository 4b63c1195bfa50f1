-- Checks and processors, and what becomes of errors: skips, limits and retries.
\ir include/jobs.sql
SELECT no_plan();

-- Checks

CREATE TABLE allowed AS VALUES (1), (2), (20);
CALL attempt_load('checked', '1,1 2,-1 3, 4,3 5,0 6,2 7,20', $$skip_limit => 9,
	checks => ARRAY['n >= 0', '10 / n > 0 -- a comment', 'n IN (TABLE allowed)']$$);
SELECT is(rows_of('checked'), '(1,1) (3,) (6,2)', 'an item must pass every check, and NULL passes');
SELECT results_eq(
	$$SELECT line::int, phase, message FROM batch.skipped_item WHERE job_name = 'checked' ORDER BY line$$,
	$$VALUES (3, 'process', 'check failed: n >= 0'), (5, 'process', 'check failed: n IN (TABLE allowed)'),
		(6, 'process', 'division by zero'), (8, 'process', 'check failed: 10 / n > 0 -- a comment')$$,
	'the first check that fails is the reason');

CALL attempt_load('guarded', '1,5 2,0',
	$$skip_limit => 1, checks => '{n <> 0}', processor => 'SELECT id, 10 / n AS n FROM items'$$);
SELECT is(skips('guarded'), '3:process:23514', 'checks come before the processor');

-- A SELECT

CALL attempt_load('selected', '1,1 2,2 3,3', $$processor => 'SELECT n * 10 AS n, id FROM items WHERE n <> 2'$$);
SELECT is(rows_of('selected'), '(1,10) (3,30)', 'a SELECT''s columns are written by name');
SELECT is(counts('selected'), '3 read, 2 written, 1 filtered, skipped 0+0+0', 'what it leaves out is filtered');

CALL attempt_load('literal', '1,1', $$processor => 'SELECT id, ''7'' AS n FROM items'$$);
SELECT is(rows_of('literal'), '(1,7)', 'a literal takes the column''s type, as in INSERT');

\set fan_out 'processor => ''SELECT id * 10 + g AS id, g AS n FROM items, generate_series(1, n) g'''
CALL attempt_load('fanned', '1,2 2,0 3,1', :'fan_out');
SELECT is(rows_of('fanned'), '(11,1) (12,2) (31,1)', 'an item may yield several rows');
SELECT is(counts('fanned'), '3 read, 3 written, 1 filtered, skipped 0+0+0', 'they do not hide one that yields none');

CREATE TABLE halved (id int, n int CHECK (n < 3));
CALL attempt_load('halved', '1,2 2,3 3,1', :'fan_out' || ', skip_limit => 1');
SELECT is(rows_of('halved'), '(11,1) (12,2) (31,1)', 'an item is skipped with all its rows');
SELECT is(skips('halved'), '3:write:23514', 'and counts once');

CREATE TABLE sorted (id int, n int CHECK (n <> 2));
CALL attempt_load('sorted', '1,1 2,2 3,3 4,4 5,5',
	$$skip_limit => 1, processor => 'SELECT * FROM items WHERE id <> 3 ORDER BY id DESC'$$);
SELECT is(skips('sorted') || ' ' || counts('sorted'), '3:write:23514 5 read, 3 written, 1 filtered, skipped 0+0+1',
	'the right item is blamed when the processor reorders them');

CALL attempt_load('summed', '1,1 2,2 3,3 4,4 5,5', $$chunk_size => 2, across_items => true,
	processor => 'SELECT min(id) AS id, sum(n) AS n FROM items'$$);
SELECT is(rows_of('summed'), '(1,3) (3,7) (5,5)', 'with across_items the processor sees a chunk');
CALL attempt_load('evenly', '1,1 2,2', $$chunk_size => 2, across_items => true,
	processor => 'SELECT min(id) AS id, sum(n) AS n FROM items'$$);
SELECT is(outcome('evenly') || ' ' || rows_of('evenly'), 'COMPLETED (1,3)', 'and never an empty one');

-- A function

CREATE TYPE wide AS (extra text, n numeric, id text);
CREATE TYPE result AS (n int, id int);
CREATE TABLE calls (id int);
CREATE FUNCTION one(item wide) RETURNS result LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO calls VALUES (item.id::int);
	IF item.n < 0 THEN
		RAISE 'negative';
	END IF;
	RETURN CASE WHEN item.n <> 0 THEN (item.n / 2 * 10 + num_nulls(item.extra), item.id)::result END;
END $$;
CALL attempt_load('by_function', '1,1 2,0 3,-1 4,3', $$processor => 'public.one', skip_limit => 1$$);
SELECT is(rows_of('by_function'), '(1,6) (4,16)', 'a function''s argument and result are cast by name');
SELECT is(counts('by_function'), '4 read, 2 written, 1 filtered, skipped 0+1+0', 'NULL filters, and RAISE skips');
SELECT is(rows_of('calls'), '(1) (2) (4)', 'what it writes is kept once, and not for a skipped item');

CREATE FUNCTION "Many"(item result) RETURNS TABLE (id int, n int)
AS 'SELECT item.id * 10 + g, g FROM generate_series(1, item.n) g' LANGUAGE sql;
CALL attempt_load('by_set', '1,2 2,0 3,1', $$processor => '"Many"'$$);
SELECT is(rows_of('by_set'), '(11,1) (12,2) (31,1)', 'a function may return a set');
SELECT is(counts('by_set'), '3 read, 3 written, 1 filtered, skipped 0+0+0', 'an empty one filters');

CREATE TABLE blank (id int, n int);
CREATE FUNCTION blank(result) RETURNS result RETURN (NULL, NULL)::result;
CALL attempt_load('blank', '1,1', $$processor => 'blank'$$);
SELECT is(rows_of('blank'), '(,)', 'a row of nulls is not NULL');

CREATE TYPE narrow AS (id int, n varchar(1));
CREATE FUNCTION narrow(item narrow) RETURNS result RETURN ((item).n, (item).id)::result;
CALL attempt_load('narrowed', '1,1 2,22', $$processor => 'narrow', skip_limit => 1$$);
SELECT is(skips('narrowed'), '3:process:22001', 'the cast to the argument does not truncate');

-- reject

CALL attempt_load('rejected', '1,1 2,2 3,3 4,4', $o$skip_limit => 2, skip_on => '{unique_violation}', processor => $$
	SELECT id, CASE n WHEN 2 THEN batch.reject('two', n) ELSE n END AS n
	FROM items WHERE CASE n WHEN 3 THEN batch.reject('no ' || n) ELSE true END$$$o$);
SELECT is(rows_of('rejected'), '(1,1) (4,4)', 'both forms of reject skip, though skip_on does not name them');
SELECT results_eq($$SELECT sqlstate, message FROM batch.skipped_item WHERE job_name = 'rejected' ORDER BY line$$,
	$$VALUES ('22R01', 'two'), ('22R01', 'no 3')$$, 'with their reasons');

CALL attempt_load('strict', '1,1', $$skip_limit => 1, skip_on => '{!22R01}', checks => '{batch.reject(''no'')}'$$);
SELECT is(outcome('strict'), 'FAILED 22R01', 'unless skip_on excludes them');

-- skip_limit.  Lines 3, 5 and 7 fail in the three phases.

\set mixed '1,1 2,x 3,1 4,0 5,1 1,1 7,1'
\set divide 'processor => ''SELECT id, 1 / n AS n FROM items'''

CALL attempt_load('budget', :'mixed', :'divide');
SELECT is(skips('budget'), '3:read:22P02:fatal', 'by default nothing is skipped');
SELECT is(rows_of('budget'), '(1,1)', 'an adaptive chunk keeps the records before the failing one');
CALL attempt_load('budget', :'mixed', :'divide' || ', skip_limit => 1');
SELECT is(skips('budget'), '3:read:22P02 5:process:22012:fatal', 'a limit of one fails on the second');
CALL attempt_load('budget', :'mixed', :'divide' || ', skip_limit => 2');
SELECT is(skips('budget'), '5:process:22012 7:write:23505:fatal', 'there is one budget over phases and restarts');
CALL attempt('budget');
SELECT is(skips('budget'), '7:write:23505:fatal', 'a restart alone does not renew it');
CALL attempt_load('budget', :'mixed', :'divide' || ', skip_limit => 3');
SELECT is(rows_of('budget'), '(1,1) (3,1) (5,1) (7,1)', 'a limit of three tolerates three');
SELECT is(exit_code, 'COMPLETED WITH SKIPS', 'and the step says so') FROM steps('budget');

CALL attempt_load('fixed', '1,1 2,1 3,1 4,x 5,1 6,x', 'chunk_size => 3, skip_limit => 1');
SELECT is(rows_of('fixed'), '(1,1) (2,1) (3,1)', 'a fixed chunk is rolled back whole');
SELECT is(skips('fixed'), '7:read:22P02:fatal', 'with its skips');

CALL attempt_load('series', '1,1 2,x 3,1 4,x 5,x 6,x', 'skip_limit => 3');
SELECT is(skips('series'), '3:read:22P02 7:read:22P02:fatal', 'skips that lead up to a failure are not kept');

-- No limit

CALL attempt_load('all_bad', records(3, 'true'), 'skip_limit => -1');
SELECT alike((latest('all_bad')).detail, '%Every record of file%', 'with no limit, a file of bad records still fails');
CALL attempt_load('all_bad_1', records(3, 'true'), 'skip_limit => -1, chunk_size => 1');
SELECT is((latest('all_bad_1')).status, 'FAILED', 'at any chunk size');
CALL attempt_load('one_left', records(3, 'id <> 2'), $$skip_limit => -1, processor => 'SELECT * FROM items WHERE false'$$);
SELECT is(outcome('one_left'), 'COMPLETED', 'one good record is enough, even if it is filtered');
CALL attempt_load('row_999', records(2001, 'id % 1000 <> 1'), 'skip_limit => -1');
SELECT is(counts('row_999'), '3 read, 3 written, 0 filtered, skipped 1998+0+0', '999 in a row are tolerated');
CALL attempt_load('row_1000', records(1002, 'id BETWEEN 2 AND 1001'), 'skip_limit => -1, chunk_size => 300');
SELECT alike((latest('row_1000')).detail, '%1000 items in a row%', '1,000 are not, across chunks');
CALL attempt_load('row_1000', records(1002, 'id BETWEEN 2 AND 1001'), 'skip_limit => 1000');
SELECT is(outcome('row_1000'), 'COMPLETED', 'unless a limit allows them');

-- skip_percent

CALL attempt_load('share', records(100, 'id <= 5'), 'skip_percent => 5');
SELECT is(outcome('share'), 'COMPLETED', 'a share may be reached, and is not judged early');
CALL attempt_load('share_end', records(100, 'id <= 6'), 'skip_percent => 5');
SELECT alike((latest('share_end')).detail, '%6 of 100 records exceeds%', 'it is judged at the end');
CALL attempt_load('share_end', records(100, 'id <= 6'), 'skip_percent => 6');
SELECT is(count(*), 94::bigint, 'and a restart with a higher one completes') FROM share_end;
CALL attempt_load('share_1000', records(3000, 'id <= 11'), 'skip_percent => 1');
SELECT alike((latest('share_1000')).detail, '%11 of 1000 records exceeds%', 'it is judged from the 1,000th record');
CALL attempt_load('share_later', records(3000, 'id > 1500'), 'skip_percent => 1');
SELECT alike((latest('share_later')).detail, '%16 of 1516 records exceeds%', 'and at each skip after that');
CALL attempt_load('share_limit', records(100, 'id IN (1, 50)'), 'skip_percent => 50, skip_limit => 1');
SELECT is(skips('share_limit'), '2:read:22P02 51:read:22P02:fatal', 'skip_limit holds beside it');

-- skip_on

CREATE FUNCTION throw(code text) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
	RAISE 'failed' USING ERRCODE = code;
END $$;

CREATE SEQUENCE verdict_number;
CREATE TABLE verdict (job text DEFAULT 'verdict_' || nextval('verdict_number'),
	code text, skip_on text, is_skipped bool);
INSERT INTO verdict (code, skip_on, is_skipped) VALUES
	('22003', NULL, true), ('23503', NULL, true), ('P0001', NULL, true), ('P0002', NULL, true),
	('2200H', NULL, false), ('P0003', NULL, false), ('42501', NULL, false), ('53100', NULL, false),
	('22012', '{division_by_zero}', true), ('22003', '{division_by_zero}', false),
	('23505', '{Integrity_Constraint_Violation}', true), ('23505', '{23}', true), ('U0001', '{U0001}', true),
	('23505', '{23,!23505}', false), ('23505', '{!23505,23}', false), ('23503', '{23,!23505}', true),
	('23505', '{!unique_violation}', false), ('22012', '{!unique_violation}', true),
	('2200H', '{!unique_violation}', false), ('22012', '{}', false);
SELECT format('CALL attempt_load(%L, %L, %L)', job, '1,1 2,2 3,3',
	format('skip_limit => 1, skip_on => %L, processor => %L', skip_on,
		format('SELECT * FROM items WHERE CASE id WHEN 2 THEN throw(%L) ELSE true END', code)))
FROM verdict \gexec
SELECT is(outcome(job), CASE WHEN is_skipped THEN 'COMPLETED' ELSE 'FAILED ' || code END,
	format('%s is %sskipped under %s', code, CASE WHEN NOT is_skipped THEN 'not ' END,
		coalesce(skip_on, 'the defaults')))
FROM verdict;

-- Retries.  A sequence counts the tries, as it outlives their rollback.

CREATE SEQUENCE tries;
CREATE FUNCTION flaky(id int, failures int, code text = '40001') RETURNS bool
RETURN CASE WHEN id IS DISTINCT FROM 3 THEN true WHEN nextval('tries') > failures THEN true ELSE throw(code) END;

CREATE FUNCTION flaky_trigger() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	PERFORM flaky(NEW.id, 2, TG_ARGV[0]);
	RETURN NEW;
END $$;

CREATE DOMAIN flaky_id AS int CHECK (flaky(VALUE, 2));
CREATE TABLE in_read (id int PRIMARY KEY, n int);
CREATE TABLE in_write (LIKE in_read INCLUDING ALL);
CREATE TABLE in_commit (LIKE in_read INCLUDING ALL);
CREATE TRIGGER flaky BEFORE INSERT ON in_write FOR EACH ROW EXECUTE FUNCTION flaky_trigger('40P01');
CREATE CONSTRAINT TRIGGER flaky AFTER INSERT ON in_commit INITIALLY DEFERRED
	FOR EACH ROW EXECUTE FUNCTION flaky_trigger('55P03');

\set five '1,1 2,1 3,1 4,x 5,1'
\set retrying 'chunk_size => 2, skip_limit => 1, max_attempts => 3, backoff => ''0'''
CALL define_load('in_check', :'five', :'retrying' || $$, checks => ARRAY['flaky(id, 2)']$$);
CALL define_load('in_process', :'five', :'retrying' || $$, processor => 'SELECT * FROM items WHERE flaky(id, 2)'$$);
CALL define_load('in_write', :'five', :'retrying');
CALL define_load('in_commit', :'five', :'retrying');
SELECT batch.create_job('in_read');
SELECT batch.add_step('in_read', 'load', batch.csv_reader(:'scratch' || '/in_write.csv', 'id flaky_id, n int'),
	batch.table_writer('in_read'), :retrying);

CREATE VIEW phase AS SELECT unnest('{in_read, in_check, in_process, in_write, in_commit}'::text[]) AS job;
SELECT 'ALTER SEQUENCE tries RESTART', format('CALL attempt(%L)', job) FROM phase \gexec
SELECT is(concat_ws(' | ', rows_of(job), skips(job), counts(job), retry_count, rollback_count),
	'(1,1) (2,1) (3,1) (5,1) | 5:read:22P02 | 4 read, 4 written, 0 filtered, skipped 1+0+0 | 2 | 2',
	format('retries %s leave no trace but their count', replace(job, '_', ' ')))
FROM phase, steps(job);

CREATE PROCEDURE attempt_flaky(job text, failures int, code text, options text) LANGUAGE plpgsql AS $$
BEGIN
	ALTER SEQUENCE tries RESTART;
	CALL attempt_load(job, records(4), format('processor => %L, %s',
		format('SELECT * FROM items WHERE flaky(id, %s, %L)', failures, code), options));
END $$;
CREATE FUNCTION tried(job text) RETURNS text RETURN outcome(job) || ' after ' || (SELECT last_value FROM tries);

CALL attempt_flaky('exhausted', 99, '40001', $$backoff => '0', skip_limit => 9$$);
SELECT is(tried('exhausted'), 'FAILED 40001 after 10', 'there are ten attempts, and no item is skipped for them');
CALL attempt_flaky('single', 99, '40001', 'max_attempts => 1');
SELECT is(tried('single'), 'FAILED 40001 after 1', 'max_attempts counts the first');
CALL attempt_flaky('custom', 2, 'U0001', $$backoff => '0', retry_on => '{U0001}'$$);
SELECT is(tried('custom'), 'COMPLETED after 3', 'retry_on names other errors');
CALL attempt_flaky('replaced', 2, '40001', $$retry_on => '{U0001}'$$);
SELECT is(tried('replaced'), 'FAILED 40001 after 1', 'in place of the defaults');
CALL attempt_flaky('retry_first', 2, '22012', $$backoff => '0', retry_on => '{22012}', skip_limit => 1$$);
SELECT is(counts('retry_first'), '4 read, 4 written, 0 filtered, skipped 0+0+0', 'a retry comes before a skip');
CALL attempt_flaky('skip_last', 99, '22012', $$backoff => '0', retry_on => '{22012}', skip_limit => 1$$);
SELECT is(skips('skip_last'), '4:process:22012', 'and the skip comes when the attempts are used up');

-- Only a lower bound is certain: 20 + 40 + 80 + 160 ms, less the jitter.
CALL attempt_flaky('doubling', 4, '40001', $$backoff => '20 ms'$$);
SELECT cmp_ok((latest('doubling')).duration, '>=', '200 ms', 'the wait doubles');

ALTER SEQUENCE tries RESTART;
TRUNCATE calls;
SELECT batch.create_job('tasklet');
SELECT batch.add_tasklet('tasklet', 'flaky', 'INSERT INTO calls VALUES (1); SELECT flaky(3, 2)', backoff => '0');
CALL batch.run('tasklet');
SELECT is(tried('tasklet') || ' ' || rows_of('calls'), 'COMPLETED after 3 (1)', 'a tasklet is retried whole');

ALTER SEQUENCE tries RESTART;
CALL define_load('patient', records(3), $$backoff => '1 hour', checks => ARRAY['flaky(id, 99)']$$);
SELECT batch.start('patient') \gset
CALL await('is_called FROM tries');
SELECT batch.stop('patient');
CALL await_idle();
SELECT is(tried('patient'), 'STOPPED after 1', 'a stop does not wait out the backoff');

ALTER SEQUENCE tries RESTART;
CREATE FUNCTION impatient() RETURNS bool LANGUAGE sql
AS $$SELECT nextval('tries'); SELECT pg_advisory_xact_lock_shared(1); SELECT true$$;
CALL define_load('locked', '1,1', $$checks => '{impatient()}', settings => '{lock_timeout=5ms}',
	backoff => '1 ms', max_attempts => 100$$);
CALL close_gate();
SELECT batch.start('locked') \gset
CALL await('last_value >= 3 FROM tries');
CALL open_gate();
CALL await_idle();
SELECT ok(status = 'COMPLETED' AND retry_count >= 2, 'a real lock timeout is retried') FROM steps('locked');

SELECT * FROM finish();
