# Runs the examples of the README and the manual, and checks that the reference is whole.
use strict;
use warnings FATAL => 'all';

use BatchTest;
use File::Basename qw(basename);
use PostgreSQL::Test::Utils;
use Test::More;

my $source = $ENV{BATCH_SOURCE_DIR};
my $node = start_node('manual');

sub without_trailing_space
{
	my ($text) = @_;

	return $text =~ s/[ ]+$//mgr =~ s/\n+\z//r;
}

# Returns what psql prints, and checks that the errors are those that the block announces.
sub run_example
{
	my ($database, $sql, $name) = @_;
	my ($output, $errors);
	my @announced = $sql =~ /^-- (ERROR: .*)$/mg;

	$node->psql(
		$database, $sql,
		stdout => \$output,
		stderr => \$errors,
		on_error_stop => 0,
		extra_params => [ '--pset=format=aligned', '--pset=tuples_only=off', '--pset=footer=off' ]);
	is_deeply([ $errors =~ /(ERROR: .*)$/mg ], \@announced, "$name runs");
	return $output;
}

sub run_page
{
	my ($path) = @_;
	my $page = basename($path, '.md');
	my $text = slurp_file($path);
	my $folder = $node->basedir . "/$page";
	my ($output, $examples);

	mkdir $folder or BAIL_OUT("could not create \"$folder\": $!");
	$node->safe_psql('postgres', qq{CREATE DATABASE "$page"});
	$node->safe_psql($page, 'CREATE EXTENSION batch') unless $text =~ /^CREATE EXTENSION batch/m;

	while ($text =~ /(.*?)^```(\w+)\n(.*?)^```\n/msg)
	{
		my ($prose, $kind, $block) = ($1, $2, $3);

		if ($kind =~ /^(?:csv|json|xml)$/)
		{
			my ($file) = $prose =~ m{`/in/([^`]+)`:\s*\z}
			  or BAIL_OUT("a file in $page has no name");
			write_file($node, "$page/$file", $block);
		}
		elsif ($kind eq 'sql')
		{
			$examples++;
			$output = run_example(
				$page,
				$block =~ s{'/(?:in|out)/}{'$folder/}gr,
				"$page, example $examples,");
		}
		elsif ($kind eq 'text')
		{
			is( without_trailing_space($output),
				without_trailing_space($block),
				"$page, example $examples, prints what is shown");
		}
	}
	return $examples // 0;
}

my $examples = 0;
$examples += run_page($_) for "$source/README.md", glob "$source/docs/*.md";
cmp_ok($examples, '>=', 10, 'the examples were found');

my $reference = slurp_file("$source/docs/reference.md");
my @names = split /\n/, $node->safe_psql(
	'postgres', q{
	SELECT unnest(proname::text || proargnames) FROM pg_proc WHERE pronamespace = 'batch'::regnamespace
	UNION SELECT relname FROM pg_class WHERE relnamespace = 'batch'::regnamespace});
is_deeply([ grep { $reference !~ /\b$_\b/ } @names ],
	[], 'the reference names every function, argument and view');

done_testing();
