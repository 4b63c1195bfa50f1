# Definitions, history and checkpoints survive a dump.  The queue does not.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Test::More;

my $node = start_node('source');
my $ids = write_csv($node, 'ids.csv', 'id', 1 .. 100);
my $faulty = write_csv($node, 'faulty.csv', 'id', 1, 'two', 3, 'four', 5);

sql($node, <<'SQL');
CREATE ROLE alice LOGIN IN ROLE pg_read_server_files;
GRANT USAGE ON SCHEMA batch TO alice;
GRANT CREATE ON SCHEMA public TO alice;
SET ROLE alice;
CREATE TABLE completed (id integer);
CREATE TABLE failed (id integer);
CREATE TABLE running (id integer PRIMARY KEY);
SQL
define_load(
	$node, 'completed', $ids,
	user => 'alice',
	reader => 'only_new => true',
	job => "parameters => 'day date'");
define_load($node, 'failed', $faulty, user => 'alice', step => 'skip_limit => 1');
define_load(
	$node, 'running', $ids,
	user => 'alice',
	step => "chunk_size => 10, settings => '{lock_timeout=0}'");

my $run_first_day = q{CALL batch.run('completed', '{"day": "2027-01-01"}')};
sql($node, $run_first_day);
like(sql_error($node, "CALL batch.run('failed')"), qr/"four"/, 'one job has failed');
close_gate($node, 'running', 55);
sql($node, "SELECT batch.start('running')");
worker_at_gate($node, 'running', 55);

my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ],
	'pg_dump does not wait for a running job');

my $history = join '',
  map { "SELECT * FROM batch.$_ WHERE job_name <> 'running' ORDER BY 1, 2;" }
  qw(history job_instance job_execution job_execution_params step_execution skipped_item);
my $expected = sql($node, $history);
write_csv($node, 'faulty.csv', 'id', 1 .. 5);

# On the other server the owner has another OID.
my $other = start_node('other');
sql($other, <<'SQL');
CREATE ROLE bob LOGIN;
CREATE ROLE alice LOGIN IN ROLE pg_read_server_files;
CREATE DATABASE restored;
SQL
$other->command_ok([ 'pg_restore', '--exit-on-error', '--jobs=2', '--dbname=restored', $dump ],
	'pg_restore --jobs');

my %alice = (dbname => 'restored', user => 'alice');
is(sql($other, $history, %alice), $expected, 'the owner finds the same history');

$other->restart;
like(sql_error($other, $run_first_day, %alice), qr/already completed/, 'instances are remembered');
like(
	sql_messages($other, q{CALL batch.run('completed', '{"day": "2027-01-02"}')}, %alice),
	qr/leaving out file/,
	'and so are loaded files');

is(sql_error($other, "CALL batch.run('failed')", %alice), '', 'the failed job resumes');
is(sql($other, 'SELECT array_agg(id ORDER BY id) FROM failed', %alice),
	'{1,2,3,4,5}', 'with its corrected records');

is(wait_for_end($other, 'running', dbname => 'restored'), 'FAILED', 'the running one has failed');
like(latest($other, 'running', 'can_resume, message', %alice), qr/^t\|.*dumped/, 'and says why');
is(sql($other, 'SELECT count(*) FROM running', %alice), 50, 'it did not resume unasked');
sql($other, "CALL batch.run('running')", %alice);
is(sql($other, 'SELECT count(*) FROM running', %alice), 100, 'but does on request');

is(sql_error($other, "SELECT batch.create_job('new')", %alice), '',
	'job ids go on where they were');

open_gate($node, 'running', 55);
is(wait_for_end($node, 'running'), 'COMPLETED', 'the original is undisturbed');

done_testing();
