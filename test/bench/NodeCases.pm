# The cases of steps with nodes.  Two more databases of the one server stand in for those.
#
# A case with "manager" measures the manager's processor time, for each of the things that it names
# and that its SQL "count" counts.
package NodeCases;

use strict;
use warnings FATAL => 'all';

use Input;

# The view "target" has the rows of both nodes.  Tasklets around the step note the time.
sub setup
{
	my ($step) = @_;
	my $setup = "\\set home :DBNAME\nCREATE EXTENSION postgres_fdw;\n";

	$setup .= <<~"SQL" for qw(east west);
		DROP DATABASE IF EXISTS $_ (FORCE);
		CREATE DATABASE $_;
		CREATE SERVER $_ FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host :'HOST', port :'PORT', dbname '$_', fetch_size '10000');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $_;
		CREATE FOREIGN TABLE $_ ($Input::columns) SERVER $_ OPTIONS (table_name 'target');
		\\connect $_
		CREATE EXTENSION batch;
		CREATE TABLE target ($Input::columns);
		\\connect :home
		SQL
	return $setup . <<~"SQL";
		CREATE VIEW target AS TABLE east UNION ALL TABLE west;
		CREATE TABLE tick (nanoseconds bigint);
		\\set tick 'INSERT INTO tick SELECT split_part(pg_read_file(''/proc/self/schedstat''), '' '', 1)::bigint'
		SELECT batch.create_job(job, replace => true), batch.add_tasklet(job, 'before', :'tick'),
		       batch.$step, nodes => nodes::text[]), batch.add_tasklet(job, 'after', :'tick')
		FROM (VALUES ('one', '{east}'), ('two', '{east,west}')) jobs (job, nodes);
		SQL
}

sub loading
{
	my ($options) = @_;

	return (
		input => 'clean',
		ours => "CALL batch.run('two');",
		setup => setup(
				"add_step(job, 'work', batch.csv_reader(:'input', only_new => false),"
			  . " batch.table_writer('target')$options"));
}

our @all = (
	{
		loading(
				", processor => 'SELECT id, account_id, quantity, amount, created_at, reference,"
			  . " currency, description, md5(repeat(description, 1000)) AS note FROM items'"),
		name => 'nodes',
		work => 'costly processor, nodes',
		against => 'one node',
		target => 1.7,
		peer => "CALL batch.run('one');",
		rows => 100_000,
	},
	{ loading(''), name => 'node_row', manager => 'row', rows => 200_000, count => ':rows' },
	{
		loading(', chunk_size => 1'),
		name => 'node_chunk',
		manager => 'chunk',
		rows => 200,
		count => ':rows'
	},
	{
		name => 'node_part',
		manager => 'partition',
		count => 200,
		ours => "CALL batch.run('two');",
		setup => setup("add_tasklet(job, 'work', 'SELECT', grid_size => 200"),
	});

1;
