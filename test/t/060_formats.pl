# The readers beside csv_reader, in whole jobs: restarts, corrections, and Spring Batch's samples.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use IO::Compress::Gzip qw(gzip);
use Test::More;

my $node = start_node('main');

# How each format writes ids.  Any text in place of one gives a record that cannot be read.
my %formats = (
	copy => { reader => 'copy_reader(%s)', item => sub { "$_\n" } },
	copy_csv => { reader => "copy_reader(%s, format => 'csv')", item => sub { qq{"$_"\n} } },
	binary => {
		reader => "copy_reader(%s, format => 'binary')",
		head => "PGCOPY\n\377\r\n" . "\0" x 9,
		item => sub { pack 'n N/a', 1, /^\d+$/ ? pack('N', $_) : $_ },
		tail => "\377\377"
	},
	fixed => { reader => "fixed_reader(%s, '{1-4}')", item => sub { sprintf "%4s\n", $_ } },
	pieces => {
		reader => "fixed_reader(%s, '{1-4}', record_length => 4)",
		item => sub { sprintf '%4s', $_ }
	},
	lines => {
		reader => "line_reader(%s, record_start => '^BEGIN', pattern => 'id (\\d+)')",
		item => sub { "BEGIN\nid $_\n" }
	},
	jsonl => { reader => 'json_reader(%s)', item => sub { qq{{"id": $_}\n} } },
	json => {
		reader => "json_reader(%s, root => '{rows}')",
		head => '{"rows": [',
		item => sub { qq{{\n"id": $_}} },
		between => ', ',
		tail => '], "more": false}'
	},
	xml => {
		reader => "xml_reader(%s, 'row')",
		head => '<rows>',
		item => sub { "<page><row>\n<id>$_</id></row></page>" },
		tail => '</rows>'
	});

sub content
{
	my ($name, @ids) = @_;
	my $format = $formats{$name};

	return
		($format->{head} // '')
	  . join($format->{between} // '', map { $format->{item}->() } @ids)
	  . ($format->{tail} // '');
}

# Returns the error, if there is one.
sub load
{
	my ($name, $bytes, $skip_limit, $chunk_size) = @_;
	my $reader = sprintf $formats{$name}{reader}, sql_literal(write_file($node, $name, $bytes));

	return sql_error($node,
		"CALL batch.load('\"$name\"', batch.$reader, skip_limit => $skip_limit, chunk_size => ${\ ($chunk_size // 3)})"
	);
}

sub ids
{
	my ($table) = @_;

	return sql($node, qq{SELECT string_agg(id::text, ' ' ORDER BY id) FROM "$table"});
}

foreach my $name (sort keys %formats)
{
	sql($node, qq{CREATE TABLE "$name" (id integer)});
	like(load($name, content($name, 1, 'x', 3 .. 6, 'y', 8), 1),
		qr/\bline \d+/, "$name: fails at the second bad record");
	like(
		load($name, content($name, 9, 'x', 3 .. 8), 1),
		qr/already written have changed/,
		"$name: is refused if a written record has changed");
	is( load($name, content($name, 1 .. 8), 1) . ids($name),
		'1 2 3 4 5 6 7 8',
		"$name: goes on when both are corrected");
	is( load($name, content($name, 1 .. 9), 0) . ids($name),
		'1 2 3 4 5 6 7 8 9',
		"$name: and when the file has grown");
}

like(
	load('lines', content('lines', 1 .. 9) . "and more\n", 0),
	qr/got more lines/,
	'a last record that has grown does not make its file a new one');

foreach my $name (sort keys %formats)
{
	my $reader = sprintf $formats{$name}{reader},
	  sql_literal(write_file($node, "$name.large", content($name, (1 .. 9999) x 6)));

	is(sql($node, <<"SQL"), '59994|299970000', "$name: workers share a file");
CREATE TABLE shared_$name (id integer);
CALL batch.load('shared_$name', batch.$reader, workers => 2);
SELECT count(*), sum(id) FROM shared_$name;
SQL
}

foreach my $name (grep { $formats{$_}{tail} } sort keys %formats)
{
	my $whole = content($name, 1 .. 9999);

	sql($node,
		qq{TRUNCATE "$name"; SELECT batch.drop_job(job_name) FROM batch.history GROUP BY job_name});
	like(
		load($name, substr($whole, 0, -length $formats{$name}{tail}), -1, 1000),
		qr/file ends before|unexpected EOF/,
		"$name: a file that was cut off fails, whatever the skip limit");
	is( load($name, $whole, 0, 1000)
		  . sql($node, qq{SELECT count(*), count(DISTINCT id) FROM "$name"}),
		'9999|9999',
		"$name: and goes on when it is whole");
}

# load chooses the format by the ending.

my %endings = (
	'a.copy' => "1\n2\n",
	'a.JSON' => '[{"id": 1}, {"id": 2}]',
	'a.jsonl' => qq{{"id": 1}\n{"id": 2}\n},
	'a.ndjson' => qq{{"id": 1}\n{"id": 2}\n},
	'a.xml' => '<a><b id="1"/><b id="2"/></a>',
	'a.xml.txt' => "id\n1\n2\n");
gzip(\$endings{$_} => \$endings{"$_.gz"}) foreach qw(a.jsonl a.xml);
sql($node, 'CREATE TABLE ending (id integer)');
foreach my $name (sort keys %endings)
{
	my $path = write_file($node, $name, $endings{$name});

	sql($node, "TRUNCATE ending; CALL batch.load('ending', '$path')");
	is(ids('ending'), '1 2', "load reads $name");
}

# Each file has its own keys and encoding.

write_file($node, 'set/1.xml', qq{<?xml version="1.0" encoding="LATIN1"?><a><b name="\xe9"/></a>});
write_file($node, 'set/2.xml', qq{\xef\xbb\xbf<c><d id="7"><Name>\xc3\xbc</Name></d></c>});
my $folder = $node->basedir;
my $load_set = <<"SQL";
SET client_encoding = UTF8;
CREATE TABLE named (id integer DEFAULT 0, name text, _file text);
CALL batch.load('named', '$folder/set/*.xml');
SELECT id, name, right(_file, 5) FROM named ORDER BY id;
SQL
is(sql($node, $load_set), "0|\xc3\xa9|1.xml\n7|\xc3\xbc|2.xml", 'files of one wildcard may differ');

sql($node, 'CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1');
sql($node, 'CREATE EXTENSION batch', dbname => 'latin');
is( sql($node, $load_set, dbname => 'latin'),
	"0|\xc3\xa9|1.xml\n7|\xc3\xbc|2.xml",
	'XML into a database of another encoding');
my $escaped =
  write_file($node, 'escaped.jsonl', qq{{"name":"\xc3\xa9\\u00fc"}\n{"name":"\\u20ac"}\n});
is(sql($node, <<"SQL", dbname => 'latin'), "\xc3\xa9\xc3\xbc\n2|22P05", 'and JSON');
SET client_encoding = UTF8;
TRUNCATE named;
CALL batch.load('named', '$escaped', skip_limit => 1);
SELECT name FROM named;
SELECT line, sqlstate FROM batch.skipped_item;
SQL

# Spring Batch's samples, with rows of our own

sub counts
{
	my ($job) = @_;

	return latest($node, $job, 'status, read_count, filter_count, write_count');
}

my $trades = write_csv($node, 'trades.txt',
	map { sprintf '%-12s%3d%5.2f%-9s', "NO000000000$_", 10 * $_, 10 + $_, 'client' . ($_ % 2) }
	  1 .. 5);
sql($node, <<"SQL");
CREATE TABLE trade (isin text, quantity integer, price numeric, client text);
CREATE TABLE client (name text PRIMARY KEY, credit numeric);
INSERT INTO client VALUES ('client0', 1000), ('client1', 1000);
CREATE TABLE outage AS SELECT 40 AS quantity;
SELECT batch.create_job('trades', parameters => 'day integer DEFAULT 1');
SELECT batch.add_step('trades', 'load', batch.fixed_reader('$trades', '{1-12,13-15,16-20,21-29}'),
    batch.table_writer('trade'), checks => '{quantity NOT IN (TABLE outage)}', chunk_size => 2);
SELECT batch.add_tasklet('trades', 'charge',
    'UPDATE client SET credit = credit - (SELECT sum(price) FROM trade WHERE client = name)');
SQL
like(sql_error($node, "CALL batch.run('trades')"),
	qr/line 4/, 'trade job: fails at the fourth trade');
is(sql($node, <<'SQL'), "5\n974.00\n961.00", 'trade job: the same call loads the rest, once');
TRUNCATE outage;
CALL batch.run('trades');
SELECT count(*) FROM trade;
SELECT credit FROM client ORDER BY name;
SQL
like(sql_error($node, "CALL batch.run('trades')"), qr/already/, 'trade job: a third is refused');

sql($node, <<"SQL");
SELECT batch.create_job('updates');
SELECT batch.add_step('updates', 'apply',
    batch.fixed_reader('$folder/updates.txt', '{1,2-9,10-13}', 'action text, name text, credit numeric',
                       skip_lines => 1, skip_last_lines => 1),
    batch.table_writer('client', on_conflict => 'update'),
    processor => \$\$SELECT name, credit FROM items WHERE action <> 'D'\$\$);
SELECT batch.add_step('updates', 'check', batch.line_reader('$folder/updates.txt'),
    batch.sql_writer(\$\$
        SELECT batch.reject('the trailer is wrong') FROM items
        WHERE line LIKE 'T%' AND substr(line, 2)::bigint <> (
            SELECT read_count FROM batch.step_execution
            WHERE job_execution_id = batch.execution_id() AND step_name = 'apply')\$\$));
SQL
my @updates = ('#', 'Aclient2  200', 'Uclient1  100', 'Dclient0    0', 'Aclient3  300');
write_csv($node, 'updates.txt', @updates, 'T4');
is(sql($node, <<'SQL'), "4|1|3\n974.00 100 200 300", 'filter job: a trailer that fits');
CALL batch.run('updates');
SELECT read_count, filter_count, write_count FROM batch.step_execution WHERE step_name = 'apply';
SELECT string_agg(credit::text, ' ' ORDER BY name) FROM client;
SQL
write_csv($node, 'updates.txt', @updates, 'T5');
like(
	sql_error($node, "CALL batch.run('updates')"),
	qr/trailer is wrong/,
	'filter job: one that does not');

my $mixed = write_csv($node, 'mixed.txt', map { ("CUST$_ Ada", "TRAD$_ 1.50") } 1 .. 6);
is(sql($node, <<"SQL"), "6|Ada\n6|9.00", 'several kinds of record go to several tables');
CREATE TABLE person (id integer, name text);
CREATE TABLE deal (id integer, price numeric);
SELECT FROM batch.create_job('mixed');
SELECT FROM batch.add_step('mixed', 'route',
    batch.fixed_reader('$mixed', '{1-4,5,6-}', 'kind text, id integer, rest text'),
    batch.sql_writer(\$\$INSERT INTO person SELECT id, rest FROM items WHERE kind = 'CUST';
                       INSERT INTO deal SELECT id, rest::numeric FROM items WHERE kind = 'TRAD'\$\$));
CALL batch.run('mixed');
SELECT count(*), max(name) FROM person;
SELECT count(*), sum(price) FROM deal;
SQL

my $orders = write_csv($node, 'orders.txt', 'HEA;1', 'BAD;Oslo', 'LIT;1.10', 'LIT;2.20', 'FOT;2',
	'HEA;2', (map { "LIT;$_.00" } 1 .. 5), 'FOT;5');
is(sql($node, <<"SQL"), "1|2|3.30\n2|5|15.00", 'orders of several lines');
CREATE TABLE orders (id integer, parts integer, total numeric);
CALL batch.load('orders', batch.line_reader('$orders', record_start => '^HEA'), job => 'orders',
    chunk_size => 1, processor => \$\$
    SELECT substr(lines[1], 5)::integer AS id, count AS parts, sum AS total
    FROM items, LATERAL (SELECT count(*), sum(substr(line, 5)::numeric)
                         FROM unnest(lines) line WHERE line LIKE 'LIT%') totals\$\$);
TABLE orders;
SQL
is(counts('orders'), 'COMPLETED|2|0|2', 'count as one item each');

done_testing();
