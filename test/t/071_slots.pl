# More work than there are workers, on a server with the default number of them.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Test::More;

my $node = start_node('main', conf => 'max_connections = 30');
my $workers = q{FROM pg_stat_activity WHERE backend_type = 'batch worker'};

sub from_20_connections
{
	my ($times, $sql) = @_;

	$node->pgbench(
		"--no-vacuum --client=20 --transactions=$times",
		0, [], [],
		"20 connections run $sql",
		{ "script_$times" => $sql });
	wait_until($node, 'SELECT NOT EXISTS (SELECT FROM batch.job_execution WHERE end_time IS NULL)');
	return;
}

sql($node, <<'SQL');
CREATE TABLE done (n integer);
CREATE SEQUENCE number;
SELECT batch.create_job('job' || i, parameters => 'n integer', max_running => i),
       batch.add_tasklet('job' || i, 'work', 'INSERT INTO done VALUES (params.n)')
FROM generate_series(1, 3) i;

CREATE FUNCTION try_start() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM batch.start('job3', '{"n": 0}');
EXCEPTION WHEN object_in_use OR object_not_in_prerequisite_state THEN
    NULL;
END $$;
SQL

from_20_connections(10,
	q{SELECT batch.start('job' || n % 3 + 1, jsonb_build_object('n', n)) FROM nextval('number') n});
is( sql($node,
		<<'SQL'), "COMPLETED|200\n200|200", '200 jobs that are launched at once all complete, once');
SELECT status, count(*) FROM batch.history GROUP BY status;
SELECT count(*), count(DISTINCT n) FROM done;
SQL
is(sql($node, <<'SQL'), '0', 'never more of a job at a time than its max_running');
SELECT count(*) FROM batch.history this
WHERE right(job_name, 1)::integer < (SELECT count(*) FROM batch.history
    WHERE job_name = this.job_name AND start_time <= this.start_time AND end_time > this.start_time)
SQL

from_20_connections(1, 'SELECT try_start()');
is(sql($node, q{SELECT count(*) FROM batch.history WHERE parameters = '{"n": 0}'}),
	'1', 'concurrent launches of an instance give one execution');

sql($node, <<'SQL');
CREATE TABLE source (id integer PRIMARY KEY);
INSERT INTO source SELECT generate_series(1, 1000);
CREATE TABLE target (id integer, pid integer DEFAULT pg_backend_pid());
CREATE TABLE hold AS SELECT true AS is_on;

SELECT batch.create_job('greedy');
SELECT batch.add_step('greedy', 'copy', batch.table_reader('source'), batch.table_writer('target'),
    chunk_size => 1, workers => 8, pause_when => '(SELECT pg_sleep(0.2) IS NULL FROM hold)');

SELECT batch.create_job('paused');
SELECT batch.add_step('paused', 'copy', batch.table_reader('source'), batch.table_writer('target'),
    chunk_size => 100, workers => 8, pause_when => 'EXISTS (TABLE hold) AND EXISTS (TABLE target)');

SELECT batch.create_job('parted');
SELECT batch.add_tasklet('parted', 'copy', grid_size => 1000, workers => 8,
    command => 'SELECT pg_sleep(0.2) FROM hold; INSERT INTO target VALUES (partition.number)');
SQL

foreach my $job (qw(greedy paused parted))
{
	sql($node, "TRUNCATE target, hold; INSERT INTO hold VALUES (true); SELECT batch.start('$job')");
	wait_until($node, "SELECT count(*) = 4 $workers");
	is(sql_error($node, <<'SQL'), '', "the helpers of \"$job\" give way to a queued job");
SELECT batch.start('job1', jsonb_build_object('n', nextval('number'))) AS id \gset
CALL batch.wait(:id, timeout => '20 s');
SQL
	is(latest($node, $job, 'status'), 'STARTED', 'while it goes on');
	wait_until($node, "SELECT count(*) = 4 $workers");
	sql($node, "DELETE FROM hold; CALL batch.wait('$job')");
	is(sql($node, 'SELECT count(*), count(DISTINCT id) FROM target'),
		'1000|1000', 'they come back, and each row is written once');
}

sql($node, <<'SQL');
SELECT batch.create_job('everything');
SELECT batch.add_step('everything', 'shared', batch.table_reader('source'), batch.table_writer('target'),
    chunk_size => 50, workers => 5, branch => 'a');
SELECT batch.add_step('everything', 'parted', batch.table_reader('source'), batch.table_writer('target'),
    grid_size => 5, workers => 5, branch => 'b');
SELECT batch.add_job_step('everything', 'child', 'paused', branch => 'c');
SQL

# Two processes are the launchers of batch and of logical replication.
foreach my $limit ('batch.max_workers = 1', "batch.max_workers = 4\nmax_worker_processes = 3")
{
	$node->append_conf('postgresql.conf', $limit);
	$node->restart;
	is(sql($node, <<'SQL'), '3000|1', 'with no slot for a helper, one worker does it all');
TRUNCATE target;
CALL batch.run('everything');
SELECT count(*), count(DISTINCT pid) FROM target;
SQL
}

done_testing();
