-- The conversions of values, compared with the types' input functions; and path templates.
-- A first line is a pattern.

CALL add('{"type": "smallint"}', '-32768', ' +1.0 ');
CALL add('{"type": "integer"}', '2147483647', '1,234,567', 'S9(5)\n0012J', '999G999\n12,345');
CALL add('{"type": "bigint"}', '-9223372036854775808', '1 234', '9(18)\n000000000000000012');
CALL add('{"type": "numeric"}', '-12345678901234567890.012300', '1e-3', 'NaN', '1.234,5',
	'FM999G999D99MI\n1,234.5-', 'L9,990.00PR\n<$1,234.50>', 'S9(3)V99\n1234{', '"EUR "S99D9\nEUR +1.5',
	'ZZ,ZZ9.99CR\n 1,234.50CR', '9.99EEEE\n1.23e+04');
CALL add('{"type": "numeric(7, 2)"}', '99999.994', '-.005', '1''234.5');
CALL add('{"type": "positive"}', '12.345', '0');
CALL add('{"type": "real"}', '3.4028235e38', '-0.1', '16777217');
CALL add('{"type": "double precision"}', '9007199254740993', '1.5e-22', '-Infinity');
CALL add('{"type": "money"}', '$1,234.56', '-12.5');
CALL add('{"type": "boolean"}', 'true', 'F', 'off', 'yes', '1');
CALL add('{"type": "uuid"}', 'a0eebc99-9c0b-4ef8-BB6D-6bb9bd380a11');
CALL add('{"type": "text"}', 'é', repeat('x', 130));
CALL add('{"type": "varchar(3)"}', 'éab  ');
CALL add('{"type": "character(3)"}', 'é', 'abc ');
CALL add('{"type": "date"}', '2024-02-29', '2100-02-29', '31/01/2026', '3.4.26', '20260304',
	'4 Mar 2026',
	'Day, DDth Month YYYY\nWednesday, 4th March 2026', 'IYYY-"W"IW-ID\n2026-W10-3', 'J\n2461104',
	'YYDDD\n26063');
CALL add('{"type": "timestamp(3)"}', '2026-03-04 23:59:59.9996', '03/04/2026 1:02 PM',
	'DD Mon YY HH12:MI:SS.MS AM\n04 Mar 26 12:30:01.250 PM', 'YYYYMMDD SSSS\n20260304 86399');
CALL add('{"type": "timestamptz"}', '2026-03-29T02:30:00.123456+05:30', '2026-10-25 02:30:00',
	'1999-12-31 24:00:00Z', 'YYYY-MM-DD HH24:MI:SS.US TZH:TZM\n2026-03-04 01:02:03.000004 -03:30',
	'Dy DD.MM.YYYY HH24 TZ\nWed 04.03.2026 01 CET');
CALL add('{"type": "time"}', '23:59:60', '01:02:03.5', 'HH24MISS\n010203');
CALL add('{"type": "timetz"}', '01:02:03+04', 'HH:MI am OF\n01:02 pm +04:30');
CALL add('{"type": "interval"}', '1 year 2 mons 3 days 104:05:06.789', '00:00:01', '2 days');
CALL add('{"type": "inet"}', '192.0.2.255', '10.0.0.0/8');
CALL add('{"type": "bytea"}', '\\x0123456789abcdefABCD');
CALL add('{"type": "integer[]"}', '{1,-22, "333"}', '{}', '{{1},{NULL}}');
CALL add('{"type": "varchar(9)[]"}', '{é,"a b","",null,"\\""}');
CALL add('{"type": "timestamp[]"}', '{"2026-03-04 01:02:03",2026-03-04}');
CALL add('{"type": "jsonb"}', '{"b": [1, -2.50, true, null], "a": {"é": "x"}, "cc": []}', '[1e3, "\\u00e9"]');
CALL add('{"type": "daterange[]"}', '{"[2026-01-31,31/12/2026)"}');

-- These are compared with to_date() and to_timestamp().
CALL add('{"type": "date", "pattern": "IYYY-IW-ID"}', '2020-53-7');
CALL add('{"type": "date", "pattern": "YYDDD"}', '68366');
CALL add('{"type": "date", "pattern": "J"}', '2461104');
CALL add('{"type": "date", "pattern": "DDth Mon YYYY"}', '22nd Feb 2024');
CALL add('{"type": "timestamptz", "pattern": "MM/DD/YY HH12:MI:SS.MS AM"}', '3/29/26 12:30:01.25 AM');
CALL add('{"type": "timestamptz", "pattern": "YYYYMMDD SSSS TZH:TZM"}', '20261025 9000 -00:30');

CALL add('{}', '/in/{name}/{day:YYYY-MM-DD}_{n:FM000}{{x}}*.csv');
