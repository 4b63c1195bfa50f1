# Measures the cases in Shapes.pm, and exits with an error if one is below its floor.
#
# The slower of our two interfaces counts.  A job's fixed start is allowed for.

use strict;
use warnings FATAL => 'all';
use autodie;
use feature qw(state);

use Cwd qw(getcwd);
use File::Path qw(remove_tree);
use List::Util qw(max min);

use Measure qw(chosen file_checksum median number_option);
use Report;
use Session;
use Shapes;

# Two starts can differ by this factor.
my $start_tolerance = 2;

my $folder = getcwd() . '/sweep';
my $rows = number_option('ROWS', 100_000);
my $rounds = number_option('ROUNDS', 3);
my $monitor = Session->new('postgres');

# Many cases begin with the same table, which takes longer to make than they do to run.
sub make_template
{
	my ($source, $count) = @_;
	state $last = '';

	return if $last eq "$count $source";
	$last = "$count $source";
	$monitor->query('DROP DATABASE IF EXISTS template; CREATE DATABASE template;');
	Session->new('template')->query(<<~"SQL");
		\\set rows $count
		CREATE EXTENSION batch;
		CREATE SCHEMA data;
		SET search_path = data;
		SELECT setseed(0);
		$source
		ALTER TABLE source SET (autovacuum_enabled = off);
		\\connect postgres
		SQL
	return;
}

# Returns a session in a new database, which has the case's data.
sub generate
{
	my ($case, $count) = @_;
	my ($source, $rest) = $case->{data} =~ /^(.*?generate_series\(1, :rows\) i;)(.*)/s;

	mkdir $folder;
	make_template($source, $count);
	$monitor->query(qq{CREATE DATABASE "$case->{name}" TEMPLATE template STRATEGY file_copy;});
	$monitor->query(qq{ALTER DATABASE "$case->{name}" SET search_path = public, data;});

	my $session = Session->new($case->{name});

	$session->query(<<~"SQL");
		\\set rows $count
		\\set folder '$folder'
		\\set input '$folder/input'
		\\set output '$folder/output'
		\\setenv PGDATABASE :DBNAME
		SET search_path = data;
		SET synchronize_seqscans = off;
		$rest
		RESET search_path;
		SQL
	return $session;
}

# Returns the milliseconds and, if asked, a summary of the result.
sub take_turn
{
	my ($session, $case, $side, $summarize) = @_;
	my $sum;

	$session->query("$case->{setup} CHECKPOINT;");
	$session->query($case->{define}) if $side eq 'step';

	my $time = $session->milliseconds($case->{$side});

	$session->query($case->{after}) if $case->{after};
	if (-e "$folder/output")
	{
		$sum = file_checksum("$folder/output") if $summarize;
		unlink "$folder/output";
	}
	elsif ($summarize)
	{
		$sum =
		  $session->query('SELECT count(*), sum(hash_record_extended(target, 0)) FROM target;');
	}
	$session->query('DROP SCHEMA public CASCADE; CREATE SCHEMA public;');
	return ($time, $sum);
}

# Returns the median time of each side.
sub measure
{
	my ($case, $count) = @_;
	my $session = generate($case, $count);
	my @sides = grep { $case->{$_} } qw(one step peer other_peer);
	my (%times, %sums);

	foreach my $round (1 .. $rounds)
	{
		foreach my $side ($round % 2 ? @sides : reverse @sides)
		{
			my ($time, $sum) = take_turn($session, $case, $side, $round == 1);

			push @{ $times{$side} }, $time;
			$sums{$side} //= $sum;
		}
	}
	die "$case->{name}: the results of @sides are @sums{@sides}\n"
	  if grep { $_ ne $sums{peer} } values %sums;
	$monitor->query(qq{DROP DATABASE "$case->{name}" WITH (FORCE);});
	remove_tree($folder);
	return map { $_ => median(@{ $times{$_} }) } @sides;
}

STDOUT->autoflush;

my @cases = chosen(@Shapes::all);
my %start = measure($Shapes::all[0], 1);
my @results;

printf "A job of one row takes %.1f ms\n", $start{one};
foreach my $case (@cases)
{
	if ($case->{needs} && !grep { -x "$_/$case->{needs}" } split /:/, $ENV{PATH})
	{
		Report::skip($case);
		next;
	}

	my $count = min($rows, $case->{rows} // $rows);
	my %time = measure($case, $count);
	my $ours = max(grep { defined } @time{qw(one step)});
	my $peer = min(grep { defined } @time{qw(peer other_peer)});
	my $is_met = $ours - $start_tolerance * $start{one} <= $peer / $case->{floor};
	my @ours = map { defined ? sprintf('%.1f', $_) : '-' } @time{qw(one step)};

	printf "%s: %s and %s ms, against %.1f\n", $case->{name}, @ours, $peer;
	push @results, [ $is_met, $case->{name}, $count, @ours, $peer, $peer / $ours, $case->{floor} ];
}

Report::judge('sweep', @$_) for sort { $a->[-2] / $a->[-1] <=> $b->[-2] / $b->[-1] } @results;
exit(Report::finish($rounds, $rows) ? 1 : 0);
