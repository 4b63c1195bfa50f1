-- The CSV reader.  Every scan is compared with the scalar scanner's.

CALL add('{"reader": "csv"}',
	'id,name\n1,"a ""b"", c"\n2,é\n',
	'\357\273\277a;b;\r\n1;"x\r\ny";\r\n',
	'sep=|\na|b\n1|2\n\032',
	'a\tb\ta\t\r1\t2\t3\t4\r',
	'a, b\n1, "x"\n2, y"z\na, b\n',
	'a,b\n1,"' || repeat('0123456789,', 13) || '"\n2,"lost\n3,x\n',
	'a,b\n1,"' || repeat('x\n', 300) || '"\n');
CALL add('{"reader": "csv", "columns": "id integer, day date, amount numeric, note text"}',
	'Report\n\nID,Day,Amount,Note,Other\n1,31/01/2026,"1,234.50",x,y\n2,03/04/2026,,"",\n',
	'note;amount;day;id\nx;1.234,5;31.01.2026;1\n');
CALL add('{"reader": "csv", "columns": "a integer, b text, _line bigint", "header": false}',
	'1,x\n2,"y"\n', 'a,b\n1,x\n', '1|x|\n2|y|\n');
CALL add('{"reader": "csv", "escape": "\\", "comment": "#", "nulls": ["NA", ""]}',
	'#c\na,b\n\\N,"x\\"y"\n#d\nNA,p\\,q\\\nr\\0\n');
CALL add('{"reader": "csv", "delimiter": "||", "trim_spaces": true, "pad_short_rows": true}',
	'a||b||c\n 1 || "x||y" ||z\n2\n');
CALL add('{"reader": "csv", "delimiter": "§", "quote": "", "encoding": "WIN1252"}',
	'a\247b\351\n"1\247\200\n');
CALL add('{"reader": "csv", "encoding": "EUC_JP", "quote": "''", "rename": {"x": "a"}}',
	'x,\244\242\n''1'',\244\244\n');
CALL add('{"reader": "csv", "skip_lines": 1, "skip_last_lines": 2}',
	'title\na,b\n1,2\n3,4\ntotal\nend\n,,\n');

-- Runs of simple records, across the scanner's blocks, and records that interrupt them
CALL add('{"reader": "csv", "columns": "id integer, amount numeric, note text"}',
	'id,amount,note\n' || repeat('1,2.5,plain\n22,,"a, b"\n"3",-4,é\n', 8),
	'id,amount,note\r\n' || repeat(repeat('1,2.5,""\r\n', 9) || 'x,1e2,"a""b"\r\n,,\r\n', 3));
CALL add('{"reader": "csv", "nulls": ["NA"], "skip_last_lines": 1}',
	'a\n' || repeat(repeat('one\nNA\n"NA"\n', 4) || '\na\n', 3) || 'end\n');
