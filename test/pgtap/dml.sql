-- One UPDATE or DELETE in chunks.  table_keys.sql has the kinds of key.
\ir include/steps.sql
SELECT no_plan();

\set held 'chunk_size => 2, pause_when => ''gate_after(1)'''

-- The same as the single statement

CREATE TABLE rate AS SELECT k, k * 10 AS n FROM generate_series(0, 3) k;
CREATE TABLE part (id int, k int, n int, UNIQUE (id, k)) PARTITION BY LIST (k);
CREATE TABLE part_even PARTITION OF part FOR VALUES IN (0, 2, 4);
CREATE TABLE part_other (n int, k int, id int);
ALTER TABLE part ATTACH PARTITION part_other DEFAULT;
CREATE TABLE flat (id int PRIMARY KEY, k int, n int);
CREATE TABLE archive (id int, k int, n int);
CREATE TABLE verdict (label text, have text, want text);

CREATE PROCEDURE refill(name text) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('TRUNCATE archive, %I; INSERT INTO %1$I SELECT i, i %% 5, i FROM generate_series(1, 40) i', name);
END $$;

CREATE PROCEDURE compare(template text) LANGUAGE plpgsql AS $$
DECLARE
	name text;
	command text;
	changed bigint;
	want text;
BEGIN
	FOREACH name IN ARRAY '{flat, part}'::text[] LOOP
		command := replace(template, '@', name);
		CALL refill(name);
		EXECUTE command;
		GET DIAGNOSTICS changed = ROW_COUNT;
		want := concat_ws(' | ', 'COMPLETED', changed, rows_of(name), rows_of('archive'));
		CALL refill(name);
		CALL attempt_dml('same', command, $o$key => '{id}', chunk_size => 3$o$);
		INSERT INTO verdict VALUES (command,
			concat_ws(' | ', outcome('same'), (latest('same')).write_count, rows_of(name), rows_of('archive')), want);
	END LOOP;
END $$;

CALL compare('UPDATE @ SET n = n + 1');
CALL compare('UPDATE @ SET n = n + 1 WHERE k = 1 OR k = 2 -- either');
CALL compare('UPDATE public.@ AS "T" SET (n, k) = (k, n) WHERE "T".id BETWEEN 7 AND 22 RETURNING *;');
CALL compare('UPDATE @ SET k = k + 1');
CALL compare('UPDATE @ t SET n = t.n + rate.n FROM rate WHERE rate.k = t.k');
CALL compare('UPDATE @ SET n = (SELECT n FROM rate WHERE k = @.k) WHERE id > 9::bigint AND id <= 30.5');
CALL compare('WITH high AS (SELECT max(k) FROM rate) UPDATE @ SET n = 0 WHERE k > (TABLE high)');
CALL compare('UPDATE @ SET n = 0 WHERE id > 100');
CALL compare('UPDATE @ SET n = 0 WHERE id = NULL');
CALL compare('DELETE FROM @');
CALL compare('DELETE FROM @ WHERE id IN (3, 33) OR id < 2');
CALL compare('DELETE FROM @ USING rate WHERE rate.k = @.k AND rate.n > 10');
CALL compare('WITH moved AS (DELETE FROM @ WHERE k <> 2 RETURNING *) INSERT INTO archive TABLE moved');
CALL compare('WITH new AS (UPDATE @ SET n = -n WHERE k = 2 RETURNING *) INSERT INTO archive SELECT id, k, -n FROM new');
SELECT is(have, want, label) FROM verdict;

CREATE TABLE parent (id int PRIMARY KEY, n int);
CREATE TABLE child () INHERITS (parent);
INSERT INTO parent VALUES (1, 0), (2, 0);
INSERT INTO child VALUES (1, 10), (2, 10), (3, 10);
CALL attempt_dml('family', 'UPDATE parent SET n = n + 1', 'chunk_size => 1');
CALL attempt_dml('only', 'UPDATE ONLY parent SET n = n + 1', 'chunk_size => 1');
SELECT is(rows_of('parent'), '(1,2) (1,11) (2,2) (2,11) (3,11)', 'children are changed once, unless it says ONLY');

-- Integer keys that are dense are counted instead of read, for some chunks.

CREATE TABLE dense (id int PRIMARY KEY, n int CHECK (n < 5));
INSERT INTO dense
SELECT id, 0 FROM generate_series(-2147483648, -2147470000) id WHERE id % 10 <> 0
UNION ALL SELECT generate_series(1, 3000), 0
UNION ALL SELECT generate_series(2147480000, 2147483647), 0;
CALL attempt_dml('dense', 'UPDATE dense SET n = n + 1');
SELECT is(listing('SELECT DISTINCT n FROM dense'), '(1)', 'dense keys with gaps, from the lowest integer to the highest');
SELECT is((latest('dense')).write_count, (SELECT count(*) FROM dense), 'keys with no row are not counted');
UPDATE dense SET n = 4 WHERE id IN (-2147472001, 2999);
CALL attempt_dml('dense', 'UPDATE dense SET n = n + 1', 'skip_limit => 2');
SELECT is(listing($$SELECT item ->> 'id' FROM batch.skipped_item WHERE job_name = 'dense' ORDER BY id$$),
	'(-2147472001) (2999)', 'a row that fails is skipped, by its key');
SELECT is(listing('SELECT n, count(*) FROM dense WHERE n <> 2 GROUP BY n'), '(4,2)', 'it alone stays as it was');
SELECT is((SELECT read_count - write_count - write_skip_count - filter_count FROM steps('dense')), 0::bigint,
	'the counters add up');

CREATE TABLE sparse (id bigint PRIMARY KEY, n int);
INSERT INTO sparse SELECT i * 1590000000000, 0 FROM generate_series(-50, 49) i;
CALL attempt_dml('sparse', 'UPDATE sparse SET n = n + 1', 'chunk_size => 10');
SELECT is(chunks('sparse'), 10, 'sparse keys give full chunks');

CALL fill('late', 20000);
CALL attempt_dml('late', 'UPDATE late SET n = txid_current() WHERE id + 0 > 15000');
SELECT is(listing('SELECT count(*) FROM late WHERE n > 0'), '(5000)', 'rows that begin to match late are all changed');
SELECT cmp_ok((SELECT count(*) FROM late WHERE n = (SELECT min(n) FROM late WHERE n > 0)), '<', 1000::bigint,
	'but not in one long chunk');

CALL attempt_dml('narrow', 'UPDATE late SET n = -1 WHERE id > 10000 AND id <= 10020', 'chunk_size => 10');
SELECT is(chunks('narrow'), 2, 'bounds on the key spare the rest of the table');

-- Failures and other sessions

CALL fill('resumed', 6);
ALTER TABLE resumed ADD CONSTRAINT fifth CHECK (id <> 5 OR n = 0);
CALL attempt_dml('resumed', 'UPDATE resumed SET n = n + 1');
SELECT is(outcome('resumed') || listing('SELECT n FROM resumed ORDER BY id'), 'FAILED 23514(1) (1) (1) (1) (0) (0)',
	'what comes before a failing row is kept');
ALTER TABLE resumed DROP CONSTRAINT fifth;
INSERT INTO resumed VALUES (7, 0);
CALL attempt('resumed');
SELECT is(listing('SELECT n FROM resumed ORDER BY id'), '(1) (1) (1) (1) (1) (1) (0)',
	'a restart does the rest, up to the highest key of the first start');

CALL fill('live', 6);
CALL define_command('dml_step', 'live', 'UPDATE live SET n = n + 1', :'held');
CALL start_to_gate('live');
BEGIN;
UPDATE live SET n = 100 WHERE id = 4;
CALL open_gate_until_blocked();
COMMIT;
CALL await_idle();
SELECT is(listing('SELECT n FROM live ORDER BY id'), '(1) (1) (1) (101) (1) (1)', 'a concurrent update is not lost');

CALL define_command('dml_step', 'patient', $$UPDATE live SET n = -1 WHERE current_setting('lock_timeout') = '2s'$$);
CALL attempt('patient');
SELECT is(counts('patient'), '6 read, 6 written, 0 filtered, skipped 0+0+0', 'chunks run with a lock_timeout');

CALL define_command('dml_step', 'retried', 'UPDATE live SET n = n + 1',
	:'held' || $$, settings => '{lock_timeout=20ms}', backoff => '10 ms', max_attempts => 1000$$);
CALL start_to_gate('retried');
BEGIN;
UPDATE live SET n = 100 WHERE id = 4;
CALL open_gate_until_blocked();
SELECT lives_ok('UPDATE live SET n = 100 WHERE id = 3', 'a chunk that waits lets go of its rows');
COMMIT;
CALL await_idle();
SELECT is(listing('SELECT n FROM live ORDER BY id'), '(0) (0) (101) (101) (0) (0)', 'and is retried');

CALL fill('moving', 4);
UPDATE moving SET id = id * 10;
CREATE FUNCTION move_key() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := NEW.id + 15; RETURN NEW; END';
CREATE TRIGGER move_key BEFORE UPDATE ON moving FOR EACH ROW EXECUTE FUNCTION move_key();
CALL attempt_dml('moving', 'UPDATE moving SET n = n + 1', 'chunk_size => 1');
SELECT is(outcome('moving') || listing('SELECT sum(n) FROM moving'), 'FAILED 27000(0)',
	'a trigger that moves the key fails the step');

CALL fill('swapped', 4);
CALL define_command('dml_step', 'swapped', 'UPDATE swapped SET n = n + 1', :'held');
CALL start_to_gate('swapped');
ALTER TABLE swapped RENAME TO former;
CALL fill('swapped', 4);
CALL finish_from_gate();
SELECT is(outcome('swapped') || listing('SELECT sum(n) FROM swapped'), 'FAILED 55000(0)',
	'a table that is swapped in is left alone');

CALL fill('watched', 40);
CALL define_command('dml_step', 'watched', 'UPDATE watched SET n = 1 WHERE id > 2 OR pg_sleep(0.55) IS NOT NULL', :'held');
CALL start_to_gate('watched');
CALL await($$pg_stat_get_tuples_updated('watched'::regclass) > 0$$);
SELECT is(pg_stat_get_dead_tuples('watched'::regclass), 2::bigint, 'autovacuum hears of dead rows while the job runs');
CALL finish_from_gate();

-- Refusals.  The regression tests have their messages.

CREATE FUNCTION defining(command text, options text = NULL) RETURNS text
RETURN format($$CALL define_command('dml_step', 'refused', %L, %L)$$, command, options);

CREATE TABLE tree (id int PRIMARY KEY, up int REFERENCES tree ON DELETE CASCADE, n int);
CREATE VIEW flat_view AS TABLE flat;
CREATE TABLE derived (n int, id int GENERATED ALWAYS AS (n * 2) STORED PRIMARY KEY);

SELECT throws_ok(defining(command), '0A000', NULL, 'refused: ' || command) FROM unnest(ARRAY[
	'UPDATE flat SET id = id + 100',
	'UPDATE flat SET (n, id) = (1, 2)',
	'UPDATE derived SET n = n + 1',
	'UPDATE flat SET n = (SELECT max(n) FROM flat)',
	'UPDATE flat SET n = (SELECT max(n) FROM flat_view)',
	'UPDATE flat SET n = other.n FROM flat other WHERE other.id = flat.id - 1',
	'DELETE FROM flat WHERE id IN (SELECT id FROM flat ORDER BY n LIMIT 5)',
	'DELETE FROM tree WHERE n = 1',
	'WITH moved AS (DELETE FROM flat RETURNING *) INSERT INTO flat SELECT id + 100 FROM moved',
	'WITH moved AS (DELETE FROM flat RETURNING *) INSERT INTO archive SELECT count(*) FROM moved',
	'WITH moved AS (DELETE FROM flat RETURNING *) INSERT INTO archive TABLE moved LIMIT 1',
	'WITH moved AS (DELETE FROM flat RETURNING *) INSERT INTO archive VALUES (1)',
	'WITH logged AS (INSERT INTO archive VALUES (1)) DELETE FROM flat',
	'WITH gone AS (DELETE FROM archive) DELETE FROM flat',
	'WITH moved AS (DELETE FROM flat RETURNING *) INSERT INTO archive SELECT * FROM moved WHERE k NOT IN (SELECT k FROM archive)',
	'DELETE FROM flat; DELETE FROM flat',
	'INSERT INTO archive TABLE flat',
	'TRUNCATE flat']) command;
SELECT throws_ok(defining('UPDATE part SET n = (SELECT max(n) FROM part_even)', $$key => '{id}'$$), '0A000', NULL,
	'reading a partition is reading the table');
SELECT throws_ok(defining('DELETE FROM archive'), '55000', NULL, 'a table with no key is refused');
SELECT throws_ok(defining('DELETE FROM flat', $$key => '{di}'$$), '42703', NULL, 'so is a key that does not exist');

CALL refill('flat');
CALL attempt_dml('allowed', 'DELETE FROM flat WHERE EXISTS (SELECT FROM flat f WHERE f.k = flat.k AND f.id < flat.id)',
	'allow_self_reference => true, chunk_size => 3');
SELECT is(listing('SELECT id FROM flat ORDER BY id'), '(1) (2) (3) (4) (5)', 'allow_self_reference overrides that');

CALL define_command('dml_step', 'later', 'UPDATE later SET n = (SELECT max(n) + 1 FROM later)');
CALL fill('later', 3);
CALL attempt('later');
SELECT is(outcome('later') || listing('SELECT sum(n) FROM later'), 'FAILED 0A000(0)',
	'a command on a table that came later is refused when it runs');

-- The one-liner

CALL fill('once', 3);
CALL batch.in_chunks('UPDATE once SET n = n + 1');
CALL batch.in_chunks('UPDATE once SET n = n + 1', if_complete => 'skip');
SELECT is(listing('SELECT sum(n) FROM once'), '(3)', 'a command that has completed is not run again');
CALL batch.in_chunks('UPDATE once SET n = n + 1', if_complete => 'rerun', chunk_size => 1);
SELECT is(listing('SELECT sum(n) FROM once'), '(6)', 'unless that is asked for');

SELECT * FROM finish();
