# What a caller's transaction, settings and database must not do to a job, or it to them.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Test::More;

my $node = start_node('main', conf => "wal_writer_delay = 10s\nautovacuum = off");
my $path = write_csv($node, 'ids.csv', 'id', 1 .. 100);

sub define_tasklet
{
	my ($job, $command, %connection) = @_;

	sql($node, "SELECT batch.create_job('$job'), batch.add_tasklet('$job', 's', '$command')",
		%connection);
	return;
}

{
	define_tasklet('slow', 'SELECT pg_sleep(600)');
	sql($node, <<'SQL');
CREATE TABLE noted (id integer);
CREATE FUNCTION catch_error() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	PERFORM 1 / (NEW.id - 1);
	RETURN NULL;
EXCEPTION WHEN division_by_zero THEN
	RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON noted INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION catch_error();
SQL
	like(
		sql_error(
			$node, q{SET statement_timeout = '500ms';
		DO $$ BEGIN INSERT INTO noted VALUES (1); CALL batch.run('slow'); END $$}),
		qr/57014/,
		'run can be cancelled after a deferred trigger has caught an error');
	is(wait_for_end($node, 'slow'), 'STOPPED', 'which stops the job');
}

{
	my $old = $node->background_psql('postgres', on_error_stop => 0);

	$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	sql($node, "SELECT batch.start('slow')");
	for my $call ('stop', 'drop_job', 'start')
	{
		my ($state) =
		  $old->query("SAVEPOINT s; SELECT batch.$call('slow');\n\\echo :SQLSTATE\nROLLBACK TO s");
		is($state, '40001', "$call does not act on a snapshot from before the last launch");
	}
	$old->query('ROLLBACK');
	$old->quit;
}

{
	my $holder = $node->background_psql('postgres');

	wait_until($node,
		"SELECT status = 'STARTED' FROM batch.history ORDER BY job_execution_id DESC LIMIT 1");
	$holder->query_safe("BEGIN; SELECT batch.stop('slow')");
	sql($node,
		"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE backend_type = 'batch worker'"
	);
	sql($node, <<'SQL');
SELECT batch.create_job('other', 'n integer'), batch.add_tasklet('other', 's', 'SELECT pg_sleep(0.1)');
SELECT batch.start('other', '{"n": 1}'), batch.start('other', '{"n": 2}');
SQL
	is(wait_for_end($node, 'other'),
		'COMPLETED', 'a dead execution that is locked holds up no other');
	$holder->quit;
	is(wait_for_end($node, 'slow'), 'STOPPED', 'and is settled once it is free');
}

{
	sql($node, 'CREATE TABLE lazy (id integer)');
	sql($node,
		"CALL batch.load('lazy', '$path', job => 'lazy', settings => '{synchronous_commit=off}')");
	$node->stop('immediate');
	$node->start;
	is(sql($node, "SELECT string_agg(status, ' ') FROM batch.history WHERE job_name = 'lazy'"),
		'COMPLETED', 'a completion that was reported survives a crash, whatever the settings');
}

{
	sql($node, 'CREATE DATABASE closed');
	sql($node, 'CREATE EXTENSION batch', dbname => 'closed');
	define_tasklet('inside', 'SELECT', dbname => 'closed');
	my $inside = $node->background_psql('closed');
	my $log_start = -s $node->logfile;

	sql($node, 'ALTER DATABASE closed ALLOW_CONNECTIONS false');
	$inside->query_safe("SELECT batch.start('inside')");
	$node->wait_for_log(qr/not currently accepting connections.*not currently accepting/s,
		$log_start);
	sql($node, 'ALTER DATABASE closed ALLOW_CONNECTIONS true');
	ok( $node->poll_query_until(
			'closed', "SELECT status = 'FAILED' AND can_resume FROM batch.history"),
		'an execution in a database that was closed is settled when it opens');
	$inside->quit;
}

{
	my $folder = $node->basedir;

	sql($node, <<"SQL");
CREATE ROLE author LOGIN;
CREATE ROLE launcher LOGIN IN ROLE author;
GRANT USAGE ON SCHEMA batch TO author;
ALTER ROLE launcher SET batch.read_directories = '$folder';
SQL
	sql($node, <<"SQL", user => 'author');
SELECT batch.create_job('peek', \$\$names text[] DEFAULT batch.csv_columns('$path')\$\$);
SELECT batch.add_tasklet('peek', 's', 'SELECT');
SQL
	is(sql($node, "SELECT batch.csv_columns('$path')", user => 'launcher'),
		'{id}', 'a caller has a folder');
	like(
		sql_error($node, "SELECT batch.start('peek')", user => 'launcher'),
		qr/permission denied to read/,
		"which the owner's defaults do not get");
}

{
	my $holder = $node->background_psql('postgres');
	my $orphans =
	  write_csv($node, 'orphans.csv', 'id,parent', '1,1', ',1', map { "$_,1" } 2 .. 100);

	sql($node, <<'SQL');
CREATE TABLE parent (id integer PRIMARY KEY);
CREATE TABLE child (id integer NOT NULL, parent integer REFERENCES parent);
SQL
	$holder->query_safe('BEGIN; LOCK parent');
	my $log_start = -s $node->logfile;
	like(
		sql_error(
			$node, qq{CALL batch.load('child', '$orphans', skip_limit => 10, max_attempts => 1,
		settings => '{lock_timeout=50ms, deadlock_timeout=1ms, log_lock_waits=on}')}),
		qr/55P03/,
		'a lock that a rehearsal meets fails the step');
	cmp_ok(
		scalar(
			() =
			  PostgreSQL::Test::Utils::slurp_file($node->logfile, $log_start) =~ /still waiting/g),
		'<', 10,
		'without being waited for once an item');
	$holder->quit;
}

done_testing();
