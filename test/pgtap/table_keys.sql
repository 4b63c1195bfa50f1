-- Every kind of key, at several chunk sizes: readers and DML steps against plain SQL.
\ir include/steps.sql
SELECT no_plan();
SELECT setseed(0.25) \gset

CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE DOMAIN code AS varchar(8) NOT NULL CHECK (VALUE <> '');
CREATE EXTENSION citext;

CREATE TABLE sample AS
SELECT id, id::bigint * id * 1000000007 - 9000000000000 AS sparse, md5(id::text)::uuid AS uuid,
	id % 4 AS repeated, nullif(id % 5, 0) AS a, nullif(chr(97 + id % 3), 'b') AS b, nullif(id % 7, 3) AS c,
	NULL::int AS nothing, ('{NaN,Infinity,-Infinity,0,-0,0.1,0.10000000000000002}'::float8[])[id % 8] AS float,
	('{1,1.0,1.00,NaN,-2.5}'::numeric[])[id % 6] AS number,
	timestamptz '2027-03-28 00:59:59.999990+00' + id % 40 * interval '1 us' AS at,
	('{1 day,24 hours,-1 mon +2 days,1 mon}'::interval[])[id % 5] AS span,
	('{sad,fine,glad}'::mood[])[id % 4] AS mood, ARRAY[id % 3, nullif(id % 2, 0)] AS list,
	left(md5(id::text), 1)::code AS code, ('{a,A,b,B,"it''s","\\\""}'::citext[])[id % 7] AS caseless,
	int4send(id % 11) AS bytes, to_jsonb(nullif(id % 3, 0)) AS json, id % 6 AS "Odd ""name", 0 AS visits
FROM generate_series(1, 90) id ORDER BY random();

CREATE TABLE seen (position serial, id int);
CREATE TABLE verdict (label text, have text, want text);

-- The step is stopped after its first chunk, so that the key also goes through a checkpoint.
CREATE PROCEDURE check_key(VARIADIC key text[]) LANGUAGE plpgsql AS $$
DECLARE
	names text := (SELECT string_agg(quote_ident(name), ', ') FROM unnest(key) name);
	ranks text := format('SELECT id, dense_rank() OVER (ORDER BY %s) FROM sample WHERE id %% 10 <> 3', names);
	size int;
	options text;
BEGIN
	FOREACH size IN ARRAY '{1, 7}'::int[] LOOP
		options := format($o$chunk_size => %s, pause_when => 'gate_after(1)'$o$, size);
		TRUNCATE seen;
		UPDATE sample SET visits = 0;
		CALL define_step('read', batch.table_reader('sample', 'id', 'id % 10 <> 3', key, lock => size = 1),
			batch.table_writer('seen'), options);
		CALL define_command('dml_step', 'dml', 'UPDATE sample SET visits = visits + 1 WHERE id % 10 <> 3',
			format('%s, key => %L', options, key));
		IF size = 7 AND key <> '{nothing}' THEN
			CALL stop_at_gate('read');
			CALL stop_at_gate('dml');
		END IF;
		CALL attempt('read');
		CALL attempt('dml');

		INSERT INTO verdict VALUES
			(format('a reader by (%s) in chunks of %s', names, size),
			 outcome('read') || listing('SELECT id FROM seen ORDER BY id')
				|| listing(format('SELECT dense_rank FROM seen JOIN (%s) r USING (id) ORDER BY position', ranks)),
			 'COMPLETED' || listing(format('SELECT id FROM (%s) r ORDER BY id', ranks))
				|| listing(format('SELECT dense_rank FROM (%s) r ORDER BY 1', ranks))),
			(format('an UPDATE by (%s) in chunks of %s', names, size),
			 outcome('dml') || listing('SELECT id FROM sample WHERE visits <> (id % 10 <> 3)::int'),
			 'COMPLETED');
	END LOOP;
END $$;

-- With no primary key to break ties, rows with equal keys must share a chunk.
CALL check_key('sparse');
CALL check_key('uuid');
CALL check_key('repeated');
CALL check_key('a');
CALL check_key('nothing');
CALL check_key('a', 'b');
CALL check_key('b', 'c', 'a');
CALL check_key('float');
CALL check_key('number', 'span');
CALL check_key('at');
CALL check_key('mood', 'list');
CALL check_key('code');
CALL check_key('caseless', 'bytes');
CALL check_key('json', 'Odd "name');

ALTER TABLE sample ADD PRIMARY KEY (id);
CREATE INDEX ON sample (a DESC NULLS LAST, b);
ALTER DATABASE :"DBNAME" SET enable_seqscan = off;
CALL check_key('a', 'b');
CALL check_key('nothing', 'repeated');

SELECT is(have, want, label) FROM verdict;

-- A checkpoint means the same under any settings.

CREATE TABLE moments (day date, at timestamptz, float float8, span interval, visits int DEFAULT 0);
INSERT INTO moments
SELECT date '2027-01-02' + i / 8, timestamptz '2027-01-02 03:00+00' + i / 4 * interval '1 hour',
	1 + i / 2 * 2.3e-16::float8, interval '-1 day -1 hour' * i
FROM generate_series(0, 31) i;
CALL define_command('dml_step', 'moments', 'UPDATE moments SET visits = visits + 1',
	$$key => '{day,at,float,span}', chunk_size => 3, pause_when => 'gate_after(1)', settings =>
	'{"DateStyle=SQL, DMY", TimeZone=Asia/Kolkata, extra_float_digits=-5, IntervalStyle=sql_standard}'$$);
CALL stop_at_gate('moments');
CALL attempt_dml('moments', 'UPDATE moments SET visits = visits + 1', $$key => '{day,at,float,span}',
	chunk_size => 3, settings => '{"DateStyle=SQL, MDY", TimeZone=America/Lima}'$$);
SELECT is(listing('SELECT visits, count(*) FROM moments GROUP BY 1'), '(1,32)',
	'a restart under other styles and another zone finds its place');

SELECT * FROM finish();
