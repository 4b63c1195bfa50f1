-- Reading a page at a time must give what core's own scans give, in the key's order.
\ir include/steps.sql
\ir include/loading.sql
SELECT no_plan();

CREATE TABLE sample (id int, scattered uuid, repeated int, a int, b text, small smallint, flag bool,
	amount numeric, words text, moment timestamp, code char(3), place point, visits int DEFAULT 0)
	WITH (fillfactor = 80, autovacuum_enabled = off);
ALTER TABLE sample ALTER words SET STORAGE EXTERNAL;

CREATE PROCEDURE add_rows(first int, last int) LANGUAGE sql AS $$
	INSERT INTO sample
	SELECT id, md5(random()::text)::uuid, pick(1, 9), nullif(id / 1500, 2), nullif(pick(0, 400), 0)::text,
		nullif(pick(0, 20), 0), (ARRAY[true, false])[pick(1, 3)], pick(0, 99999) / 7.0,
		repeat('w', CASE WHEN random() < 0.003 THEN 9000 ELSE nullif(pick(0, 200), 0) END),
		timestamp '2027-01-01' + id * interval '1 hour', chr(pick(97, 99)), point(id, 1)
	FROM generate_series(first, last) id
$$;

CALL add_rows(1, 6000);
CREATE UNIQUE INDEX ON sample (id);
CREATE UNIQUE INDEX ON sample (scattered);
CREATE INDEX ON sample (repeated);
CREATE INDEX ON sample (a, b, id);

-- The job has no choice but an index scan, and we have none but a sequential one.
SET enable_indexscan = off;
SET enable_bitmapscan = off;
CREATE FUNCTION by_index(more text = NULL) RETURNS text
RETURN format('settings => %L', array_remove(ARRAY['enable_seqscan=off', 'enable_bitmapscan=off', 'jit=off', more], NULL));

CREATE TABLE verdict (label text, difference text);

CREATE FUNCTION texts(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
	result text[];
BEGIN
	EXECUTE format('SELECT ARRAY(%s)', query) INTO result;
	RETURN result;
END $$;

CREATE PROCEDURE check_read(state text, source text, key text, filter text = NULL, options text = by_index(),
	columns text = NULL) LANGUAGE plpgsql AS $$
DECLARE
	rows text := format('SELECT %s FROM %s WHERE %s', coalesce(columns, '*'), source, coalesce(filter, 'true'));
	ordered text := 'SELECT row(%s)::text FROM %s r ORDER BY %s';
BEGIN
	DROP TABLE IF EXISTS seen;
	EXECUTE format('CREATE UNLOGGED TABLE seen AS %s LIMIT 0', rows);
	ALTER TABLE seen ADD position serial;
	CALL attempt_step('read', batch.table_reader(source, columns, filter, string_to_array(key, ',')),
		batch.table_writer('seen'), options);
	INSERT INTO verdict
	SELECT format('%s: %s by (%s), %s', state, rows, key, options), coalesce(
		nullif(outcome('read'), 'COMPLETED'),
		first_difference(texts(format(ordered, key, 'seen', 'position')),
						 texts(format(ordered, key, '(' || rows || ')', key))));
	ALTER TABLE seen DROP position;
	UPDATE verdict SET difference = first_difference(texts(format(ordered, 'r.*', 'seen', 'id')),
													 texts(format(ordered, 'r.*', '(' || rows || ')', 'id')))
	WHERE difference IS NULL AND label = format('%s: %s by (%s), %s', state, rows, key, options);
END $$;

CREATE PROCEDURE check_update(state text, target text, key text, filter text) LANGUAGE plpgsql AS $$
DECLARE
	want text[] := texts(format('SELECT (id, visits + ((%s) IS TRUE)::int)::text FROM %s ORDER BY id', filter, target));
BEGIN
	CALL attempt_dml('update', format('UPDATE %s SET visits = visits + 1 WHERE %s', target, filter),
		format('key => %L, %s', string_to_array(key, ','), by_index()));
	INSERT INTO verdict
	SELECT format('%s: UPDATE %s by (%s) WHERE %s', state, target, key, filter), coalesce(
		nullif(outcome('update'), 'COMPLETED'),
		first_difference(texts(format('SELECT (id, visits)::text FROM %s ORDER BY id', target)), want));
END $$;

CREATE PROCEDURE check_keys(state text, source text = 'sample') LANGUAGE plpgsql AS $$
DECLARE
	key text;
BEGIN
	FOREACH key IN ARRAY ARRAY['id', 'scattered', 'repeated', 'a,b,id'] LOOP
		CALL check_read(state, source, key);
		CALL check_update(state, source, key, format('small = %s', pick(1, 20)));
	END LOOP;
END $$;

CALL check_keys('new');

-- This leaves deleted leaves in the index.
DELETE FROM sample WHERE id BETWEEN 2000 AND 3200 OR random() < 0.05;
VACUUM ANALYZE sample;
CALL check_keys('all visible');

UPDATE sample SET flag = NOT flag WHERE random() < 0.2;
UPDATE sample SET repeated = pick(1, 9), b = b || 'x' WHERE random() < 0.1;
DELETE FROM sample WHERE random() < 0.05;
BEGIN;
CALL add_rows(2000, 2400);
UPDATE sample SET small = 7 WHERE random() < 0.3;
ROLLBACK;
CALL check_keys('with old versions');

SELECT format($$CALL check_read('a filter', 'sample', %L, %L)$$, (ARRAY['id', 'scattered'])[pick(1, 2)], filter)
FROM unnest(ARRAY['small = 7', '7 > small', 'small <> 7', 'small IS NULL', 'words IS NOT NULL AND small > 18',
	'flag', 'NOT flag', $$code = 'b' AND b::varchar = '12'$$, $$words = repeat('w', 9000)$$, $$words < 'ww'$$,
	$$moment < date '2027-02-01'$$, 'small > repeated', 'small = 7 AND amount > 5000', 'small = 7 OR flag',
	'small <> 7 AND 100 / (small - 7) > 20', 'id = ANY (ARRAY(SELECT generate_series(1, 6000, 3)))', 'tableoid <> 0 AND flag']) filter \gexec

CALL check_read('an index''s second column', 'sample', 'a,b,id', $$b > '35'$$);
CALL check_read('some columns', 'sample', 'scattered', 'flag', columns => 'scattered, id, ctid::text AS at, length(words)');
CALL check_read('exact chunks', 'sample', 'scattered', options => by_index() || ', chunk_size => 701');
CALL check_read('serializable', 'sample', 'scattered', 'flag', by_index('default_transaction_isolation=serializable'));
CALL check_read('two workers', 'sample', 'id', 'small > 3', by_index() || ', workers => 2',
	'id, small');

CREATE TABLE parted (LIKE sample INCLUDING DEFAULTS) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (1500);
CREATE TABLE middle (gone int, LIKE sample);
ALTER TABLE middle DROP gone;
ALTER TABLE parted ATTACH PARTITION middle FOR VALUES FROM (1500) TO (4000);
CREATE TABLE high PARTITION OF parted FOR VALUES FROM (4000) TO (MAXVALUE);
INSERT INTO parted SELECT * FROM sample ORDER BY random();
ALTER TABLE parted ADD PRIMARY KEY (id);
CALL check_read('partitions', 'parted', 'id');
CALL check_update('partitions', 'parted', 'id', 'flag');

ALTER TABLE sample ADD later int;
UPDATE sample SET later = 1 WHERE random() < 0.5;
CALL check_read('an added column', 'sample', 'id', 'later IS NULL');
ALTER TABLE sample ADD latest int DEFAULT 5;
UPDATE sample SET latest = 6 WHERE random() < 0.5;
CALL check_read('an added column with a default', 'sample', 'scattered', 'latest = 5');

-- The first rows say nothing of the room that the others need.
CREATE TABLE widening (id int PRIMARY KEY, words text);
ALTER TABLE widening ALTER words SET STORAGE PLAIN;
INSERT INTO widening SELECT id, repeat('w', CASE WHEN id > 1000 THEN 3500 END) FROM generate_series(1, 6500) id ORDER BY random();
CALL check_read('rows too wide to sort', 'widening', 'id', options => by_index() || ', chunk_size => 10000',
	columns => 'id, length(words)');

SELECT is(difference, NULL, seeded(label)) FROM verdict;

-- A parameter's value reaches the generic plan, also a NULL.
CREATE TABLE found (id int);
SELECT batch.create_job('bound', 'wanted smallint DEFAULT NULL'),
	batch.add_step('bound', 'read', batch.table_reader('sample', 'id', 'small = params.wanted', '{id}'),
		batch.table_writer('found'), settings => '{plan_cache_mode=force_generic_plan, enable_sort=off}') \gset
CALL attempt('bound');
CALL attempt('bound', '{"wanted": 3}');
SELECT bag_eq('TABLE found', 'SELECT id FROM sample WHERE small = 3', 'a filter with a parameter');

-- A policy comes before a filter that is not leakproof.
CREATE ROLE page_reader LOGIN;
GRANT USAGE ON SCHEMA batch TO page_reader;
GRANT ALL ON sample, found TO page_reader;
CREATE FUNCTION tell(smallint, int) RETURNS bool STRICT IMMUTABLE COST 1 LANGUAGE plpgsql
AS $$ BEGIN ASSERT $1 > 10; RETURN $1 = $2; END $$;
CREATE OPERATOR === (leftarg = smallint, rightarg = int, function = tell);
ALTER TABLE sample ENABLE ROW LEVEL SECURITY;
CREATE POLICY large ON sample USING (small + 0 > 10);
TRUNCATE found;
SET ROLE page_reader;
CALL define_step('policy', batch.table_reader('sample', 'id', 'flag AND small === 12', '{id}'), batch.table_writer('found'), by_index());
RESET ROLE;
CALL attempt('policy');
SELECT bag_eq('TABLE found', 'SELECT id FROM sample WHERE flag AND small = 12', 'row security');

-- A row that changes after its page was judged is tested again.
CALL fill('raced', 3);
CREATE FUNCTION slow(n int) RETURNS int RETURN n + gate()::int;
CALL define_command('dml_step', 'raced', 'UPDATE raced SET n = slow(n) WHERE n < 50', by_index());
CALL start_to_gate('raced');
UPDATE raced SET n = id * 20 WHERE id > 1;
CALL finish_from_gate();
SELECT is(rows_of('raced'), '(1,1) (2,41) (3,60)', 'a concurrent change is seen by an UPDATE');

-- A filter's first horizon is 8,192 keys ahead, most of which are passed over by the leaf.
CREATE TABLE sparse AS SELECT i::bigint * i AS id, i / 9000 AS a, i % 7 AS n FROM generate_series(1, 30000) i;
ALTER TABLE sparse ADD PRIMARY KEY (id), ADD UNIQUE (a, id);
VACUUM ANALYZE sparse;
TRUNCATE verdict;
CALL check_read('sparse keys', 'sparse', 'id', 'n = 3');
CALL check_read('sparse keys', 'sparse', 'a,id', 'n = 3');
SELECT is(difference, NULL, label) FROM verdict;
CALL define_step('horizon', batch.table_reader('sparse', 'id', 'n = 7 OR id = 1'), batch.table_writer('found'),
	$$pause_when => 'gate_after(1)'$$);
CALL stop_at_gate('horizon');
SELECT is((SELECT reader_state -> 'after' ->> 'id' FROM batch_catalog.step_execution
		   WHERE execution_id = batch.last_execution('horizon')), (8192 * 8192)::text, 'they are counted all the same');

-- Counted keys reach a partition that nothing has locked yet.
CREATE TABLE rewritten (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
CREATE TABLE before_it PARTITION OF rewritten FOR VALUES FROM (MINVALUE) TO (1300);
CREATE TABLE locked PARTITION OF rewritten FOR VALUES FROM (1300) TO (1400);
CREATE TABLE after_it PARTITION OF rewritten FOR VALUES FROM (1400) TO (MAXVALUE);
INSERT INTO rewritten SELECT generate_series(1, 12000), 0;
CALL define_command('dml_step', 'rewritten', 'UPDATE rewritten SET n = n + 1',
	$$pause_when => 'gate_after(2)', settings => '{lock_timeout=0}'$$);
CALL start_to_gate('rewritten');
BEGIN;
LOCK TABLE locked;
CALL open_gate_until_blocked();
ALTER TABLE locked SET UNLOGGED;
COMMIT;
CALL await_idle();
SELECT is(listing('SELECT DISTINCT n FROM rewritten'), '(1)', 'a partition that is rewritten while a chunk waits for it');

-- A chunk that is written while it is read has several parts.
CREATE TABLE parts (id int PRIMARY KEY, words text);
INSERT INTO parts SELECT id, repeat('w', 500) FROM generate_series(1, 12000) id;
CREATE TABLE copied (LIKE parts, CHECK (id <> 4000));
CALL attempt_step('parts', batch.table_reader('parts'), batch.table_writer('copied'));
SELECT is(outcome('parts') || listing('SELECT count(*), max(id) FROM copied'), 'FAILED 23514(3999,3999)',
	'a bad row in a later part fails the step just there');
ALTER TABLE copied DROP CONSTRAINT copied_id_check;
CALL attempt('parts');
SELECT bag_eq('SELECT id FROM copied', 'SELECT id FROM parts', 'and a restart goes on from it');

CREATE FUNCTION add_ahead() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN INSERT INTO parts VALUES (NEW.id + 1000); RETURN NEW; END $$;
CREATE TRIGGER add_ahead BEFORE INSERT ON copied FOR EACH ROW WHEN (NEW.id = 300) EXECUTE FUNCTION add_ahead();
DELETE FROM parts WHERE id = 1300;
TRUNCATE copied;
CALL attempt('parts');
SELECT is(listing('SELECT id FROM copied WHERE id = 1300'), '', 'a part does not see a row that an earlier one has added');

SELECT * FROM finish();
