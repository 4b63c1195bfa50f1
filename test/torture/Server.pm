# A server whose workers stop at each fault point, and a connection that outlives its crashes.
#
# The processes stand still until they are answered, and may hold locks meanwhile.  So
# whatever waits here, also for a query, goes on answering them.
package Server;

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Carp qw(croak);
use IO::Select;
use IO::Socket::UNIX;
use IPC::Open3 qw(open3);
use Time::HiRes qw(time);

my $end_mark = '-- end of output --';
my $patience = $PostgreSQL::Test::Utils::timeout_default;

sub new
{
	my ($class) = @_;
	my $path = PostgreSQL::Test::Utils::tempdir_short() . '/faults';
	my $self = bless { path => $path }, $class;

	local $ENV{BATCH_FAULT_SOCKET} = $path;
	$self->{node} = start_node('torture', conf => <<'CONF');
batch.max_workers = 6
max_worker_processes = 12
deadlock_timeout = 20ms
shared_buffers = 16MB
wal_writer_delay = 10s
log_statement = none
CONF
	$self->{socket} = IO::Socket::UNIX->new(Local => $path, Listen => 64)
	  or croak "could not listen on \"$path\": $!";
	$self->reconnect;
	return $self;
}

sub node
{
	my ($self) = @_;

	return $self->{node};
}

# Returns the next process that reaches a fault point, or nothing if none does in that time.
sub next_point
{
	my ($self, $seconds) = @_;

	return if !IO::Select->new($self->{socket})->can_read($seconds);
	my $connection = $self->{socket}->accept or return;
	my ($pid, $name) = (readline $connection // '') =~ /^(\d+) (.+)$/ or return;
	return { connection => $connection, pid => $pid, name => $name };
}

# See src/ipc/fault_point.c.  Only the first answer counts.
sub answer
{
	my ($self, $point, $answer) = @_;
	my $connection = delete $point->{connection} or return;

	syswrite $connection, $answer // 'go';
	return;
}

sub pass_points
{
	my ($self, $seconds) = @_;

	$self->answer($self->next_point($seconds) // {});
	return;
}

# Returns psql's output, errors included, or undef if the connection is lost.  If the SQL is
# slow, the given point is passed, as its process may hold a lock.
sub try_sql
{
	my ($self, $sql, $point) = @_;
	my $ready = IO::Select->new($self->{from}, $self->{socket});
	my ($start, $output) = (time, '');

	syswrite $self->{to}, "$sql;\n\\echo '$end_mark'\n";
	until ($output =~ s/\n?\Q$end_mark\E\n\z//)
	{
		croak "timed out waiting for: $sql" if time > $start + $patience;
		$self->answer($point) if $point && time > $start + 0.02;
		for my $handle ($ready->can_read(0.01))
		{
			if ($handle == $self->{socket})
			{
				$self->pass_points(0);
			}
			elsif (!sysread $handle, $output, 65536, length $output)
			{
				return;
			}
		}
	}
	return $output;
}

sub query
{
	my ($self, $sql) = @_;
	my $output = $self->try_sql($sql) // croak 'the server has crashed by itself';

	croak "$output\nwhile running: $sql" if $output =~ /^(?:psql:\S+ )?ERROR: /m;
	return $output;
}

sub reconnect
{
	my ($self) = @_;
	my @psql =
	  (qw(psql --no-psqlrc --quiet --no-align --tuples-only), $self->node->connstr('postgres'));

	for (my $start = time; time < $start + $patience; $self->pass_points(0.02))
	{
		$self->disconnect;
		$self->{psql} = open3($self->{to}, $self->{from}, undef, @psql);
		return
		  if defined $self->try_sql(
			q{SET client_min_messages = error; SET deadlock_timeout = '200ms'});
	}
	croak 'the server has not come back';
}

sub disconnect
{
	my ($self) = @_;

	return if !$self->{psql};
	close delete $self->{$_} for qw(to from);
	waitpid delete $self->{psql}, 0;
	return;
}

# The process must be one that cannot exit by itself meanwhile.
sub crash
{
	my ($self, $pid) = @_;

	kill 'KILL', $pid or croak "could not kill process $pid: $!";
	1 while defined $self->try_sql('SELECT pg_sleep(1)');
	$self->reconnect;
	return;
}

# The signal is the postmaster's: INT for a fast shutdown, QUIT for an immediate one.
sub restart
{
	my ($self, $signal, $point) = @_;
	my $node = $self->node;
	my $pid_file = $node->data_dir . '/postmaster.pid';
	my ($pid) = PostgreSQL::Test::Utils::slurp_file($pid_file) =~ /^(\d+)/;
	my $start = time;

	kill $signal, $pid or croak "could not signal the postmaster: $!";
	1 while defined $self->try_sql('SELECT pg_sleep(1)', $point);
	$self->answer($point);
	$self->pass_points(0.005) while -e $pid_file && time < $start + $patience;

	# Finding no server, this only tells the node so.
	$node->stop('immediate', fail_ok => 1);
	local $ENV{BATCH_FAULT_SOCKET} = $self->{path};
	$node->start;
	$self->reconnect;
	return;
}

# The lines that no fault excuses, of those that have been logged since the last call
sub alarms
{
	my ($self) = @_;
	my $log = PostgreSQL::Test::Utils::slurp_file($self->node->logfile, $self->{log_offset} // 0);

	$self->{log_offset} += length $log;
	return grep { /TRAP:|PANIC:|terminated by signal (?!9\b)|WARNING: .*(?:leak|not closed|still)/ }
	  split /\n/, $log;
}

1;
