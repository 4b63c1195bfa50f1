-- The blocks in which a result is stored give back the rows of its query, whatever they hold.
\ir include/loading.sql
\ir include/jobs.sql
\ir include/exporting.sql
SELECT no_plan();
SET jit = off;

CREATE PROCEDURE store_and_compare(query text, label text, chunk_size int = NULL, workers int = NULL,
	processor text = NULL, INOUT verdict text = NULL)
LANGUAGE plpgsql AS $$
DECLARE
	job text := new_job();
	have text[];
	want text[];
BEGIN
	EXECUTE format('CREATE TABLE %I AS %s WITH NO DATA', job, query);
	PERFORM batch.add_step(job, 'copy', batch.query_reader(query), batch.table_writer(job),
		chunk_size => chunk_size, workers => workers, processor => processor);
	CALL attempt(job);
	EXECUTE format('SELECT array_agg(t::text ORDER BY t::text) FROM %I t', job) INTO have;
	EXECUTE format('SELECT array_agg(t::text ORDER BY t::text) FROM (%s) t', query) INTO want;
	verdict := is(coalesce((latest(job)).message, first_difference(have, want)), NULL, seeded(label));
END $$;

CREATE TABLE sample AS SELECT * FROM any_values(700);
CALL store_and_compare('TABLE sample', 'values of which some are stored as text');
ALTER TABLE sample DROP mood, DROP pair;
CALL store_and_compare('TABLE sample', 'values that are read where they lie', chunk_size => 37);
CALL store_and_compare('TABLE sample', 'by several workers', chunk_size => 50, workers => 2);

-- Each follows one of odd length.
CREATE TABLE aligned AS
SELECT repeat('x', pick(0, 9)) AS a, sometimes_null(ARRAY[random(), pick(1, 9)]) AS floats,
	random() < 0.5 AS b, sometimes_null(array_fill(random(), ARRAY[pick(1, 40)])) AS more_floats,
	chr(pick(1, 127))::"char" AS c, sometimes_null(format('%s 2', pick(1, 9))::int2vector) AS plain,
	pick(-9, 9)::smallint AS d, sometimes_null(point(random(), 1)) AS spot,
	''::text AS e, sometimes_null(md5(random()::text)::name) AS label,
	format('%s', pick(1, 999))::tsquery AS query, '(1,2)'::tid AS address, '08:00:2b:01:02:03'::macaddr AS mac
FROM generate_series(1, 900);
CALL store_and_compare('TABLE aligned', 'values that must be aligned',
	processor => 'SELECT * FROM items WHERE d BETWEEN -9 AND 9');

-- From empty to several pages; in line, compressed, and in the TOAST table
CREATE TABLE sized AS
SELECT id, (SELECT string_agg(md5(random()::text), '') FROM generate_series(1, length / 32)) AS noise,
	repeat('ab', one_of(ARRAY[0, 63, 64, 3000, 900000])) AS compressed
FROM (SELECT id, one_of(ARRAY[0, pick(0, 200), pick(3900, 4200), pick(7900, 8300), 30000]) AS length
	FROM generate_series(1, 60) id) lengths;
CALL store_and_compare('TABLE sized', 'rows of any size', chunk_size => 7);
CALL store_and_compare($$SELECT repeat('x', n) AS filler FROM generate_series(8080, 8130) n$$,
	'rows that just fill a page, and that just do not');
CALL store_and_compare($$SELECT n, repeat('x', 300000) AS filler FROM generate_series(1, 4) n$$,
	'rows that are each larger than a part');
CALL store_and_compare('SELECT NULL::int AS a, NULL::text AS b FROM generate_series(1, 20000)',
	'rows of only nulls');

-- A large chunk is written in parts, while it is being read.
\set numbers 'SELECT n, md5(n::text) AS body FROM generate_series(60000, 1, -1) n'
CALL store_and_compare(:'numbers', 'chunks of many parts');
CREATE TABLE picky (n int CHECK (n <> 20000), body text);
SELECT batch.create_job('picky'),
	batch.add_step('picky', 'copy', batch.query_reader(:'numbers'), batch.table_writer('picky')) \gset
CALL attempt('picky');
SELECT is(ARRAY[count(*), min(n)], '{40000, 20001}', 'a bad row in a later part keeps just those before it') FROM picky;
ALTER TABLE picky DROP CONSTRAINT picky_n_check;
CALL attempt('picky');
SELECT bag_eq('TABLE picky', :'numbers', 'and a restart adds the rest');
SELECT is_empty('SELECT FROM batch_catalog.result_block', 'no block is left');

CREATE TABLE counted (n int);
SELECT batch.create_job('bare'), batch.add_step('bare', 'count',
	batch.query_reader('SELECT FROM generate_series(1, 9000)'),
	batch.sql_writer('INSERT INTO counted SELECT 1 FROM items')) \gset
CALL attempt('bare');
SELECT is(count(*), 9000::bigint, 'rows of no columns') FROM counted;

-- As REINDEX CONCURRENTLY does, with a result that is taken between its last scan and its swap
CREATE UNIQUE INDEX successor ON batch_catalog.result_block (step_run_id, number);
CREATE TABLE reindexed (n int CONSTRAINT not_yet CHECK (n <> 5));
SELECT batch.create_job('reindexed'), batch.add_step('reindexed', 'copy',
	batch.query_reader('SELECT generate_series(1, 9000) AS n'), batch.table_writer('reindexed')) \gset
CALL attempt('reindexed');
ALTER TABLE batch_catalog.result_block DROP CONSTRAINT result_block_pkey,
	ADD CONSTRAINT result_block_pkey PRIMARY KEY USING INDEX successor;
ALTER TABLE reindexed DROP CONSTRAINT not_yet;
CALL attempt('reindexed');
SELECT is(count(*), 9000::bigint, 'an index that is being rebuilt gets the blocks too') FROM reindexed;

ALTER TABLE counted ADD CONSTRAINT not_yet CHECK (n <> 5);
SELECT batch.create_job('damaged'), batch.add_step('damaged', 'copy',
	batch.query_reader('SELECT generate_series(1, 9000) AS n'), batch.table_writer('counted')) \gset
CALL attempt('damaged');
ALTER TABLE counted DROP CONSTRAINT not_yet;
UPDATE batch_catalog.result_block
SET images = substr(images, 2, 1) || substr(images, 1, 1) || substr(images, 3) WHERE number = 2;
CALL attempt('damaged');
SELECT is(outcome('damaged'), 'FAILED XX001', 'a block in the other order of bytes is refused');
DELETE FROM batch_catalog.result_block WHERE number = 2;
CALL attempt('damaged');
SELECT is((latest('damaged')).message, 'some of the rows that the step has stored are missing',
	'so is a result that lacks one');
DELETE FROM batch_catalog.result_block WHERE number > 2;
CALL attempt('damaged');
SELECT is(outcome('damaged'), 'FAILED XX001', 'or its last ones');

SELECT * FROM finish();
