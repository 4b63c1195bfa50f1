# A load that is interrupted again and again ends exactly as an undisturbed one.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Test::More;
use Time::HiRes qw(usleep);

my $RECORDS = 30_000;

seed_random();
my $node = start_node('main');

# Every kind of outcome, with records that span lines.  Multiples of 100 are good, for the gates.
sub record
{
	my ($id) = @_;
	my $dice = $id % 100 == 0 ? -1 : int rand 400;

	return "$id,ten,unreadable" if $dice == 0;
	return "$id,1" if $dice == 1;
	return "$id,-1,fails the check" if $dice == 2;
	return "$id,0,fails the processor" if $dice == 3;
	return "$id,5000,fails the constraint" if $dice == 4;
	return ($id - $id % 100) . ',1,duplicate' if $dice == 5 && $id > 100;
	return "$id,7,filtered" if $dice == 6;
	return qq{$id,1,"two\nlines, ""quoted"""} if $dice > 380;
	return "$id," . (8 + int rand 900) . ",payment $id";
}

# Two files, so that the step also has to find the right one again.
my @records = map { record($_) } 1 .. $RECORDS;
write_csv($node, 'in/1.csv', 'id,amount,note', splice @records, 0, $RECORDS / 2);
write_csv($node, 'in/2.csv', 'id,amount,note', @records);

sub define_job
{
	my ($job, $chunk_size) = @_;

	sql($node, <<"SQL");
CREATE TABLE $job (position bigint GENERATED ALWAYS AS IDENTITY, id integer PRIMARY KEY,
                   amount integer CHECK (amount < 1000), share integer, note text);
CREATE TABLE ${job}_log (event text);
SELECT batch.create_job('$job', settings => '{lock_timeout=0}');
SELECT batch.add_tasklet('$job', 'before', \$\$INSERT INTO ${job}_log VALUES ('before')\$\$);
SELECT batch.add_step('$job', 'load',
    batch.csv_reader('${\ $node->basedir}/in/*.csv', 'id integer, amount integer, note text'),
    batch.table_writer('$job'), checks => '{amount >= 0}',
    processor => 'SELECT *, 1000 / amount AS share FROM items WHERE amount <> 7',
    skip_limit => 1000, chunk_size => $chunk_size);
SELECT batch.add_tasklet('$job', 'after', 'INSERT INTO ${job}_log SELECT count(*) FROM $job');
SQL
	return;
}

sub result_of
{
	my ($job) = @_;

	return {
		rows => sql($node, <<"SQL"),
SELECT count(*), md5(string_agg((id, amount, share, note)::text, '' ORDER BY position)) FROM $job
SQL
		counters => sql($node, <<"SQL"),
SELECT sum(read_count), sum(write_count), sum(filter_count),
       sum(read_skip_count), sum(process_skip_count), sum(write_skip_count)
FROM batch.step_execution WHERE job_name = '$job' AND step_name = 'load'
SQL
		skipped => [ split /\n/, sql($node, <<"SQL") ],
SELECT source, line, phase, raw, item, column_name, sqlstate, fatal, replayed_by
FROM batch.skipped_item WHERE job_name = '$job' ORDER BY id
SQL
		tasklets => sql($node, "SELECT event FROM ${job}_log ORDER BY event"),
	};
}

define_job('undisturbed', 'NULL');
sql($node, "CALL batch.run('undisturbed')");
my $expected = result_of('undisturbed');
my ($read, $written, $filtered, @skips) = split /\|/, $expected->{counters};
is(scalar(grep { $_ > 0 } $filtered, @skips), 4, 'the input is filtered, and fails in every phase');
is($read + $skips[0], $RECORDS, 'every record is read');
is($written + $filtered + @{ $expected->{skipped} }, $RECORDS, 'and accounted for');

my %interrupt = (
	kill => sub { kill_worker($node, shift) },
	immediate => sub { $node->stop('immediate'); $node->start },
	fast => sub { $node->stop('fast'); $node->start },);

# Each interruption comes a random moment after one gate opens, and the next keeps it in mid-load.
sub test_interruptions
{
	my ($job, $chunk_size, @ways) = @_;
	my $stride = int($RECORDS / 100 / (@ways + 2));
	my @gates = map { 100 * ($_ * $stride + int rand $stride / 2) } 1 .. @ways + 1;

	define_job($job, $chunk_size);
	close_gate($node, $job, $_) foreach @gates;
	sql($node, "SELECT batch.start('$job')");
	foreach my $way (@ways)
	{
		my $gate = shift @gates;
		my $pid = worker_at_gate($node, $job, $gate);

		open_gate($node, $job, $gate);
		usleep(rand 10_000);
		$interrupt{$way}->($pid);
	}
	worker_at_gate($node, $job, $gates[0]);
	open_gate($node, $job, $gates[0]);

	is(wait_for_end($node, $job), 'COMPLETED', "$job: resumes by itself");
	is(sql($node, <<"SQL"), @ways . '|1', "$job: each interruption hit the load, of one instance");
SELECT count(*) FILTER (WHERE (status, failed_step, sqlstate) = ('FAILED', 'load', '57P02')),
       count(DISTINCT job_instance_id)
FROM batch.history WHERE job_name = '$job'
SQL
	is_deeply(result_of($job), $expected, "$job: equals the undisturbed run");
	return;
}

test_interruptions('killed', 'NULL', ('kill') x 5);
test_interruptions('killed_small_chunks', 13, ('kill') x 5);
test_interruptions('stopped_immediately', 250, ('immediate') x 3);
test_interruptions('stopped_fast', 250, ('fast') x 3);
test_interruptions('mixed', 'NULL', qw(fast kill immediate kill));

# A crash may now lose chunks that had committed, but only together with their checkpoint.
sql($node, 'ALTER DATABASE postgres SET synchronous_commit = off');
test_interruptions('asynchronous', 50, qw(kill immediate kill));

done_testing();
