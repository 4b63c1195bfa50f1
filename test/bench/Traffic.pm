# An application's steady load on the table "target", by way of pgbench.
package Traffic;

use strict;
use warnings FATAL => 'all';
use autodie;

use List::Util qw(uniq);
use Time::HiRes qw(sleep time);

my $clients = 8;
my $rate = 200;

sub start
{
	my ($database, $rows) = @_;

	open my $script, '>', 'traffic.sql';
	print $script "\\set id random(1, $rows)\n",
	  "UPDATE target SET account_id = account_id + 1 WHERE id = :id;\n";
	close $script;

	my $pid = fork;
	return $pid if $pid != 0;
	open STDOUT, '>', 'traffic.out';
	exec 'pgbench', '--no-vacuum', "--client=$clients", "--rate=$rate", '--time=86400', '--log',
	  '--log-prefix=traffic', '--file=traffic.sql', $database
	  or die "could not run pgbench: $!\n";
}

# Returns each transaction's client, the time at which it was due, and its latency in ms.
sub finish
{
	my ($pid) = @_;
	my @transactions;

	# That is pgbench's own signal for the end of its time, on which it closes its log.
	kill 'ALRM', $pid;
	waitpid $pid, 0;
	die "pgbench has failed\n" if $? != 0;

	open my $log, '<', "traffic.$pid";
	while (my $line = readline $log)
	{
		my ($client, undef, $latency, undef, $seconds, $microseconds) = split ' ', $line;

		push @transactions,
		  [ $client, $seconds + ($microseconds - $latency) / 1e6, $latency / 1e3 ];
	}
	close $log;
	return @transactions;
}

# Returns the sorted latencies, in ms, of the transactions that were due while the code ran.
# They count from then, so those that queued behind a blocked one are not left out.
sub latencies_during
{
	my ($database, $rows, $code) = @_;
	my $pid = start($database, $rows);

	sleep 0.5;
	my $start = time;
	$code->();
	my $end = time;
	sleep 1 + ($end - $start) / 2;

	my @transactions = finish($pid);
	my @latencies =
	  sort { $a <=> $b }
	  map { $_->[2] } grep { $_->[1] >= $start && $_->[1] <= $end } @transactions;

	die "the load had not caught up when it was ended\n"
	  if uniq(map { $_->[0] } grep { $_->[1] > $end } @transactions) < $clients;
	die "the load saw none of the work; more ROWS would give it time\n" if !@latencies;
	return @latencies;
}

1;
