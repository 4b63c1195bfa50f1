# Every reader, a DML step and each kind of tasklet, through a crash in mid-step.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Test::More;

my $node = start_node('main', conf => "max_worker_processes = 24\nbatch.max_workers = 16");
my $all = 'SELECT generate_series(1, 3000)';
my $first_hundred = 'SELECT id FROM @_in ORDER BY id LIMIT 100';

sub chunk_step
{
	my ($reader) = @_;

	return "add_step('\@', 'work', batch.$reader, batch.table_writer('\@'), chunk_size => 100)";
}

# Each job copies the table @_in, and the target's key would refuse a row that came twice.
my %steps = (
	by_key => chunk_step(q{table_reader('@_in')}),
	by_nullable_key => chunk_step(q{table_reader('@_in', key => '{part,id}', lock => true)}),
	by_group => chunk_step(q{table_reader('@_in', group_by => '{part}')}),
	by_query_key => chunk_step(q{query_reader('TABLE @_in', key => '{id}')}),
	stored => chunk_step(q{query_reader('TABLE @_in ORDER BY id')}),
	queue => chunk_step(q{queue_reader('@_in')}),
	held =>
	  chunk_step(q{query_reader('SELECT id, nullif(3000, id) AS part FROM @_in ORDER BY id')}),
	updated => q{add_dml_step('@', 'work',
		'WITH new AS (UPDATE @_in SET part = 0 RETURNING *) INSERT INTO @ TABLE new')},
	moved => q{add_dml_step('@', 'work',
		'WITH old AS (DELETE FROM @_in RETURNING *) INSERT INTO @ TABLE old', chunk_size => 100)},
	repeated => qq{add_tasklet('\@', 'work', repeat => true, command =>
		'WITH old AS (DELETE FROM \@_in WHERE id IN ($first_hundred) RETURNING *) INSERT INTO \@ TABLE old')},
);
my @jobs = sort keys %steps;
my @gates = (1250, 2450);

foreach my $job (@jobs)
{
	my $parent = $job eq 'held' ? 'REFERENCES @' : '';

	sql($node, <<"SQL" =~ s/@/$job/gr);
CREATE TABLE \@_in (id integer PRIMARY KEY, part integer);
INSERT INTO \@_in SELECT id, nullif(id / 70, 42) FROM ($all) ids (id);
CREATE TABLE \@ (id integer PRIMARY KEY, part integer $parent);
SELECT batch.create_job('\@', settings => '{lock_timeout=0}');
SELECT batch.$steps{$job};
SQL
	close_gate($node, $job, $_) foreach @gates;
	sql($node, "SELECT batch.start('$job')");
}

foreach my $gate (@gates)
{
	my @workers = map { worker_at_gate($node, $_, $gate) } @jobs;

	kill_worker($node, $workers[0]);
	sql($node, 'DELETE FROM stored_in');
	open_gate($node, $_, $gate) foreach @jobs;
}

foreach my $job (@jobs)
{
	is(wait_for_end($node, $job), 'COMPLETED', "$job: resumes by itself");
	is(sql($node, <<"SQL"), '3000|3000|3000|3', "$job: each row is read and written once");
SELECT (SELECT count(*) FROM $job), sum(read_count), sum(write_count), count(*)
FROM batch.step_execution WHERE job_name = '$job'
SQL
}
is(sql($node, 'TABLE queue_in UNION TABLE moved_in UNION TABLE repeated_in'),
	'', 'what was moved has left its source');
is( sql($node,
		'SELECT FROM batch_catalog.result_block UNION ALL SELECT FROM batch_catalog.held_item'),
	'',
	'no stored row is left');

# Nothing ties this tasklet's work to its checkpoint, and a crash empties the next job's source.
sql($node, <<'SQL');
CREATE TABLE unbound (id integer PRIMARY KEY);
SELECT batch.create_job('unbound', settings => '{lock_timeout=0}');
SELECT batch.add_tasklet('unbound', 'work', transaction => false,
    command => 'INSERT INTO unbound VALUES (1); INSERT INTO unbound VALUES (2)');

CREATE UNLOGGED TABLE staging (id integer PRIMARY KEY);
CREATE TABLE published (id integer PRIMARY KEY);
SELECT batch.create_job('published', settings => '{lock_timeout=0}');
SELECT batch.add_tasklet('published', 'stage', 'INSERT INTO staging VALUES (1), (2), (3)');
SELECT batch.add_step('published', 'publish', batch.table_reader('staging'),
    batch.table_writer('published'), chunk_size => 1);

CREATE UNLOGGED TABLE scratch AS SELECT generate_series(1, 3) AS id;
CREATE TABLE salvaged (id integer PRIMARY KEY);
SELECT batch.create_job('salvaged', settings => '{lock_timeout=0}');
SELECT batch.add_step('salvaged', 'copy', batch.table_reader('scratch', key => '{id}'),
    batch.table_writer('salvaged'), chunk_size => 1);
SQL
@jobs = qw(unbound published salvaged);
foreach my $job (@jobs)
{
	close_gate($node, $job, 2);
	sql($node, "SELECT batch.start('$job')");
}
kill_worker($node, (map { worker_at_gate($node, $_, 2) } @jobs)[0]);
open_gate($node, $_, 2) foreach @jobs;

is(wait_for_end($node, 'unbound'), 'FAILED', 'a tasklet outside a transaction does not resume');
like(latest($node, 'unbound', 'detail'), qr/may have done part of its work/, 'and says why');
sql($node, "CALL batch.wait(batch.restart('unbound'))");
is(sql($node, 'TABLE unbound'), "1\n2", 'a restart goes on with the interrupted statement');
is(wait_for_end($node, 'published'), 'FAILED', 'nor does a job whose unlogged table was emptied');
is(wait_for_end($node, 'salvaged'), 'FAILED', 'also if it had only read that table');

done_testing();
