# The cases whose target is on other servers, which are started beside the main one.
#
# A case's "needs" names an extension.  Where that is not installed, the case is skipped.
package RemoteCases;

use strict;
use warnings FATAL => 'all';
use autodie;

use Cwd qw(getcwd);

use Input;
use Session;

sub run
{
	my @command = @_;

	system(@command) == 0 or die "\"@command\" failed\n";
	return;
}

# Returns the folder of its socket.
sub start
{
	my ($name, @settings) = @_;
	my $folder = getcwd() . "/$name";

	run('cp', '-a', '../template', $folder);
	open my $conf, '>>', "$folder/postgresql.conf";
	print $conf map { "$_\n" } "listen_addresses=''", "unix_socket_directories='$folder'",
	  @settings;
	close $conf;
	run('pg_ctl', 'start', '--silent', '-D', $folder, "--log=$folder/server.log");
	return $folder;
}

sub session_on
{
	my ($folder) = @_;
	local $ENV{PGHOST} = $folder;

	return Session->new('postgres');
}

# Gives the session the foreign server "other", which psql's shell knows as $OTHER.
sub with_postgres_fdw
{
	my ($session) = @_;
	my $folder = start('other');

	$session->query(<<~"SQL");
		\\setenv OTHER '$folder'
		CREATE EXTENSION postgres_fdw SCHEMA pg_catalog;
		CREATE SERVER other FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '$folder', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER other;
		SQL
	return $session;
}

# Returns a session on a coordinator that has two workers.
sub with_citus
{
	my @settings =
	  ("shared_preload_libraries='citus, batch'", 'citus.enable_statistics_collection=off');
	my ($coordinator, @workers) = map { start($_, @settings) } qw(coordinator first second);
	my $session = session_on($coordinator);

	# Citus puts views in the schema that is dropped after each turn.
	session_on($_)
	  ->query('CREATE EXTENSION citus; ALTER SCHEMA public RENAME TO views; CREATE SCHEMA public;')
	  for $coordinator, @workers;
	$session->query("SELECT citus_set_coordinator_host('$coordinator', $ENV{PGPORT});");
	$session->query("SELECT citus_add_node('$_', $ENV{PGPORT});") for @workers;
	$session->query('CREATE EXTENSION batch;');
	return $session;
}

# Returns the session in which to run the case, or nothing if it must be skipped.
sub session_for
{
	my ($case, $session) = @_;

	return
	  if !$session->query(
		"SELECT true FROM pg_available_extensions WHERE name = '$case->{needs}';");
	return $case->{needs} eq 'citus' ? with_citus() : with_postgres_fdw($session);
}

my %loading = (
	ours => "CALL batch.load('target', :'input', only_new => false);",
	peer => "COPY target FROM :'clean' (FORMAT csv, HEADER);",
	input => 'clean');
my $columns = $Input::columns =~ s/\s+/ /gr;

our @all = (
	{
		%loading,
		name => 'citus',
		needs => 'citus',
		work => 'CSV, distributed table',
		against => "Citus's COPY",
		target => 0.8,
		setup => "CREATE TABLE target ($columns); SELECT create_distributed_table('target', 'id');",
	},
	{
		%loading,
		name => 'foreign',
		needs => 'postgres_fdw',
		work => 'CSV, foreign table',
		against => 'COPY',
		target => 2,
		setup => <<~"SQL",
			\\! psql -Xqh "\$OTHER" -c 'SET client_min_messages = warning; DROP TABLE IF EXISTS target; CREATE TABLE target ($columns)' -c CHECKPOINT
			CREATE FOREIGN TABLE target ($columns) SERVER other;
			SQL
		rows => 200_000,
	});

1;
