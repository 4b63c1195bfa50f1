# A streaming standby, before and after its promotion.

use strict;
use warnings FATAL => 'all';

use BatchMidway;
use BatchTest;
use PostgreSQL::Test::Cluster;
use Test::More;

my $primary = start_node('primary', allows_streaming => 1, conf => <<"CONF");
$MIDWAY_CONF
shared_buffers = 16MB
max_connections = 20
CONF
my $folder = $primary->basedir;

sql($primary, "CREATE DATABASE $_") foreach qw(waiting federated);
sql($primary, 'CREATE EXTENSION batch', dbname => $_) foreach qw(waiting federated);
start_midway($primary);

# These are still queued at the failover, but the old primary may have gone on to run them.
sql($primary, 'ALTER SYSTEM SET batch.max_workers = 0; SELECT pg_reload_conf()');
wait_until($primary, "SELECT current_setting('batch.max_workers') = '0'");
sql($primary, <<"SQL", dbname => 'waiting');
CREATE TABLE target (id integer);
SELECT batch.create_job(name) FROM unnest('{local, program, mover, unbound, child, parent}'::text[]) name;
SELECT batch.add_tasklet('local', 's', 'INSERT INTO target VALUES (1)');
SELECT batch.add_step('program', 's', batch.csv_reader(program => '{echo, id}'), batch.table_writer('target'));
SELECT batch.add_step('mover', 's', batch.csv_reader('$folder/*.new', move_to => '$folder/old'),
                      batch.table_writer('target'));
SELECT batch.add_tasklet('unbound', 's', 'VACUUM target', transaction => false);
SELECT batch.add_step('child', 's', batch.table_reader('target'), batch.csv_writer('$folder/child.csv'));
SELECT batch.add_tasklet('parent', 'first', 'INSERT INTO target VALUES (2)');
SELECT batch.add_job_step('parent', 'second', 'child');
SELECT batch.start(name) FROM unnest('{local, program, mover, unbound, parent}'::text[]) name;
SQL
sql($primary, <<'SQL', dbname => 'federated');
CREATE FOREIGN DATA WRAPPER wrapper;
CREATE SERVER elsewhere FOREIGN DATA WRAPPER wrapper;
CREATE FOREIGN TABLE remote (id integer) SERVER elsewhere;
SELECT batch.create_job('opaque');
SELECT batch.add_tasklet('opaque', 's', 'SELECT 1');
SELECT batch.start('opaque');
SQL

$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
sql($standby, 'ALTER SYSTEM RESET batch.max_workers; SELECT pg_reload_conf()');
$primary->wait_for_catchup($standby);

my $history = <<'SQL';
SELECT job_name, status, start_time, read_count, write_count FROM batch.history ORDER BY 1;
SELECT * FROM batch.step_execution ORDER BY 1;
SELECT * FROM batch.skipped_item ORDER BY 1;
SQL
is(sql($standby, $history), sql($primary, $history), 'a standby has the history');
is(sql_error($standby, <<'SQL'), '', 'and every view can be read there');
SELECT format('TABLE batch.%I', viewname) FROM pg_views WHERE schemaname = 'batch' \gexec
SQL

like(sql_error($standby, $_), qr/^ERROR:  25006/, "a standby refuses $_")
  foreach "SELECT batch.start('dml')", "CALL batch.run('dml')", "SELECT batch.test_run('dml')",
  "SELECT batch.stop('dml')", "SELECT batch.restart('dml')", "SELECT batch.abandon('dml')",
  "CALL batch.in_chunks('DELETE FROM number')", "SELECT batch.create_job('new')",
  "SELECT batch.drop_job('dml')";
is(sql($standby, "SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'batch%'"),
	0, 'and runs none of our processes');

# The primary does more, which the standby never hears of: each job gets to 60 items.
$standby->stop;
sql($primary, <<'SQL');
SELECT replace(pg_get_functiondef('is_held'::regproc), '30', '60') \gexec
SQL
wait_until($primary, 'SELECT bool_and(read_count + skip_count >= 60) FROM batch.history');
$primary->stop('immediate');

$standby->start;
$standby->promote;
release_brake($standby);
check_results($standby, 'after promotion', except => [qw(export unlogged)]);
is(join(',', unfinished_jobs($standby)), 'export,unlogged', 'two jobs have not resumed');
like(
	latest($standby, 'unlogged', 'detail'),
	qr/unlogged table/,
	'one has lost the rows of its unlogged table');
like(
	latest($standby, 'export', 'status, message, detail'),
	qr/^FAILED\|.*failover.*\|Step "s" of job "export" writes a file/,
	'the other writes a file');
ok(!-e "$folder/out.csv", 'which it has not published');

sql($standby, "SELECT batch.restart('export')");
check_results($standby, 'on request', except => ['unlogged']);

wait_until_idle($standby, dbname => $_) foreach qw(waiting federated);
is(sql($standby, <<'SQL', dbname => 'waiting'), <<'END' =~ s/\n$//r, 'so it is with queued jobs');
SELECT job_name, status, split_part(detail, ',', 1) FROM batch.history ORDER BY 1
SQL
local|COMPLETED|
mover|FAILED|Step "s" of job "mover" moves files
parent|FAILED|Step "s" of job "child" writes a file
program|FAILED|Step "s" of job "program" runs a program
unbound|FAILED|Step "s" of job "unbound" has transaction => false
END
is(sql($standby, 'TABLE target', dbname => 'waiting'), 1, 'those that wait have done nothing');
like(
	latest($standby, 'opaque', 'status, detail', dbname => 'federated'),
	qr/^FAILED\|Its SQL may write to other servers/,
	'with a foreign table, no job is known to be local');

# A plain crash on the new timeline is no failover.
sql($standby, <<'SQL');
UPDATE brake SET is_on = true;
SELECT batch.add_step('export', 's', batch.table_reader('number'),
                      batch.csv_writer((SELECT path FROM brake), if_exists => 'replace'),
                      chunk_size => 10, pause_when => 'is_held()', replace => true);
SELECT batch.start('export');
SQL
wait_until($standby, "SELECT bool_or(read_count = 30) FROM batch.history WHERE status = 'STARTED'");
$standby->stop('immediate');
$standby->start;
release_brake($standby);
is(wait_for_end($standby, 'export'), 'COMPLETED', 'after a later crash, it resumes by itself');

done_testing();
