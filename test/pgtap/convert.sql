-- Direct conversions against the input functions, domains, and the order of a date's fields.
-- For other random inputs, set the psql variable "seed" to an integer.
\set ON_ERROR_STOP on
\if :{?seed}
\else
	\set seed 1
\endif

SELECT no_plan();
SELECT set_config('test.seed', :'seed', false), setseed(:seed / 2147483648.0) \gset
SET DateStyle = 'ISO, MDY';
SET TimeZone = 'UTC';
SET jit = off;

CREATE FUNCTION convert_text(input text, type oid, typmod int, date_order text) RETURNS text
LANGUAGE c AS 'batch_test', 'test_convert';

CREATE FUNCTION compare(input text, type oid, typmod int, date_order text) RETURNS text
LANGUAGE c STRICT AS 'batch_test', 'test_convert_compare';

CREATE FUNCTION converted_size(input text, type oid, typmod int, date_order text) RETURNS int
LANGUAGE c STRICT AS 'batch_test', 'test_convert_size';

CREATE FUNCTION typmod_of(type text) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
	typmod int;
BEGIN
	EXECUTE format('CREATE TEMP VIEW probe AS SELECT NULL::%s AS value', type);
	SELECT atttypmod INTO typmod FROM pg_attribute WHERE attrelid = 'probe'::regclass;
	DROP VIEW probe;
	RETURN typmod;
END $$;

-- What a reader would get: the value, or the error's SQLSTATE, message and hint
CREATE FUNCTION outcome(input text, type regtype, date_order text = '', typmod int = -1)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	hint text;
BEGIN
	RETURN convert_text(input, type, typmod, date_order);
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
	RETURN concat_ws(' | ', SQLSTATE, SQLERRM, nullif(hint, ''));
END $$;

-- Asserts that no input gets one of the verdicts not allowed.
CREATE FUNCTION verdicts_are(type text, inputs text[], allowed text[], label text, date_order text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	type_id oid := type::regtype;
	typmod int := typmod_of(type);
	failure text;
BEGIN
	label := format('%s: %s (seed %s)', type, label, current_setting('test.seed'));
	IF coalesce(cardinality(inputs), 0) = 0 THEN
		RETURN fail(label || ' has no inputs');
	END IF;
	SELECT format('%L: %s', input, verdict) INTO failure
	FROM unnest(inputs) input, compare(input, type_id, typmod, date_order) verdict
	WHERE verdict <> ALL (allowed) LIMIT 1;
	RETURN is(failure, NULL, label);
EXCEPTION WHEN data_exception THEN
	GET STACKED DIAGNOSTICS failure = PG_EXCEPTION_CONTEXT;
	RETURN fail(label) || E'\n' || diag(SQLERRM || E'\n' || failure);
END $$;

CREATE FUNCTION is_direct(type text, inputs text[], label text, date_order text = '') RETURNS text
RETURN verdicts_are(type, inputs, '{same}', label || ' convert directly', date_order);

CREATE FUNCTION is_safe(type text, inputs text[], label text, date_order text = '') RETURNS text
RETURN verdicts_are(type, inputs, '{same,declined}', label || ' are right or declined', date_order);

-- Inputs

CREATE FUNCTION below(n int) RETURNS int
LANGUAGE sql AS 'SELECT floor(random() * n)::int';

CREATE FUNCTION one_of(VARIADIC choices text[]) RETURNS text
LANGUAGE sql AS 'SELECT choices[1 + below(cardinality(choices))]';

-- Runs of zeros and nines are where carries and stripping go wrong.
CREATE FUNCTION digits(n int) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
	RETURN left(translate(md5(random()::text) || md5(random()::text) || md5(random()::text),
		'abcdef123456789', one_of('012789123456789', '000000000000001', '999999999999990')), n);
END $$;

CREATE FUNCTION random_sign() RETURNS text
LANGUAGE sql AS $$ SELECT one_of('', '', '-', '+') $$;

CREATE FUNCTION random_decimal(whole int, fraction int) RETURNS text
LANGUAGE sql AS $$
	SELECT random_sign() || digits(1 + below(whole)) ||
		one_of('', '.' || digits(below(fraction + 1)), '.' || digits(fraction))
$$;

CREATE FUNCTION random_day() RETURNS date
LANGUAGE sql AS $$
	SELECT CASE below(2) WHEN 0 THEN date '0001-01-01' + below(3652059)
		ELSE date '1990-01-01' + below(20000) END
$$;

CREATE FUNCTION random_timestamp() RETURNS text
LANGUAGE sql AS $$
	SELECT to_char(random_day(), 'YYYY-MM-DD') || one_of(' ', 'T') ||
		to_char(below(1440) * interval '1 min', 'HH24:MI') ||
		one_of('', to_char(below(60), 'FM:00'),
			to_char(below(60), 'FM:00') || '.' || digits(1 + below(9)),
			':59.' || digits(below(7)) || '5') ||
		one_of('', '', 'Z', one_of('+', '-', ' +') || to_char(below(16), 'FM00') ||
			one_of('', '30', ':00', ':45', ':59'))
$$;

CREATE FUNCTION sample(expression text, n int = 2000) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
	inputs text[];
BEGIN
	EXECUTE format('SELECT array_agg((%s)::text) FROM generate_series(1, $1)', expression)
	INTO inputs USING n;
	RETURN inputs;
END $$;

-- Every prefix, and every insertion, replacement and removal of one character
CREATE FUNCTION near_misses(VARIADIC inputs text[]) RETURNS text[]
LANGUAGE sql AS $$
	WITH places AS (
		SELECT * FROM unnest(inputs) input, generate_series(1, length(input) + 1) place
	), characters (c) AS (
		SELECT chr(generate_series(1, 127)) UNION ALL VALUES (''), ('é'), ('°'), ('ù'), ('٣')
	)
	SELECT array_agg(miss) FROM (
		SELECT overlay(input PLACING c FROM place FOR width)
		FROM places, characters, generate_series(0, 1) width
		UNION ALL
		SELECT left(input, place - 1) FROM places
	) AS misses (miss)
$$;

-- Integers

CREATE VIEW integers (type, max) AS
VALUES ('int2', 32767), ('int4', 2147483647), ('int8', 9223372036854775807);

SELECT is_direct(type, ARRAY[max::text, '+' || max, (-max - 1)::text, '0', '-0', '007'] ||
	sample(format('random_sign() || digits(1 + below(%s))', length(max::text) - 1)),
	'limits and random values')
FROM integers;
SELECT is_safe(type, near_misses(max::text, (-max - 1)::text, '5', '12345678') ||
	sample('random_sign() || digits(below(24))') ||
	'{18446744073709551616,18446744073709551617,0x1F,1_000}', 'near misses')
FROM integers;

-- Numerics

SELECT is_direct('numeric', sample('random_decimal(14, 6)', 5000) ||
	sample('random_decimal(17, 9)') || sample('random_decimal(63, 63)') || '{0,-0,-0.00,.5,-.5,5.,10000,0.0001,0.00001}', 'decimals');
SELECT is_direct(format('numeric(%s,%s)', p, s), sample(format('random_decimal(%s, %s)', p - s, s)),
	'values that fit')
FROM (VALUES (12, 2), (1, 0), (18, 0), (9, 4), (20, 8), (38, 18), (126, 63)) t (p, s);
SELECT is_direct('numeric(2,2)', '{0.99,-0.5,00.100,0,.01}', 'values with spare zeros');
SELECT is_safe(type, inputs, 'values of any size')
FROM unnest(ARRAY['numeric', 'numeric(5,2)', 'numeric(3)', 'numeric(4,4)', 'numeric(2,5)',
		'numeric(5,-2)', 'numeric(1000,-1000)', 'numeric(200,64)', 'numeric(1000,3)']) type,
	array_cat(sample('random_decimal(6, 6)'), sample('random_decimal(70, 70)', 500)) inputs;
SELECT is_safe(type, near_misses('-999.99', '.5', '0', '12345678.1234',
	'123456789.123456789', '1234567890123456.12345678', 'NaN', '1e3'),
	'near misses')
FROM unnest(ARRAY['numeric', 'numeric(5,2)']) type;
SELECT is(outcome('1.005', 'numeric', '', typmod_of('numeric(5,2)')), '1.01',
	'the input function rounds');
SELECT alike(outcome('1,5', 'numeric'), '22R02 | %decimal_mark%', 'a decimal comma needs evidence or the option');
SELECT alike(outcome('1,5', 'int'), '22P02 | %"1,5"%', 'but is merely wrong in an integer');

-- Floats

SELECT is_direct('float8', sample($$random_decimal(8, 7) ||
	one_of('', one_of('e', 'E') || random_sign() || below(16))$$, 5000) ||
	'{-0,-0.0,.5,5.,9007199254740992,1e22,1e-22}', 'short decimals');
SELECT is_direct('float8', sample('(random() - 0.5) * 10 ^ (3 + below(12))', 20000) ||
	sample($$random_sign() || digits(10) || '.' || digits(8) || 'e-' || below(14)$$, 20000) ||
	'{9007199254740993,9007199254740995,4503599627370496.5,4503599627370497.5,4503599627370496.51}',
	'floats in full, and ties');
SELECT is_direct('float8', sample(format($$random_sign() || digits(%s) || '.' || digits(1 + below(%s))$$, n, 19 - n)),
	'up to 19 digits, with the point at ' || n)
FROM generate_series(0, 8) n;
SELECT is_direct('float4', sample('random_decimal(4, 3)') || '{-0,0.1,3.14159265,1e22}',
	'short decimals');
SELECT is_safe(type,
	sample($$random_decimal(12, 12) || one_of('', 'e' || below(90) - 45)$$, 5000) ||
	near_misses('-1.5e+10', '.5', '1234567.8', '1.234567890123456789', '9007199254740993', '1e23', 'inf') ||
	'{18446744073709551617,1844674407.3709551617,1e-400,1e400}', 'long decimals and near misses')
FROM unnest('{float4,float8}'::text[]) type;
SELECT is_safe('float4',
	sample($$round(8 + (2 * below(1000000) + 1) * 0.000000476837158203125, 15)$$),
	'decimals next to a tie');

-- Enums

SELECT format('CREATE TYPE labelled AS ENUM (%s)', string_agg(quote_literal(label), ', '))
FROM unnest(ARRAY['', 'é', repeat('x', 63)] || ARRAY(SELECT 'n' || generate_series(1, 99))) label \gexec
SELECT is_direct('labelled', enum_range(NULL::labelled)::text[], 'labels');
SELECT is_safe('labelled', near_misses('n17', 'é', repeat('x', 63)), 'near misses');
BEGIN;
ALTER TYPE labelled ADD VALUE 'uncommitted';
SELECT outcome('uncommitted', 'labelled') AS uncommitted \gset
ROLLBACK;
SELECT alike(:'uncommitted'::text, '55P04 |%', 'a label cannot be used before it has committed');

-- Booleans, UUIDs and strings

SELECT is_direct('bool', '{t,f,T,F,true,false,TRUE,False,1,0,y,n,Yes,NO,on,off}', 'usual words');
SELECT is_safe('bool', near_misses('true', 'false', 'yes', 'no', 'on', 'off', '1', '0'),
	'near misses');

SELECT is_direct('uuid', sample(expression, 500), label)
FROM (VALUES
	('md5(random()::text)::uuid', 'lower-case digits'),
	('upper(md5(random()::text)::uuid::text)', 'upper-case digits'),
	('md5(random()::text)', 'digits with no hyphens')) t (expression, label);
SELECT is_safe('uuid', near_misses('09afAF12-3456-789a-bcde-f0123456789a', md5('')), 'near misses');

CREATE VIEW strings AS
SELECT n, left(repeat(piece, 300), n) AS string
FROM generate_series(0, 300) n, unnest(ARRAY['abcdefg', 'a ', 'é€😀', 'abcdefghié']) piece;

SELECT is_direct(type, (SELECT array_agg(string) FROM strings WHERE n <= width), 'strings that fit')
FROM (VALUES ('text', 300), ('varchar', 300), ('bpchar', 300), ('varchar(1)', 1),
	('varchar(50)', 50), ('char(1)', 1), ('char(10)', 10), ('char(126)', 126), ('char(127)', 127)
) t (type, width);
SELECT is_direct('text', ARRAY[repeat('long', 50000)], 'strings larger than an arena block');
SELECT is_safe(type, (SELECT array_agg(string) FROM strings), 'strings of any length')
FROM unnest('{varchar(1),varchar(9),char(1),char(9)}'::text[]) type;
SELECT is(converted_size(repeat('x', n), 'text'::regtype, -1, ''), n + header,
	format('%s bytes of text have a header of %s', n, header))
FROM (VALUES (0, 1), (20, 1), (126, 1), (127, 4)) t (n, header);

-- Dates and timestamps

SELECT is_direct('date', sample($$to_char(random_day(), 'YYYY-MM-DD')$$) ||
	'{0001-01-01,9999-12-31,2000-02-29,2024-02-29}', 'ISO dates');
SELECT is_safe('date', array_agg(format('%s-%s-%s', y, to_char(m, 'FM00'), to_char(d, 'FM00'))),
	'all months and days')
FROM unnest('{0000,0004,1900,2000,2023,2024}'::text[]) y, generate_series(0, 13) m,
	generate_series(0, 32) d;
SELECT is_safe('date', near_misses('2024-02-29'), 'near misses');

SELECT is_direct(type || typmod, inputs, 'ISO timestamps')
FROM unnest('{timestamp,timestamptz}'::text[]) type,
	unnest('{"",(0),(1),(3),(5),(6)}'::text[]) typmod,
	array_cat(sample('random_timestamp()', 3000), ARRAY['2026-01-31', '0001-01-01 00:00+15:59',
		'9999-12-31 23:59:59.9999999-15:59', '1999-12-31 23:59:59.5',
		'2000-01-01 00:00:00.5']) inputs;
SELECT is_safe(type, near_misses('2024-02-29 23:59:59.123456+15:59', '2026-01-31T20:00Z',
	'2026-01-31 14:50:50 -0530', '2026-01-31 00:00:00.5+01'), 'near misses')
FROM unnest('{timestamp,timestamptz}'::text[]) type;

-- Local times on and next to each quarter of an hour, around each change of the zone's offset
CREATE FUNCTION times_near_changes() RETURNS text[]
LANGUAGE sql AS $$
	WITH days AS (
		SELECT day FROM unnest('{1883,1916,1947,1994,2011,2014,2026,2500}'::int[]) year,
			generate_series(make_timestamp(year, 1, 1, 0, 0, 0),
				make_timestamp(year, 12, 31, 0, 0, 0), '1 day') day
		WHERE (day + '1 day')::timestamptz - day::timestamptz <> '1 day'
	)
	SELECT array_agg(to_char(day + quarter * interval '15 min' - second * interval '1 s',
		'YYYY-MM-DD HH24:MI:SS'))
	FROM days, generate_series(-4, 112) quarter, generate_series(0, 1) second
$$;

CREATE FUNCTION zone_is_direct(zone text, inputs text[]) RETURNS text
LANGUAGE sql AS $$
	SELECT set_config('TimeZone', zone, true);
	SELECT is_direct('timestamptz', inputs || times_near_changes(), 'local times in ' || zone);
$$;

-- The same inputs in each zone, so that offsets kept from the last one would show
SELECT zone_is_direct(zone, inputs)
FROM unnest(ARRAY['America/New_York', 'Europe/Dublin', 'Europe/Moscow', 'Asia/Kolkata',
		'Australia/Lord_Howe', 'Pacific/Apia', 'Africa/Casablanca', 'America/Sao_Paulo', 'UTC',
		'<+0330>-3:30', 'AAA3BBB,J100,J105', 'AAA-100BBB,M3.2.0,M11.1.0']) zone,
	sample($$to_char(random_day() + random() * interval '1 day', 'YYYY-MM-DD HH24:MI:SS')$$) inputs;

-- Times, intervals, addresses and bytes

CREATE FUNCTION random_time(hours int) RETURNS text
LANGUAGE sql AS $$
	SELECT to_char(below(hours), 'FM9999900') || to_char(below(60), 'FM:00') ||
		to_char(below(60), 'FM:00') || one_of('', '.' || digits(1 + below(9)))
$$;

SELECT is_direct('time' || typmod, inputs, 'times')
FROM unnest('{"",(0),(2),(6)}'::text[]) typmod,
	array_cat(sample('random_time(24)'), '{00:00,23:59:59.9999999,23:59:59.5}') inputs;
SELECT is_safe('time', near_misses('23:59:59.5', '20:00', '10:00:00+01'), 'near misses');

SELECT is_direct('interval', sample('random_time(1000000)') || sample($$make_interval(below(3), below(12),
	0, below(3) * below(5000), secs => below(2) * random() * 1e6)$$) || '{1:02:03,"9999999 years"}', 'intervals');
SET IntervalStyle = sql_standard;
SELECT is_safe(type, near_misses('1 year 2 mons 3 days 04:05:59.5', '1 day', '9999999:00:00'), 'near misses')
FROM unnest('{interval,interval(0),interval day}'::text[]) type;
RESET IntervalStyle;

SELECT is_direct('inet', sample($$concat_ws('.', below(256), below(256), below(11), below(256))$$),
	'IPv4 addresses');
SELECT is_safe(type, near_misses('255.25.0.199', '1.2.3.4/32', '::1'), 'near misses')
FROM unnest('{inet,cidr}'::text[]) type;

SELECT is_direct('bytea', sample($$'\x' || left(repeat(md5(random()::text) || 'ABCDEF', 9), 2 * below(150))$$),
	'hexadecimal digits');
SELECT is_safe('bytea', near_misses('\x', '\x0123456789abcdefABCD', '\001'), 'near misses');

-- Arrays

SELECT is_direct(type || '[]', sample(format('ARRAY(SELECT (%s)::%s FROM generate_series(1, below(9) + 0 * generate_series))',
	element, type), 300), 'arrays')
FROM (VALUES ('int2', 'below(999)'), ('int4', 'below(999999) - 999'), ('int8', 'digits(18)'),
	('bool', 'random() < 0.5'), ('float4', 'random_decimal(3, 2)'), ('float8', 'random_decimal(6, 6)'),
	('numeric', 'random_decimal(20, 9)'), ('numeric(9,3)', 'random_decimal(6, 3)'),
	('date', 'random_day()'), ('timestamptz', 'random_day()'), ('time', 'random_time(24)'),
	('interval', 'random_time(99)'), ('uuid', 'md5(random()::text)'), ('inet', $$'10.0.0.' || below(256)$$),
	('labelled', $$one_of('', 'é', 'n7')$$), ('char(5)', 'digits(below(6))'),
	('text', $$one_of('', 'NULL', 'a b', '{,}', 'é', digits(below(90)) || digits(below(90)))$$)) t (type, element);
SELECT is_direct('int[]', ARRAY['{1, 2, "3"}', ARRAY(SELECT generate_series(1, 9000))::text], 'other spellings');
SELECT is_safe(type, near_misses('{1,"2", 3}', '{}', '{null,"a b"}', '{{1},{2}}', '[0:0]={1}', '{nul}', '{"\\x01"}',
	'{12345678,"123456789"}'), 'near misses')
FROM unnest('{int[],text[],varchar(1)[],bytea[],jsonb[],int2vector}'::text[]) type;
SELECT is(compare('{a,b}', 'bpchar[]'::regtype, typmod_of('char(100000)'), ''), 'declined',
	'padding cannot make an array of any size');

-- jsonb

CREATE FUNCTION random_json(depth int) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	count int := below(7) * below(3);
	space text := one_of('', '', ' ', E'\n\t');
BEGIN
	RETURN CASE CASE WHEN depth = 0 THEN below(2) WHEN depth > 2 THEN 2 ELSE below(6) END
		WHEN 0 THEN (SELECT format('[%s]', string_agg(random_json(depth + 1), ',' || space))
			FROM generate_series(1, count))
		WHEN 1 THEN (SELECT format('{%s}', string_agg(format('"%s%s":%s%s', one_of('', 'é', 'key'), n, space,
				random_json(depth + 1)), ',' ORDER BY random()))
			FROM generate_series(1, count) n)
		ELSE one_of('true', 'false', 'null', '""', '"é €"', '"' || digits(below(40)) || '"', '-0', '0.00',
			random_decimal(20, 9)::numeric::text) END || space;
END $$;

SELECT is_direct('jsonb', sample('random_json(0)', 500) || (SELECT json_object_agg(n, n)::text
	FROM generate_series(99, 1, -1) n), 'documents');
SELECT is_direct('jsonb[]', ARRAY['{[1],"{}","[true, 2]"}'], 'arrays');
SELECT is_safe('jsonb', near_misses('{"a":[1,-2.5],"b":{"":null}}', '[true,[],{}]', '{"a":1,"c":2,"b":3}',
	'"a"', '["\u00e9"]', '[1e5]') || (repeat('[', 99) || repeat(']', 99)), 'near misses');

-- Domains, and types with no direct conversion

CREATE DOMAIN amount AS numeric(5, 2);
CREATE DOMAIN price AS amount CHECK (VALUE > 0);
CREATE DOMAIN code AS varchar(3) NOT NULL CHECK (VALUE = upper(VALUE));
CREATE DOMAIN recent AS date CHECK (VALUE >= '2000-01-01');
CREATE DOMAIN host AS inet NOT NULL CHECK (family(VALUE) = 4);
CREATE DOMAIN couple AS int[] CHECK (cardinality(VALUE) = 2);
CREATE DOMAIN privilege AS aclitem NOT NULL;

SELECT is_direct('amount', '{1.5,-999.99}', 'values of a domain with no constraints');
SELECT is_safe('amount', '{1.555,1000}', 'values beyond the base type''s typmod');
SELECT is(compare('1', 'price'::regtype, -1, ''), 'declined', 'constraints are never bypassed');
SELECT is(compare('{1}', 'price[]'::regtype, -1, ''), 'declined', 'nor are those of elements');
SELECT is_direct('amount[]', ARRAY['{1.5,-999.99}'], 'elements of a domain with no constraints');

SELECT is(split_part(outcome(input, type::regtype), ' | ', 1), expected,
	format('%L as %s', input, type))
FROM (VALUES
	('price', '1.5', '1.50'), ('price', '1.555', '1.56'), ('price', NULL, NULL),
	('price', '-1', '23514'), ('price', '0.001', '23514'), ('price', '1000', '22003'),
	('code', 'AB', 'AB'), ('code', 'ab', '23514'), ('code', 'ABCD', '22001'),
	('code', NULL, '23502'),
	('recent', '13/01/2026', '2026-01-13'), ('recent', '03/04/2026', '22R02'),
	('recent', '31.12.1999', '23514'),
	('host', '192.0.2.1', '192.0.2.1'), ('host', '::1', '23514'), ('host', NULL, '23502'),
	('couple', '{1,2}', '{1,2}'), ('couple', '{1}', '23514'),
	('privilege', NULL, '23502'), ('privilege', '=r/pg_monitor', '=r/pg_monitor'),
	('int4', ' 42 ', '42'), ('int4', '', '22P02'), ('int4[]', '{1, 2}', '{1,2}'),
	('jsonb', '{"a":1}', '{"a": 1}'), ('interval', '90 min', '01:30:00'), ('name', 'x', 'x')
) t (type, input, expected);

-- The order of a date's fields

CREATE TABLE dates (input text, date_order text, expected text, type regtype DEFAULT 'date');
INSERT INTO dates VALUES
	('2026-03-04', '', '2026-03-04'), ('2026-03-04', 'DMY', '2026-03-04'),
	('2026/3/4', '', '2026-03-04'), ('2026.03.04', 'DMY', '2026-03-04'),
	('20260304', '', '2026-03-04'), ('infinity', '', 'infinity'),
	('4 March 2026', '', '2026-03-04'), ('Mar 4, 2026', 'DMY', '2026-03-04'),
	('4 March 2026', 'YMD', '2026-03-04'), ('04-Mar-26', '', '2026-03-04'),
	('Mar 4 26', '', '2026-03-04'), ('4 Mar 26 1030', '', '2026-03-04'),
	('31.01.2026', '', '2026-01-31'), ('03.04.2026', '', '2026-04-03'),
	('3.4.2026', '', '2026-04-03'), ('03.04.2026', 'MDY', '2026-03-04'),
	('3.4.2026', 'MDY', '2026-03-04'), ('01.31.2026', '', '22008'), ('31.01.2026', 'MDY', '22008'),
	('03/04/2026', 'DMY', '2026-04-03'), ('03/04/2026', 'MDY', '2026-03-04'),
	('03/04/2026', 'YMD', '22008'), ('13/01/2026', 'MDY', '22008'),
	('3-4-26', 'DMY', '2026-04-03'), ('3-4-26', 'MDY', '2026-03-04'),
	('26-3-4', 'YMD', '2026-03-04'),
	('13/01/2026', '', '2026-01-13'), ('01/13/2026', '', '2026-01-13'),
	('01/01/2026', '', '2026-01-01'), ('1/1/26', '', '2026-01-01'), ('05/05/05', '', '2005-05-05'),
	('31/12/99', '', '1999-12-31'), ('99/12/31', '', '1999-12-31'),
	('29/02/2024', '', '2024-02-29'),
	('29/02/2026', '', '22008'), ('13/13/2026', '', '22008'), ('03/04', '', '22007'),
	('03/04/2026', '', '22R02'), ('3-4-26', '', '22R02'), ('03.04.26', '', '22R02'),
	('13/01/26', '', '22R02'), (' 03/04/2026 ', '', '22R02'), ('03 04 2026', '', '22R02'),
	('Fri 03 04 2026', '', '22R02'), ('03/04/2026 what', '', '22007');
INSERT INTO dates VALUES
	('31.01.2026 10:30', '', '2026-01-31 10:30:00', 'timestamp'),
	('1/13/2026 1:30 PM', '', '2026-01-13 13:30:00', 'timestamp'),
	('3.4.2026 10:30:00.5', '', '2026-04-03 10:30:00.5', 'timestamp'),
	('03/04/2026 10:30', '', '22R02', 'timestamp'),
	('03/04/2026 25:30', '', '22008', 'timestamp'),
	('03/04/2026 10:30+02', 'DMY', '2026-04-03 08:30:00+00', 'timestamptz'),
	('13/01/2026T10:30 Europe/Paris', '', '2026-01-13 09:30:00+00', 'timestamptz'),
	('03/04/2026T10:30Z', '', '22R02', 'timestamptz');

CREATE FUNCTION dates_hold_under(style text) RETURNS SETOF text
LANGUAGE sql AS $$
	SELECT set_config('DateStyle', 'ISO, ' || style, true);
	SELECT is_empty($q$
		SELECT * FROM dates, outcome(input, type, date_order) found
		WHERE split_part(found, ' | ', 1) <> expected
			OR (found LIKE '%|%' AND strpos(found, '"' || input || '"') = 0)
	$q$, 'dates and their errors are the same under DateStyle ' || style);
$$;

SELECT dates_hold_under(style) FROM unnest('{DMY,MDY,YMD}'::text[]) style;

-- DateStyle is MDY here.  The setting's text would not show that its variable had changed.
SELECT outcome('31/02/2026', 'date', 'DMY') \gset
SELECT is('03/04/2026'::date, '2026-03-04', 'an error leaves DateStyle in force');
SELECT outcome('3/2/2026', 'date', 'DMY') \gset
SELECT is('03/04/2026'::date, '2026-03-04', 'a conversion leaves DateStyle in force');

SELECT is(outcome(input, 'date'), format('22R02 | date "%s" is ambiguous | %s %s.', input,
	'Set the reader''s date_order to', choices), 'the hint names the readings of ' || input)
FROM (VALUES ('03/04/2026', $$'DMY' or 'MDY'$$), ('13/01/26', $$'DMY' or 'YMD'$$),
	('03.04.26', $$'DMY', 'MDY' or 'YMD'$$)) t (input, choices);
SELECT is(outcome('13/13/2026', 'date'), '22008 | date/time field value out of range: "13/13/2026"',
	'an error does not suggest changing DateStyle');

SELECT is_direct('date', sample($$to_char(random_day(),
	one_of('MM/DD/YYYY', 'MM-DD-YYYY', 'MM.DD.YYYY'))$$), 'month-first dates', 'MDY');
SELECT is_safe('timestamp', near_misses('12/31/2026 10:30'), 'month-first near misses', 'MDY');
SET DateStyle = 'ISO, DMY';
SELECT is_direct('date', sample($$to_char(random_day(), 'DD.MM.YYYY')$$), 'dates with dots');
SELECT is_direct('timestamptz', sample($$to_char(random_day(), 'DD/MM/YYYY "10:30:00"')$$),
	'day-first timestamps', 'DMY');
SELECT is_safe('date', near_misses('29.02.2024'), 'near misses with dots');

SELECT * FROM finish();
