# Export through failures, crashes and a full disk; compression; rights; and the one-liner.
use strict;
use warnings FATAL => 'all';

use BatchTest;
use Digest::MD5 qw(md5_hex);
use IPC::Run ();
use PostgreSQL::Test::Utils;
use Test::More;

# The server inherits this, so that a limit on a file's size acts as a full disk does.
local $SIG{XFSZ} = 'IGNORE';

my $node = start_node('export');
my $folders = 0;

# A chunk reaches its checkpoint after its file has been written, or renamed.
sql($node, <<'SQL');
CREATE TABLE source (id int PRIMARY KEY, note text);
INSERT INTO source SELECT n, n || repeat(', and "so on"', 100) FROM generate_series(1, 4000) n;
CREATE TABLE gate (id int PRIMARY KEY);
CREATE TABLE trap (kind text);
CREATE TABLE committer (pid int);
CREATE SEQUENCE checkpoints;

CREATE FUNCTION spring_trap() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
	IF (TABLE trap) = 'fail' AND nextval('checkpoints') % 2 = 1 THEN
		RAISE 'could not commit';
	ELSIF (TABLE trap) = 'wait' THEN
		INSERT INTO gate VALUES (CASE NEW.status WHEN 'STARTED' THEN NEW.total_records ELSE 0 END);
		DELETE FROM gate;
		INSERT INTO committer VALUES (pg_backend_pid());
	END IF;
	RETURN NEW;
END $$;
CREATE TRIGGER trap BEFORE UPDATE ON batch_catalog.step_execution FOR EACH ROW
WHEN (NEW.status IN ('STARTED', 'COMPLETED') AND NEW.writer_state IS DISTINCT FROM OLD.writer_state)
EXECUTE FUNCTION spring_trap();
SQL

sub set_trap
{
	my ($kind) = @_;

	sql($node, "DELETE FROM trap; INSERT INTO trap VALUES ('$kind')");
	return;
}

sub new_folder
{
	my $folder = $node->basedir . '/out' . ++$folders;

	mkdir $folder or BAIL_OUT("could not create \"$folder\": $!");
	return $folder;
}

sub names_in
{
	my ($folder) = @_;

	return [ sort grep { !/^\.\.?$/ } slurp_dir($folder) ];
}

sub contents
{
	my ($folder) = @_;

	return { map { $_ => md5_hex(slurp_file("$folder/$_")) } @{ names_in($folder) } };
}

# The writer has %s for its folder, which is returned.
sub define_export
{
	my ($job, $writer, $options) = @_;
	my $folder = new_folder();

	$writer = sprintf $writer, $folder;
	sql($node, <<"SQL");
SELECT batch.create_job('$job', replace => true, settings => '{lock_timeout=0}');
SELECT batch.add_step('$job', 'write', batch.table_reader('source'), batch.$writer, $options);
SQL
	return $folder;
}

sub output_of
{
	my @command = @_;
	my $output;

	IPC::Run::run(\@command, '>', \$output) or BAIL_OUT("\"@command\" failed");
	return $output;
}

my %writers = (
	csv => "csv_writer('%s/a.csv', footer_text => 'file.row_count')",
	gzip => "csv_writer('%s/a.csv.gz', footer_text => 'file.row_count')",
	series => "json_writer('%s/a.json.zst', rows_per_file => 1900)",
	xml => "xml_writer('%s/a.xml', rows_per_file => 300)");
my (%calm_folder, %calm);

foreach my $name (sort keys %writers)
{
	$calm_folder{$name} = define_export('calm', $writers{$name}, 'chunk_size => NULL');
	sql($node, "CALL batch.run('calm')");
	$calm{$name} = contents($calm_folder{$name});

	# While one chunk cannot commit, the other workers get ahead of their turn.
	my $shared = define_export('shared', $writers{$name}, 'workers => 3, chunk_size => 100');

	set_trap('wait');
	close_gate($node, 'gate', 1500);
	sql($node, "SELECT batch.start('shared')");
	my $first = worker_at_gate($node, 'gate', 1500);

	wait_until($node,
		"SELECT count(*) = 3 FROM pg_stat_activity WHERE backend_type = 'batch worker' AND query LIKE '%shared%'"
	);
	kill_worker($node, $first) if $name eq 'gzip';
	open_gate($node, 'gate', 1500);
	wait_for_end($node, 'shared');
	is_deeply(contents($shared), $calm{$name}, "$name: three workers write the same");
	cmp_ok(sql($node, 'SELECT count(DISTINCT pid) FROM committer; TRUNCATE committer'),
		'>', 1, "$name: and did take turns");

	# Each checkpoint fails once, and so each chunk is written by a process of its own.
	my $folder = define_export('failing', $writers{$name}, 'chunk_size => 700');

	set_trap('fail');
	sql($node, 'ALTER SEQUENCE checkpoints RESTART');
	$node->psql('postgres', "CALL batch.run('failing');" x 9, on_error_stop => 0);
	set_trap('none');
	is(latest($node, 'failing', 'status') . sql($node, "SELECT last_value FROM checkpoints"),
		'COMPLETED16', "$name: six chunks, the file's end and its publication each fail once");
	is_deeply(contents($folder), $calm{$name}, "$name: the files are those of an undisturbed run");
}

my $plain = slurp_file("$calm_folder{csv}/a.csv");

is(md5_hex(output_of('gzip', '-dc', "$calm_folder{gzip}/a.csv.gz")),
	md5_hex($plain), 'gzip reads its blocks as one file');

# Killed before a chunk's commit, and then between rename and commit.
{
	my $folder = define_export('killed', $writers{series}, 'chunk_size => 700');

	set_trap('wait');
	close_gate($node, 'gate', $_) for 2100, 0;
	sql($node, "SELECT batch.start('killed')");
	kill_worker($node, worker_at_gate($node, 'gate', 2100));
	is_deeply([ grep { !/^\./ } @{ names_in($folder) } ], [], 'a crash leaves nothing visible');
	open_gate($node, 'gate', 2100);

	my $pid = worker_at_gate($node, 'gate', 0);

	is_deeply(contents($folder), $calm{series}, 'the files appear before the last commit');
	kill_worker($node, $pid);
	open_gate($node, 'gate', 0);
	is(wait_for_end($node, 'killed'), 'COMPLETED', 'and are not in their own way after a crash');
	is_deeply(contents($folder), $calm{series}, 'they are those of an undisturbed run');
}

# A file that has gone by then may or may not have been published.
{
	my $folder = define_export('taken', $writers{csv}, 'chunk_size => 4000');

	close_gate($node, 'gate', 0);
	sql($node, "SELECT batch.start('taken')");
	sql($node, 'SELECT pg_terminate_backend(' . worker_at_gate($node, 'gate', 0) . ')');
	wait_for_end($node, 'taken');
	open_gate($node, 'gate', 0);
	unlink "$folder/a.csv" or BAIL_OUT("could not remove the file: $!");
	like(
		sql_error($node, "CALL batch.run('taken')"),
		qr/55000.*a\.csv", has been changed or removed/s,
		'the step does not guess');
}

# The limit must leave room for a segment of WAL.
SKIP:
{
	skip 'there is no prlimit', 3 if !grep { -x "$_/prlimit" } split /:/, $ENV{PATH};

	my $folder = define_export('full', "csv_writer('%s/a.csv')",
		"chunk_size => 500, processor => 'SELECT repeat(''x'', 4999) x FROM items'");

	close_gate($node, 'gate', 500);
	sql($node, "SELECT batch.start('full')");
	output_of('prlimit', '--fsize=17000000', '--pid', worker_at_gate($node, 'gate', 500));
	open_gate($node, 'gate', 500);
	wait_for_end($node, 'full');
	like(
		latest($node, 'full', 'status, write_count, message'),
		qr/^FAILED\|3000\|could not write to file/,
		'a write that finds no room fails the step');
	is_deeply([ grep { !/^\./ } @{ names_in($folder) } ], [], 'and publishes nothing');
	sql($node, "CALL batch.run('full')");
	is( md5_hex(slurp_file("$folder/a.csv")),
		md5_hex("x\n" . ('x' x 4999 . "\n") x 4000),
		'it resumes once there is room');
}
set_trap('none');
sql($node, 'DROP TRIGGER trap ON batch_catalog.step_execution');

# The one-liner

my $folder = new_folder();

sql($node, <<"SQL");
CREATE TABLE "a (b)" AS SELECT 1 id;
CALL batch.export('"a (b)"', '$folder/a.csv', header => false, footer_text => '''end''');
CALL batch.export('SELECT*FROM"a (b)"', '$folder/a.JSONL');
CALL batch.export('public."a (b)"', '$folder/a.xml', header_text => '''<!-- -->''');
CALL batch.export(batch.table_reader('"a (b)"'), '$folder/a.copy');
CALL batch.export('VALUES (1)', batch.fixed_writer('$folder/a.txt', '{1-3}'), rows_per_file => 1);
SQL
is_deeply(
	[ map { slurp_file("$folder/$_") } qw(a.csv a.JSONL a.xml a.copy a_000001.txt) ],
	[
		"1\nend\n",
		qq({"id":1}\n),
		qq(<?xml version="1.0" encoding="UTF-8"?>\n<rows>\n<!-- -->\n<row><id>1</id></row>\n</rows>\n),
		"1\n",
		"  1\n"
	],
	'export takes a name, a query or a reader, and a path or a writer');

my $call = "CALL batch.export('source', '$folder/b.csv', checks => '{id <> 3000}'";

like(sql_error($node, "$call)"), qr/check failed/, 'it fails');
like(
	sql_messages($node, "$call, skip_limit => 1)"),
	qr/\b1000 written/,
	'and the same call resumes');
like(sql_error($node, "$call)"), qr/58P02.*if_exists => 'replace'/s, 'but does not overwrite');
chmod 0600, "$folder/b.csv";
sql($node, "$call, skip_limit => 1, if_exists => 'replace')");
is((stat "$folder/b.csv")[2] & oct 777, oct 600, 'a private file stays private');
like(
	sql_error($node, "CALL batch.export('source', batch.table_writer('source'))"),
	qr/destination must be a path or a file writer/,
	'a table is no destination');

foreach my $ending (qw(gz zst bz2 xz))
{
	is( sql($node, <<"SQL"),
CREATE TABLE $ending (LIKE source);
CALL batch.export('SELECT * FROM source WHERE false', '$folder/none.csv.$ending');
CALL batch.export('SELECT * FROM source WHERE id <= 1700', '$folder/some.csv.$ending');
CALL batch.load('$ending', '$folder/*.csv.$ending');
SELECT count(*) FROM $ending NATURAL JOIN source;
SQL
		1700, "what is written as .$ending can be loaded");
	cmp_ok(-s "$folder/some.csv.$ending", '<', 100_000, 'and is compressed');
}

# Rights

my ($granted, $other) = (new_folder(), new_folder());

symlink $other, "$granted/away" or BAIL_OUT("could not create a link: $!");
symlink "$other/a.csv", "$granted/link.csv" or BAIL_OUT("could not create a link: $!");
sql($node, <<"SQL");
CREATE ROLE clerk LOGIN;
GRANT USAGE ON SCHEMA batch TO clerk;
ALTER ROLE clerk SET batch.read_directories = '$other';
ALTER ROLE clerk SET batch.write_directories = '$granted';
SQL

sub export_as_clerk
{
	my ($path) = @_;

	return sql_error(
		$node,
		"CALL batch.export('SELECT 1 n', '$path', if_exists => 'replace')",
		user => 'clerk');
}

is(export_as_clerk("$granted/a.csv"), '', 'a role writes in the folder that it was granted');
like(export_as_clerk($_), qr/42501/, 'but not outside it')
  for "$other/a.csv", "$granted/away/a.csv", "$granted/../a.csv";
like(export_as_clerk("$granted/link.csv"), qr/not a regular file/, 'nor through a link');
is_deeply(names_in($other), [], 'which leaves no trace');
sql($node, 'GRANT pg_write_server_files TO clerk');
is(export_as_clerk("$other/a.csv"), '', 'with the role that COPY needs, it writes anywhere');

done_testing();
