# The benchmark's CSV files, which are the same on every run.
package Input;

use strict;
use warnings FATAL => 'all';
use autodie;

use Cwd qw(getcwd);
use List::Util qw(min);
use POSIX qw(strftime);

our $columns =
	'id bigint, account_id integer, quantity integer, amount numeric(12, 2), '
  . 'created_at timestamptz, reference uuid, currency text, description text, note text';

my $seed = 20_260_101;
my $first_time = 1_767_225_600;    # 2026-01-01
my @currencies = qw(EUR USD GBP JPY CHF);
my @goods = qw(bolts washers hinges brackets cables clamps valves gaskets);
my @makers = qw(Acme Globex Initech Umbrella Hooli);
my @notes = ('', '', '', '""', 'urgent');

# A fault spoils one line.  It is given the keys of the sound lines so far, packed.
my %faults = (unparsable => \&spoil_value, duplicates => \&repeat_key);

sub column_names
{
	return $columns =~ /(?:^|, )([a-z_]+) /g;
}

sub pick
{
	my ($list) = @_;

	return $list->[ rand @$list ];
}

sub clean_line
{
	my ($id) = @_;
	my $description = rand() < 0.25 ? '"%s, ""%s"" no. %d"' : '"%s, by %s no. %d"';

	return sprintf "%d,%d,%d,%.2f,%s,%08x-%04x-%04x-%04x-%04x%08x,%s,$description,%s\n",
	  $id, rand 1e6, 1 + rand 99, rand 1e4,
	  strftime('%Y-%m-%d %H:%M:%S+00', gmtime($first_time + rand 365 * 86_400)),
	  rand 2**32, (map { rand 2**16 } 1 .. 4), rand 2**32,
	  pick(\@currencies), pick(\@goods), pick(\@makers), rand 100, pick(\@notes);
}

# Any of the five typed columns after the key.
sub spoil_value
{
	my ($line) = @_;
	my @fields = split /,/, $line, 7;

	$fields[ 1 + rand 5 ] = 'n/a';
	return join ',', @fields;
}

# Half repeat a key that is likely in the same chunk, and half one from anywhere before.
sub repeat_key
{
	my ($line, $keys) = @_;
	my $count = length($$keys) / 4;
	my $distance = int rand(rand() < 0.5 ? min($count, 100) : $count);
	my $key = vec $$keys, $count - 1 - $distance, 32;

	return $line =~ s/^\d+/$key/r;
}

sub write_clean
{
	my ($file, $rows) = @_;

	print $file join(',', column_names()), "\n";
	print $file clean_line($_) for 1 .. $rows;
	return [];
}

# Spoils one line in a hundred, exactly, but never the first.  Returns their keys.
sub write_faulty
{
	my ($file, $rows, $clean, $fault) = @_;
	my $wanted = int($rows / 100);
	my $sound = '';
	my @lost;

	print $file scalar readline $clean;
	foreach my $id (1 .. $rows)
	{
		my $line = readline $clean;

		if ($id > 1 && rand($rows - $id + 1) < $wanted - @lost)
		{
			push @lost, $id;
			$line = $fault->($line, \$sound);
		}
		else
		{
			$sound .= pack 'N', $id;
		}
		print $file $line;
	}
	return \@lost;
}

sub generate
{
	my ($kind, $rows) = @_;
	my $path = getcwd() . "/$kind-$rows.csv";
	my $lost;

	if ($kind eq 'clean')
	{
		srand $seed;
		open my $file, '>', $path;
		$lost = write_clean($file, $rows);
		close $file;
	}
	else
	{
		open my $clean, '<', file('clean', $rows)->{path};
		open my $file, '>', $path;
		srand $seed + 1;
		$lost = write_faulty($file, $rows, $clean, $faults{$kind});
		close $file;
		close $clean;
	}

	# Or the kernel would write it out during someone's turn.
	system('sync', $path) == 0 or die "could not sync \"$path\"\n";
	printf "Generated %s-%d.csv, %.0f MB\n", $kind, $rows, (-s $path) / 1e6;
	return { path => $path, lost => $lost };
}

my %files;

# Returns a file's path, and the keys of the clean rows that it has lost to faults.
sub file
{
	my ($kind, $rows) = @_;

	return $files{$kind}{$rows} //= generate($kind, $rows);
}

1;
