# An open connection, by way of psql, so that the benchmark needs no driver.
package Session;

use strict;
use warnings FATAL => 'all';
use autodie;

use IO::Select;
use IPC::Open3 qw(open3);
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

my $end_mark = '-- end of output --';

sub new
{
	my ($class, $database) = @_;
	my @psql = qw(psql --no-psqlrc --quiet --no-align --tuples-only --set=ON_ERROR_STOP=1);
	my $self = bless { log => "psql-$database.log" }, $class;

	# Notices are still sent, as they would be to any user, but only to a file.
	open my $log, '>', $self->{log};
	open3($self->{to}, $self->{from}, '>&' . fileno $log, @psql, $database);
	close $log;
	return $self;
}

sub submit
{
	my ($self, $sql) = @_;

	print { $self->{to} } "$sql\n\\echo '$end_mark'\n";
	return;
}

# Waits that many seconds at most for psql to print something.
sub has_output
{
	my ($self, $seconds) = @_;

	return scalar IO::Select->new($self->{from})->can_read($seconds);
}

sub result
{
	my ($self) = @_;
	my @lines;

	while (defined(my $line = readline $self->{from}))
	{
		chomp $line;
		return join "\n", @lines if $line eq $end_mark;
		push @lines, $line;
	}
	system 'tail', '-n', '10', $self->{log};
	die "psql stopped at an error\n";
}

sub query
{
	my ($self, $sql) = @_;

	$self->submit($sql);
	return $self->result;
}

sub milliseconds
{
	my ($self, $sql) = @_;
	my $start = clock_gettime(CLOCK_MONOTONIC);

	$self->query($sql);
	return 1000 * (clock_gettime(CLOCK_MONOTONIC) - $start);
}

1;
