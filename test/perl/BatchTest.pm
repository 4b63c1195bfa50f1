# What the TAP tests share: a node that runs batch, and files for it to read.
package BatchTest;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;

our @EXPORT = qw(new_node start_node write_file sql_literal sql_error wait_until worker_pid);

# A UTF8 node that is not yet started and preloads nothing.  Options go to init().
sub new_node
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(%options,
		extra => [ '--no-locale', '--encoding=UTF8', @{ $options{extra} // [] } ]);
	return $node;
}

# A running node, with batch preloaded and created in the database postgres.  The option
# conf holds more lines for postgresql.conf; any other goes to init().
sub start_node
{
	my ($name, %options) = @_;
	my $conf = delete $options{conf} // '';
	my $node = new_node($name, %options);

	# Unlike core's tests, ours kill workers and expect the server to come back.
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = 'batch'\nrestart_after_crash = on\n$conf");
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION batch');
	return $node;
}

# Writes or replaces a file that the node can read, and returns its absolute path.
sub write_file
{
	my ($node, $name, $bytes) = @_;
	my $path = $node->basedir . "/$name";

	open my $file, '>:raw', $path or croak "could not create \"$path\": $!";
	print $file $bytes;
	close $file or croak "could not write \"$path\": $!";
	return $path;
}

sub sql_literal
{
	my ($text) = @_;

	return "'" . ($text =~ s/'/''/gr) . "'";
}

# The error that the SQL raises, with its SQLSTATE, detail and hint; empty if it raises none.
sub sql_error
{
	my ($node, $sql) = @_;
	my (undef, undef, $stderr) =
	  $node->psql('postgres', $sql, extra_params => ['--set=VERBOSITY=verbose']);

	return $stderr =~ /\b((?:ERROR|FATAL):.*)/s ? $1 : '';
}

# Waits for a query to return true, through a restart of the server if need be.
sub wait_until
{
	my ($node, $query) = @_;

	$node->poll_query_until('postgres', $query) or croak "timed out waiting for: $query";
	return;
}

# Waits for a worker to appear, and returns its process id.
sub worker_pid
{
	my ($node) = @_;
	my $query = "SELECT min(pid) FROM pg_stat_activity WHERE backend_type = 'batch worker'";

	wait_until($node, "SELECT ($query) IS NOT NULL");

	# An empty result would make a caller's kill() signal the whole process group.
	return $node->safe_psql('postgres', $query) || croak 'the worker has already exited';
}

1;
