# Without shared_preload_libraries a job can be defined, as a restore needs, but not launched.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Test::More;

my $node = new_node('main');
$node->start;

is(sql_error($node, 'CREATE EXTENSION batch'), '', 'the extension can be created');
is(sql_error($node, <<'SQL'), '', 'a job can be defined');
CREATE TABLE visit (n integer);
SELECT batch.create_job('greet');
SELECT batch.add_tasklet('greet', 'record', 'INSERT INTO visit VALUES (1)');
SQL

foreach my $launch ("SELECT batch.start('greet')", "CALL batch.run('greet')")
{
	like(
		sql_error($node, $launch),
		qr/^(?:ERROR|HINT):.*shared_preload_libraries/m,
		"$launch names the setting");
}
is($node->safe_psql('postgres', 'SELECT count(*) FROM batch.history'), 0, 'nothing was queued');

$node->append_conf('postgresql.conf', "shared_preload_libraries = 'batch'");
$node->restart;
$node->safe_psql('postgres', "CALL batch.run('greet')");
is($node->safe_psql('postgres', 'SELECT count(*) FROM visit'), 1, 'once preloaded, the job runs');

done_testing();
