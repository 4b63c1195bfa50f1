# Files that other people made load with the right rows.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Carp qw(croak);
use Encode qw(decode FB_CROAK);
use File::Basename qw(basename);
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $data = $ENV{BATCH_TEST_DATA};
plan skip_all => 'BATCH_TEST_DATA does not name the folder of public files' unless $data;

my $node = start_node('main');

# RFC 4180 with any line end, to judge the reader by.  An unquoted empty field is undef.
sub parse_csv
{
	my ($text) = @_;
	my (@records, @fields);

	$text =~ s/\A\x{FEFF}//;
	$text .= "\n" unless $text =~ /[\r\n]\z/;
	while ($text =~ /\G(?:"([^"]*+(?:""[^"]*+)*+)"|([^,\r\n]*+))(,|\r\n|\r|\n)/gc)
	{
		my ($quoted, $plain, $separator) = ($1, $2, $3);

		push @fields, defined $quoted ? $quoted =~ s/""/"/gr : length $plain ? $plain : undef;
		push @records, [ splice @fields ] if $separator ne ',';
	}
	croak 'malformed CSV' unless pos $text == length $text;
	return @records;
}

sub has_value
{
	my (@fields) = @_;

	return scalar grep { defined } @fields;
}

# The argument is a text[] of column names, as SQL.
sub create_target
{
	my ($names) = @_;

	sql($node, <<"SQL");
DROP TABLE IF EXISTS target;
SELECT format('CREATE TABLE target (load_order integer GENERATED ALWAYS AS IDENTITY, %s)',
              string_agg(format('%I text', name), ', '))
FROM unnest($names) name \\gexec
SQL
	return;
}

# The target's rows, as arrays of values.
sub loaded_rows
{
	return decode_json(sql($node, <<'SQL'));
SELECT coalesce(json_agg((SELECT json_agg(value) FROM json_each(to_json(target))
                          WHERE key <> 'load_order')
                         ORDER BY load_order), '[]')
FROM target
SQL
}

sub loads_as
{
	my ($source, $rows, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(sql_error($node, "CALL batch.load('target', $source, job => '$name')"), '', "$name: loads");
	return is_deeply(loaded_rows(), $rows, "$name: rows");
}

my @spectrum = map { basename($_, '.csv') } glob qq{"$data/csv-spectrum/csvs/*.csv"};
is(scalar @spectrum, 11, 'all of csv-spectrum is here');
foreach my $name (@spectrum)
{
	my $file = "$data/csv-spectrum/csvs/$name.csv";
	my $objects = decode_json(slurp_file("$data/csv-spectrum/json/$name.json"));
	my @columns = sort keys %{ $objects->[0] };

	# Upstream's repository stores these with LF, though their JSON expects CRLF.
	$file = write_file($node, "$name.csv", slurp_file($file) =~ s/\r?\n/\r\n/gr)
	  if $name =~ /_crlf$/;

	create_target("'{${\ join ',', @columns}}'::text[]");
	loads_as(sql_literal($file), [ map { [ @$_{@columns} ] } @$objects ], $name);
}

my @listed = grep { /^\S+\.csv  \d+  / } split /\n/, slurp_file("$data/fivethirtyeight/SOURCE.txt");
is(scalar @listed, 16, 'all of fivethirtyeight is listed');
foreach my $line (@listed)
{
	my ($listed_path, $count, $traits) = split /  /, $line;
	my $name = basename($listed_path);
	my $file = "$data/fivethirtyeight/$name";
	my $path = sql_literal($file);
	my $encoding = $traits =~ /not-UTF8/ ? 'LATIN1' : 'UTF8';
	my $bytes = slurp_file($file);
	my ($header, @rows) = parse_csv(decode($encoding, $bytes, FB_CROAK));
	my @positions = map { "c$_" } 1 .. @$header;

	is(1 + @rows, $count, "$name: the parser agrees with SOURCE.txt");
	@rows = grep { has_value(@$_) } @rows;

	my $columns = join ', ', map { "$_ text" } @positions;
	my $by_position = "batch.csv_reader($path, '$columns', header => false, skip_lines => 1";
	create_target("'{${\ join ',', @positions}}'::text[]");
	loads_as("$by_position, encoding => '$encoding')", \@rows, "$name by position");

	if ($encoding eq 'UTF8')
	{
		# A last column with no name and no value is a trailing separator.
		if (!grep { defined $_->[-1] } $header, @rows)
		{
			pop @$_ foreach @rows;
		}
		create_target("batch.csv_columns($path)");
		loads_as($path, \@rows, "$name by name");
	}
	else
	{
		sql($node, "DROP TABLE target; CREATE TABLE target ($header->[0] text)");
		like(
			sql_error($node, "CALL batch.load('target', $path)"),
			qr/22021: invalid byte sequence.*option "encoding".*\Q$name\E/s,
			"$name: without its encoding, the error names the option");
	}
}

# Typed columns, against a cast of the same column read as text
foreach my $case (
	[ '2024_polls', 'start_date', 'date', 'v::date' ],
	[ '2024_polls', 'has_prez', 'boolean', 'v::boolean' ],
	[
		'cabinet-turnover', 'start_date', 'date',
		"CASE WHEN v ~ '/' THEN v::date END",
		"nulls => '{Aug. 1981, Bush admin, Clinton admin, Reagan admin}'"
	],
	[ 'BarackObama', 'created_at', 'timestamp', 'v::timestamp', "encoding => 'LATIN1'" ],
	[ 'movies', 'domgross', 'bigint', "nullif(v, '#N/A')::bigint", "nulls => '{#N/A}'" ],
	[ 'unisex_names_table', 'total', 'numeric', 'v::numeric' ],
	[ 'recent-grads', 'sharewomen', 'float8', 'v::float8' ],
	[
		'NFL_fandom_data-google_trends', 'trump_2016_vote',
		'numeric', "rtrim(v, '%')::numeric",
		q(formats => '{"trump_2016_vote": "99.99%"}')
	])
{
	my ($name, $column, $type, $cast, $options) = @$case;
	my $reader = 'batch.csv_reader(' . sql_literal("$data/fivethirtyeight/$name.csv");
	my $encoding = $name eq 'BarackObama' ? 'LATIN1' : 'UTF8';
	my $typed = join ', ', "'$column $type'", $options // ();

	is(sql($node, <<"SQL"), 't|t', "$name: $column as $type");
SET DateStyle = 'ISO, MDY';
SELECT count(v) > 100, bool_and((typed ->> '$column')::$type IS NOT DISTINCT FROM $cast)
FROM ROWS FROM (batch.preview($reader, $typed), 10000),
                batch.preview($reader, '$column text', encoding => '$encoding'), 10000))
         pair (typed, plain),
     jsonb_extract_path_text(plain, '$column') v
SQL
}

done_testing();
