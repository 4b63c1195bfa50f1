# Other servers for the TAP tests: foreign servers, and Citus.
package BatchCluster;

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Exporter qw(import);
use PostgreSQL::Test::Utils;

our @EXPORT = qw(start_foreign_server has_citus start_citus);

# A running node without batch, which the main node knows as the server of that name.
sub start_foreign_server
{
	my ($main, $name, $conf) = @_;
	my $node = new_node($name);

	$node->append_conf('postgresql.conf', "max_prepared_transactions = 20\n" . ($conf // ''));
	$node->start;
	sql($main, <<"SQL");
CREATE EXTENSION IF NOT EXISTS postgres_fdw;
CREATE SERVER $name FOREIGN DATA WRAPPER postgres_fdw
    OPTIONS (host '${\ $node->host}', port '${\ $node->port}', dbname 'postgres');
CREATE USER MAPPING FOR CURRENT_USER SERVER $name;
SQL
	return $node;
}

sub has_citus
{
	my ($folder) = run_command([ 'pg_config', '--sharedir' ]);

	return -e "$folder/extension/citus.control";
}

# Returns a coordinator and its two workers, which talk on loopback.
sub start_citus
{
	my @nodes = map { new_node($_) } qw(coordinator first second);

	foreach my $node (@nodes)
	{
		# Citus's own recovery of prepared transactions would hide the lack of ours.
		$node->append_conf('postgresql.conf', <<'CONF');
shared_preload_libraries = 'citus, batch'
listen_addresses = '127.0.0.1'
restart_after_crash = on
max_prepared_transactions = 50
max_connections = 50
max_worker_processes = 24
batch.max_workers = 8
wal_level = replica
max_wal_senders = 1
log_statement = none
citus.shard_count = 4
citus.recover_2pc_interval = -1
citus.enable_statistics_collection = off
CONF
		$node->start;
		sql($node, 'CREATE EXTENSION citus');
	}
	sql($nodes[0], "SELECT citus_set_coordinator_host('127.0.0.1', ${\ $nodes[0]->port})");
	sql($nodes[0], "SELECT citus_add_node('127.0.0.1', ${\ $_->port})") foreach @nodes[ 1, 2 ];
	sql($nodes[0], 'CREATE EXTENSION batch');
	return @nodes;
}

1;
