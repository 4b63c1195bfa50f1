# Compressed files and zip archives: sound ones, damaged ones, and restarts within them.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Carp qw(croak);
use IO::Compress::Gzip qw(gzip);
use IO::Compress::Zip;
use IPC::Run qw(run);
use Test::More;

my $node = start_node('main');

seed_random();

sub through
{
	my ($bytes, @command) = @_;

	run(\@command, \$bytes, \my $output) or croak "@command failed";
	return $output;
}

# Takes names and contents in turn.
sub zip_of
{
	my @entries = @_;
	my ($zip, $bytes);

	while (my ($name, $content) = splice @entries, 0, 2)
	{
		if ($zip) { $zip->newStream(Name => $name, Efs => 1) }
		else { $zip = IO::Compress::Zip->new(\$bytes, Name => $name, Efs => 1) }
		$zip->print($content);
	}
	$zip->close;
	return $bytes;
}

my %packers = (
	gzip => sub { through($_[0], 'gzip', '-1') },
	zstd => sub { through($_[0], 'zstd', '-1') },
	bzip2 => sub { through($_[0], 'bzip2', '-1') },
	xz => sub { through($_[0], 'xz', '-0') },
	zip => sub { zip_of('a.csv', $_[0]) });

# Larger than any buffer, also when compressed, and than what is read ahead for evidence.
my $count = 16000;
my @lines = map {
	"$_," . join('', map { sprintf '%08x', rand 2**32 } 1 .. 16) . "\n"
} 1 .. $count;
my $csv = join '', "id,note\n", @lines;
my $whole = sql($node, "SELECT $count, md5(" . sql_literal(join '', @lines) . ')');

sub rows_in
{
	my ($table) = @_;

	return sql($node,
		"SELECT count(*), md5(string_agg(id || ',' || note || E'\\n', '' ORDER BY id)) FROM $table"
	);
}

# Loads the bytes into a table of that name, and returns the error.
sub load
{
	my ($table, $bytes, %options) = @_;

	sql($node, "CREATE TABLE IF NOT EXISTS $table (id integer, note text)");
	define_load($node, $table, write_file($node, "$table.data", $bytes), %options);
	return sql_error($node, "CALL batch.run('$table')");
}

foreach my $kind (sort keys %packers)
{
	my $packed = $packers{$kind}->($csv);
	my %tolerant = (step => 'chunk_size => 500, skip_limit => -1');
	my $damaged = $packed;

	like(
		load($kind, substr($packed, 0, length($packed) * 0.8), %tolerant),
		qr/22P04: could not decompress file ".*$kind\.data"/,
		"$kind: a truncated file fails the step, whatever the skip limit");
	cmp_ok(sql($node, "SELECT count(*) FROM $kind"), '>', 0, "$kind: after some chunks")
	  if $kind ne 'zip';
	like(
		load($kind, substr($packed, 0, -1), %tolerant),
		qr/could not decompress/,
		"$kind: so does one that lacks a byte") if $kind ne 'zip';
	is(load($kind, $packed, %tolerant) . rows_in($kind), $whole,
		"$kind: the whole file resumes it");

	substr($damaged, length($packed) / 2, 1) ^= "\x01";
	like(
		load("damaged_$kind", $damaged, %tolerant),
		qr/could not decompress/,
		"$kind: a wrong bit is noticed");
	is(load("empty_$kind", $packers{$kind}->('')), '', "$kind: an empty file is no error");
	next if $kind eq 'zip';

	my @parts = map { $packers{$kind}->($_) } "id,note\n1,a\n", '', "2,b\n";

	load("joined_$kind", join '', @parts);
	is(sql($node, "TABLE joined_$kind"), "1|a\n2|b", "$kind: joined streams are read to the end");
	like(
		load("cut_$kind", $parts[0] . substr $parts[2], 0, 3),
		qr/could not decompress/,
		"$kind: also if the second is cut in its header");
}

{
	# bzip2 gives all of a block before it checks it.  Each has a pointer to its first byte,
	# and with another the block starts in the middle of a line.
	my $first = through($csv, 'bzip2', '-9');

	substr($first, 16, 1) ^= "\x01";
	like(load('bad_header', $first), qr/could not decompress/,
		'damage is not blamed on the header');
	like(
		load('bad_record', $packers{bzip2}->($csv) . $first, step => 'chunk_size => 500'),
		qr/could not decompress/,
		'nor on a record');
}

{
	# Members with long names, so that headers fall across the ends of blocks.
	my $members = '';

	gzip(\$_, \$members, Append => 1, Name => 'n' x 200) foreach "id,note\n", @lines;
	is(load('members', $members . "\0" x 512) . rows_in('members'), $whole, 'gzip of many members');
}

{
	my %files = ('in/' => '', 'in/a.csv' => "id\n1\n", '__MACOSX/in/._a.csv' => 'x');
	my $two = zip_of('read me.txt' => 'Hello', 'b.csv' => "id\n2\n");

	is(load('folders', zip_of(%files)),
		'', 'a zip archive may hold folders, and the files of macOS');
	like(
		load('two', $two),
		qr/holds 2 files, not one\nDETAIL: .*"read me.txt", "b.csv"/,
		'but only one file');
	load('two', $two, reader => "member => '*.csv'");
	is(sql($node, 'SELECT id FROM two'), 2, 'unless member picks one');

	# Such a name has no place in the locale C, which the node has.
	my $name = "donn\xC3\xA9es.csv";
	my $accents = zip_of($name => "id\n3\n", "__MACOSX/._$name" => 'x', 'a.txt' => 'Hello');

	load('accents', $accents, reader => "member => '*$name'");
	is(sql($node, 'SELECT id FROM accents'), 3, 'a name need not be ASCII');
	like(
		load('workbook', zip_of('[Content_Types].xml' => '', 'xl/workbook.xml' => '')),
		qr/because it is an Excel workbook\nHINT: .*CSV/,
		'an .xlsx is named');
	like(
		load(
			'tar',
			$packers{gzip}->(through('', 'tar', '-cf', '-', '-C', $node->basedir, 'two.data'))),
		qr/because it is a tar archive/,
		'so is a .tar.gz');
	like(load('utf16', $packers{gzip}->("\xFF\xFEi\0d\0")), qr/UTF-16/, 'and compressed UTF-16');
}

{
	# The reader looks for the closing quote beyond its buffer, and comes back.
	my $step = "skip_limit => 1, settings => '{batch.max_record_size=2kB}'";

	load(
		'lost_quote', $packers{gzip}->("id,note\n0,\"a\n" . join('', @lines) . "TOTAL\n"),
		reader => 'skip_last_lines => 1',
		step => $step);
	is(rows_in('lost_quote'), $whole, 'a lost quote costs one record');
}

{
	my %options = (reader => 'only_new => true', step => 'skip_limit => 1');

	load('corrected', $packers{zstd}->($csv =~ s/^5000,/n\/a,/mr), %options);
	load('corrected', $packers{gzip}->($csv), %options);
	is(rows_in('corrected'), $whole, 'a corrected record is read, however the file is packed');
}

{
	sql($node, 'CREATE TABLE crash (id integer PRIMARY KEY, note text)');
	define_load(
		$node, 'crash',
		write_file($node, 'crash.gz', $packers{gzip}->($csv)),
		step => "chunk_size => 500, settings => '{lock_timeout=0}'");
	close_gate($node, 'crash', 4321);
	sql($node, "SELECT batch.start('crash')");
	kill_worker($node, worker_at_gate($node, 'crash', 4321));
	open_gate($node, 'crash', 4321);
	is(wait_for_end($node, 'crash') . rows_in('crash'), "COMPLETED$whole", 'a crash loses nothing');
}

done_testing();
