# Measures the cases in Cases.pm, and exits with an error if one misses its target.
#
# "run" starts the server and lists the options.  Report.pm presents the figures.
# A wrong result is an error at once.

use strict;
use warnings FATAL => 'all';
use autodie;

use Cwd qw(getcwd);
use List::Util qw(max min sum);

use Cases;
use History;
use Input;
use Measure qw(chosen file_checksum median number_option);
use NodeCases;
use Reactions;
use RemoteCases;
use Report;
use Session;
use Traffic;

# Chunks are sized by the clock, so two peaks are never quite equal.
my $memory_tolerance = 1.1;
my $index_tolerance = 1.1;
my $sample_interval = 0.005;

my $output = getcwd() . '/output';
my $rows = number_option('ROWS', 2_000_000);
my $rounds = number_option('ROUNDS', 5);
my $memory_rows = number_option('MEMORY_ROWS', undef);
my @cases = chosen(@Cases::all, @RemoteCases::all, @NodeCases::all, @Reactions::all);
my $monitor = Session->new('postgres');

# Points the session at the case's files.  Returns the keys that we should skip.
sub choose_input
{
	my ($session, $case, $count) = @_;

	return [] if !$case->{input};
	$count = min($count, $case->{rows} // $count);

	my $clean = Input::file('clean', $count);
	my $input = Input::file($case->{input}, $count);

	$session->query("\\set clean '$clean->{path}'\n\\set input '$input->{path}'");
	$session->query("\\set rows $count\n\\set output '$output'");
	if ($case->{halves})
	{
		$session->query("\\setenv PGDATABASE :DBNAME");
		$session->query("\\setenv \U$_\E '" . Input::file($_, $count)->{path} . "'")
		  for qw(first_half second_half);
	}
	return $input->{lost};
}

# Dropping the tables at once also keeps autovacuum out of the next turn.
sub drop_tables
{
	my ($session) = @_;

	$session->query('DROP SCHEMA public CASCADE; CREATE SCHEMA public;');
	unlink $output if -e $output;
	return;
}

# Also notes where the history stands, for check_history().
sub prepare
{
	my ($session, $case) = @_;

	$session->query(<<~"SQL");
		$case->{setup}
		SELECT coalesce(max(job_execution_id), 0) AS earlier FROM batch.history \\gset
		CHECKPOINT;
		SQL
	return;
}

sub check_history
{
	my ($session, $case, $skips) = @_;
	my $expected = join '|', $case->{repeat} // 1, $skips, $skips;
	my $found = $session->query(<<~'SQL');
		SELECT count(*), coalesce(sum(skip_count), 0),
		       (SELECT count(*) FROM batch.skipped_item WHERE job_execution_id > :earlier)
		FROM batch.history WHERE job_execution_id > :earlier AND status = 'COMPLETED';
		SQL

	die "$case->{name}: executions, skips and skipped items are $found, not $expected\n"
	  if $found ne $expected;
	return;
}

# The count and checksum of the target's rows, less those with the given keys.
sub checksum
{
	my ($session, $without) = @_;
	my $keys = join ',', @$without;

	return $session->query(<<~"SQL");
		SELECT count(*), sum(hash_record_extended(target, 0))
		FROM target WHERE id <> ALL ('{$keys}'::bigint[]);
		SQL
}

# Times one side.  Returns the seconds for one repetition, and a summary of the rows.
sub take_turn
{
	my ($session, $case, $sql, $lost) = @_;
	my $is_ours = $sql eq $case->{ours};
	my $repeat = $case->{repeat} // 1;

	prepare($session, $case);

	my $seconds = sum(map { $session->milliseconds($sql) } 1 .. $repeat) / $repeat / 1000;

	check_history($session, $case, scalar @$lost) if $is_ours;
	my $sum =
		$case->{output} ? file_checksum($output)
	  : $case->{input} ? checksum($session, $is_ours ? [] : $lost)
	  : '';
	drop_tables($session);
	return ($seconds, $sum);
}

sub measure_speed
{
	my ($session, $case) = @_;
	my $lost = choose_input($session, $case, $rows);
	my @sides = ($case->{ours}, ref $case->{peer} ? @{ $case->{peer} } : $case->{peer});
	my (@times, @sums);

	foreach my $round (1 .. $rounds)
	{
		foreach my $side ($round % 2 ? keys @sides : reverse keys @sides)
		{
			(my $seconds, $sums[$side]) = take_turn($session, $case, $sides[$side], $lost);
			push @{ $times[$side] }, $seconds * 1000;
		}
		die "$case->{name}: the counts and checksums, ours first, are @sums\n"
		  if grep { $_ ne $sums[0] } @sums;
		printf "%s, round %d: %s ms, ours first\n", $case->{name}, $round,
		  join ', ', map { sprintf '%.1f', $_->[-1] } @times;
	}

	my ($ours, @peers) = map { median(@$_) } @times;

	Report::speed($case, $ours, min(@peers));
	return;
}

# The milliseconds that the workers, by their debug messages, spent cutting and at their turns.
sub serial_time
{
	my ($session, $case) = @_;
	my $offset = -s 'server.log';

	take_turn($session, $case,
		$case->{ours} =~ s/\);$/, settings => '{log_min_messages=debug1}');/r, []);

	open my $log, '<', 'server.log';
	seek $log, $offset, 0;
	my @times = map { /spent ([\d.]+) ms cutting and ([\d.]+) ms in its turns/ } readline $log;
	close $log;

	die "$case->{name}: the step was not shared; more ROWS would give it time\n" if @times < 4;
	return sum(@times);
}

# That work overlaps with the other workers' own, so it only caps their gain.
sub measure_serial_share
{
	my ($session, $case) = @_;

	choose_input($session, $case, $rows);

	my $alone =
	  1000 * median(map { (take_turn($session, $case, $case->{alone}, []))[0] } 1 .. $rounds);
	my $serial = median(map { serial_time($session, $case) } 1 .. $rounds);
	my @gains = map { min($_, $alone / $serial) } 8, 32;

	Report::add('serial', $case->{name}, $alone, $serial, 100 * $serial / $alone, @gains);
	return;
}

# In MB
sub index_size
{
	my ($session, $case, $sql) = @_;

	prepare($session, $case);
	$session->query($sql);

	my $size = $session->query("SELECT pg_indexes_size('target');");

	drop_tables($session);
	return $size / 2**20;
}

sub measure_index
{
	my ($session, $case) = @_;

	choose_input($session, $case, $rows);

	my ($ours, $one, $peer) = map { index_size($session, $case, $case->{$_}) } qw(ours index peer);

	Report::judge('index', $ours <= $one * $index_tolerance, $case->{name}, $ours, $one, $peer);
	return;
}

sub measure_manager
{
	my ($session, $case) = @_;
	my @costs;

	choose_input($session, $case, $rows);
	foreach (1 .. $rounds)
	{
		prepare($session, $case);
		$session->query($case->{ours});
		check_history($session, $case, 0);
		push @costs,
		  $session->query(
			"SELECT (max(nanoseconds) - min(nanoseconds)) / 1e3 / $case->{count} FROM tick;");
		drop_tables($session);
	}
	Report::add('manager', $case->{manager}, median(@costs));
	return;
}

# Compares the median chunk of the first fifth with that of the last.
sub measure_slowdown
{
	my ($session, $case) = @_;
	my (@first, @last);

	choose_input($session, $case, $rows);
	foreach (1 .. $rounds)
	{
		prepare($session, $case);
		$session->query($case->{ours});
		check_history($session, $case, 0);

		my @times = split /\n/, $session->query(<<~'SQL');
			SELECT 1000 * extract(epoch FROM at - lag(at) OVER (ORDER BY at)) FROM tick OFFSET 1;
			SQL
		my $fifth = int(@times / 5) or die "$case->{name}: more ROWS would give it more chunks\n";

		push @first, median(@times[ 0 .. $fifth - 1 ]);
		push @last, median(@times[ -$fifth .. -1 ]);
		drop_tables($session);
	}

	my ($start, $end) = (median(@first), median(@last));
	my ($ratio, $limit) = ($end / $start, $case->{slowdown});

	Report::judge('slowdown', $ratio <= $limit, $case->{name}, $start, $end, $ratio, $limit);
	return;
}

sub measure_latency
{
	my ($session, $case) = @_;

	choose_input($session, $case, $rows);
	foreach my $side (qw(ours peer))
	{
		my (@p99, @worst);

		foreach (1 .. $rounds)
		{
			prepare($session, $case);

			my @latencies = Traffic::latencies_during($case->{name}, $rows,
				sub { $session->query($case->{$side}) });

			check_history($session, $case, 0) if $side eq 'ours';
			push @p99, $latencies[ 0.99 * @latencies ];
			push @worst, $latencies[-1];
			drop_tables($session);
		}

		my ($p99, $worst, $limit) = (median(@p99), median(@worst), $case->{latency});

		if ($side eq 'ours')
		{
			Report::judge('latency', $worst <= $limit, 'in_chunks', $p99, $worst, $limit);
		}
		else
		{
			Report::add('latency', 'one UPDATE', $p99, $worst);
		}
	}
	return;
}

# Alternates between two databases, of which one has the history.
sub measure_history
{
	my ($session, $case) = @_;

	$monitor->query('CREATE DATABASE no_history;');

	my @sessions = (Session->new('no_history'), $session);

	$sessions[0]->query('CREATE EXTENSION batch;');
	$_->query($case->{setup}) foreach @sessions;
	$session->query(History::fill(min($rows, $case->{rows})) . 'CHECKPOINT;');
	$_->query($case->{timed}{launch}) foreach @sessions;

	foreach my $name (sort keys %{ $case->{timed} })
	{
		my @times;

		foreach my $side ((0, 1) x ($rounds * $case->{repeat}))
		{
			push @{ $times[$side] }, $sessions[$side]->milliseconds($case->{timed}{$name});
		}

		my ($none, $long) = map { median(@$_) } @times;
		my ($ratio, $limit) = ($long / $none, $case->{history});

		Report::judge('history', $ratio <= $limit, $name, $none, $long, $ratio, $limit);
	}
	return;
}

sub measure_reaction
{
	my ($session, $case) = @_;
	my @times = Reactions::measure($session, $case, $rounds);

	$monitor = Session->new('postgres') if $case->{crash};
	Report::judge('reaction', max(@times) <= $case->{reaction},
		$case->{name}, median(@times), max(@times), $case->{reaction});
	return;
}

# In MB.  Nothing for a process that has just exited.
sub private_memory
{
	my ($pid) = @_;

	CORE::open(my $status, '<', "/proc/$pid/status") or return;
	my @sizes = map { /^RssAnon:\s*(\d+) kB/ ? $1 / 1024 : () } readline $status;
	CORE::close($status);
	return @sizes;
}

# In a run of its own, since sampling takes time from the worker.
sub peak_memory
{
	my ($session, $case, $count) = @_;
	my $lost = choose_input($session, $case, $count);
	my @samples;

	prepare($session, $case);
	$session->submit($case->{ours});
	while (!$session->has_output($sample_interval))
	{
		push @samples, map { private_memory($_) } split /\n/,
		  $monitor->query("SELECT pid FROM pg_stat_activity WHERE backend_type = 'batch worker';");
	}
	$session->result;
	check_history($session, $case, scalar @$lost);
	drop_tables($session);

	die "$case->{name}: no worker was seen; more ROWS would give it time\n" if !@samples;
	return max(@samples);
}

sub measure_memory
{
	my ($session, $case) = @_;
	my $limit = $case->{memory};

	foreach my $count ($rows, $memory_rows // ())
	{
		my $peak = peak_memory($session, $case, $count);

		Report::judge('memory', $peak < $limit, $case->{name}, $count, $peak, $limit);

		# More rows must not take more memory.
		$limit = min($limit, $peak * $memory_tolerance);
	}
	return;
}

STDOUT->autoflush;

foreach my $case (@cases)
{
	# A database each, so that no case runs on another's jobs and history.
	$monitor->query(qq{CREATE DATABASE "$case->{name}";});

	my $session = Session->new($case->{name});

	$session->query('CREATE EXTENSION batch;');
	if ($case->{needs} && !($session = RemoteCases::session_for($case, $session)))
	{
		Report::skip($case);
		next;
	}
	measure_memory($session, $case) if $case->{memory};
	measure_speed($session, $case) if $case->{target};
	measure_serial_share($session, $case) if $case->{alone};
	measure_index($session, $case) if $case->{index};
	measure_manager($session, $case) if $case->{manager};
	measure_slowdown($session, $case) if $case->{slowdown};
	measure_latency($session, $case) if $case->{latency};
	measure_history($session, $case) if $case->{history};
	measure_reaction($session, $case) if $case->{reaction};
}

exit(Report::finish($rounds, $rows) ? 1 : 0);
