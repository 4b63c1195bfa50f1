-- Chunks that are written while they are being read, and records that are converted in runs
\ir include/jobs.sql
\ir include/loading.sql

SELECT no_plan();

-- Enough for several parts in a chunk.  Where the condition on id holds, n is the given text.
CREATE FUNCTION numbers(count int, is_odd text = 'false', odd text = 'x') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format($q$SELECT 'id,n' || string_agg(E'\n' || id || ',' || CASE WHEN %s THEN $2 ELSE '1' END, '')
		FROM generate_series(1, $1) id$q$, is_odd) INTO result USING count, odd;
	RETURN result;
END $$;

CREATE PROCEDURE stream(job text, reader jsonb, options text = NULL) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE TABLE IF NOT EXISTS %I (id int NOT NULL, n int CHECK (n > 0))', job);
	PERFORM batch.create_job(job, replace => true);
	EXECUTE format('SELECT batch.add_step($1, $2, $3, $4%s)', ', ' || options)
	USING job, 'load', reader, batch.table_writer(job);
	CALL attempt(job, if_complete => 'rerun');
END $$;

CREATE PROCEDURE stream(job text, content text, options text = NULL) LANGUAGE plpgsql AS $$
BEGIN
	CALL stream(job, batch.csv_reader(put(job || '.csv', content), only_new => true), options);
END $$;

-- The number of ids, the last, and whether they are stored in order
CREATE FUNCTION stored(target regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format($q$SELECT format('%%s to %%s, %%s', count(*), max(id), bool_and(id > before))
		FROM (SELECT id, lag(id, 1, 0) OVER (ORDER BY xmin::text::bigint, cmin::text::int, id) AS before FROM %s) t$q$,
		target) INTO result;
	RETURN result;
END $$;

-- Reading a record and writing its row each take a number.
CREATE SEQUENCE clock;
CREATE DOMAIN clocked AS int CHECK (nextval('clock') > 0);
CREATE TABLE watched (id int, n clocked, written bigint DEFAULT nextval('clock'));
CALL stream('watched', numbers(60000));
SELECT is(stored('watched'), '60000 to 60000, t', 'a streamed file is loaded whole');
SELECT is(counts('watched'), '60000 read, 60000 written, 0 filtered, skipped 0+0+0', '... and counted');
SELECT ok(bool_or(is_broken), '... by statements between whose rows more records are read')
FROM (SELECT max(written) - min(written) >= count(*) AS is_broken FROM watched
	  GROUP BY xmin::text, cmin::text) statements;

CALL stream('growing', numbers(30000));
CALL stream('growing', numbers(30000));
SELECT is(counts('growing'), '0 read, 0 written, 0 filtered, skipped 0+0+0',
	'the progress of a streamed file covers all its parts');
CALL stream('growing', numbers(70000));
SELECT is(stored('growing'), '70000 to 70000, t', '... so what is appended is loaded once');

CALL stream('unreadable', numbers(60000, 'id = 40000'));
SELECT is(stored('unreadable') || ' ' || skips('unreadable'), '39999 to 39999, t 40001:read:22P02:fatal',
	'a step keeps exactly what precedes an unreadable record in a later part');
CALL stream('unreadable', numbers(60000));
SELECT is(stored('unreadable'), '60000 to 60000, t', '... and goes on from there');

CALL stream('refused', numbers(60000, 'id = 40000', '0'));
SELECT is(stored('refused') || ' ' || skips('refused'), '39999 to 39999, t 40001:write:23514:fatal',
	'so it does before a row that the table refuses');

CALL stream('skipping', numbers(90000, 'id % 30000 = 20000'), 'skip_limit => 3');
SELECT is(stored('skipping') || ' ' || skips('skipping'),
	'89997 to 90000, t 20001:read:22P02 50001:read:22P02 80001:read:22P02',
	'unreadable records in later parts are skipped');
SELECT is(counts('skipping'), '89997 read, 89997 written, 0 filtered, skipped 3+0+0', '... and counted');

CREATE TABLE keyed (id int PRIMARY KEY, n int NOT NULL);
INSERT INTO keyed VALUES (25000, 1);
CALL stream('keyed', numbers(60000, 'id = 50000', ''), 'skip_limit => 2');
SELECT is(counts('keyed') || ' ' || skips('keyed'),
	'60000 read, 59998 written, 0 filtered, skipped 0+0+2 25001:write:23505 50001:write:23502',
	'so are a duplicate and a null');

CALL stream('filtering', numbers(60000), $$processor => 'SELECT id, n FROM items WHERE id % 1000 = 0'$$);
SELECT is(stored('filtering') || ' ' || counts('filtering'),
	'60 to 60000, t 60000 read, 60 written, 59940 filtered, skipped 0+0+0', 'a processor filters all parts');

CALL stream('nothing', numbers(60000), $$processor => 'SELECT id, n FROM items WHERE false'$$);
SELECT is(counts('nothing'), '60000 read, 0 written, 60000 filtered, skipped 0+0+0',
	'... even if its plan reads no item');

CREATE TABLE ruled (id int, n int);
CREATE TABLE echo (id int);
CREATE RULE echo AS ON INSERT TO ruled DO ALSO INSERT INTO echo VALUES (NEW.id);
CALL stream('ruled', numbers(60000));
SELECT is(stored('ruled') || ' ' || stored('echo'), '60000 to 60000, t 60000 to 60000, t',
	'a rule sees all parts');

SELECT format('COPY (SELECT id, nullif(id, 50000) AS n FROM generate_series(1, 60000) id) TO PROGRAM %L (FORMAT csv, HEADER)',
	'gzip >' || scratch_path('packed.csv.gz')) \gexec
CREATE TABLE packed (id int, n int NOT NULL);
CALL stream('packed', batch.csv_reader(scratch_path('packed.csv.gz')), 'skip_limit => 1');
SELECT is(stored('packed') || ' ' || skips('packed'), '59999 to 60000, t 50001:write:23502',
	'a compressed file is read again after an error');

CALL stream('piped', batch.csv_reader(program => ARRAY['cat', put('piped.csv', numbers(60000, 'id = 50000', '0'))]),
	'skip_limit => 1');
SELECT is(stored('piped') || ' ' || skips('piped'), '59999 to 60000, t 50001:write:23514',
	'a program need not be');

CALL stream('oversized', numbers(60000, 'id = 50000', repeat(' ', 3000) || '1'),
	$$settings => '{batch.max_record_size=2kB}'$$);
SELECT is(outcome('oversized'), 'FAILED 54000', 'a later part can fail the step');
SELECT unalike((latest('oversized'))::text, '%INSERT%', '... with the reader''s own error');

CREATE SEQUENCE cancellations;
CREATE FUNCTION cancel_once() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
	IF nextval('cancellations') = 1 THEN
		RAISE query_canceled; -- as a timeout does
	END IF;
	RETURN true;
END $$;
CREATE DOMAIN cancelling AS int CHECK (VALUE = 1 OR cancel_once());
CREATE TABLE cancelled (id int, n cancelling);
CALL stream('cancelled', numbers(20000, 'id = 7000', '2'));
SELECT is(outcome('cancelled'), 'FAILED 57014', 'a timeout while a later part is read fails the step');

-- Small files of 20 records.  One has the given header and last value.
CREATE FUNCTION folder(job text, files int, odd int = 0, header text = 'id,n', last text = '1') RETURNS jsonb
BEGIN ATOMIC
	SELECT put(format('%s_%s.csv', job, to_char(file, 'FM000')),
		CASE WHEN file = odd THEN header ELSE 'id,n' END
		|| string_agg(format(E'\n%s,%s', 20 * file - 20 + id, CASE WHEN (file, id) = (odd, 20) THEN last ELSE '1' END), ''))
	FROM generate_series(1, files) file, generate_series(1, 20) id GROUP BY file;
	SELECT batch.csv_reader(scratch_path(job || '_*.csv'), only_new => true);
END;

CALL stream('many', folder('many', 100));
SELECT is(stored('many') || ' ' || counts('many'), '2000 to 2000, t 2000 read, 2000 written, 0 filtered, skipped 0+0+0',
	'many small files are loaded');
SELECT cmp_ok(commit_count, '<', 100::bigint, '... several in a chunk') FROM steps('many');
SELECT is(count(*), 100::bigint, '... and each is recorded')
FROM batch.loaded_file WHERE job_name = 'many' AND finished AND (record_count, done_count) = (20, 20);
DELETE FROM many WHERE (id - 1) / 20 % 10 < 5;
SELECT batch.forget_file('many', path) FROM batch.loaded_file
WHERE job_name = 'many' AND (substring(path FROM '(\d+)\.csv')::int - 1) % 10 < 5 \g /dev/null
CALL stream('many', folder('many', 120));
SELECT bag_eq('SELECT id FROM many', 'SELECT generate_series(1, 2400)', 'loaded ones among them are left out');

CALL stream('spoiled', folder('spoiled', 100, 60, last => 'x'));
SELECT is(stored('spoiled') || ' ' || skips('spoiled'), '1199 to 1199, t 21:read:22P02:fatal',
	'a step keeps what precedes an unreadable record in a later file');
CALL stream('spoiled', folder('spoiled', 100, 80, last => '0'));
SELECT is(stored('spoiled') || ' ' || skips('spoiled'), '1599 to 1599, t 21:write:23514:fatal', '... or a refused one');
CALL stream('spoiled', folder('spoiled', 100, 90, header => 'id,id'));
SELECT is(stored('spoiled') || ' ' || (latest('spoiled')).status, '1780 to 1780, t FAILED', '... or a wrong header');
CALL stream('spoiled', folder('spoiled', 100));
SELECT is(stored('spoiled'), '2000 to 2000, t', '... and in the end has each row once');

CREATE TABLE varied (id int, n int, other int);
CALL stream('varied', folder('varied', 100, 60, header => 'id,other'));
SELECT is(ARRAY[count(DISTINCT id), count(n), count(other), min(id) FILTER (WHERE other = 1)], '{2000,1980,20,1181}',
	'a later file may have other columns') FROM varied;

-- The default keeps the processor out of the INSERT, but only for the file that lacks its column.
CREATE FUNCTION unknowable() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 7; END';
CREATE TABLE unabsorbed (id int, n int DEFAULT unknowable(), other int);
CALL stream('unabsorbed', folder('unabsorbed', 100, 60, header => 'id,other'),
	$$processor => 'SELECT * FROM items WHERE id % 2 = 0'$$);
SELECT is(stored('unabsorbed') || ' ' || counts('unabsorbed'),
	'1000 to 2000, t 2000 read, 1000 written, 1000 filtered, skipped 0+0+0', '... and still passes the processor');

-- A chunk of three records has no runs, and so is the authority for them.
CREATE TABLE singly (id int, n numeric, words text, day date);
CREATE TABLE in_runs (LIKE singly);

CREATE FUNCTION any_records(line_end text) RETURNS text
RETURN (SELECT 'id,n,words,day' || string_agg(line_end || CASE WHEN random() < 0.03
		THEN (ARRAY['', ',,,', ' ', 'id,n,words,day', '1,2', '1,2,3,4,5', '1,2,"a"b,', E'1,2,"a\nb",', E'1,2,c,\r',
			'1,2,"a""b",', '1,2,a"b,', 'x,2,c,', '1,1e2,c,', '1,NA,"NA",', '1,2,c,today?'])[pick(1, 15)]
		ELSE format('%s,%s,%s,%s', id, (ARRAY['', '""', '1.5', '"-20"'])[pick(1, 4)],
			(ARRAY['', '""', 'plain', '"a, b"', 'é€', ' '])[pick(1, 6)], date '2020-01-13' + id) END, '')
	FROM generate_series(1, 2000) id);

CREATE FUNCTION result_of(job text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format('WITH gone AS (DELETE FROM %I t RETURNING t) SELECT string_agg(t::text, $1 ORDER BY t) FROM gone', job)
	INTO result USING E'\n';
	RETURN result || counts(job) || (SELECT string_agg(format('%s %s %s', line, sqlstate, raw), E'\n' ORDER BY line)
		FROM batch.skipped_item WHERE job_execution_id = batch.last_execution(job));
END $$;

SELECT format($$CALL stream('singly', %L::jsonb, 'skip_limit => -1, chunk_size => 3')$$, reader),
	format($$CALL stream('in_runs', %L::jsonb, 'skip_limit => -1')$$, reader),
	format($$SELECT ok(result_of('in_runs') = result_of('singly'), seeded(%L))$$,
		'runs give what single records give, in ' || name)
FROM (VALUES ('unix.csv', E'\n', NULL), ('windows.csv', E'\r\n', NULL), ('marked.csv', E'\n', '{NA,""}'::text[]))
		v (name, line_end, nulls),
	batch.csv_reader(put(name, any_records(line_end)), nulls => nulls) reader \gexec

SELECT * FROM finish();
