# A name that is taken between the look and the rename is not overwritten.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../torture";

use BatchTest;
use PostgreSQL::Test::Utils;
use Server;
use Test::More;

my $server = Server->new;
my $folder = $server->node->basedir;

sub start_export
{
	my ($job, $name) = @_;

	sql($server->node, <<"SQL");
SELECT batch.create_job('$job', settings => '{lock_timeout=0}');
SELECT batch.add_step('$job', 'write', batch.query_reader('SELECT ''$job'' AS job'),
	batch.csv_writer('$folder/$name', header => false));
SELECT batch.start('$job');
SQL
	return;
}

sub hold_at_rename
{
	while (my $point = $server->next_point($PostgreSQL::Test::Utils::timeout_default))
	{
		return $point if $point->{name} eq 'rename';
		$server->answer($point);
	}
	die "no worker has come to a rename\n";
}

# Returns the query's first result that is not empty.
sub await
{
	my ($query) = @_;

	for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default)
	{
		my $result = $server->query($query);

		return $result if $result ne '';
		$server->pass_points(0.01);
	}
	die "timed out waiting for: $query\n";
}

sub outcome
{
	my ($job) = @_;

	return await("SELECT concat_ws(' ', status, sqlstate) FROM batch.job_execution "
		  . "WHERE job_name = '$job' AND end_time IS NOT NULL");
}

start_export('first', 'a.csv');
my $point = hold_at_rename();

start_export('second', 'a.csv');
await(<<'SQL');
SELECT 1 FROM pg_locks WHERE NOT granted
UNION SELECT 1 FROM batch.job_execution WHERE end_time IS NOT NULL
SQL
$server->answer($point);
is(outcome('first'), 'COMPLETED', 'of two jobs with one name, the first to publish wins');
is(outcome('second'), 'FAILED 58P02', 'the other fails');
is(slurp_file("$folder/a.csv"), "first\n", 'and leaves the file alone');

SKIP:
{
	skip 'only Linux can rename without replacing', 2 if $^O ne 'linux';

	start_export('third', 'b.csv');
	$point = hold_at_rename();
	append_to_file("$folder/b.csv", 'foreign');
	$server->answer($point);
	is(outcome('third'), 'FAILED 58P02', 'a job also yields to another program');
	is(slurp_file("$folder/b.csv"), 'foreign', 'whose file stays');
}
$server->disconnect;

done_testing();
