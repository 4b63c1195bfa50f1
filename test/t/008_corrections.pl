# Fix the file and go on: what was not written may change, and nothing else.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Carp qw(croak);
use List::Util qw(shuffle);
use Test::More;

seed_random();
my $node = start_node('main');

# A record is good if it is a number from 1 to 9999.  Text fails to be read, a negative number
# fails the check, and a larger one the constraint.  With no key, a row written twice shows.
sub is_good
{
	my ($record) = @_;

	return $record =~ /^[1-9]\d{0,3}$/;
}

sub good
{
	my (@records) = @_;

	return grep { is_good($_) } @records;
}

sub bad
{
	my (@records) = @_;

	return grep { !is_good($_) } @records;
}

sub path_of
{
	my ($job) = @_;

	return $node->basedir . "/$job.csv";
}

sub put
{
	my ($job, @records) = @_;

	return write_csv($node, "$job.csv", 'id', @records);
}

sub define_job
{
	my ($job, $step, %options) = @_;

	sql($node, <<"SQL");
CREATE TABLE IF NOT EXISTS $job (position integer GENERATED ALWAYS AS IDENTITY,
                                 id integer CHECK (id < 10000))
SQL
	define_load(
		$node, $job, $options{path} // path_of($job),
		reader => $options{reader},
		step => "checks => '{id > 0}', $step");
	return;
}

sub run_job
{
	my ($job) = @_;

	return sql_error($node, "CALL batch.run('$job')");
}

# The rows in the order written, and the skipped records that still stand, sorted.
sub state_of
{
	my ($job) = @_;
	my ($rows, $skipped) = split /\|/, sql($node, <<"SQL"), -1;
SELECT (SELECT string_agg(id::text, ' ' ORDER BY position) FROM $job), string_agg(raw, ' ')
FROM batch.skipped_item WHERE job_name = '$job' AND NOT fatal AND replayed_by IS NULL
SQL

	return { rows => [ split ' ', $rows ], skipped => [ sort split ' ', $skipped ] };
}

# The state once a whole file is read: the earlier rows stay, and the others follow in order.
sub oracle
{
	my ($earlier_rows, @records) = @_;
	my %is_written = map { $_ => 1 } @$earlier_rows;

	return {
		rows => [ @$earlier_rows, grep { !$is_written{$_} } good(@records) ],
		skipped => [ sort(bad(@records)) ],
	};
}

my @cases = (
	[ edited => '1 x 3 -4 5 10006 7', '1 2 3 4 5 6 7' ],
	[ one_of_several => '1 x 3 y 5 z 7', '1 x 3 4 5 z 7' ],
	[ still_bad => '1 x 3', '1 y 3' ],
	[ deleted => '1 x 3 y 5', '1 3 y 5' ],
	[ split_up => '1 2,3,4 5 x 7', '1 2 3 4 5 x 7' ],
	[ joined => '1 x y 4 z 6', '1 2 4 z 6' ],
	[ first_edited => 'x 2 3', '1 2 3' ],
	[ first_deleted => 'x y 3', 'y 3' ],
	[ last_edited => '1 2 x', '1 2 3' ],
	[ last_deleted => '1 2 x', '1 2' ],
	[ adjacent => '1 x y z 5', '1 2 y 4 5' ],
	[ adjacent_at_end => '1 x y z', '1 2 y 4' ],
	[ identical => '1 x x x 5 x 7', '1 x 3 x 5 6 7' ],
	[
		long_run => join(' ', 1, map({ "x$_" } 1 .. 200), 3),
		join(' ', 1, 2, map({ "x$_" } 150 .. 200), 3)
	],
	[ long_run_at_end => join(' ', 1, map { "x$_" } 1 .. 200), join(' ', 1, 101 .. 250, 'x200') ],
	[ unclosed_quote => '1 "2 3 x 5', '1 2 3 x 5' ],
	[ line_ends => '1 x 3 y 5', '1 2 3 y 5', "\r\n" ],);

foreach my $case (@cases)
{
	my ($name, $old, $new, $line_end) = @$case;
	my @old = split ' ', $old;
	my @new = split ' ', $new;
	my $limit = 'skip_limit => ' . bad(@old);

	# A restart, after one bad record too many
	my $job = "restart_$name";
	put($job, @old, 90, 'fatal', 92);
	define_job($job, $limit);
	like(run_job($job), qr/"fatal"/, "$job: fails");
	write_file($node, "$job.csv", join $line_end // "\n", 'id', @new, 90, 91, 92);
	is(run_job($job), '', "$job: resumes");
	is_deeply(state_of($job), oracle([ good(@old), 90 ], @new, 91, 92), "$job: result");

	# A new instance, after the file has been loaded
	$job = "only_new_$name";
	put($job, @old);
	define_job($job, $limit, reader => 'only_new => true');
	run_job($job);
	write_file($node, "$job.csv", join $line_end // "\n", 'id', @new);
	is(run_job($job) . run_job($job), '', "$job: is continued, and then left out");
	is_deeply(state_of($job), oracle([ good(@old) ], @new), "$job: result");
}

{
	put('refund', qw(1 x 3 y 5 z 7));
	define_job('refund', 'skip_limit => 2');
	like(run_job('refund'), qr/"z".*skip_limit of 2/s, 'the third bad record fails the step');
	like(run_job('refund'), qr/"z".*skip_limit of 2/s, 'a restart has no new budget');

	put('refund', qw(1 2 3 y 5 z 7));
	is(run_job('refund'), '', 'a corrected record gives its skip back');
	is(sql($node, <<'SQL'), "x|3|t\ny|5|\nz|7|", 'its item names the execution that read it again');
SELECT raw, line, replayed_by = batch.last_execution('refund') FROM batch.skipped_item
WHERE job_name = 'refund' AND NOT fatal ORDER BY id
SQL
}

{
	# Here a skipped record has the same text as a written one.
	put('repeated', qw(1 2 2 2 3 1 4 4));
	define_job('repeated', 'skip_limit => 3');
	sql($node, 'ALTER TABLE repeated ADD PRIMARY KEY (id)');
	like(run_job('repeated'), qr/duplicate key.*line 9/s, 'repeated lines fail a step');
	put('repeated', qw(1 2 2 3 5 4 4));
	run_job('repeated');
	is_deeply(
		state_of('repeated'),
		{ rows => [ 1 .. 5 ], skipped => [ 2, 4 ] },
		'and can be deleted or edited');
}

{
	put('renumbered', qw(1 x y 4 z));
	define_job('renumbered', 'skip_limit => 2');
	run_job('renumbered');
	put('renumbered', qw(1 4 a b 5 c));
	like(run_job('renumbered'), qr/"c".*line 7/s, 'lines are counted in the file as it is now');
}

{
	my @records = qw(1 2 x 4 5 fatal 7);
	my $changed = qr/55000: cannot continue reading file ".*refused\.csv"\nDETAIL: .*written/;

	put('refused', @records);
	define_job('refused', 'skip_limit => 1');
	run_job('refused');
	my $before = state_of('refused');

	foreach my $case (
		[ 'a written record is edited', qw(1 9 x 4 5 6 7) ],
		[ 'the one after a skipped record is edited', qw(1 2 3 9 5 6 7) ],
		[ 'the last written record is edited', qw(1 2 3 4 9 6 7) ],
		[ 'a written record is deleted', qw(2 x 4 5 6 7) ],
		[ 'a record is put among written ones', qw(1 9 2 x 4 5 6 7) ],
		[ 'a written record changes places with an unread one', qw(1 7 x 4 5 6 2) ],
		[ 'the file is cut short', qw(1 2 x 4) ],
		['only the header is left'])
	{
		my ($name, @edited) = @$case;

		put('refused', @edited);
		like(run_job('refused'), $changed, "refused: $name");
	}

	write_file($node, 'refused.csv', '');
	like(run_job('refused'), $changed, 'refused: the file is empty');

	unlink path_of('refused') or croak "could not remove the file: $!";
	define_job('refused', 'skip_limit => 1', reader => "if_missing => 'skip'");
	like(run_job('refused'), qr/is gone, but was only partly read/, 'refused: the file is gone');

	define_job('refused', 'skip_limit => 1', path => put('copy', @records));
	like(run_job('refused'), qr/another source.*refused\.csv.*copy\.csv/s, 'refused: another path');

	is_deeply(state_of('refused'), $before, 'the refusals changed nothing');
	put('refused', 1 .. 7);
	define_job('refused', 'skip_limit => 1');
	run_job('refused');
	is_deeply(state_of('refused'), oracle($before->{rows}, 1 .. 7), 'and the step can go on');
}

{
	sql($node, 'CREATE TABLE pair (a integer, b integer)');
	define_load($node, 'pair', write_csv($node, 'pair.csv', 'a,b', '1,2', 'x,4'));
	run_job('pair');
	write_csv($node, 'pair.csv', 'b,a', '1,2', '3,4');
	like(
		run_job('pair'),
		qr/cannot continue.*\nDETAIL: .*header/,
		'refused: the header has changed');

	sql($node, "DELETE FROM pair; SELECT batch.forget_file('pair', '${\ path_of('pair')}')");
	run_job('pair');
	is(sql($node, 'TABLE pair ORDER BY a'),
		"2|1\n4|3", 'following the hint reads it from its start');
}

{
	my $pattern = $node->basedir . '/several_*.csv';

	put('several_1', qw(1 x 3));
	put('several_2', qw(4 y 6));
	define_job('several', 'skip_limit => 1', path => $pattern);
	run_job('several');
	put('several_1', 1 .. 3);
	is(run_job('several'), '', 'a correction in a finished file makes room for a skip in the next');
	is_deeply(state_of('several'), oracle([ 1, 3, 4 ], 1 .. 4, 'y', 6), 'and is loaded');

	put('earlier_2', qw(4 x 6 y));
	define_job('earlier', 'skip_limit => 1', path => $pattern =~ s/several_/earlier_/r);
	run_job('earlier');
	put('earlier_2', 4 .. 7);
	put('earlier_1', 1);
	run_job('earlier');
	is_deeply(state_of('earlier'), oracle([ 4, 6 ], 1, 4 .. 7), 'so is a file that came meanwhile');
}

{
	put('crashed', qw(1 a 3 b c 6 d 8 e 10 fatal 12));
	define_job('crashed', "skip_limit => 5, chunk_size => 1, settings => '{lock_timeout=0}'");
	sql($node, 'ALTER TABLE crashed ADD PRIMARY KEY (id)');
	run_job('crashed');

	my @corrected = qw(1 2 3 4 41 5 6 d 8 9 10 f 12);
	put('crashed', @corrected);
	close_gate($node, 'crashed', $_) foreach 2, 41, 9;
	sql($node, "SELECT batch.restart('crashed')");
	foreach my $gate (2, 41, 9)
	{
		kill_worker($node, worker_at_gate($node, 'crashed', $gate));
		open_gate($node, 'crashed', $gate);
	}
	is(wait_for_end($node, 'crashed'), 'COMPLETED', 'crashes while corrections are being read');
	is_deeply(state_of('crashed'), oracle([ 1, 3, 6, 8, 10 ], @corrected), 'lose and repeat none');
}

my @unused;

# Some bad records are identical, as in real files.
sub random_records
{
	my ($count, $bad_share) = @_;

	return
	  map { rand() >= $bad_share ? $_ : ("x$_", -$_, 10000 + $_, "$_,0", 'junk')[ rand 5 ] }
	  splice @unused, 0, $count;
}

# Edits, deletes or splits some bad records; neighbours thereby join.  The file may also grow.
sub edit_randomly
{
	my (@records) = @_;

	return ((map { is_good($_) || rand() < 0.5 ? $_ : random_records(int rand 3, 0.25) } @records),
		random_records(int rand 3, 0.25));
}

# Runs the job on the records.  Returns its rows, or nothing if it departs from the oracle.
sub run_against_oracle
{
	my ($job, $limit, $rows, @records) = @_;
	my $line_end = ("\n", "\r\n", "\r")[ rand 3 ];

	write_file($node, "$job.csv",
		join($line_end, 'id', @records) . (rand() < 0.5 ? $line_end : ''));
	my $error = run_job($job);
	my $state = state_of($job);
	my $expected = oracle($rows, @records);
	my $name = "$job: @records";

	if (bad(@records) <= $limit)
	{
		return is($error, '', $name) && is_deeply($state, $expected, $name) ? $state->{rows} : ();
	}

	# How much of the failing chunk is kept depends on its size.
	splice @{ $expected->{rows} }, scalar @{ $state->{rows} };
	return like($error, qr/exceed the step's skip_limit/, $name)
	  && is_deeply($state->{rows}, $expected->{rows}, $name) ? $state->{rows} : ();
}

foreach my $number (1 .. 30)
{
	my $job = "random_$number";
	my $only_new = $number % 2;
	my $limit = $only_new ? 1000 : 2 + int rand 8;
	my $chunk_size = (1, 2, 5, 'NULL')[ rand 4 ];

	@unused = shuffle(1 .. 9999);
	my @records = random_records(40, 0.2 + rand 0.5);
	my $rows = [];

	define_job(
		$job,
		"skip_limit => $limit, chunk_size => $chunk_size",
		reader => $only_new ? 'only_new => true' : undef);
	for (my $round = 1; $rows = run_against_oracle($job, $limit, $rows, @records); $round++)
	{
		last if $only_new ? $round == 4 : bad(@records) <= $limit;
		@records = edit_randomly(@records);
	}
}

done_testing();
