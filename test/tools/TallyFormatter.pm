# prove's usual report, which also writes the totals to the file BATCH_TALLY.
package TallyFormatter;

use strict;
use warnings FATAL => 'all';
use autodie;
use parent 'TAP::Formatter::File';

sub summary
{
	my ($self, $aggregate, @rest) = @_;
	my ($passed, $failed, $skipped) = (0, 0, 0);

	$self->SUPER::summary($aggregate, @rest);

	foreach my $parser ($aggregate->parsers)
	{
		$passed += $parser->passed - $parser->skipped;
		$skipped += $parser->skip_all ? 1 : $parser->skipped;

		# A file that dies between two assertions has failed, though none of them has.
		$failed += $parser->failed || ($parser->has_problems ? 1 : 0);
	}

	open my $tally, '>', $ENV{BATCH_TALLY};
	print $tally "$passed passed, $failed failed, $skipped skipped\n";
	close $tally;
	return;
}

1;
