# JSON and fixed-width files that other people made load with the right values.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use File::Basename qw(basename);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $data = $ENV{BATCH_TEST_DATA};
plan skip_all => 'BATCH_TEST_DATA does not name the folder of public files' unless $data;

my $node = start_node('main');

# An array gives its elements, and any other value itself.  Core's parser is the judge.
my @suite = glob qq{"$data/jsontestsuite-y/y_*.json"};
is(scalar @suite, 95, 'all of JSONTestSuite\'s valid files are here');
is( sql($node,
		<<"SQL"), "y_object_escaped_null_in_key.json\ny_string_null_escape.json", 'only NUL is refused');
CREATE TABLE item (n integer GENERATED ALWAYS AS IDENTITY, _file text, _item jsonb);
CALL batch.load('item', '$data/jsontestsuite-y/y_*.json', skip_limit => 2);
SELECT regexp_replace(source, '.*/', '') FROM batch.skipped_item ORDER BY id;
SQL
my $paths = join ', ', map { sql_literal($_) } grep { !/escaped_null|null_escape/ } @suite;
is(sql($node, <<"SQL"), '', 'the others give what jsonb does');
SELECT path FROM unnest(ARRAY[$paths]) path, CAST(pg_read_file(path) AS jsonb) document
WHERE (SELECT coalesce(jsonb_agg(_item ORDER BY n), '[]') FROM item WHERE _file = path)
      <> CASE jsonb_typeof(document) WHEN 'array' THEN document ELSE jsonb_build_array(document) END
SQL

my $strings = write_csv($node, 'strings.jsonl',
	map { '{"texts": ' . slurp_file($_) =~ s/\n//gr . '}' }
	grep { slurp_file($_) =~ /^\[/ } grep { /y_string/ && !/null_escape/ } @suite);
is(sql($node, <<"SQL"), 't|t', 'and so do their strings, as text');
CREATE TABLE string (texts text[], _item jsonb);
CALL batch.load('string', '$strings');
SELECT count(*) > 40, bool_and(to_jsonb(texts) = _item -> 'texts') FROM string;
SQL

my $cards = "$data/fixed-carddemo/ASCII";
is(sql($node, <<"SQL"), '300|104801.54|2022-06-10', 'CardDemo\'s transactions');
CREATE TABLE daily (id text, category integer, amount numeric, at timestamp, processed timestamp);
CALL batch.load('daily', batch.fixed_reader('$cards/dailytran.txt',
    '{1-16,19-22,133-143,279-304,305-330}', record_length => 350, formats => '{"amount": "S9(09)V99"}'));
SELECT count(DISTINCT id), sum(amount), max(at)::date FROM daily WHERE processed IS NULL;
SQL

sql($node, 'CREATE TABLE card (head text, rest text, _file text, _line integer)');
sql($node, "CALL batch.load('card', batch.fixed_reader('$cards/*.txt', '{1-2,3-}'))");
foreach my $path (glob qq{"$cards/*.txt"})
{
	is( sql($node, "SELECT head, rest FROM card WHERE _file = '$path' ORDER BY _line"),
		join(
			"\n",
			map {
				join '|',
				  map { s/^ +//r }
				  unpack 'A2 A*'
			} split /\n/,
			slurp_file($path)) =~ s/\s+\z//r,
		'CardDemo\'s ' . basename($path));
}

# A NACHA file is staged, checked against its trailer, and published whole or not at all.
sql($node, <<'SQL');
CREATE TABLE staged (n integer GENERATED ALWAYS AS IDENTITY, line text);
CREATE TABLE entry (is_debit boolean, cents bigint);
SELECT batch.create_job('nacha', parameters => 'path text');
SELECT batch.add_tasklet('nacha', 'clear', 'TRUNCATE staged, entry');
SELECT batch.add_step('nacha', 'stage', batch.line_reader('{path}', record_length => 94),
                      batch.table_writer('staged'));
SELECT batch.add_tasklet('nacha', 'publish', $$
    INSERT INTO entry SELECT substr(line, 3, 1) >= '5', substr(line, 30, 10)::bigint
    FROM staged WHERE line LIKE '6%';
    SELECT batch.reject('the trailer does not match')
    WHERE (SELECT ARRAY[(SELECT count(*) FROM staged WHERE line ~ '^[67]'),
                        coalesce(sum(cents) FILTER (WHERE is_debit), 0),
                        coalesce(sum(cents) FILTER (WHERE NOT is_debit), 0)] FROM entry)
          IS DISTINCT FROM
          (SELECT ARRAY[substr(line, 14, 8), substr(line, 32, 12), substr(line, 44, 12)]::numeric[]
           FROM staged WHERE line LIKE '9%' ORDER BY n LIMIT 1)$$);
SQL

sub publish
{
	my ($path) = @_;

	return sql_error($node, qq{CALL batch.run('nacha', '{"path": "$path"}')}) . ' '
	  . sql($node, 'SELECT count(*) FROM entry');
}

my @files = glob qq{"$data/fixed-nacha/*.ach"};
is(scalar @files, 12, 'all of the NACHA files are here');
foreach my $path (@files)
{
	my $name = basename($path);
	my $entries = grep { /^6/ } slurp_file($path) =~ /[^\r\n]{1,94}/g;

	# That file has 13 entries and addenda, and its trailer counts one.
	if ($name eq 'nonascii-utf8.ach')
	{
		like(publish($path), qr/trailer does not match.* 0\z/s, "$name is not published");
	}
	else
	{
		is(publish($path), " $entries", "$name is published");
	}
}
my $spoiled = slurp_file("$data/fixed-nacha/ppd-mixedDebitCredit.ach") =~ s/^622.*\n//mr;
like(
	publish(write_file($node, 'spoiled.ach', $spoiled)),
	qr/trailer does not match.* 0\z/s,
	'nor is one that has lost an entry');

done_testing();
