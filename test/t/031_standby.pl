# max_replication_lag, with a real standby and an owner who cannot see pg_stat_replication.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use PostgreSQL::Test::Cluster;
use Test::More;

my $primary = start_node('primary', allows_streaming => 1);

sql($primary, <<'SQL');
CREATE ROLE clerk LOGIN;
GRANT USAGE ON SCHEMA batch TO clerk;
CREATE TABLE account AS SELECT id, 0 AS visits FROM generate_series(1, 1000) id;
ALTER TABLE account ADD PRIMARY KEY (id), OWNER TO clerk;
SQL
$primary->backup('base');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

sub delay_replay
{
	my ($delay) = @_;

	sql($standby, "ALTER SYSTEM SET recovery_min_apply_delay = '$delay'; SELECT pg_reload_conf()");
	return;
}

# Its pace makes it outlast the allowed lag.
sub start_until_paused
{
	my $offset = -s $primary->logfile;

	sql($primary, "SELECT batch.start('visit')", user => 'clerk');
	$primary->wait_for_log(qr/pauses while a standby is further behind/, $offset);
	return sql($primary, 'SELECT sum(visits) FROM account');
}

sql($primary, <<'SQL', user => 'clerk');
SELECT batch.create_job('visit');
SELECT batch.add_dml_step('visit', 'visit', 'UPDATE account SET visits = visits + 1',
    chunk_size => 50, max_rows_per_second => 1000, max_replication_lag => '200 ms');
SQL
sql($primary, 'ALTER ROLE clerk SET log_min_messages = notice');
$primary->wait_for_catchup($standby);
is(sql($primary, 'SELECT count(*), count(replay_lsn) FROM pg_stat_replication', user => 'clerk'),
	'1|0', 'the owner cannot see how far the standby is');

delay_replay('1h');
my $done = start_until_paused();
cmp_ok($done, '<', 1000, 'delayed replay pauses the job');
is(sql($primary, <<'SQL'), "$done|STARTED|t", 'which stays so, and holds no snapshot');
SELECT FROM pg_sleep(0.5) \gset
SELECT (SELECT sum(visits) FROM account), status, backend_xmin IS NULL AND xact_start IS NULL
FROM batch.history, pg_stat_activity WHERE backend_type = 'batch worker'
SQL

delay_replay('0');
is(wait_for_end($primary, 'visit'), 'COMPLETED', 'it goes on when the standby catches up');
$primary->wait_for_catchup($standby);
is(sql($standby, 'SELECT min(visits), max(visits) FROM account'), '1|1', 'and does every row once');

sql($standby, 'SELECT pg_wal_replay_pause()');
cmp_ok(start_until_paused(), '<', 2000, 'paused replay pauses it too');
$standby->stop;
is(wait_for_end($primary, 'visit'), 'COMPLETED', 'a standby that is gone does not');

done_testing();
