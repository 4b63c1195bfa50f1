# Programs and large objects in the place of a file.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Carp qw(croak);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(sleep);

my $node = start_node('main');
my $base = $node->basedir;
my $PATIENT = "chunk_size => 1000, settings => '{lock_timeout=0}'";

# Several buffers' worth of rows, numbered from 1
my $count = 8000;
my $rows = "seq -f %.0f,@{[ 'x' x 200 ]} $count";
my $whole = "$count|$count";

sub program
{
	my @arguments = @_;

	return 'program => ARRAY[' . join(', ', map { sql_literal($_) } @arguments) . ']';
}

# A script can change while the reader stays the same.
sub script
{
	my ($name, $text) = @_;

	return program('sh', write_file($node, "$name.sh", $text));
}

# The table has no key unless a gate needs one, so that a row written twice shows.
sub define_job
{
	my ($job, $origin, %options) = @_;
	my %more = map { $_ => defined $options{$_} ? ", $options{$_}" : '' } qw(job step);
	my $key = $more{step} =~ /lock_timeout/ ? 'PRIMARY KEY' : '';

	sql($node, <<"SQL", %options);
CREATE TABLE IF NOT EXISTS $job (id integer $key, note text);
SELECT batch.create_job('$job', replace => true$more{job});
SELECT batch.add_step('$job', 'load', batch.csv_reader($origin, header => false),
                      batch.table_writer('$job')$more{step});
SQL
	return;
}

sub run_job
{
	my ($job, $parameters, %connection) = @_;

	return sql_error($node, "CALL batch.run('$job', " . sql_literal($parameters // '{}') . ')',
		%connection);
}

sub tally
{
	my ($table) = @_;

	return sql($node, "SELECT count(*), count(DISTINCT id) FROM $table");
}

sub eventually
{
	my ($condition) = @_;

	for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default)
	{
		return 1 if $condition->();
		sleep 0.01;
	}
	return 0;
}

# An orphan that nobody reaps stays a zombie.
sub is_gone
{
	my ($pid) = @_;

	open my $file, '<', "/proc/$pid/stat" or return kill(0, $pid) == 0;
	my $status = readline($file) // ') Z ';
	close $file or return 1;
	return $status =~ /\) Z /;
}

{
	my $awkward = q{a  b; $(echo c) `d` 'e' > f};

	define_job(
		'bound',
		program('printf', '%s,%s\n', '{day:YYYYMMDD}', '{note}'),
		job => "parameters => 'day date, note text'");
	run_job('bound', qq({"day": "2027-01-04", "note": "$awkward"}));
	is(sql($node, 'TABLE bound'), "20270104|$awkward", 'a parameter is one argument, as it is');
	like(
		run_job('bound', '{"day": "2027-01-04", "note": "--help"}'),
		qr/22023: .*cannot be an argument/,
		'and is no option');

	define_job('folder', program('cat', "$base/in/{name}"), job => "parameters => 'name text'");
	like(run_job('folder', '{"name": "../a"}'), qr/cannot be part of a path/, 'nor a folder');

	my $step = "SELECT batch.add_step('folder', 'more', batch.csv_reader(%s), "
	  . "batch.table_writer('folder'))";
	my %refused = (
		program('env', 'bash', '-ec', 'cat {name}') => qr/cannot be part of a shell script/,
		"program => '{}'" => qr/exactly one of path, program and large_object/,
		"'/a', large_object => 1" => qr/exactly one of/,
		"large_object => 'one'" => qr/invalid input syntax for type oid/,
		"program => '{true}', move_to => '/a'" => qr/move_to applies only to a path/);

	like(sql_error($node, sprintf $step, $_), $refused{$_}, "refuses $_") for sort keys %refused;

	define_job(
		'shell',
		program('sh', '-c', 'id=1; echo "${id},$1"', 'sh', '{name}'),
		job => "parameters => 'name text'");
	run_job('shell', '{"name": "$(echo x)"}');
	is(sql($node, 'TABLE shell'), '1|$(echo x)', 'a script keeps its braces, and takes arguments');
}

{
	define_job('absent', program('echo 1,a'));
	like(run_job('absent'), qr/could not execute program "echo 1,a".*no shell/s, 'no shell splits');

	define_job('killed', script('killed', 'echo 1,a; kill -9 $$'));
	like(run_job('killed'), qr/38000: .*signal 9/, 'a signal fails the step');

	define_job('noisy', script('noisy', "seq 100000 >&2; echo 1,a"));
	like(
		sql_messages($node, "CALL batch.run('noisy')"),
		qr/wrote to its standard error\nDETAIL: .*100000\n.*completed/s,
		'the end of much standard error is a notice');
}

foreach my $pack ('cat', 'gzip -1', 'zstd -1')
{
	my ($job) = $pack =~ /(\w+)/;
	my $half = "$rows | head -c 1500000 | $pack; echo 'lost the connection' >&2; exit 3";

	define_job($job, script($job, $half), step => 'chunk_size => 1000, skip_limit => -1');
	like(
		run_job($job),
		qr/38000: program "sh" failed: .*exit code 3\nDETAIL: +lost the connection/,
		"$job: a non-zero exit fails the step");
	is(sql($node, "SELECT count(*) > 0, min(length(note)) FROM $job"),
		't|200', "$job: and the broken record is not written")
	  if $job eq 'cat';

	script($job, "$rows | $pack");
	is(run_job($job) . tally($job), $whole, "$job: a restart passes over what was written");
}

{
	define_job('other', script('other', "$rows; exit 1"), step => 'chunk_size => 1000');
	run_job('other');
	script('other', "$rows | sort -r");
	like(
		run_job('other'),
		qr/cannot continue reading.*have changed.*forget_file/s,
		'other output is refused');
	sql($node, 'DELETE FROM other');
	sql($node, latest($node, 'other', 'hint') =~ /(SELECT batch\.forget_file.*)\./);
	is(run_job('other') . tally('other'), $whole, 'until it is forgotten as the hint says');
}

{
	my $once = "echo run >> $base/runs; ";

	define_job(
		'corrected',
		script('corrected', "$rows | sed 's/^2,/two,/'; exit 1"),
		step => 'chunk_size => 1000, skip_limit => 1');
	run_job('corrected');
	script('corrected', $once . $rows);
	is(run_job('corrected') . tally('corrected'), $whole, 'a corrected record is read');
	is(slurp_file("$base/runs"), "run\n", 'from the very output that was compared');

	unlink "$base/runs";
	sql($node, <<'SQL');
CREATE SEQUENCE attempt;
CREATE FUNCTION stumble() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF nextval('attempt') IN (1, 5000) THEN RAISE deadlock_detected; END IF;
    RETURN true;
END $$;
SQL
	define_job(
		'retried',
		script('retried', $once . $rows),
		step => "chunk_size => 3000, backoff => '1 ms', checks => '{stumble()}'");
	is(run_job('retried') . tally('retried'), $whole, 'chunks are retried');
	is(slurp_file("$base/runs"), "run\n", 'without running the program again');

	define_job(
		'flaky',
		script('flaky', "$rows; test -e $base/flaked || { touch $base/flaked; exit 1; }"),
		step => "chunk_size => 1000, backoff => '1 ms', retry_on => '{38000}'");
	is(run_job('flaky') . tally('flaky'), $whole, 'unless retry_on names its failure');
}

my %endings = (
	stop => sub { sql($node, "SELECT batch.stop('stop')") },
	immediate => sub { sql($node, "SELECT batch.stop('immediate', immediate => true)") },
	terminate => sub { sql($node, "SELECT pg_terminate_backend($_[0])") },
	crash => sub { kill_worker($node, $_[0]) });

foreach my $job (sort keys %endings)
{
	my $pids = "$base/$job.pids";

	# It starts a child, makes a process group of its own, and starts another.
	my $hang = "trap '' TERM PIPE; sleep 600 & exec $^X -e 'setpgrp; exec \@ARGV' "
	  . "sh -c 'sleep 600 & echo \$PPID \$\$ \$1 \$! > $pids; wait' sh \$!";

	define_job(
		$job,
		script($job, "$rows; test -e $pids || { $hang; }"),
		step => 'chunk_size => 1000');
	sql($node, "SELECT batch.start('$job')");
	eventually(sub { -s $pids }) or croak 'the program did not start';
	wait_until($node, "SELECT count(*) > 0 FROM $job");

	my ($worker, @children) = split ' ', slurp_file($pids);

	wait_until($node,
		"SELECT wait_event = 'Extension' AND backend_xmin IS NULL FROM pg_stat_activity WHERE pid = $worker"
	);
	$endings{$job}->($worker);
	is( wait_for_end($node, $job),
		$job eq 'crash' ? 'COMPLETED' : 'STOPPED',
		"$job: works while the program blocks");
	ok( eventually(
			sub {
				3 == grep { is_gone($_) } @children;
			}),
		"$job: it and its children are gone");
	run_job($job) if $job ne 'crash';
	is(tally($job), $whole, "$job: each row is written once");
}

{
	my $load = "CALL batch.load('one_liner', batch.csv_reader("
	  . program('printf', 'id,note\n1,http://*\n') . ')';

	sql($node, "CREATE TABLE one_liner (id integer, note text); $load)");
	like(sql_error($node, "$load)"),
		qr/if_complete/, 'load runs a program once, as it does a query');
	sql($node, "$load, if_complete => 'rerun')");
	is(tally('one_liner'), '2|1', 'or again, with all of its output');
	$load .= ', only_new => true)';
	like(sql_error($node, $load), qr/already been loaded/, 'only_new knows the same output');
	is( sql($node,
			'SELECT batch.forget_file(job_name, $$program printf id,note\n1,http://*\n$$) '
			  . "FROM batch.history WHERE job_name LIKE 'load_one_liner%' LIMIT 1"),
		't',
		'forget_file takes its name as it is');
	is(sql_error($node, $load) . tally('one_liner'), '3|1', 'and it is loaded anew');
}

sub import_object
{
	my ($command) = @_;

	system("$command > $base/object") == 0 or croak "\"$command\" failed";
	return sql($node, "\\lo_import $base/object\n\\echo :LASTOID");
}

# The second chunk waits until another worker has read the third.
sql($node, <<'SQL');
CREATE SEQUENCE arrivals;
CREATE FUNCTION meet() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM nextval('arrivals');
    WHILE (SELECT last_value FROM arrivals) < 2 LOOP PERFORM pg_sleep(0.01); END LOOP;
    RETURN true;
END $$;
SQL

sub start_two_workers
{
	my ($job, $origin) = @_;
	my $checks = "checks => ARRAY['id NOT IN (1500, 2500) OR meet()']";

	define_job($job, $origin, step => "$PATIENT, workers => 2, skip_limit => 1, $checks");
	close_gate($node, $job, 4321);
	sql($node, "ALTER SEQUENCE arrivals RESTART; SELECT batch.start('$job')");
	return worker_at_gate($node, $job, 4321);
}

foreach my $pack ('cat', 'gzip')
{
	my $job = "shared_$pack";
	my $text = "echo run >> $base/$job.runs; { $rows; echo n/a,; } | $pack # " . 'long ' x 300;
	my $worker = start_two_workers($job, program('sh', '-c', $text));

	kill_worker($node, $worker) if $pack eq 'gzip';
	open_gate($node, $job, 4321);
	is(wait_for_end($node, $job) . tally($job), "COMPLETED$whole",
		"$pack: workers share a program");
	is( slurp_file("$base/$job.runs"),
		"run\n" x ($pack eq 'gzip' ? 2 : 1),
		"$pack: which runs once an execution");
	is(sql($node, "SELECT line FROM batch.skipped_item WHERE job_name = '$job'"),
		$count + 1, "$pack: lines keep their numbers");
}

{
	my $object = import_object($rows);

	start_two_workers('shared_object', "large_object => $object");
	open_gate($node, 'shared_object', 4321);
	is(wait_for_end($node, 'shared_object') . tally('shared_object'),
		"COMPLETED$whole", 'and a large object');

	define_job(
		'object', "large_object => '{file}'",
		job => "parameters => 'file oid'",
		step => $PATIENT);
	close_gate($node, 'object', 4321);
	sql($node, qq{SELECT batch.start('object', '{"file": $object}')});
	kill_worker($node, worker_at_gate($node, 'object', 4321));
	open_gate($node, 'object', 4321);
	wait_for_end($node, 'object');
	is(tally('object'), $whole, 'a large object is resumed after a crash');
	like(
		run_job('object', '{"file": 1}'),
		qr/large object 1 does not exist/,
		'a missing one is named');

	define_job('changed', "large_object => $object", step => $PATIENT);
	close_gate($node, 'changed', 1500);
	sql($node, "SELECT batch.start('changed')");
	worker_at_gate($node, 'changed', 1500);
	sql($node, "SELECT lo_put($object, 10, 'y')");
	open_gate($node, 'changed', 1500);
	wait_for_end($node, 'changed');
	like(latest($node, 'changed', 'message'), qr/changed while/, 'a change fails the step');
}

{
	my $object =
	  import_object("$rows | $^X -MIO::Compress::Zip=zip -e 'zip \"-\", \"-\", Name => 1'");

	define_job('zipped', "large_object => $object, only_new => true");
	run_job('zipped') foreach 1, 2;
	is(tally('zipped'), $whole, 'a large object may be an archive, and is remembered');
	sql($node, "SELECT batch.forget_file('zipped', 'large object $object')");
	run_job('zipped');
	is(tally('zipped'), 2 * $count . "|$count", 'until it is forgotten');

	define_job('piped', program('cat', "$base/object"), step => 'chunk_size => 1000');
	is(run_job('piped') . tally('piped'), $whole, "so may a program's output");

	sql($node, <<'SQL');
CREATE ROLE clerk LOGIN IN ROLE pg_read_server_files;
GRANT USAGE ON SCHEMA batch TO clerk;
GRANT CREATE ON SCHEMA public TO clerk;
SQL
	define_job('borrowed', "large_object => $object", user => 'clerk');
	like(
		run_job('borrowed'),
		qr/42501: permission denied for large object/,
		"the owner's rights count");
	sql($node, "GRANT SELECT ON LARGE OBJECT $object TO clerk");
	is(run_job('borrowed') . tally('borrowed'), $whole, 'and suffice');

	define_job('forbidden', program('touch', "$base/touched"), user => 'clerk');
	like(run_job('forbidden'), qr/42501: .*pg_execute_server_program/s, 'a program needs its role');
	ok(!-e "$base/touched", 'and does not run without it');
	sql($node, 'GRANT pg_execute_server_program TO clerk');
	ok(run_job('forbidden') eq '' && -e "$base/touched", 'but does with it');
}

wait_until($node,
	"SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'batch worker')");
is(sql($node, 'SELECT count(*) FROM pg_ls_tmpdir()'), 0, 'no temporary file is left');

done_testing();
