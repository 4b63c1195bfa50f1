# Steps that run in several processes, of which any one is killed, terminated or cancelled.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Test::More;
use Time::HiRes qw(sleep);

my $node = start_node('main', conf => "max_worker_processes = 32\nbatch.max_workers = 28");
my $rows = 6000;

seed_random();

# One in a hundred is bad, and some repeat a key.  No key that ends in 0 is touched, for the gates.
sub record
{
	my ($number) = @_;
	my $chance = $number % 10 == 0 ? 1 : rand;
	my $id = $chance < 0.03 ? 10 * int(rand($number / 10)) + 1 : $number;
	my $value = $chance >= 0.03 && $chance < 0.04 ? 'n/a' : $number;
	my $note = rand() < 0.2 ? "-1,2,looks like a record\n" x (1 + rand 40) : 'wide ' x 130;

	return qq{$id,$value,"$note"};
}

my @records = map { record($_) } 1 .. $rows;
my $whole = write_csv($node, 'whole.csv', 'id,n,note', @records);
my $parts = $node->basedir . '/part_*.csv';

write_csv($node, "part_$_.csv", 'id,n,note', @records[ $_ * 1200 .. $_ * 1200 + 1199 ]) for 0 .. 4;

sub loading
{
	my ($path, $options, $conflict) = @_;

	return "add_step('\@', 'load', batch.csv_reader('$path'), skip_limit => 1000, "
	  . "writer => batch.table_writer('\@', on_conflict => '$conflict'), $options)";
}

# Each kind is a step with %d for its workers.
my %kinds = (
	adaptive => loading($whole, 'workers => %d', 'error'),
	fixed => loading($parts, 'workers => %d, chunk_size => 30', 'error'),
	upsert => loading($whole, 'workers => %d, chunk_size => 30', 'update'));

sub define
{
	my ($job, $step) = @_;

	sql($node, <<"SQL" =~ s/@/$job/gr);
CREATE TABLE \@ (id integer PRIMARY KEY, n integer, note text);
SELECT batch.create_job('\@', settings => '{lock_timeout=0}');
SELECT batch.$step;
SQL
	return;
}

sub result
{
	my ($job) = @_;

	return sql($node, <<"SQL");
SELECT count(*), sum(hash_record(t)) FROM $job t;
SELECT sum(read_count), sum(write_count), sum(filter_count), sum(skip_count)
FROM batch.history WHERE job_name = '$job';
SELECT md5(string_agg(concat_ws(' ', source, line, phase, raw), ' ' ORDER BY source, line))
FROM batch.skipped_item WHERE job_name = '$job';
SQL
}

# Waits until the job has so many processes, and returns their ids with the leader's first.
sub processes
{
	my ($job, $count) = @_;
	my $from = qq{FROM pg_stat_activity WHERE query LIKE 'batch: job "$job"%'};

	wait_until($node, "SELECT count(*) = $count $from");
	return split /\n/, sql($node, "SELECT pid $from ORDER BY backend_start");
}

# The first gate holds the job until all its processes are there, and the second keeps it from ending.
sub start_with_gates
{
	my ($job) = @_;
	my @gates = (10 * (15 + int rand 45), 10 * (180 + int rand 60));

	close_gate($node, $job, $_) for @gates;
	sql($node, "SELECT batch.start('$job')");
	return \@gates;
}

my %expected;

foreach my $kind (sort keys %kinds)
{
	define($kind, sprintf $kinds{$kind}, 1);
	sql($node, "CALL batch.run('$kind')");
	$expected{$kind} = result($kind);
}

# SIGKILL takes the whole server down, so one does for all the jobs.
foreach my $round (1, 2)
{
	my (%gates, @pids);

	foreach my $kind (sort keys %kinds)
	{
		define("${kind}_${round}_$_", sprintf $kinds{$kind}, $_) for 2, 5;
	}
	$gates{$_} = start_with_gates($_)
	  for map { ("${_}_${round}_2", "${_}_${round}_5") } sort keys %kinds;
	push @pids, processes($_, substr $_, -1) for sort keys %gates;
	sql($node, join '', map { "ROLLBACK PREPARED '$_ $gates{$_}[0]';" } sort keys %gates);
	sleep rand 0.05;
	kill_worker($node, $pids[ rand @pids ]);
	open_gate($node, $_, $gates{$_}[1]) for keys %gates;

	foreach my $job (sort keys %gates)
	{
		is(wait_for_end($node, $job), 'COMPLETED', "$job resumes after a crash");
		is(result($job), $expected{ $job =~ s/_.*//r }, 'with the result of one worker');
	}
}

foreach my $signal (qw(terminate cancel))
{
	foreach my $victim (qw(leader helper))
	{
		my $kind = (sort keys %kinds)[ rand keys %kinds ];
		my $job = "${kind}_${signal}_$victim";

		define($job, sprintf $kinds{$kind}, 5);

		my ($first, $second) = @{ start_with_gates($job) };
		my $pid = (processes($job, 5))[ $victim eq 'leader' ? 0 : 1 + rand 4 ];

		sql($node,
			"ROLLBACK PREPARED '$job $first'; SELECT pg_sleep(${\ rand 0.02}), pg_${signal}_backend($pid)"
		);
		is(wait_for_end($node, $job), 'STOPPED', "$job stops");
		processes($job, 0);
		open_gate($node, $job, $second);
		sql($node, "CALL batch.wait(batch.restart('$job'))");
		is(result($job), $expected{$kind}, 'and a restart gives the result of one worker');
	}
}

# Partitions, branches and a child job, all at once
sql($node, <<'SQL');
CREATE TABLE source (id integer PRIMARY KEY);
INSERT INTO source SELECT generate_series(1, 900);
CREATE TABLE parted (LIKE source INCLUDING ALL);
CREATE TABLE branched (LIKE source INCLUDING ALL);
CREATE TABLE called (LIKE source INCLUDING ALL);
SELECT batch.create_job(job, settings => '{lock_timeout=0}') FROM unnest('{tree,child}'::text[]) job;
SELECT batch.add_step('child', 'copy', batch.table_reader('source'), batch.table_writer('called'),
    chunk_size => 20, workers => 2);
SELECT batch.add_step('tree', 'parted', batch.table_reader('source'), batch.table_writer('parted'),
    chunk_size => 20, branch => 'a', grid_size => 3, workers => 3);
SELECT batch.add_step('tree', 'branched', batch.table_reader('source'), batch.table_writer('branched'),
    chunk_size => 20, branch => 'b');
SELECT batch.add_job_step('tree', 'called', 'child', branch => 'c');
SQL

my @gates = (
	[ parted => 150 ],
	[ parted => 450 ],
	[ parted => 750 ],
	[ branched => 450 ],
	[ called => 450 ]);

foreach my $victim (0 .. @gates)
{
	my $crashes = $victim == @gates;
	my $name = $crashes ? 'a crash' : "the end of the worker at @{ $gates[$victim] }";

	sql($node, 'TRUNCATE parted, branched, called');
	close_gate($node, @$_) for @gates;

	my $first = sql($node, "SELECT batch.start('tree')");
	my @pids = map { worker_at_gate($node, @$_) } @gates;

	if ($crashes)
	{
		kill_worker($node, $pids[ rand @pids ]);
	}
	else
	{
		sql($node, "SELECT pg_terminate_backend($pids[$victim])");
		is( wait_for_end($node, 'tree') . ' ' . wait_for_end($node, 'child'),
			'STOPPED STOPPED',
			"$name stops the job and its child");
		sql($node, "SELECT batch.restart('tree')");
	}
	open_gate($node, @$_) for @gates;
	is(wait_for_end($node, 'tree'), 'COMPLETED', "after $name, the job completes");
	is( sql($node,
			<<"SQL"), "2700\n2700|2700\n0", 'with each row written once, and no step left running');
SELECT count(*) FROM (TABLE parted UNION ALL TABLE branched UNION ALL TABLE called) t;
SELECT sum(read_count), sum(write_count) FROM batch.history WHERE job_execution_id >= $first;
SELECT count(*) FROM batch.step_execution WHERE end_time IS NULL;
SQL
}

done_testing();
