-- csv_reader, on files as people save them.  A file is a bytea literal, so \\377 is a byte.
\ir include/loading.sql

SELECT no_plan();

-- Options are csv_reader's arguments.  The result is the rows, then "!" and each skipped line.
CREATE PROCEDURE load_file(content bytea, options text, columns text, skip_limit int,
	INOUT result text, INOUT outcome batch.history)
LANGUAGE plpgsql AS $$
DECLARE
	job text := new_job();
	reader jsonb;
BEGIN
	EXECUTE format('DROP TABLE IF EXISTS t; CREATE TABLE t (%s)', columns);
	EXECUTE format('SELECT batch.csv_reader(%s)', concat_ws(', ', '$1', options))
		INTO reader USING save_bytes('input.csv', content);
	PERFORM batch.add_step(job, 'load', reader, batch.table_writer('t'), skip_limit => skip_limit);
	CALL run_to_end(job, outcome);
	result := concat_ws(' ',
		(SELECT string_agg(r::text, ' ' ORDER BY ctid) FROM t r),
		(SELECT string_agg('!' || line, ' ' ORDER BY id) FROM batch.skipped_item
			WHERE job_execution_id = outcome.job_execution_id),
		'ERROR: ' || outcome.message, 'DETAIL: ' || outcome.detail, 'HINT: ' || outcome.hint,
		'CONTEXT: ' || outcome.context);
END
$$;

CREATE PROCEDURE reads(label text, content bytea, expected text, options text = NULL,
	columns text = 'id int, name text', INOUT tap text = NULL)
LANGUAGE plpgsql AS $$
DECLARE
	outcome batch.history;
BEGIN
	CALL load_file(content, options, columns, 100, tap, outcome);
	tap := is(tap, expected, label);
END
$$;

-- The error must match the LIKE pattern, and no row may have been written.
CREATE PROCEDURE refuses(label text, content bytea, error text, options text = NULL,
	columns text = 'id int, name text', skip_limit int = 100, INOUT tap text = NULL)
LANGUAGE plpgsql AS $$
DECLARE
	outcome batch.history;
BEGIN
	CALL load_file(content, options, columns, skip_limit, tap, outcome);
	tap := alike(regexp_replace(tap, '^!\d+ ', ''), 'ERROR: ' || error, label);
END
$$;

CREATE VIEW last_skipped AS
SELECT * FROM batch.skipped_item WHERE job_execution_id = batch.last_execution() ORDER BY id;

\set three 'id int, name text, city text'
\set lined 'id int, name text, _line int'

-- Headers

CALL reads('another order', E'name,id\na,1\nb,2\n', '(1,a) (2,b)');
CALL reads('case, spacing and punctuation', E'"Account ID",E-Mail, Unit Price ($) ,zipCode\n1,a,2,3\n',
	'(1,a,2,3)', columns => 'account_id int, email text, unit_price int, zip_code int');
CALL reads('letters beyond ASCII', E'Größe,Prénom\n1,a\n', '(1,a)', columns => 'größe int, prénom text');
CALL reads('a name over two lines', E'id,"Full\nName"\n1,a\n', '(1,a,3)',
	columns => 'id int, full_name text, _line int');
CALL reads('an exact name beats a loose one', E'ID,id,a b,ab\n1,2,3,4\n', '(2,1,4,3)',
	columns => 'id int, "ID" int, ab int, a_b int');
CALL reads('empty and repeated names', E',name,name,\n1,a,b,c\n', '(1,a,b,c)',
	columns => 'column_1 int, name text, column_3 text, column_4 text');
SELECT is(batch.csv_columns(scratch_path('input.csv')), '{column_1, name, column_3, column_4}',
	'csv_columns gives the same names');
CALL reads('a long name is cut', convert_to('id,' || repeat('é', 40) || E'\n1,a\n', 'UTF8'), '(1,a)',
	columns => 'id int, ' || repeat('é', 31) || ' text');
CALL reads('long names that are equal once cut',
	convert_to(format(E'%1$s1,%1$s2\n1,2\n', repeat('x', 70)), 'UTF8'), '(1,2)',
	columns => repeat('x', 63) || ' int, column_2 int');
CALL reads('a column only in the table takes its default', E'id\n1\n', '(1,none)',
	columns => $$id int, name text DEFAULT 'none'$$);
CALL reads('an empty field is NULL and not the default', E'id,name\n1,\n2,""\n', '(1,) (2,"")',
	columns => $$id int, name text DEFAULT 'none'$$);
CALL reads('a column only in the file is ignored', E'id,age,name\n1,9,a\n', '(1,a)');
CALL refuses('both at once may be a misspelling', E'id,nmae\n1,a\n', '%"nmae"%"name"%');
CALL reads('listed columns pick from the file and the table', E'age,id\n9,1\n', '(1,)',
	$$columns => 'id int'$$);
CALL refuses('a listed column that the file lacks', E'id,nmae\n1,a\n', '%no column "name"%"nmae"%',
	$$columns => 'id int, name text'$$);
CALL refuses('a missing header', E'1,a\n2,b\n', '%header%"header" to false%');
CALL reads('a header and nothing else', 'id,name', '');
CALL reads('an empty file', '', '');
CALL reads('a repeated header is a bad record', E'id,name\n1,a\nid,name\n2,b\n', '(1,a) (2,b) !3');

SELECT is(batch.csv_columns(save_bytes('input.csv', E'id;price, net, EUR\n1;2\n3;4\n')),
	'{id, price_net_eur}', 'with no names to match, the delimiter is the one that the rows agree on');

CALL reads('by position', E'1,a\n2,b\n', '(1,a,1) (2,b,2)', 'header => false', :'lined');
CALL reads('by the position in columns', E'a,1\n', '(1,a)',
	$$header => false, columns => 'name text, id int'$$);
CALL reads('by position, past an unusable header', E'x,y\n1,a\n', '(1,a,2)',
	'header => false, skip_lines => 1', :'lined');
CALL reads('by position, the field count finds the delimiter', E'1;a,b,c\n2;d,e,f\n',
	'(1,"a,b,c") (2,"d,e,f")', 'header => false');
CALL reads('by position, a comma wins a tie', E'a;b,c\n', '(a;b,c)', 'header => false',
	'x text, y text');
CALL reads('by position, one column keeps other delimiters', E'a;b\nc|d\n', '(a;b) (c|d)',
	'header => false', 'x text');

-- What needs no option

CALL reads('a BOM', E'\\357\\273\\277id,name\n1,a\n', '(1,a)');
CALL reads('a BOM before a quote', E'\\357\\273\\277"id","name"\n1,a\n', '(1,a)');
CALL reads('a BOM before data', E'\\357\\273\\2771,a\n', '(1,a)', 'header => false');
CALL reads('mixed line ends, and none at the end', E'id,name\r1,a\r\n2,b\n3,c\r4,d',
	'(1,a,2) (2,b,3) (3,c,4) (4,d,5)', columns => :'lined');
CALL reads('quoted line ends are kept and counted', E'id,name\n1,"a\r\nb\nc\rd"\n2,e\nx,f\n',
	E'(1,"a\r\nb\nc\rd",2) (2,e,6) !7', columns => :'lined');
CALL reads('empty rows', E'\n\r\nid,name\n\n1,a\n,\n  \n,,,\n2,b\n\n\n', '(1,a,5) (2,b,9)',
	columns => :'lined');
CALL reads('a trailing separator on every row', E'id,name,\n1,a,\n2,,\n', '(1,a) (2,)');
CALL reads('a trailing separator on the header', E'id,name,\n1,a\n2,\n', '(1,a) (2,)');
CALL reads('a trailing separator on the data', E'id;name\n1;a;\n2;;\n', '(1,a) (2,)');
CALL reads('a trailing separator, by position', E'1|a|\n2|b|\n', '(1,a) (2,b)', 'header => false');
CALL reads('title lines', E'Report, by name\n"As of" today\n\nid;name\n1;a\n', '(1,a,5)',
	columns => :'lined');
CALL reads('Excel''s line that names the delimiter', E'sep=;\na,b;c\n', '("a,b",c)', 'header => false',
	'x text, y text');
CALL reads('a title padded with separators', E'Customers,,\n,,\nid,name,city\n1,a,b\n', '(1,a,b)',
	columns => :'three');
CALL reads('a header in row 50', convert_to(repeat(E'title\n', 49) || E'id,name\n1,a\n', 'UTF8'), '(1,a)');
CALL refuses('a header in row 51', convert_to(repeat(E'title\n', 50) || E'id,name\n1,a\n', 'UTF8'),
	'could not find a header%');
CALL refuses('two different headers', E'id,name\n1,a\nname,id\nb,2\n', '%header%Lines 1 and 3%');
CALL refuses('values above the header', E'1,a\nid,name\n2,b\n', 'line 1 looks like data%skip_lines%');
SELECT format('CALL reads(%L, %L, %L)', 'the delimiter ' || to_json(d),
	format(E'id%1$sname\n1%1$s%2$s\n2%1$s"%1$s"\n', d, translate(E'a,;\t|', d, '')),
	concat_ws(' ', ROW(1, translate(E'a,;\t|', d, '')), ROW(2, d)))
FROM unnest(ARRAY[',', ';', E'\t', '|']) d \gexec
CALL refuses('an unusual delimiter', E'id:name\n1:a\n', '%"delimiter"%');
CALL reads('which an option gives', E'id:name\n1:a,b\n', '(1,"a,b")', $$delimiter => ':'$$);
CALL reads('text keeps its spaces', E'id,name\n 1 , a \n', '(1," a ")');
CALL reads('except those that the header has', E'id, name\n1, a \n2, "b,c"\n', '(1,"a ") (2,"b,c")');

-- Quotes and field counts

CALL reads('doubled quotes', E'id,name\n"1","a ""b"""\n2,""""\n', '(1,"a ""b""") (2,"""")');
CALL reads('stray quotes are data', E'id,name\n1,5" nail\n2,a""b\n3,c"\n',
	'(1,"5"" nail") (2,"a""""b") (3,"c""")');
CALL reads('another quote', E'id,name\n1,''a,''''b''\n2,"c\n', '(1,"a,''b") (2,"""c")',
	$$quote => ''''$$);
CALL reads('no quote', E'id,name\n1,"a\n2,b"\n', '(1,"""a") (2,"b""")', $$quote => ''$$);
CALL reads('an unclosed quote costs one line', E'id,name\n1,"a\n2,b\n3,c\n', '(2,b,3) (3,c,4) !2',
	columns => :'lined');
SELECT results_eq('SELECT phase::text, source, raw, sqlstate, message FROM last_skipped',
	$$VALUES ('read', scratch_path('input.csv'), '1,"a', '22P04', 'unterminated quoted field')$$,
	'and is described');
CALL reads('even if a later field''s quote would close it', E'id,name\n1,"a\n2,b\n3,"c"\n',
	'(2,b) (3,c) !2');
CALL reads('an unclosed quote at the very end', E'id,name\n1,a\n2,"', '(1,a) !3');
CALL reads('text after a quote', E'id,name\n1,"a"b\n2,"c" \n3,d\n', '(3,d) !2 !3');
CALL reads('too few and too many fields', E'id,name,city\n1,a\n2,b,c\n3,d,e,f\n4,g,h\n5\n6,i,j,k,l,m\n',
	'(2,b,c) (4,g,h) !2 !4 !6 !7', columns => :'three');
SELECT results_eq('SELECT message FROM last_skipped LIMIT 2',
	ARRAY['record has only 2 of the expected 3 fields', 'record has more than the expected 3 fields'],
	'are told apart');
CALL reads('one row with an empty field too many may have shifted', E'id,name,city\n1,a,b\n2,c,d,\n3,e,f\n',
	'(1,a,b) (3,e,f) !3', columns => :'three');
CALL reads('a short row that has the trailing separator', E'id,name,city,\n1,a,b,\n2,c,\n3,e,f,\n',
	'(1,a,b) (3,e,f) !3', columns => :'three');
CALL reads('after a wrong count, reading goes on inside the record', E'id,name\n1,"a\n2,b\nc",d\n3,e\n',
	'(2,b) (3,e) !2 !4');
CALL reads('after a bad value, it goes on behind the record', E'id,name\nx,"a\n2,b\nc"\n3,e\n',
	'(3,e) !2');
SELECT results_eq('SELECT raw, column_name::text, sqlstate FROM last_skipped',
	$$VALUES (E'x,"a\n2,b\nc"', 'id', '22P02')$$, 'which is kept whole');
CALL refuses('an error names the physical line', E'title\n\nid,"name\n"\r\n\rx,a\n',
	'%"x"%input.csv", line 6, column "id"', skip_limit => 0);

-- Dialects.  In these, backslash() writes ~ as a backslash.

CREATE FUNCTION backslash(content text) RETURNS bytea
RETURN convert_to(replace(content, '~', '\'), 'UTF8');

CALL reads('a delimiter of several bytes', E'id@@@name\n1@@@a@@b\n2@@@"@@@"\n@@@\n3@@@@\n4@@@\n@\n',
	'(1,a@@b) (2,@@@) (3,@) (4,) !7', $$delimiter => '@@@'$$);
CALL reads('only part of it after a quote', E'name||id\n"a"|1\n"b"||2\n', '(2,b) !2',
	$$delimiter => '||'$$);
CALL reads('a delimiter beyond ASCII', E'id§name\n1§©\n', '(1,©)', $$delimiter => '§'$$);
CALL reads('in the file''s encoding', E'id\\247name\n1\\247\\251\n', '(1,©)',
	$$delimiter => '§', encoding => 'LATIN1'$$);
CALL refuses('unless it could split a character', E'id\n', 'delimiter must be ASCII%',
	$$delimiter => '§', encoding => 'EUC_JP'$$);
CALL reads('a comma and a space before an inet', E'1, 10.0.0.1\n', '(1,10.0.0.1)',
	$$header => false, delimiter => ', '$$, 'id int, address inet');
CALL reads('or trimmed', E'1 ,\t10.0.0.1 \n', '(1,10.0.0.1)',
	'header => false, trim_spaces => true', 'id int, address inet');
CALL reads('trim_spaces keeps what is quoted', E' id , name\n1,  " a, "  \n2,  b c \n3,  \n4, "" \n',
	'(1," a, ") (2,"b c") (3,) (4,"")', 'trim_spaces => true');
CALL reads('and a tab that is the delimiter', E'id\tname\tcity\n1\t\t "a"\n', '(1,,a)',
	'trim_spaces => true', :'three');

CALL reads('backslashes, as mysqldump writes them',
	backslash(E'id,name\n1,"C:~~path~~"\n2,paper ~" towels\n3,"a~"b""c"\n4,~N\n5,"~N"\n'),
	'(1,"C:\\path\\") (2,"paper "" towels") (3,"a""b""c") (4,) (5,"\\N")', $$escape => '\'$$);
CALL reads('an escaped delimiter', backslash(E'1|a~|b|c\n'), '(1,a|b,c)',
	$$header => false, escape => '\'$$, :'three');
CALL reads('escaped line ends and letters', backslash(E'id,name\n1,a~\nb~\r\nc\n2,d~te~nf\n3,C:~data\n4,~'),
	E'(1,"a\nb\r\nc",2) (2,"d\te\nf",5) (3,"C:\\\\data",6) (4,"\\\\",7)', $$escape => '\'$$, :'lined');
CALL reads('an escaped NUL', backslash(E'id,name\n1,a~0\n2,b\n'), '(2,b) !2', $$escape => '\'$$);
CALL reads('another escape knows no letters', E'id,name\n1,"a^"^^^n"\n2,^N\n', '(1,"a""^^n") (2,^N)',
	$$escape => '^'$$);
CALL reads('with no escape, a backslash is data', backslash(E'id,name\n1,"a~"\n2,~N\n'),
	'(1,"a\\") (2,"\\N")');
CALL refuses('and the error for an escaped quote names the option', backslash(E'id,name\n1,"a~"b"\n'),
	'%"escape"%', skip_limit => 0);

CALL reads('comments', E'#name,id\nid,name\n# "open\n1,#a\n2,"b\n#c"\n#', E'(1,#a,4) (2,"b\n#c",5)',
	$$comment => '#'$$, :'lined');
CALL reads('a comment of several bytes', E'-1,a\n-- 2,b\n', '(-1,a)', $$header => false, comment => '--'$$);
CALL reads('more comments than the header is looked for in',
	convert_to(repeat('#' || repeat('x', 200) || E'\n', 2000) || E'id,name\n1,a\n', 'UTF8'), '(1,a,2002)',
	$$comment => '#'$$, :'lined');
CALL reads('nothing but comments', E'#a\n#b', '', $$comment => '#'$$);

CALL reads('pad_short_rows', E'id,name,city\n1\n2,b\n3,c,d\n4,e,f,g\n', '(1,,) (2,b,) (3,c,d) !5',
	'pad_short_rows => true', :'three');
CALL reads('pads with nulls, whatever nulls is', E'id,name,city\n1,\n', '(1,"",)',
	$$pad_short_rows => true, nulls => '{NA}'$$, :'three');

CALL reads('rename', E'Kunden\nKunden-Nr.;Name des Kunden\n1;a\n', '(1,a)',
	$$rename => '{"Kunden-Nr.": "id", "name_des_kunden": "name", "absent": "city"}'$$);
CALL reads('rename swaps', E'id,name\na,1\n', '(1,a)', $$rename => '{"id": "name", "name": "id"}'$$);
CALL reads('rename takes a name from the field that had it', E'id,name,Full\n1,a,b\n', '(1,b)',
	$$rename => '{"Full": "name"}'$$);
CALL reads('rename reaches unnamed and repeated fields', E',x,x\n1,a,b\n', '(1,b)',
	$$rename => '{"column_1": "id", "column_3": "name"}'$$);

SELECT throws_ok(format($$SELECT batch.preview(batch.csv_reader('/a', %s))$$, options), '22023', message,
	'refuses ' || options)
FROM (VALUES
	($$delimiter => repeat('x', 17)$$, 'delimiter must not be longer than 16 bytes'),
	($$delimiter => '|"'$$, 'delimiter and quote must be different'),
	($$delimiter => '^', escape => '^'$$, 'delimiter and escape must be different'),
	($$comment => ''$$, 'comment must not be empty or hold a line end'),
	($$rename => '{"a": 1}'$$, 'rename must map "a" to a column''s name'),
	($$rename => '{"a": "b"}', header => false$$, 'rename needs a header')
) t (options, message);

-- Origins, and lines to pass over

CALL reads('_file and _line', E'id\n1\n', format('(%s,2,1)', scratch_path('input.csv')),
	$$columns => '_line bigint, id int, _file text'$$, '_file text, _line int, id int');
CALL reads('skip_lines counts physical lines, whatever they hold', E'"name,id\r\n\n\\377\rid,name\n1,a\n',
	'(1,a,5)', 'skip_lines => 3', :'lined');
CALL reads('skip_lines past the end', E'id,name\n1,a\n', '', 'skip_lines => 9');
CALL reads('skip_last_lines', E'id,name\n1,a\n2,total\r\n"end', '(1,a)', 'skip_last_lines => 2');
CALL reads('skip_last_lines with empty rows behind', E'id,name\n1,a\n2,total\n\n,\n', '(1,a)',
	'skip_last_lines => 1');
CALL reads('skip_last_lines past the start', E'id,name\n1,a\n', '', 'skip_last_lines => 9');

-- Encodings

CALL reads('invalid bytes and NUL', E'id,name\n1,caf\\351\n2,a\\000b\n3,é\n4,\\355\\240\\200\n5,\\303',
	'(3,é) !2 !3 !5 !6');
SELECT results_eq('SELECT raw, sqlstate FROM last_skipped LIMIT 2',
	$$VALUES ('1,caf\xe9', '22021'), ('2,a\x00b', '22021')$$, 'are escaped in raw');
CALL refuses('the error names the option', E'id,name\n1,caf\\351\n', '%0xe9%"encoding"%line 2%',
	skip_limit => 0);
CALL refuses('also for a header', E'id,pr\\351nom\n1,a\n', '%0xe9%"encoding"%',
	columns => 'id int, prénom text');
CALL refuses('also if no name can be read', E'pr\\351nom\na\n', '%"encoding"%', columns => 'prénom text');
CALL reads('WIN1252', E'id,pr\\351nom\n1,\\200 caf\\351\n2,\\201\n', '(1,"€ café") !3',
	$$encoding => 'WIN1252'$$, 'id int, prénom text');
CALL reads('a multibyte encoding', E'id,name\n1,\\245\\335\n2,\\245\n', '(1,ポ) !3',
	$$encoding => 'EUC_JP'$$);
CALL refuses('a BOM that contradicts the encoding', E'\\357\\273\\277id,name\n1,a\n', '%UTF8%LATIN1%',
	$$encoding => 'LATIN1'$$);
CALL refuses('7z', '\x377abcaf271c0004', '%7z archive%');
CALL refuses('RAR', '\x526172211a0700', '%RAR archive%');
CALL refuses('Parquet', '\x5041523115041500', '%Parquet file%');
CALL refuses('UTF-16LE', '\xfffe690064000a0031000a00', '%UTF-16%');
CALL refuses('UTF-16BE', '\xfeff00690064000a0031000a', '%UTF-16%');
CALL refuses('UTF-16 with no BOM', '\x690064000a0031000a00', '%UTF-16%');
CALL refuses('xls', '\xd0cf11e0a1b11ae100000000', '%Excel%');

-- Dates.  The job's DateStyle would read them month first.

SET DateStyle = 'ISO, MDY';
CALL reads('dates that have one reading', E'day\n2026-04-03\n3 Apr 2026\n"April 3, 2026"\n31.01.2026\n',
	'(2026-04-03) (2026-04-03) (2026-04-03) (2026-01-31)', columns => 'day date');
CALL refuses('an ambiguous date fails the step despite skip_limit', E'day\n03/04/2026\n',
	'%"03/04/2026"%date_order%line 2%', columns => 'day date');
CALL refuses('so does an ambiguous timestamp', E'at\n03/04/2026 10:00\n', '%date_order%',
	columns => 'at timestamptz');
CREATE DOMAIN birthday AS date;
CALL refuses('and one in a domain', E'day\n03-04-2026\n', '%date_order%', columns => 'day birthday');
CALL reads('DMY', E'day\n03/04/2026\n2026-04-03\n04/13/2026\n', '(2026-04-03) (2026-04-03) !4',
	$$date_order => 'DMY'$$, 'day date');
SET DateStyle = 'ISO, DMY';
CALL reads('MDY', E'day\n03/04/2026\n2026-04-03\n13/04/2026\n', '(2026-03-04) (2026-04-03) !4',
	$$date_order => 'MDY'$$, 'day date');
CALL reads('YMD', E'day\n03/04/05\n', '(2003-04-05)', $$date_order => 'YMD'$$, 'day date');
CALL reads('a date that fits no order is only a bad value', E'day\n31/31/2026\n2026-04-03\n',
	'(2026-04-03) !2', columns => 'day date');
RESET DateStyle;

-- The reader fetches 256 kB at a time.  Each byte of these records gets to be the first of a fetch.

CREATE PROCEDURE across_edges(chunk_size int, skip_last_lines int, INOUT tap text = NULL)
LANGUAGE plpgsql AS $$
DECLARE
	job text := new_job();
	tricky text := E'1,"a""\r\n€"\r\n2,"b"c\r3,"d\n4,é\r\n\r\n5,"e"\n';
	size int := octet_length(tricky);
	outcome batch.history;
BEGIN
	DROP TABLE IF EXISTS t;
	CREATE TABLE t (id int, name text, _line int);

	-- With a period of one byte less than a fetch, the edge moves on through the records.
	PERFORM batch.add_step(job, 'load', batch.csv_reader(save_bytes('edges.csv', convert_to(
			E'id,name\n' || repeat(E'0,' || repeat('x', 256 * 1024 - 1 - size - 3) || E'\n' || tricky, size + 12)
			|| repeat(E'9,footer\n', skip_last_lines), 'UTF8')), skip_last_lines => skip_last_lines),
		batch.table_writer('t'), 'SELECT id, left(name, 9) AS name, _line FROM items',
		chunk_size => chunk_size, skip_limit => 1000);
	CALL run_to_end(job, outcome);
	tap := is(first_difference(
		ARRAY(SELECT t::text FROM t ORDER BY _line) || ARRAY(SELECT '!' || line FROM last_skipped),
		ARRAY(SELECT (id, name, line + 8 * n)::text FROM generate_series(0, size + 11) n,
				(VALUES (0, 'xxxxxxxxx', 2), (1, E'a"\r\n€', 3), (4, 'é', 7), (5, 'e', 9)) r (id, name, line)
			ORDER BY n, line) ||
		ARRAY(SELECT '!' || line + 8 * n FROM generate_series(0, size + 11) n, generate_series(5, 6) line
			ORDER BY n, line)),
		NULL, format('records across fetches, chunk_size %L, skip_last_lines %s', chunk_size,
			skip_last_lines));
END
$$;

CALL across_edges(NULL, 0);
CALL across_edges(1, 0);
CALL across_edges(5, 2);

CALL reads('a field that spans several fetches',
	convert_to(E'id,name\n1,"' || repeat(E'é""\n', 200000) || E'"\n2,b\n', 'UTF8'), '(1,2) (2,200003)',
	$$columns => 'id int, _line int'$$, 'id int, _line int');
CALL reads('an unclosed quote, with several fetches behind it',
	convert_to(E'id,name\n1,"a\n' || repeat(E'\n', 600000) || E'2,b\n', 'UTF8'), '(2,b,600003) !2',
	columns => :'lined');

SELECT * FROM finish();
