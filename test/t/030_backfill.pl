# A backfill under a pgbench load that updates and inserts into the same table.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use IPC::Run;
use Test::More;

my $ROWS = 3000;

my $node = start_node('main');
my $script = write_file($node, 'load.sql', <<"SQL");
\\set id random(1, $ROWS)
WITH paid AS (UPDATE account SET balance = balance + 1 WHERE id = :id RETURNING id)
INSERT INTO payment TABLE paid;
INSERT INTO account (is_new) VALUES (true);
SQL

# The step writes the balance back, so that a lost update would show.
sub test_backfill
{
	my ($name, $definition) = @_;
	my $output;

	sql($node, <<"SQL");
DROP TABLE IF EXISTS account, payment;
CREATE TABLE account (id serial PRIMARY KEY, balance integer DEFAULT 0, visits integer DEFAULT 0,
                      is_new boolean);
CREATE TABLE payment (id integer);
INSERT INTO account (is_new) SELECT false FROM generate_series(1, $ROWS);
SELECT batch.create_job('backfill', replace => true);
SELECT batch.$definition, chunk_size => 100, max_rows_per_second => 5000);
SQL

	my $load = IPC::Run::start(
		[
			qw(pgbench --no-vacuum --client=4 --rate=1000 --time=600), "--file=$script",
			$node->connstr('postgres')
		],
		'>&',
		\$output);

	wait_until($node, 'SELECT EXISTS (TABLE payment)');
	sql($node, "CALL batch.run('backfill')");

	# The load is still inserting after the job has ended.
	my $highest = sql($node, 'SELECT max(id) FROM account');
	wait_until($node, "SELECT max(id) > $highest FROM account");
	$load->kill_kill;

	is(sql($node, 'SELECT count(*) FROM account WHERE NOT is_new AND visits = 1'),
		$ROWS, "$name visits each row that was there once");
	is(sql($node, 'SELECT min(visits), max(visits) FROM account WHERE is_new'),
		'0|1', "$name ends under steady inserts");
	is(sql($node, <<'SQL'), 0, "$name loses no concurrent update");
SELECT count(*) FROM account LEFT JOIN (SELECT id, count(*) FROM payment GROUP BY id) paid USING (id)
WHERE balance <> coalesce(count, 0) + 1000 * visits
SQL
	unlike($output, qr/error/, "$name fails none of the load's transactions");
	return;
}

my $write_back = q{batch.sql_writer('UPDATE account SET balance = items.balance + 1000,
	visits = items.visits + 1 FROM items WHERE account.id = items.id')};

# The pause between reading and writing gives the load its chance.
my $slowly = q{processor => 'SELECT * FROM items WHERE (SELECT pg_sleep(0.01)) IS NOT NULL'};

test_backfill(
	'a DML step',
	"add_dml_step('backfill', 'fill', 'UPDATE account SET balance = balance + 1000, visits = visits + 1'"
);
test_backfill('a table reader',
	"add_step('backfill', 'fill', batch.table_reader('account'), $write_back, $slowly");
test_backfill(
	'a query reader',
	"add_step('backfill', 'fill', batch.query_reader('TABLE account', '{id}'), $write_back, $slowly"
);

# A migration tool runs its script in one transaction.
my $migration = <<'SQL';
BEGIN;
ALTER TABLE account ADD COLUMN doubled integer;
SELECT batch.create_job('migration');
SELECT batch.add_dml_step('migration', 'fill', 'UPDATE account SET doubled = id * 2');
SELECT batch.start('migration');
SQL
sql($node, "$migration ROLLBACK");
is(latest($node, 'migration', 'status'), '', 'a migration that rolls back starts nothing');
sql($node, "$migration COMMIT; CALL batch.wait('migration')");
is(sql($node, "SELECT count(*) FROM account WHERE doubled IS NULL AND NOT is_new"),
	0, 'one that commits has its new column filled');

like(
	sql_error($node, "CALL batch.in_chunks('DELETE FROM account');" x 2),
	qr/has already completed/,
	'in_chunks refuses to run a command twice');

done_testing();
