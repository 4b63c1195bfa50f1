-- The CSV scanners: known answers from the scalar one, which the others must equal.
-- For other random inputs, set the psql variable "seed" to an integer.
\set ON_ERROR_STOP on
\if :{?seed}
\else
	\set seed 1
\endif

SELECT no_plan();
SELECT set_config('test.seed', :'seed', false), setseed(:seed / 2147483648.0) \gset

-- Shows fields as [plain] or <quoted>, then the lengths of the record and its line end.
CREATE FUNCTION scan(input bytea, at_end bool = true, delimiter "char" = ',', quote "char" = '"',
	spaced bool = false, max_fields int = 1000, trims bool = false, escape "char" = '')
RETURNS text LANGUAGE c STRICT AS 'batch_test', 'test_scan';

CREATE FUNCTION compare(input bytea, at_end bool, delimiter "char", quote "char", spaced bool,
	max_fields int, trims bool, escape "char", shortest int, seed bigint)
RETURNS text LANGUAGE c STRICT AS 'batch_test', 'test_scan_compare';

SELECT is(scan(convert_to(input, 'UTF8'), at_end), expected, label)
FROM (VALUES
	('plain fields', E'a,bc,d\ne', true, '[a][bc][d] 6+1'),
	('empty fields', E',,\n', false, '[][][] 2+1'),
	('an empty line', E'\n\n', false, '[] 0+1'),
	('CRLF', E'a\r\nb', false, '[a] 1+2'),
	('CR alone', E'a\rb', false, '[a] 1+1'),
	('LF then CR is two line ends', E'a\n\r', false, '[a] 1+1'),
	('a last CR may yet be followed by LF', E'a\r', false, 'incomplete'),
	('CR at the end of the input', E'a\r', true, '[a] 1+1'),
	('no line end yet', 'a,b', false, 'incomplete'),
	('no line end at all', 'a,b', true, '[a][b] 3+0'),
	('a last delimiter', 'a,', true, '[a][] 2+0'),
	('quoted fields', E'"a,b","",c\n', true, '<a,b><>[c] 10+1'),
	('doubled quotes', E'"a""b",""""\n', true, '<a""b><""> 11+1 doubled'),
	('quoted line ends', E'"\r\n\n\r\r"\r\n', true, '<\r\n\n\r\r> 7+2 lines=4'),
	('stray quotes are data', E'5" nail,a""b\n"', true, '[5" nail][a""b] 12+1'),
	('a space keeps a quote from opening', 'a, "b,c"', true, '[a][ "b][c"] 8+0'),
	('a last quote may yet be doubled', '"a"', false, 'incomplete'),
	('a closing quote at the end of the input', '"a"', true, '<a> 3+0'),
	('an open quote', E'a,"b\n', false, 'incomplete quote'),
	('an open quote after a doubled one', '"a""', false, 'incomplete quote'),
	('an unclosed quote', E'a,"b\n', true, 'unclosed quote in field 2'),
	('text after a quote', E'a,b,"c"d,e\n', false, 'text after quote in field 3'),
	('a space after a quote', E'"a" ,b\n', true, 'text after quote in field 1'),
	('non-ASCII bytes', E'é\n', true, '[\xc3\xa9] 2+1 non-ascii'),
	('the next record does not count', E'a\né"', true, '[a] 1+1')
) AS known (label, input, at_end, expected);

SELECT is(scan('a\000'), '[a\x00] 2+0 non-ascii', 'NUL is not ASCII');
SELECT is(scan($$a,b;'c;"'$$, delimiter => ';', quote => ''''), '[a,b]<c;"> 9+0',
	'another delimiter and quote');
SELECT is(scan('"a,\000"', quote => ''), '["a][\x00"] 5+0 non-ascii', 'no quote');
SELECT is(scan(' a, "b,c",  d,e, ', spaced => true), '[ a]<b,c>[ d][e][] 17+0',
	'one space after a delimiter belongs to it');
SELECT is(scan(' a , " b" ,  ', trims => true), '[a]< b>[] 13+0', 'spaces around fields');
SELECT is(scan(E'a^,b,"^"",^\r\n\n', escape => '^'), '[a^,b]<^">[^\r\n] 13+1 lines=1 doubled', 'escapes');
SELECT is(scan('a^', false, escape => '^'), 'incomplete', 'a last escape may yet have its byte');
SELECT is(scan('a,b', max_fields => 2), '[a][b] 3+0', 'as many fields as allowed');
SELECT is(scan('a,b,', false, max_fields => 2), 'too many fields', 'one field too many');
SELECT is(scan('a,b,"c"d', max_fields => 2), 'too many fields', 'the first fault is reported');

-- Each input is cut at every length from "shortest" up, and given padding of garbage.
CREATE TABLE inputs (
	family text,
	input bytea,
	shortest int DEFAULT 1,
	max_fields int DEFAULT 1000,
	delimiter "char" DEFAULT ',',
	quote "char" DEFAULT '"',
	spaced bool DEFAULT false,
	trims bool DEFAULT false,
	escape "char" DEFAULT ''
);

CREATE FUNCTION below(n int) RETURNS int
LANGUAGE sql AS 'SELECT floor(random() * n)::int';

CREATE FUNCTION jumble(pieces bytea[], n int) RETURNS bytea
LANGUAGE sql AS $$
	SELECT coalesce(string_agg(pieces[1 + below(cardinality(pieces))], ''), '')
	FROM generate_series(1, n)
$$;

CREATE FUNCTION random_record(nfields int, width int) RETURNS bytea
LANGUAGE sql AS $$
	SELECT string_agg(CASE below(2)
		WHEN 0 THEN jumble('{a,b,0," "}', below(width))
		ELSE '"' || jumble(ARRAY['a', 'bcd', 'efghi', ',', '""', '\015', '\012']::bytea[],
			below(width)) || '"'
	END, ',') || jumble(ARRAY['\012', '\015', '\015\012']::bytea[], 1)
	FROM generate_series(1, nfields)
$$;

-- Every five bytes that matter, in every position across a block's edge, in and out of quotes
WITH b (b) AS (SELECT unnest(ARRAY['x', ',', '"', '\015', '\012']::bytea[]))
INSERT INTO inputs (family, input, shortest)
SELECT 'short sequences at block edges', lead || b1.b || b2.b || b3.b || b4.b || b5.b, length(lead)
FROM b b1, b b2, b b3, b b4, b b5, (
	SELECT rpad(opening, width, 'x')::bytea
	FROM unnest(ARRAY['', '"']) opening, unnest('{0,59,60,61,62,63,64,126}'::int[]) width
) AS leads (lead);

INSERT INTO inputs (family, input)
SELECT 'well-formed records', random_record(1 + below(20), 12) || random_record(2, 12)
FROM generate_series(1, 1000);

INSERT INTO inputs (family, input, max_fields)
SELECT 'damaged records',
	overlay(input PLACING jumble(ARRAY['"', ',', 'x', '\012', '\000', '\303']::bytea[], below(3))
		FROM 1 + below(length(input) - 1) FOR below(2)),
	1 + below(25)
FROM inputs WHERE family = 'well-formed records';

INSERT INTO inputs (family, input)
SELECT 'runs of short records', string_agg(record, '' ORDER BY line)
FROM generate_series(1, 300) n, generate_series(1, 25) line,
	LATERAL (
		SELECT string_agg(jumble(ARRAY['', 'a', 'bc', '12345', '"d,e"', '""']::bytea[], 1), ',')
			|| CASE WHEN below(40) = 0 THEN jumble('{"\"",",",\\015,\\012,\\303}', 1) ELSE '' END
			|| (ARRAY['\012', '\015\012']::bytea[])[1 + n % 2]
		FROM generate_series(line, line + n / 2 % 4)
	) r (record)
GROUP BY n;

INSERT INTO inputs (family, input, spaced)
SELECT 'spaced records', replace(encode(input, 'escape'), ',', ', ')::bytea, true
FROM inputs WHERE family = 'well-formed records' LIMIT 100;

INSERT INTO inputs (family, input, spaced, trims, escape)
SELECT 'spaces and escapes', jumble('{abcdefghij,k,",",",","\""," ",^,\\011,\\012}', 30),
	below(2) = 0, below(2) = 0, (ARRAY['', '^'])[1 + below(2)]::"char"
FROM generate_series(1, 500);

INSERT INTO inputs (family, input, max_fields)
SELECT 'nothing but delimiters', repeat(',', 200)::bytea, n FROM generate_series(1, 202) n;

INSERT INTO inputs (family, input, delimiter, quote)
SELECT 'each byte value in other dialects',
	set_byte(jumble('{ab,c,;,\\011,\\247,'';'',;'''';}', 40), below(40), byte), delimiter, quote
FROM generate_series(0, 255) byte,
	(VALUES (';'::"char", ''''::"char"), (E'\t', ''), ((-89)::"char", '"')) d (delimiter, quote);

INSERT INTO inputs (family, input, shortest)
SELECT 'long records', input, length(input) - 70
FROM (SELECT random_record(n, 100000 / n) FROM unnest('{5,50,900}'::int[]) n) r (input);

SELECT is(min(difference), NULL,
	format('the scanners agree on %s (seed %s)', family, current_setting('test.seed')))
FROM inputs, unnest('{t,f}'::bool[]) at_end,
	compare(input, at_end, delimiter, quote, spaced, max_fields, trims, escape, shortest,
		current_setting('test.seed')::bigint + hashtext(input::text)) difference
GROUP BY family ORDER BY family;

SELECT set_eq($$
	SELECT regexp_replace(regexp_replace(scan(input, at_end, max_fields => max_fields),
		'^[[<].*', 'record'), ' in field.*', '')
	FROM inputs, unnest('{t,f}'::bool[]) at_end
	WHERE family = 'damaged records' OR length(input) = 5
$$, ARRAY['record', 'incomplete', 'incomplete quote', 'unclosed quote', 'text after quote',
	'too many fields'], 'the inputs lead to every result');

SELECT * FROM finish();
