-- Where steps over tables meet the less usual parts of PostgreSQL.
\ir include/jobs.sql

SET client_min_messages = warning;
SELECT no_plan();

CREATE ROLE teller LOGIN;
GRANT USAGE ON SCHEMA batch TO teller;

-- Defines or redefines a job of one step, and runs it.  A refusal is left for throws_ok.
CREATE FUNCTION define(job text, kind text, arguments text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch.create_job(job, replace => true);
	EXECUTE format($q$SELECT batch.add_%s($1, 'only', %s)$q$, kind, arguments) USING job;
END $$;

CREATE PROCEDURE run(job text, kind text, arguments text) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM define(job, kind, arguments);
	CALL attempt(job);
END $$;

CREATE FUNCTION ending(job text) RETURNS text
RETURN concat_ws(': ', (latest(job)).status, (latest(job)).message);

/*
 * Keys
 */

-- Such an OID is one Datum when read from a row, and another when read from a checkpoint.
CREATE TABLE by_oid (owner oid, id int, PRIMARY KEY (owner, id));
INSERT INTO by_oid SELECT 4000000000, generate_series(1, 9);
CREATE TABLE oid_copy (owner oid, id int CONSTRAINT not_yet CHECK (id <> 3));
CALL run('oid', 'step', $$batch.table_reader('by_oid'), batch.table_writer('oid_copy'), chunk_size => 2$$);
ALTER TABLE oid_copy DROP CONSTRAINT not_yet;
SELECT batch.start('oid') AS resumed \gset
CALL await($$outcome('oid') = 'COMPLETED' OR (SELECT count(*) > 9 FROM oid_copy)$$);
SELECT is(rows_of('oid_copy'), rows_of('by_oid'), 'a high OID in a key is the same after a restart');
SELECT batch.stop(job_execution_id) FROM batch.job_execution WHERE end_time IS NULL;
CALL await_idle();

CREATE TYPE size AS ENUM ('s', 'm', 'l');
CREATE DOMAIN known_size AS size NOT NULL;
CREATE TABLE by_size (size known_size PRIMARY KEY, n int DEFAULT 0);
INSERT INTO by_size VALUES ('s'), ('m'), ('l');
CALL run('enum', 'dml_step', $$'UPDATE by_size SET n = n + 1 WHERE size::size > ''s''', chunk_size => 1$$);
SELECT is(ending('enum') || rows_of('by_size'), 'COMPLETED(s,0) (m,1) (l,1)',
	'a key may be a domain over an enum');

-- Its pages are all but empty, to pass the size that is refused without an index.
CREATE UNLOGGED TABLE by_name (name text, padding char(500) DEFAULT '') WITH (fillfactor = 10);
INSERT INTO by_name SELECT generate_series(1, 4200);
CREATE INDEX ON by_name (name text_pattern_ops);
CREATE INDEX ON by_name (name COLLATE "POSIX");
SELECT throws_ok($t$SELECT define('name', 'dml_step', $$'DELETE FROM by_name', key => '{name}'$$)$t$,
	'55000', 'table public.by_name has no index that starts with column "name"',
	'an index in another order does not serve a key');

/*
 * DML steps
 */

CREATE SCHEMA staging;
CREATE TABLE price (id int PRIMARY KEY, amount int);
CREATE TABLE staging.price AS SELECT id, id * 10 AS amount FROM generate_series(1, 3) id;
INSERT INTO price SELECT generate_series(1, 3);
CALL run('namesake', 'dml_step', $$'UPDATE price SET amount = staging.price.amount FROM staging.price
	WHERE public.price.id = staging.price.id', chunk_size => 2$$);
SELECT is(ending('namesake') || rows_of('price'), 'COMPLETED(1,10) (2,20) (3,30)',
	'a table of the same name in another schema may be joined');

CREATE TABLE price_seen (amount int);
SELECT throws_ok($t$SELECT define('seen', 'dml_step', $$'WITH moved AS (DELETE FROM price RETURNING *)
	INSERT INTO price_seen SELECT amount + (SELECT count(*) FROM price_seen) FROM moved'$$)$t$,
	'0A000', 'the result of the command may depend on the chunking',
	'a command may not read the table that it moves rows to');

CALL run('silent', 'dml_step', $$'WITH gone AS (DELETE FROM price WHERE id > 1) SELECT'$$);
SELECT is((latest('silent')).write_count, 2::bigint, 'changes in WITH are counted without RETURNING');

CREATE TABLE ratio (id int PRIMARY KEY, n int);
INSERT INTO ratio SELECT id, CASE WHEN id % 97 IN (0, 1) THEN 0 ELSE 2 END FROM generate_series(2, 3000) id;
CALL run('ratio', 'dml_step', $$'UPDATE ratio SET n = 6 / n', skip_limit => 100$$);
SELECT is(counts('ratio') || ', ' || (SELECT count(*) FROM ratio WHERE n = 3),
	'2999 read, 2939 written, 0 filtered, skipped 0+0+60, 2939', 'rows around skipped keys change once');

/*
 * Rows that reach the bulk insert from a table, not from items
 */

CREATE TABLE document (id int PRIMARY KEY, body text, tags int[]);
ALTER TABLE document ALTER body SET STORAGE EXTERNAL;
INSERT INTO document SELECT id, repeat(id::text, 9000), ARRAY[id] FROM generate_series(1, 5) id;
CREATE TABLE document_copy (LIKE document);
CREATE TABLE document_archive (LIKE document);
CREATE TABLE document_digest AS SELECT md5(rows_of('document'));
CALL run('join', 'step', $$batch.table_reader('document', columns => 'id'), batch.sql_writer(
	'INSERT INTO document_copy SELECT id, body, array_append(''{}'', id) FROM items JOIN document USING (id)')$$);
CALL run('move', 'dml_step', $$'WITH moved AS (DELETE FROM document RETURNING *)
	INSERT INTO document_archive TABLE moved'$$);
DROP TABLE document;
SELECT is(md5(rows_of('document_copy')), (TABLE document_digest), 'a writer copies toasted and expanded values');
SELECT is(md5(rows_of('document_archive')), (TABLE document_digest), 'a move copies toasted values');

/*
 * Upserts whose repeated keys cannot be foreseen
 */

CREATE TABLE scaled (id numeric UNIQUE NULLS NOT DISTINCT, n int);
\set scales 'batch.query_reader(''SELECT * FROM (VALUES (1.0, 1), (NULL, 2), (1.00, 3), (NULL, 4), (2, 5)) v (id, n)'')'
CALL run('scaled', 'step', :'scales' || $$, batch.table_writer('scaled', on_conflict => 'update'), skip_on => '{22012}'$$);
SELECT is(rows_of('scaled'), '(1.0,3) (2,5) (,4)', 'keys that are equal but not alike are updated in order');
TRUNCATE scaled;
CALL run('scaled', 'step', :'scales' || $$, batch.table_writer('scaled', on_conflict => 'ignore')$$);
SELECT is(rows_of('scaled'), '(1.0,1) (2,5) (,2)', 'or ignored in order');

/*
 * Locks
 */

CREATE TABLE account (id int PRIMARY KEY, balance int);
INSERT INTO account SELECT generate_series(1, 3), 0;
SELECT throws_ok($t$SELECT define('with', 'step', $$
	batch.query_reader('WITH a AS (TABLE account) TABLE a', key => '{id}'),
	batch.table_writer('account', on_conflict => 'update')$$)$t$,
	'0A000', 'cannot lock the reader''s rows', 'rows from a WITH query are not written back unlocked');
CREATE VIEW account_with AS WITH a AS (TABLE account) TABLE a;
SELECT throws_ok($t$SELECT define('with', 'step', $$batch.table_reader('account_with', key => '{id}', lock => true),
	batch.sql_writer('TABLE items')$$)$t$,
	'0A000', 'cannot lock the reader''s rows', 'nor is a lock that was asked for left out');
SELECT lives_ok($t$SELECT define('with', 'step', $$batch.query_reader(
	'WITH low AS (SELECT min(balance) AS balance FROM account) SELECT a.* FROM account a NATURAL JOIN low',
	key => '{id}'), batch.table_writer('account', on_conflict => 'update')$$)$t$,
	'a WITH query may serve beside the table itself');

CREATE FUNCTION credit(account int) RETURNS void
BEGIN ATOMIC
	UPDATE account SET balance = balance + 1 WHERE id = credit.account;
END;
CALL run('unseen', 'step', $$batch.table_reader('account', filter => 'balance < abs(-1)'),
	batch.sql_writer('SELECT credit(id) FROM items')$$);
SELECT is(ending('unseen') || rows_of('account'), 'COMPLETED(1,1) (2,1) (3,1)',
	'locking starts once a function is found to write to the source');

/*
 * Queues, whose rows are deleted before they are processed
 */

CREATE TABLE parcel (id int PRIMARY KEY);
CREATE TABLE content (parcel int REFERENCES parcel ON DELETE CASCADE, name text);
CREATE TABLE shipped (id int, name text);
SELECT throws_ok($t$SELECT define('parcel', 'step', $$batch.queue_reader('parcel'), batch.table_writer('shipped'),
	processor => 'SELECT id, name FROM items JOIN content ON parcel = id'$$)$t$,
	'0A000', NULL, 'a step may not read what taking from its queue cascades to');
SELECT lives_ok($t$SELECT define('parcel', 'step', $$batch.queue_reader('parcel'), batch.table_writer('shipped')$$)$t$,
	'other cascades are allowed');
ALTER TABLE parcel ADD within int REFERENCES parcel ON DELETE CASCADE;
SELECT throws_ok($t$SELECT define('parcel', 'step', $$batch.queue_reader('parcel'), batch.sql_writer('TABLE items')$$)$t$,
	'0A000', NULL, 'nor may that delete other rows of the queue');

/*
 * Stored results
 */

CREATE FUNCTION is_even(n int) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT (SELECT n % 2 = 0)';
CREATE DOMAIN even AS int CHECK (is_even(VALUE));
CREATE TABLE evens (numbers even[]);
CALL run('evens', 'step', $$batch.query_reader('SELECT ''{2,4}''::even[] AS numbers'), batch.table_writer('evens')$$);
SELECT is(ending('evens') || rows_of('evens'), 'COMPLETED("{2,4}")', 'a stored value may need a query to be read back');

/*
 * Tasklets
 */

CREATE TABLE once (n int);
CREATE PROCEDURE commit_then_fail() LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO once VALUES (1);
	COMMIT;
	RAISE lock_not_available;
END $$;
CALL run('unbound', 'tasklet', $$'CALL commit_then_fail()', transaction => false, backoff => '1 ms'$$);
SELECT is(outcome('unbound') || ' ' || rows_of('once'), 'FAILED 55P03 (1)',
	'a procedure that commits is not run again unasked');

/*
 * Privileges and row security
 */

CREATE SCHEMA private;
CREATE TYPE private.size AS ENUM ('s', 'm');
CREATE TABLE private.person (id int PRIMARY KEY, size private.size);
CREATE TABLE private.member (LIKE private.person);
INSERT INTO private.person VALUES (1, 's'), (2, 'm');
CREATE VIEW person AS TABLE private.person;
CREATE VIEW member AS TABLE private.member;
GRANT SELECT ON person, private.person TO teller;
GRANT SELECT, INSERT ON member TO teller;

CREATE TABLE note (id int PRIMARY KEY, author name);
INSERT INTO note VALUES (1, 'teller'), (2, 'other');
CREATE TABLE note_copy (LIKE note);
ALTER TABLE note ENABLE ROW LEVEL SECURITY;
ALTER TABLE note_copy ENABLE ROW LEVEL SECURITY;
CREATE POLICY reads ON note FOR SELECT USING (true);
CREATE POLICY deletes ON note FOR DELETE USING (true);
CREATE POLICY updates ON note FOR UPDATE USING (author = current_user);
CREATE POLICY own ON note_copy USING (author = current_user);
CREATE TABLE drop_box (id int PRIMARY KEY);
INSERT INTO drop_box VALUES (1);
ALTER TABLE drop_box ENABLE ROW LEVEL SECURITY;
CREATE POLICY deletes ON drop_box FOR DELETE USING (true);
GRANT ALL ON note, note_copy, drop_box TO teller;

SET ROLE teller;
CALL run('views', 'step', $$batch.table_reader('person', key => '{id}'),
	batch.sql_writer('INSERT INTO member TABLE items')$$);
SELECT is(ending('views') || rows_of('member'), 'COMPLETED(1,s) (2,m)',
	'views serve without any right to the schema of their tables');
CALL run('types', 'step', $$batch.query_reader('SELECT id + 2 AS id, size, ARRAY[size] AS sizes FROM person'),
	batch.sql_writer('INSERT INTO member SELECT id, sizes[1] FROM items')$$);
SELECT is(ending('types') || rows_of('member'), 'COMPLETED(1,s) (2,m) (3,s) (4,m)', 'or of their types');

CALL run('absorbed', 'step', $$batch.table_reader('note'), batch.table_writer('note_copy'),
	processor => 'SELECT id + 1 AS id, author FROM items'$$);
CALL run('written', 'step', $$batch.table_reader('note'), batch.sql_writer('INSERT INTO note_copy TABLE items')$$);
CALL run('upsert', 'step', $$batch.table_reader('note'), batch.table_writer('note_copy', on_conflict => 'ignore')$$);
SELECT is(outcome(job), 'FAILED 42501', 'policies hold on the fast path: ' || job)
FROM unnest('{absorbed,written,upsert}'::text[]) job;

SELECT throws_ok($t$SELECT define('hidden', 'step', $$batch.table_reader('note'),
	batch.sql_writer('DELETE FROM note USING items WHERE note.id = items.id')$$)$t$,
	'42501', 'row security may keep some of the reader''s rows from being locked',
	'a lock that was not asked for hides no row');
SELECT lives_ok($t$SELECT define('hidden', 'step', $$batch.table_reader('note', lock => true),
	batch.sql_writer('DELETE FROM note USING items WHERE note.id = items.id')$$)$t$,
	'one that was asked for may');
SELECT lives_ok($t$SELECT define('alike', 'step', $$batch.table_reader('note_copy', key => '{id}'),
	batch.sql_writer('DELETE FROM note_copy USING items WHERE note_copy.id = items.id')$$)$t$,
	'one policy for all commands hides none');
SELECT throws_ok($t$SELECT define('blind', 'dml_step', $$'DELETE FROM drop_box'$$)$t$,
	'42501', 'row security may hide rows of table public.drop_box that the command would change',
	'a range of keys hides no row from a command');
SELECT lives_ok($t$SELECT define('blind', 'dml_step', $$'DELETE FROM note_copy', key => '{id}'$$)$t$,
	'as it does not under one policy for all commands');
RESET ROLE;

-- Pages with every kind of row version, before and after they are pruned

CREATE TABLE churned (id int PRIMARY KEY, n int, tag int UNIQUE) WITH (fillfactor = 50, autovacuum_enabled = off);
INSERT INTO churned SELECT g, 0, g FROM generate_series(1, 3000) g;
UPDATE churned SET n = 1 WHERE id % 5 = 0;
UPDATE churned SET tag = -tag WHERE id % 7 = 0;
DELETE FROM churned WHERE id % 11 = 0;
BEGIN;
UPDATE churned SET n = 2 WHERE id % 13 = 0;
INSERT INTO churned SELECT g, 3 FROM generate_series(11, 3000, 22) g;
ROLLBACK;
CREATE TABLE fresh_copy (id int, n int, tag int);
CREATE TABLE vacuumed_copy (LIKE fresh_copy);
CALL batch.load('fresh_copy', batch.table_reader('churned'));
VACUUM churned;
CALL batch.load('vacuumed_copy', batch.table_reader('churned'));
SELECT bag_eq('TABLE ' || copy, 'TABLE churned', 'a reader sees the current version of each row: ' || copy)
FROM unnest('{fresh_copy, vacuumed_copy}'::text[]) copy;

SELECT * FROM finish();
