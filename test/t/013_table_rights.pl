# Column privileges and row security on every way in and out of a table, as an ordinary role.
use strict;
use warnings FATAL => 'all';

use BatchTest;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_node('main', conf => 'batch.max_workers = 5');
my $base = $node->basedir;
my $file = write_csv($node, 'files/ids.csv', 'id', 1 .. 3000);

# alice may see the even rows, and not the column pin.  She may add the rows that 500 does not divide.
sql($node, <<"SQL");
CREATE ROLE alice LOGIN;
GRANT USAGE ON SCHEMA batch TO alice;
GRANT CREATE ON SCHEMA public TO alice;
ALTER ROLE alice SET batch.read_directories = '$base/files';
ALTER ROLE alice SET batch.write_directories = '$base/files';

CREATE TABLE source (id int PRIMARY KEY, n int, pin text);
CREATE TABLE queue (id int);
CREATE TABLE plain (id int PRIMARY KEY CHECK (id > 0), pin text DEFAULT 'secret');
CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY HASH (id);
CREATE TABLE part_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE copy (id int);
CREATE POLICY even ON source USING (id % 2 = 0);
CREATE POLICY even ON queue USING (id % 2 = 0);
CREATE POLICY most ON plain USING (id % 500 <> 0);
CREATE POLICY most ON parted USING (id % 500 <> 0);
ALTER TABLE source ENABLE ROW LEVEL SECURITY;
ALTER TABLE queue ENABLE ROW LEVEL SECURITY;
ALTER TABLE plain ENABLE ROW LEVEL SECURITY;
ALTER TABLE parted ENABLE ROW LEVEL SECURITY;
GRANT SELECT (id, n), UPDATE (n) ON source TO alice;
GRANT SELECT (id), INSERT (id) ON plain, parted TO alice;
GRANT ALL ON queue, copy TO alice;
INSERT INTO source SELECT i, 0, 'secret' FROM generate_series(1, 3000) i;

-- As pause_when, this holds a step's leader until a helper has done a chunk.
CREATE FUNCTION alone() RETURNS bool LANGUAGE plpgsql AS \$\$
BEGIN
	IF current_setting('test.started', true) = 'yes' THEN
		PERFORM pg_advisory_lock_shared(1);
		WHILE (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 1) < 2
			AND NOT (SELECT is_called FROM met) LOOP
			PERFORM pg_sleep(0.002);
		END LOOP;
		PERFORM nextval('met');
	END IF;
	RETURN set_config('test.started', 'yes', false) IS NULL;
END \$\$;
CREATE SEQUENCE met;
GRANT ALL ON met TO alice;
SQL

sub as_alice { my ($sql) = @_; return sql($node, $sql, user => 'alice'); }

# Each gives a step's options, and the call that runs it.  A superuser makes that call.
my $run = "CALL batch.run('job')";
my %ways = (
	'one worker' => [ '', $run ],
	workers => [ ", workers => 2, pause_when => 'alone()'", $run ],
	partitions => [ ', grid_size => 2, workers => 2', $run ],
	'a child job' => [ '', "CALL batch.run('parent')" ],
	test_run => [ '', "SELECT batch.test_run('job')" ],);

# Returns the job's SQLSTATE, and what the query then gives.
sub outcome
{
	my ($way, $step, $query) = @_;
	my ($options, $call) = @{ $ways{$way} };

	$step =~ s/\(/('job', 's', /;
	$step =~ s/\)$/, chunk_size => 400$options)/;
	return sql($node, <<"SQL", on_error_stop => 0);
TRUNCATE plain, parted, copy, queue;
INSERT INTO queue SELECT generate_series(1, 3000);
ALTER SEQUENCE met RESTART;
SET ROLE alice;
SELECT batch.drop_job('job', true), batch.drop_job('parent', true),
	batch.create_job('job'), batch.$step,
	batch.create_job('parent'), batch.add_job_step('parent', 's', 'job') \\gset
RESET ROLE;
\\set ON_ERROR_STOP off
\\o /dev/null
$call;
\\o
\\set ON_ERROR_STOP on
SELECT coalesce(sqlstate, status), q.* FROM batch.history, ($query) q WHERE job_name = 'job';
SQL
}

my $to_copy = "batch.table_writer('copy')";
my $copied = 'SELECT count(*), count(*) FILTER (WHERE id % 2 = 1) FROM copy';
my $updated = 'SELECT sum(n), sum(n * (id % 2)) FROM source';

foreach my $way (sort keys %ways)
{
	foreach my $table (qw(plain parted))
	{
		is( outcome(
				$way,
				"add_step(batch.csv_reader('$file'), batch.table_writer('$table'), "
				  . "skip_limit => 6, skip_on => '{insufficient_privilege}')",
				"SELECT count(*), count(*) FILTER (WHERE id % 500 = 0) FROM $table"),
			'COMPLETED|2994|0',
			"$way: a policy judges each row for $table");
	}
	is( outcome(
			$way,
			"add_step(batch.csv_reader('$file'), batch.table_writer('plain'), "
			  . "processor => 'SELECT id, ''1'' AS pin FROM items')",
			'SELECT count(*) FROM plain'),
		'42501|0',
		"$way: a closed column is not written");

	is(outcome($way, "add_step(batch.table_reader('source', 'id'), $to_copy)", $copied),
		'COMPLETED|1500|0', "$way: table_reader passes over hidden rows");
	is( outcome(
			$way,
			"add_step(batch.table_reader('source'), $to_copy, processor => 'SELECT id FROM items')",
			$copied),
		'42501|0|0',
		"$way: and does not read a closed column");
	is( outcome(
			$way,
			"add_step(batch.queue_reader('queue'), $to_copy)",
			"SELECT *, (SELECT count(*) FROM queue) FROM ($copied) c"),
		'COMPLETED|1500|0|1500',
		"$way: queue_reader leaves hidden rows");

	sql($node, 'UPDATE source SET n = 0');
	is(outcome($way, "add_dml_step('UPDATE source SET n = n + 1')", $updated),
		'COMPLETED|1500|0', "$way: so does a DML step");
}

my $one = 'one worker';

is(outcome($one, "add_step(batch.query_reader('SELECT id FROM source'), $to_copy)", $copied),
	'COMPLETED|1500|0', 'a stored result has no hidden row');
is( outcome(
		$one, "add_step(batch.table_reader('source', 'id', key => '{pin}'), $to_copy)", $copied),
	'42501|0|0',
	'a closed column is no key');
is( outcome(
		$one,
		"add_step(batch.csv_reader('$file'), batch.table_writer('part_0'))",
		'SELECT count(*) FROM parted'),
	'42501|0',
	'a right on a table is none on its partition');
is( outcome(
		$one,
		"add_step(batch.csv_reader('$file'), batch.table_writer('plain', '$_'), skip_limit => -1)",
		'SELECT count(*) FILTER (WHERE id % 500 = 0) FROM plain'),
	'42501|0',
	"on_conflict => '$_' heeds the policy, which fails the step by default"
) foreach qw(ignore update);
is( outcome(
		$one,
		"add_step(batch.csv_reader('$file'), batch.table_writer('plain'))",
		"SELECT line FROM batch.skipped_item WHERE fatal AND job_execution_id = batch.last_execution('job')"
	),
	'42501|501',
	'the record that a policy refuses is named');

{
	outcome(
		$one,
		"add_step(batch.csv_reader('$file'), batch.table_writer('plain'), skip_limit => -1, "
		  . "processor => 'SELECT id % 9 * 2 - 1 AS id FROM items WHERE id < 20')",
		'SELECT');
	is( as_alice(
			"SELECT count(DISTINCT sqlstate), bool_or(k::text ~ 'secret') FROM batch.skipped_item k"
		),
		'2|f',
		"a skipped item's error shows no closed column");
}

like(sql_error($node, $_, user => 'alice'), qr/42501/, 'closed: ' . s/\Q$base\E//r)
  foreach "CALL batch.export('source', '$base/files/all.csv')",
  "SELECT batch.preview(batch.table_reader('source'))",
  "CALL batch.in_chunks('UPDATE source SET pin = NULL')",
  "CALL batch.in_chunks('DELETE FROM source')";
as_alice(
	"CALL batch.export(batch.table_reader('source', 'id'), '$base/files/even.csv', workers => 2)");
is( slurp_file("$base/files/even.csv"),
	join('', map { "$_\n" } 'id', map { 2 * $_ } 1 .. 1500),
	'an export has no hidden row');
is(as_alice("SELECT batch.preview(batch.table_reader('source', 'id'), 1)"),
	'{"id": 2}', 'nor has a preview');

{
	outcome(
		$one,
		"add_step(batch.csv_reader('$file'), batch.table_writer('plain'), "
		  . "skip_limit => 6, skip_on => '{insufficient_privilege}')",
		'SELECT');
	sql($node, <<'SQL');
ALTER POLICY most ON plain USING (id % 1000 <> 0);
SELECT batch.replay('job');
CALL batch.wait('job');
SQL
	is( sql($node, "SELECT string_agg(id::text, ' ' ORDER BY id) FROM plain WHERE id % 500 = 0"),
		'500 1500 2500',
		"a superuser's replay is judged by the policy of today");
}

{
	sql($node, 'CREATE TABLE late (id int PRIMARY KEY); GRANT INSERT ON late TO alice');
	sql($node, 'CREATE POLICY low ON late USING (id <= 400)');
	define_load(
		$node, 'late', $file,
		user => 'alice',
		step => "chunk_size => 400, pause_when => 'EXISTS (TABLE copy) AND EXISTS (TABLE late)'");
	sql($node,
		"GRANT SELECT ON late TO alice; INSERT INTO copy VALUES (1); SELECT batch.start('late')");
	wait_until($node, 'SELECT EXISTS (TABLE late)');
	sql($node, 'ALTER TABLE late ENABLE ROW LEVEL SECURITY; DELETE FROM copy');
	wait_for_end($node, 'late');
	is(latest($node, 'late', 'sqlstate, write_count'),
		'42501|400', 'row security that is enabled in mid-load holds from the next chunk');
}

# Stored rows are bytes, and must not be taken for another type's.
{
	my $define = <<'SQL';
SELECT batch.add_step('stored', 's', batch.query_reader('SELECT i::code FROM generate_series(1, 5) i'),
	batch.sql_writer('SELECT 1 / (i::int - 3) FROM items'), chunk_size => 1);
SQL
	as_alice("CREATE DOMAIN code AS bigint; SELECT batch.create_job('stored'); $define");
	like(sql_error($node, "CALL batch.run('stored')"), qr/22012/, 'a step fails with rows stored');
	as_alice('DROP DOMAIN code; CREATE DOMAIN code AS text');
	like(
		sql_error($node, "CALL batch.run('stored')"),
		qr/55000: cannot read the rows.*type of a column has been replaced/s,
		"and does not resume once a type's name means another");
}

done_testing();
