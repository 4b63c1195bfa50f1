# The benchmark's files, which are the same on every run.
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

# Of the columns in a fixed-width file
our @widths = (10, 7, 3, 10, 22, 36, 3, 34, 8);

# The clean rows in other formats: what comes first, a row's text, and what comes last.
my %formats = (
	copy => [ '', \&copy_line, '' ],
	jsonl => [ '', \&json_line, '' ],
	fixed => [ '', \&fixed_line, '' ],
	xml => [ "<rows>\n", \&xml_line, "</rows>\n" ]);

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

my @names = column_names();

sub copy_line
{
	my @values = @_;

	return join "\t", map { $_ // '\N' } @values;
}

# The first four columns are numbers.
sub json_line
{
	my @values = @_;

	$_ = defined $_ ? '"' . s/"/\\"/gr . '"' : 'null' for @values[ 4 .. $#values ];
	return '{' . join(',', map { qq{"$names[$_]":$values[$_]} } keys @values) . '}';
}

sub fixed_line
{
	my @values = @_;

	return pack join('', map { "A$_" } @widths), map { $_ // '' } @values;
}

sub xml_line
{
	my @values = @_;

	return join '', '<row>',
	  (map { "<$names[$_]>$values[$_]</$names[$_]>" } grep { defined $values[$_] } keys @values),
	  '</row>';
}

sub write_format
{
	my ($file, $clean, $format) = @_;
	my ($first, $line_of, $end) = @$format;

	readline $clean;
	print $file $first;
	while (my $line = readline $clean)
	{
		my @values = split /,/, $line, 8;
		my ($description, $note) = pop(@values) =~ /^"(.*)",(""|\w*)$/;

		push @values, $description =~ s/""/"/gr, $note eq '' ? undef : $note =~ tr/"//dr;
		print $file $line_of->(@values), "\n";
	}
	print $file $end;
	return [];
}

sub write_half
{
	my ($file, $rows, $clean, $is_first) = @_;

	print $file scalar readline $clean;
	foreach my $id (1 .. $rows)
	{
		my $line = readline $clean;

		print $file $line if ($id <= $rows / 2) == $is_first;
	}
	return [];
}

sub generate
{
	my ($kind, $rows) = @_;
	my $name = "$kind-$rows." . ($formats{$kind} || $kind eq 'gz' ? $kind : 'csv');
	my $path = getcwd() . "/$name";
	my $lost;

	if ($kind eq 'clean')
	{
		srand $seed;
		open my $file, '>', $path;
		$lost = write_clean($file, $rows);
		close $file;
	}
	elsif ($kind eq 'gz')
	{
		system('sh', '-c', 'gzip <"$1" >"$2"', 'sh', file('clean', $rows)->{path}, $path) == 0
		  or die "could not create \"$path\"\n";
		$lost = [];
	}
	else
	{
		open my $clean, '<', file('clean', $rows)->{path};
		open my $file, '>', $path;
		srand $seed + 1;
		$lost =
			$formats{$kind} ? write_format($file, $clean, $formats{$kind})
		  : $kind =~ /_half$/ ? write_half($file, $rows, $clean, $kind eq 'first_half')
		  : write_faulty($file, $rows, $clean, $faults{$kind});
		close $file;
		close $clean;
	}

	# Or the kernel would write it out during someone's turn.
	system('sync', $path) == 0 or die "could not sync \"$path\"\n";
	printf "Generated %s, %.0f MB\n", $name, (-s $path) / 1e6;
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
