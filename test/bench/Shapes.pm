# What the sweep measures: shapes of work off the benchmark's path.  A case has:
#
#	name	for CASES
#	data	SQL that is run once, in the schema "data"; it may write files in :'folder'
#	setup	SQL that is run, untimed, in an empty schema before each side
#	one		the one-liner, if one can do the work
#	step	the call of the job that "define" makes
#	peer	the plain way, and perhaps an other_peer, of which the faster counts
#	after	SQL that is run, untimed, to make the sides' results comparable
#	floor	the least that the peer's time over ours may be
#	rows	a cap on the rows, for work that is large or slow by nature
#	needs	a program without which the case is skipped
#
# All sides must leave the same bytes in :'output', or else the same rows in "target".
package Shapes;

use strict;
use warnings FATAL => 'all';

my %value = (
	int => '(random() * 2e9 - 1e9)::int',
	small => '(random() * 99)::smallint',
	bigint => '(random() * 9e18)::bigint',
	float => 'random() * 1e6',
	real => '(random() * 100)::real',
	numeric => 'round((random() * 1e9)::numeric, 4)',
	bool => 'random() < 0.5',
	date => "date '1950-01-01' + (random() * 40000)::int",
	timestamp => "timestamp '2020-01-01' + random() * interval '3000 days'",
	timestamptz => "timestamptz '2020-01-01' + random() * interval '3000 days'",
	uuid => 'md5(random()::text)::uuid',
	text => 'left(md5(random()::text), 3 + i % 29)',
	varchar => 'left(md5(random()::text), 1 + i % 17)::varchar(20)');
my @mixed = qw(small float numeric bool date timestamp uuid varchar text);

# The table "source" has a key, id, and a column c1, c2 ... for each type's name or expression.
sub source
{
	my @values = @_;
	my $n = 0;
	my $columns = join '', map { sprintf ', %s AS c%d', $value{$_} // $_, ++$n } @values;

	return "CREATE TABLE source AS SELECT i::bigint AS id $columns"
	  . ' FROM generate_series(1, :rows) i;';
}

my $mixed = source(@mixed);
my $keyed_source = "$mixed ALTER TABLE source ADD PRIMARY KEY (id); VACUUM ANALYZE source;";
my $target = 'CREATE TABLE target (LIKE source);';
my $key = 'ALTER TABLE target ADD PRIMARY KEY (id);';
my $staging = 'CREATE UNLOGGED TABLE staging (LIKE source);';
my $csv = '(FORMAT csv, HEADER)';
my $raw = q{(FORMAT csv, DELIMITER E'\1', QUOTE E'\2')};
my $stage = "COPY staging FROM :'input' $csv;";
my $columns = join ', ', 'id', map { "c$_" } 1 .. @mixed;

sub job
{
	my ($function, @arguments) = @_;

	return (
		step => "CALL batch.run('sweep');",
		define => "SELECT batch.create_job('sweep', replace => true);"
		  . "SELECT batch.$function('sweep', 'work', ${\ join ', ', @arguments});");
}

sub call
{
	my ($procedure, @arguments) = @_;

	return (one => "CALL batch.$procedure(${\ join ', ', @arguments}, if_complete => 'rerun');");
}

# The source is saved as CSV, unless "save" does otherwise, and loaded.  A "writer" or
# "listener" leaves no one-liner.
sub loading
{
	my ($name, $data, %case) = @_;
	my $reader = $case{reader} // "batch.csv_reader(:'input')";
	my @conflict = $case{on_conflict} ? "on_conflict => '$case{on_conflict}'" : ();
	my @options = @{ $case{options} // [] };
	my @again = $reader =~ /(table|query|queue)_reader/ ? () : 'only_new => false';
	my $writer = $case{writer} // "batch.table_writer(${\ join ', ', q{'target'}, @conflict})";
	my %job = job('add_step', $reader, $writer, @options);

	$job{define} .= "SELECT batch.add_listener('sweep', $case{listener});" if $case{listener};
	return {
		name => $name,
		data => $data . ($case{save} // "COPY source TO :'input' $csv;"),
		setup => $target,
		peer => "COPY target FROM :'input' $csv;",
		floor => 1,
		%job,
		$case{writer} || $case{listener}
		? ()
		: call('load', "'target'", $reader, @again, @conflict, @options),
		%case
	};
}

sub copying
{
	my ($name, $reader, %case) = @_;

	return loading(
		$name, $keyed_source,
		save => '',
		reader => $reader,
		peer => 'INSERT INTO target TABLE source;',
		%case);
}

sub exporting
{
	my ($name, $data, $writer, $copy, %case) = @_;

	return {
		name => "to_$name",
		data => "$data ALTER TABLE source ADD PRIMARY KEY (id); VACUUM ANALYZE source;",
		setup => '',
		peer => "$copy;\n\\! sync sweep/output",
		floor => 1,
		call('export', "'source'", $writer),
		job('add_step', "batch.table_reader('source')", $writer), %case
	};
}

sub changing
{
	my ($name, $command, $setup) = @_;

	return {
		name => $name,
		data => $mixed,
		setup => "CREATE TABLE target AS TABLE source; $setup VACUUM ANALYZE target;",
		peer => "$command;",
		floor => 0.95,
		call('in_chunks', "'$command'"),
		job('add_dml_step', "'$command'")
	};
}

sub partitioned
{
	my ($method, $column, @bounds) = @_;

	return "CREATE TABLE target (LIKE source) PARTITION BY $method ($column);" . join '',
	  map { "CREATE TABLE part_$_ PARTITION OF target FOR VALUES $bounds[$_];" } keys @bounds;
}

sub by_years
{
	my ($years) = @_;

	return partitioned('RANGE', 'c5',
		map { sprintf "FROM ('%d-01-01') TO ('%d-01-01')", $_, $_ + $years }
		map { 1950 + $_ * $years } 0 .. 110 / $years);
}

sub triggered
{
	my ($when, $body) = @_;

	return <<~"SQL";
		$target CREATE TABLE audit (id bigint);
		CREATE FUNCTION on_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN $body; RETURN NEW; END';
		CREATE TRIGGER on_row $when INSERT ON target FOR EACH ROW EXECUTE FUNCTION on_row();
		SQL
}

# One row in ten is spoiled.  The peers, too, keep what they reject.
my $spoiled = "COPY (SELECT ${\ ($columns =~ s/c3/%s AS c3/r)} FROM source) TO :'input' $csv;";
my %unparsable = (
	save => sprintf($spoiled, "CASE WHEN id % 10 = 0 THEN 'n/a' ELSE c3::text END"),
	options => ['skip_limit => -1']);
my $sorting_out = <<~"SQL";
	$stage INSERT INTO target SELECT ${\ ($columns =~ s/c3/c3::numeric/r)} FROM staging WHERE %1\$s;
	CREATE TABLE rejected AS SELECT * FROM staging WHERE NOT %1\$s;
	SQL
my $pgloader = <<'SQL';
\! pgloader --quiet --root-dir "$PWD/sweep/rejected" --type csv --with 'skip header = 1' --with "fields terminated by ','" --with 'on error resume next' sweep/input "postgresql://$PGUSER@unix:$PGHOST:$PGPORT/$PGDATABASE?target" >/dev/null 2>&1
SQL

my $words = "repeat(md5(random()::text) || ' ', %d)";
my $enum = "CREATE TYPE state AS ENUM ('new', 'paid', 'shipped', 'returned');";
my $state = '(enum_range(NULL::state))[1 + i % 4]';
my $array = 'ARRAY[i, i % 97, i % 1000, -i]';
my $document = "jsonb_build_object('n', i, 'tags', ARRAY['a', md5(i::text)], 'ok', i % 2 = 0)";
my $transform = $columns =~ s/c3/c3 * 2 AS c3/r;
my $function = <<'SQL';
CREATE FUNCTION doubled(item source) RETURNS source LANGUAGE plpgsql
AS 'BEGIN item.c3 := item.c3 * 2; RETURN item; END';
SQL
my $half_there = "$target INSERT INTO target SELECT * FROM source WHERE id % 2 = 0; $key $staging";

my @types = (
	loading('mixed', $mixed, floor => 2),
	loading('two_columns', source('int'), floor => 2),
	loading('wide', source((@mixed, 'int') x 20), floor => 2, rows => 500_000),
	(map { loading($_, source(($_) x 6), floor => 2) } sort keys %value),
	loading(
		'sparse', source(map { "CASE WHEN random() < 0.1 THEN $value{$_} END" } (@mixed) x 3),
		floor => 2),
	loading('long_text', source(sprintf $words, 40), floor => 2, rows => 1_000_000),
	loading('toasted', source(sprintf $words, 400), rows => 100_000),
	loading('non_ascii', source(("'Grüße aus 東京, № ' || i") x 3), floor => 2),
	loading(
		'multi_line', source((q{E'a "first" line\nand, in ' || i || E',\n\na last'}) x 2),
		floor => 2),
	loading('enum', $enum . source(($state) x 4)),
	loading(
		'domain', 'CREATE DOMAIN positive AS int CHECK (VALUE > 0);' . source(('i::positive') x 4)),
	loading('array', source($array, "ARRAY['a b', md5(i::text)]")),
	loading('jsonb', source($document)),
	loading(
		'rare_types',
		source(
			"i * interval '1 s'",
			"'10.0.0.0'::inet + i",
			'md5(i::text)::bytea',
			"time '00:00' + i * interval '1 s'")));

my @targets = (
	loading('random_key', $mixed, setup => "$target ALTER TABLE target ADD PRIMARY KEY (c2, id);"),
	loading('uuid_key', $mixed, setup => "$target ALTER TABLE target ADD PRIMARY KEY (c7);"),
	loading(
		'indexes', $mixed,
		rows => 2_000_000,
		setup => $target . $key . join '',
		map { "CREATE INDEX ON target ($_);" } 'c5', 'c1, c6', 'lower(c8)'),
	loading(
		'foreign_key', $mixed,
		rows => 2_000_000,
		setup => "$target CREATE TABLE parent (c1 smallint PRIMARY KEY);"
		  . 'INSERT INTO parent SELECT generate_series(0, 99); ANALYZE parent;'
		  . 'ALTER TABLE target ADD FOREIGN KEY (c1) REFERENCES parent;'),
	loading(
		'before_trigger', $mixed,
		rows => 2_000_000,
		setup => triggered('BEFORE', 'NEW.c1 := 1')),
	loading(
		'after_trigger', $mixed,
		rows => 2_000_000,
		setup => triggered('AFTER', 'INSERT INTO audit VALUES (NEW.id)')),
	loading(
		'constraints', $mixed,
		setup =>
		  "$target ALTER TABLE target ADD CHECK (c1 < 100), ALTER c5 SET NOT NULL, ADD n serial, ADD twice float GENERATED ALWAYS AS (2 * c2) STORED;",
		peer => "COPY target ($columns) FROM :'input' $csv;"),
	loading(
		'hash_parts', $mixed,
		floor => 2,
		setup => partitioned('HASH', 'id', map { "WITH (MODULUS 16, REMAINDER $_)" } 0 .. 15)),
	loading('range_parts', $mixed, floor => 2, setup => by_years(10)),
	loading('many_parts', $mixed, floor => 2, setup => by_years(1)),
	loading(
		'large_target', $mixed,
		rows => 1_000_000,
		setup =>
		  "$target INSERT INTO target (id, c7) SELECT -i, md5(i::text)::uuid FROM generate_series(1, 4 * :rows) i; $key CREATE INDEX ON target (c7);"
	),
	loading(
		'ignore', $mixed,
		on_conflict => 'ignore',
		setup => $half_there,
		peer => "$stage INSERT INTO target TABLE staging ON CONFLICT DO NOTHING;"),
	loading(
		'upsert', $mixed,
		on_conflict => 'update',
		setup => $half_there,
		rows => 2_000_000,
		peer =>
		  "$stage INSERT INTO target TABLE staging ON CONFLICT (id) DO UPDATE SET ($columns) = ROW(excluded.*);"
	));

my @options = (
	loading(
		'bad_values', $mixed, %unparsable,
		setup => "$target $staging ALTER TABLE staging ALTER c3 TYPE text;",
		peer => sprintf $sorting_out,
		q{c3 ~ '^[0-9.]+$'}),
	loading(
		'bad_rows', $mixed,
		save => sprintf($spoiled, 'CASE WHEN id % 10 = 0 THEN -1 ELSE c3 END'),
		options => ['skip_limit => -1'],
		setup => "$target $staging ALTER TABLE target ADD CHECK (c3 >= 0);",
		peer => sprintf $sorting_out,
		'c3 >= 0'),
	loading(
		'bad_keys', $mixed,
		save => "COPY (SELECT source.* FROM generate_series(1, :rows) i, source"
		  . " WHERE id = i - (i % 10 = 0)::int ORDER BY i) TO :'input' $csv;",
		options => ['skip_limit => -1'],
		setup => "$target $key $staging",
		peer => "$stage INSERT INTO target TABLE staging ON CONFLICT DO NOTHING;"
		  . 'CREATE TABLE rejected AS SELECT id FROM staging GROUP BY id HAVING count(*) > 1;'),
	loading(
		'pgloader', $mixed, %unparsable,
		needs => 'pgloader',
		peer => $pgloader,
		rows => 10_000),
	loading(
		'checks', $mixed,
		options => ["checks => '{c1 < 100, c3 >= 0}'"],
		setup => $target . $staging,
		peer => sprintf $sorting_out,
		'(c1 < 100 AND c3 >= 0)'),
	loading(
		'join',
		"$mixed CREATE TABLE name AS SELECT n, 'no. ' || n AS name FROM generate_series(0, 99) n; ANALYZE name;",
		options => [
			"processor => 'SELECT ${\ ($columns =~ s/c9/name AS c9/r)} FROM items JOIN name ON n = c1'"
		],
		setup => $target . $staging,
		peer =>
		  "$stage INSERT INTO target SELECT ${\ ($columns =~ s/c9/name/r)} FROM staging JOIN name ON n = c1;"
	),
	loading(
		'function', $mixed . $function,
		options => ["processor => 'doubled'"],
		setup => $target . $staging,
		peer => "$stage INSERT INTO target SELECT d.* FROM staging s, doubled(ROW(s.*)) d;"),
	loading(
		'listener', $mixed,
		listener => "'after_write', 'INSERT INTO total SELECT sum(c3) FROM items'",
		setup => "$target CREATE TABLE total (c3 numeric);",
		peer => "COPY target FROM :'input' $csv; INSERT INTO total SELECT sum(c3) FROM target;"),
	loading(
		'sql_writer', $mixed,
		reader => "batch.csv_reader(:'input', 'LIKE source')",
		writer => "batch.sql_writer('INSERT INTO target SELECT $transform FROM items')",
		setup => $target . $staging,
		peer => "$stage INSERT INTO target SELECT $transform FROM staging;"),
	loading('small_chunks', $mixed, options => ['chunk_size => 1000']),
	loading('two_workers', $mixed, options => ['workers => 2'], floor => 2),
	loading(
		'small_files', $mixed,
		save => <<~"SQL",
			SELECT greatest(:rows / 10000, 10) AS size \\gset
			CREATE INDEX ON source ((id / :size));
			SELECT format('COPY (SELECT * FROM source WHERE id / %s = %s) TO %L $csv', :size, n, :'input' || n)
			FROM generate_series(0, :rows / :size) n \\gexec
			SQL
		reader => "batch.csv_reader(:'input' || '*')",
		peer => <<~"SQL",
			SELECT format(\$\$DO 'BEGIN FOR n IN 0 .. %s LOOP
			    EXECUTE format(''COPY target FROM %%L $csv'', ''%s'' || n); END LOOP; END'\$\$,
			    :rows / :size, :'input') \\gexec
			SQL
	));

my @formats = (
	loading(
		'latin1', source(("'Grüße aus Köln, Nr. ' || i") x 2, 'int', 'date'),
		floor => 2,
		save => "COPY source TO :'input' (FORMAT csv, HEADER, ENCODING latin1);",
		reader => "batch.csv_reader(:'input', encoding => 'latin1')",
		peer => "COPY target FROM :'input' (FORMAT csv, HEADER, ENCODING latin1);"),
	loading(
		'all_quoted', $mixed,
		floor => 2,
		save => "COPY source TO :'input' (FORMAT csv, HEADER, FORCE_QUOTE *);"),
	loading(
		'german_dates', source(qw(date date timestamp int)),
		floor => 2,
		save => "SET DateStyle = German; COPY source TO :'input' $csv; RESET DateStyle;",
		peer => "SET DateStyle = German; COPY target FROM :'input' $csv; RESET DateStyle;"),
	(   map {
			loading(
				"copy_$_", $mixed,
				floor => 2,
				save => "COPY source TO :'input' (FORMAT $_);",
				reader => "batch.copy_reader(:'input', format => '$_')",
				peer => "COPY target FROM :'input' (FORMAT $_);")
		} qw(text csv binary)),
	(   map {
			loading(
				$_, $mixed,
				needs => $_,
				save =>
				  "SELECT '$_ >' || :'input' AS pack, '$_ -dc <' || :'input' AS unpack \\gset\nCOPY source TO PROGRAM :'pack' $csv;",
				peer => "COPY target FROM PROGRAM :'unpack' $csv;",
				rows => 500_000)
		} qw(gzip zstd bzip2 xz)),
	loading(
		'program',
		$mixed,
		floor => 2,
		reader => "batch.csv_reader(program => ARRAY['cat', :'input'])"),
	loading(
		'large_object',
		$mixed,
		floor => 2,
		save => "COPY source TO :'input' $csv; SELECT lo_import(:'input', 4711);",
		reader => 'batch.csv_reader(large_object => 4711)',
		peer => "SELECT lo_export(4711, :'input'); COPY target FROM :'input' $csv;"),
	loading(
		'json_lines',
		$mixed,
		floor => 2,
		save => "COPY (SELECT row_to_json(source) FROM source) TO :'input' $raw;",
		reader => "batch.json_reader(:'input')",
		setup => "$target CREATE UNLOGGED TABLE staging (item json);",
		peer =>
		  "COPY staging FROM :'input' $raw; INSERT INTO target SELECT r.* FROM staging, json_populate_record(NULL::target, item) r;"
	),
	loading(
		'json_array',
		source('int', 'text', $array, $document),
		rows => 1_000_000,
		save =>
		  "COPY (SELECT replace(json_agg(source)::text, E'\\n', '') FROM source) TO :'input' $raw;",
		reader => "batch.json_reader(:'input')",
		peer =>
		  "INSERT INTO target SELECT * FROM json_populate_recordset(NULL::target, pg_read_file(:'input')::json);"
	),
	loading(
		'xml',
		$mixed,
		rows => 200_000,
		save =>
		  "COPY (SELECT '<rows>' || string_agg(xmlelement(NAME row, xmlforest($columns))::text, '') || '</rows>' FROM source) TO :'input' $raw;"
		  . "SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum) AS list FROM pg_attribute WHERE attrelid = 'source'::regclass AND attnum > 0 \\gset\n",
		reader => "batch.xml_reader(:'input')",
		peer =>
		  "INSERT INTO target SELECT * FROM xmltable('/rows/row' PASSING xmlparse(DOCUMENT pg_read_file(:'input')) COLUMNS :list);"
	),
	loading(
		'fixed',
		source(qw(date int varchar)),
		save => "COPY (SELECT format('%10s%s%11s%-20s', id, c1, c2, c3) FROM source) TO :'input';",
		reader => "batch.fixed_reader(:'input', '{1-10,11-20,21-31,32-51}')",
		setup => "$target CREATE UNLOGGED TABLE staging (line text);",
		peer =>
		  "COPY staging FROM :'input'; INSERT INTO target SELECT left(line, 10)::bigint, substr(line, 11, 10)::date, substr(line, 21, 11)::int, rtrim(substr(line, 32)) FROM staging;"
	),
	loading(
		'lines',
		source(qw(date text)),
		rows => 1_000_000,
		save =>
		  "COPY (SELECT format('%s [%s] %s', id, c1, c2) FROM source) TO :'input';\\set pattern '^([0-9]+) .([-0-9]+). (.*)'\n",
		reader => "batch.line_reader(:'input', pattern => :'pattern')",
		setup => "$target CREATE UNLOGGED TABLE staging (line text);",
		peer =>
		  "COPY staging FROM :'input'; INSERT INTO target SELECT m[1]::bigint, m[2]::date, m[3] FROM staging, regexp_match(line, :'pattern') m;"
	));

my $table = "batch.table_reader('source')";
my @tables = (
	copying('table', $table),
	copying(
		'table_narrow', $table,
		data => source('int') . 'ALTER TABLE source ADD PRIMARY KEY (id); VACUUM ANALYZE source;'),
	copying(
		'table_by_uuid', $table,
		data => "$mixed ALTER TABLE source ADD PRIMARY KEY (c7); VACUUM ANALYZE source;"),
	copying(
		'table_no_stats', $table,
		data => "$mixed ALTER TABLE source SET (autovacuum_enabled = off), ADD PRIMARY KEY (id);"),
	copying('table_no_key', $table, data => "$mixed VACUUM ANALYZE source;"),
	copying(
		'table_filter',
		"batch.table_reader('source', filter => 'c1 = 7')",
		peer => 'INSERT INTO target SELECT * FROM source WHERE c1 = 7;'),
	copying(
		'query',
		"batch.query_reader('SELECT $transform FROM source')",
		peer => "INSERT INTO target SELECT $transform FROM source;"),
	copying(
		'query_by_key',
		"batch.query_reader('SELECT $transform FROM source', key => '{id}')",
		peer => "INSERT INTO target SELECT $transform FROM source;"),
	copying(
		'groups', "batch.table_reader('source', group_by => '{c5}')",
		data =>
		  "$keyed_source CREATE INDEX ON source (c5, id); CLUSTER source USING source_c5_id_idx; VACUUM ANALYZE source;",
		options => ["processor => 'SELECT c5, sum(c3) AS c3 FROM items GROUP BY c5'"],
		peer => 'INSERT INTO target (c5, c3) SELECT c5, sum(c3) FROM source GROUP BY c5;',
		setup => 'CREATE TABLE target (c5 date, c3 numeric);'),
	copying('grid', $table, options => [ 'grid_size => 8', 'workers => 2' ]),
	copying(
		'queue', "batch.queue_reader('queue')",
		setup => "$target CREATE TABLE queue AS TABLE source; VACUUM ANALYZE queue;",
		peer => 'WITH taken AS (DELETE FROM queue RETURNING *) INSERT INTO target TABLE taken;',
		floor => 0.95),
	changing(
		'update_indexed', 'UPDATE target SET c5 = c5 + 1', "$key CREATE INDEX ON target (c5);"),
	changing('update_few', 'UPDATE target SET c3 = 0 WHERE c1 = 7', $key),
	changing(
		'update_by_uuid',
		'UPDATE target SET c3 = 0',
		'ALTER TABLE target ADD PRIMARY KEY (c7);'),
	changing('delete_half', 'DELETE FROM target WHERE c4', $key));

my @exports = (
	(   map {
			exporting(
				$_->[0], $_->[1], "batch.csv_writer(:'output')",
				"COPY source TO :'output' $csv",
				@$_[ 2 .. $#$_ ])
		} [ csv => $mixed ],
		[ csv_narrow => source('int') ],
		[ csv_wide => source((@mixed, 'int') x 20), rows => 500_000 ],
		[ csv_long => source(sprintf $words, 40), rows => 1_000_000 ],
		[ csv_rare => $enum . source($state, $array, $document) ]),
	(   map {
			exporting(
				"copy_$_", $mixed,
				"batch.copy_writer(:'output', format => '$_')",
				"COPY source TO :'output' (FORMAT $_)")
		} qw(text binary)),
	exporting(
		'json',
		$mixed,
		"batch.json_writer(:'output')",
		"COPY (SELECT row_to_json(source) FROM source) TO :'output' $raw"),
	exporting(
		'gzip',
		$mixed,
		"batch.csv_writer(:'output' || '.gz')",
		"SELECT 'gzip >' || :'output' || '.gz; sync ' || :'output' || '.gz' AS pack \\gset\nCOPY source TO PROGRAM :'pack' $csv",
		after => '\\! gunzip sweep/output.gz',
		rows => 1_000_000),
	exporting(
		'xml',
		source(qw(int date text)),
		"batch.xml_writer(:'output')",
		"COPY (SELECT xmlelement(NAME row, xmlforest(id, c1, c2, c3)) FROM source) TO :'output'",
		after => q{\! sed -i -n 's/ *<row>/<row>/p' sweep/output}),
	exporting(
		'fixed',
		source(qw(date varchar)),
		"batch.fixed_writer(:'output', '{1-10,11-20,21-40}')",
		"COPY (SELECT format('%10s%s%-20s', id, c1, c2) FROM source) TO :'output'"));

our @all = (@types, @targets, @options, @formats, @tables, @exports);

1;
