# Dropping and copying what jobs live in, while they are idle, queued and running.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use IPC::Run;
use Test::More;

my $node = start_node('main', conf => "batch.max_workers = 3\nautovacuum = off");
my $path = write_csv($node, 'ids.csv', 'id', 1 .. 100);
my $WORKERS = "pg_stat_activity WHERE backend_type = 'batch worker'";

# The job pauses after 50 rows, for as long as the table "brake" has a row.
sub define_job
{
	my ($job, %connection) = @_;

	sql($node, <<"SQL", %connection);
CREATE TABLE IF NOT EXISTS brake AS SELECT;
DROP TABLE IF EXISTS $job;
CREATE TABLE $job (id integer);
SQL
	define_load($node, $job, $path, %connection,
		step => "chunk_size => 10, pause_when => '(SELECT count(*) >= 50 FROM $job, brake)'");
	return;
}

sub start_to_brake
{
	my ($job, %connection) = @_;

	sql($node, "SELECT batch.start('$job')", %connection);
	wait_until($node, "SELECT count(*) = 50 FROM $job", %connection);
	return;
}

sub finishes_once
{
	my ($job, $name, %connection) = @_;

	sql($node, 'DELETE FROM brake', %connection);
	is( wait_for_end($node, $job, %connection) . '|'
		  . sql($node, "SELECT count(*), sum(id) FROM $job", %connection),
		'COMPLETED|100|5050', $name);
	return;
}

sub set_max_workers
{
	my ($count) = @_;

	sql($node, "ALTER SYSTEM SET batch.max_workers = $count; SELECT pg_reload_conf()");
	wait_until($node, "SELECT current_setting('batch.max_workers') = '$count'");
	return;
}

sub create_databases
{
	my (@names) = @_;

	sql($node, "CREATE DATABASE $_ TEMPLATE model") foreach @names;
	return;
}

sql($node, 'CREATE DATABASE model');
sql($node, 'CREATE EXTENSION batch', dbname => 'model');
define_job('job', dbname => 'model');

# In each of them it is execution 1 of job 1.
{
	create_databases(qw(one two three queued));
	start_to_brake('job', dbname => $_) foreach qw(one two three);
	is(sql($node, "SELECT string_agg(datname, ',' ORDER BY datname) FROM $WORKERS"),
		'one,three,two', 'three databases run jobs at once');

	sql($node, "SELECT batch.start('job')", dbname => 'queued');
	is(sql_error($node, 'DROP DATABASE queued'), '', 'a queued job does not keep its database');

	sql($node, "SELECT batch.stop('job')", dbname => 'one');
	is(wait_for_end($node, 'job', dbname => 'one'), 'STOPPED', 'a stop reaches one database');
	is(sql_error($node, 'DROP DATABASE one'), '', 'which can then be dropped');
	is(sql_error($node, 'DROP DATABASE two WITH (FORCE)'), '', 'a running job yields to FORCE');
	finishes_once('job', 'the third is undisturbed', dbname => 'three');

	create_databases(qw(one two queued));
	start_to_brake('job', dbname => $_) foreach qw(one two queued);
	is(sql($node, "SELECT count(*) FROM $WORKERS"), 3, 'the dropped ones have left no slot taken');
	sql($node, "DROP DATABASE $_ WITH (FORCE)") foreach qw(one two three queued);
}

# A copy of a queued launch, and of an after_job that is still to be fired
{
	my %copy = (dbname => 'copy');

	create_databases('original');
	set_max_workers(0);
	sql($node, <<'SQL', dbname => 'original');
CREATE TABLE heard (what text);
SELECT batch.create_job('stopped');
SELECT batch.add_tasklet('stopped', 's', 'SELECT 1');
SELECT batch.add_listener('stopped', 'after_job', 'INSERT INTO heard VALUES (''end'')');
SELECT batch.start('stopped');
SELECT batch.stop('stopped');
SELECT batch.start('job');
SQL
	sql($node, 'CREATE DATABASE copy TEMPLATE original');
	set_max_workers(3);
	$node->restart;

	finishes_once('job', 'the original runs what was queued', dbname => 'original');
	wait_until($node, 'SELECT count(*) > 0 FROM heard', dbname => 'original');
	is(sql($node, 'TABLE heard', dbname => 'original'), 'end', 'and fires the listener');
	is(wait_for_end($node, 'job', %copy), 'FAILED', 'the copy does not');
	sql($node, "SELECT batch.restart('job')", %copy);
	finishes_once('job', 'until it is asked to', %copy);
	is(sql($node, 'TABLE heard', %copy), '', 'and leaves the listener to the original');
}

# DROP EXTENSION
{
	define_job($_) foreach qw(job successor);
	start_to_brake('job');
	sql($node, 'BEGIN; SAVEPOINT s; DROP EXTENSION batch; ROLLBACK TO s; COMMIT');
	finishes_once('job', 'a DROP EXTENSION that is rolled back leaves a job running');

	sql($node, 'DROP EXTENSION batch; CREATE EXTENSION batch; INSERT INTO brake DEFAULT VALUES');
	define_job('job');
	start_to_brake('job');
	my $worker = sql($node, "SELECT pid FROM $WORKERS AND datname = 'postgres'");

	# The ids begin again, so the old worker would take the new job's rows for its own.
	sql($node, <<"SQL");
BEGIN;
DROP EXTENSION batch;
CREATE EXTENSION batch;
SELECT batch.create_job('successor');
SELECT batch.add_step('successor', 'load', batch.csv_reader('$path'), batch.table_writer('successor'));
SELECT batch.start('successor');
COMMIT;
SQL
	ok( $node->poll_query_until('postgres', "SELECT count(*) = 0 FROM $WORKERS AND pid = $worker"),
		'one that commits ends the worker, even in a pause');
	finishes_once('successor', 'and the next execution of that number runs');
	is(sql($node, 'SELECT count(*) FROM job'), 50, 'the old job keeps its whole chunks');

	# A chunk and the DROP each need several of our tables.
	sql($node, <<'SQL');
CREATE TABLE gated (id integer PRIMARY KEY);
SELECT batch.create_job('busy');
SELECT batch.add_tasklet('busy', 's', $$
  SELECT FROM batch.job_instance;
  INSERT INTO gated VALUES (1);
  SELECT FROM batch.skipped_item$$, settings => '{lock_timeout=0, deadlock_timeout=1h}');
SQL
	close_gate($node, 'gated', 1);
	sql($node, "SELECT batch.start('busy')");
	worker_at_gate($node, 'gated', 1);
	my $drop = IPC::Run::start(
		[ 'psql', '--no-psqlrc', '--command=DROP EXTENSION batch', $node->connstr('postgres') ],
		'>', \my $stdout, '2>', \my $stderr);
	wait_until($node, "SELECT count(*) = 2 FROM pg_locks WHERE NOT granted");
	open_gate($node, 'gated', 1);
	$drop->finish;
	is($stderr, '', 'it waits for a chunk that is under way, with no deadlock');

	sql($node, 'CREATE EXTENSION batch; INSERT INTO brake DEFAULT VALUES');
	set_max_workers(0);
	define_job('job');
	sql($node, "SELECT batch.start('job'); DROP EXTENSION batch; CREATE EXTENSION batch");
	set_max_workers(3);
	define_job('successor');
	sql($node, "SELECT batch.start('successor')");
	finishes_once('successor', 'jobs run after a queue was dropped');
	is(sql($node, 'SELECT count(*) FROM job'), 0, 'but not those that were in it');
}

# DROP ROLE.  004_processes.pl has it for a job that is idle or queued.
{
	sql($node, <<'SQL');
CREATE ROLE leaver LOGIN IN ROLE pg_read_server_files;
GRANT USAGE ON SCHEMA batch TO leaver;
GRANT CREATE ON SCHEMA public TO leaver;
INSERT INTO brake DEFAULT VALUES;
GRANT SELECT ON brake TO leaver;
SQL
	define_job('orphan', user => 'leaver');
	define_job('job');
	start_to_brake($_) foreach qw(orphan job);
	sql($node, <<'SQL');
REASSIGN OWNED BY leaver TO CURRENT_USER;
DROP OWNED BY leaver;
DROP ROLE leaver;
SQL
	finishes_once('job', "another role's job goes on");
	is(wait_for_end($node, 'orphan'), 'FAILED', 'a running job fails when its owner is dropped');
	is(sql($node, 'SELECT count(*) FROM orphan'), 50, 'and writes no more');
	like(
		sql_error($node, "SELECT batch.restart('orphan')"),
		qr/owner of job "orphan" has been dropped/,
		'REASSIGN OWNED has not passed it on');
}

done_testing();
