# A job has its owner's rights, and the folders that a superuser granted, and nothing more.

use strict;
use warnings FATAL => 'all';

use BatchTest;
use Carp qw(croak);
use Test::More;

my $node = start_node('main');
my $base = $node->basedir;
my $granted = write_csv($node, 'granted/ids.csv', 'id,note', map { "$_,x" } 1 .. 10);
my $private = write_csv($node, 'private/ids.csv', 'id,note', '99,x');

# deputy can become alice, but inherits nothing from her.
sql($node, <<"SQL");
CREATE ROLE alice LOGIN;
CREATE ROLE bob LOGIN;
CREATE ROLE deputy LOGIN NOINHERIT IN ROLE alice;
CREATE ROLE outsider LOGIN;
CREATE ROLE team;
GRANT USAGE ON SCHEMA batch TO alice, bob, deputy, team;
GRANT CREATE ON SCHEMA public TO alice, bob;
ALTER ROLE alice SET batch.read_directories = '$base/granted';
SQL

sub error_as
{
	my ($user, $sql) = @_;

	return sql_error($node, $sql, user => $user);
}

sub sql_as
{
	my ($user, $sql) = @_;

	return sql($node, $sql, user => $user);
}

like(error_as('outsider', $_), qr/42501: permission denied for schema batch$/m, "no USAGE: $_")
  foreach "SELECT batch.create_job('mine')", 'TABLE batch.history';
like(sql_error($node, "SET ROLE team; SELECT batch.create_job('mine')"),
	qr/42501.*LOGIN/s, 'an owner needs LOGIN');

# Who a job runs as
{
	sql_as('alice', <<'SQL');
CREATE TABLE seen (launcher text, in_default text, in_step text, in_session text);
SELECT batch.create_job('whoami', 'launcher text, in_default text DEFAULT current_user');
SELECT batch.add_tasklet('whoami', 'record',
    'INSERT INTO seen SELECT params.launcher, params.in_default, current_user, session_user');
SQL
	foreach my $launcher ('alice', 'deputy', sql($node, 'SELECT current_user'))
	{
		sql_as($launcher, qq{CALL batch.run('whoami', '{"launcher": "$launcher"}')});
		is( sql($node,
				"SELECT in_default, in_step, in_session FROM seen WHERE launcher = '$launcher'"),
			'alice|alice|alice',
			"launched by $launcher, it runs as its owner");
	}

	sql($node, 'CREATE TABLE closed (id integer)');
	sql_as('alice', <<'SQL');
CREATE FUNCTION count_closed() RETURNS bigint LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT count(*) FROM closed); END';
SELECT batch.create_job('in_default', 'n bigint DEFAULT count_closed()');
SELECT batch.add_tasklet('in_default', 'nothing', 'SELECT 1');
SELECT batch.create_job('in_step');
SELECT batch.add_tasklet('in_step', 'count', 'SELECT count_closed()');
SQL
	like(
		sql_error($node, "CALL batch.run('$_')"),
		qr/permission denied for table closed/,
		"$_: a superuser's launch lends no rights") foreach qw(in_default in_step);

	sql($node, <<'SQL');
SELECT batch.create_job('in_step', replace => true);
SELECT batch.add_tasklet('in_step', 'count', 'SELECT count_closed()');
SQL
	like(
		error_as('alice', "CALL batch.run('in_step')"),
		qr/permission denied for table closed/,
		"nor does a superuser's new definition");
}

# Who may use a job
{
	my $path = write_csv($node, 'granted/faulty.csv', 'id', 1, 'two', 3 .. 10);

	sql_as('alice', 'CREATE TABLE held (id integer PRIMARY KEY)');
	define_load(
		$node, 'held', $path,
		user => 'alice',
		job => "parameters => 'n int DEFAULT 1'",
		step => "chunk_size => 3, skip_limit => 1, settings => '{lock_timeout=0}'");
	close_gate($node, 'held', 5);
	my $id = sql_as('alice', "SELECT batch.start('held')");
	worker_at_gate($node, 'held', 5);

	foreach my $call (
		"SELECT batch.start('held')",
		"CALL batch.run('held')",
		"SELECT batch.create_job('held', replace => true)",
		"SELECT batch.add_tasklet('held', 'more', 'SELECT 1')",
		"SELECT batch.add_step('held', 'more', batch.csv_reader('/a'), batch.table_writer('a'))",
		"SELECT batch.drop_job('held', if_exists => true)",
		"SELECT batch.forget_file('held', '$path')",
		"SELECT batch.last_execution('held')",
		"CALL batch.load('held', '$path', job => 'held')",
		map { ("$_('held')", "$_($id)") } 'CALL batch.wait',
		map { "SELECT batch.$_" } qw(stop restart abandon))
	{
		like(
			error_as('bob', $call),
			qr/42501: permission denied for job|execution $id does not exist/,
			'another role: ' . $call =~ s/\Q$base\E//r);
	}
	is(latest($node, 'held', 'status'), 'STARTED', 'the job is undisturbed');

	foreach my $view (split /\n/,
		sql($node, "SELECT viewname FROM pg_views WHERE schemaname = 'batch' ORDER BY 1"))
	{
		my $query =
		  $view eq 'health'
		  ? 'SELECT running > 0 FROM batch.health'
		  : "SELECT count(*) > 0 FROM batch.$view";

		is(join(' ', map { sql_as($_, $query) } qw(alice deputy bob)),
			't t f', "$view shows a job to those who can become its owner");
	}

	sql_as('deputy', "SELECT batch.stop('held', immediate => true)");
	is(wait_for_end($node, 'held'), 'STOPPED', 'a member of the owner may stop the job');
	open_gate($node, 'held', 5);
	sql_as('deputy', <<'SQL');
SELECT batch.add_tasklet('held', 'more', 'INSERT INTO held VALUES (11)');
SELECT batch.restart('held');
CALL batch.wait('held');
SQL
	is(sql($node, 'SELECT count(*) FROM held'), 10, 'and change and restart it');

	sql($node, 'REVOKE alice FROM deputy');
	like(
		error_as('deputy', "SELECT batch.start('held')"),
		qr/permission denied for job/,
		'but not once the membership is revoked');
}

like(error_as('alice', $_), qr/42501: permission denied for schema batch_catalog/, "private: $_")
  foreach 'TABLE batch_catalog.job', 'DELETE FROM batch_catalog.task',
  'SELECT batch_catalog.drop_job(1)', <<'SQL' =~ s/\s+/ /gr;
SELECT batch.create_job('catalog');
SELECT batch.add_tasklet('catalog', 'read', 'DO $$BEGIN PERFORM FROM batch_catalog.job; END$$');
CALL batch.run('catalog');
SQL

# Rights on the target.  A missing one is no item's fault, whatever skip_limit allows.
{
	my $load = "CALL batch.load('target', '$granted', skip_limit => -1)";

	sql($node, 'CREATE TABLE target (id integer, note text, loaded date DEFAULT current_date)');
	like(error_as('alice', $load), qr/42501: permission denied for table target/, 'no INSERT');
	sql($node, 'GRANT INSERT (id) ON target TO alice');
	like(error_as('alice', $load), qr/42501: permission denied for table target/, 'a column short');
	sql($node, 'GRANT INSERT (note) ON target TO alice');
	is(error_as('alice', $load), '', "INSERT on the file's columns is enough");
	is(sql($node, 'SELECT count(*) FROM target'), 10, 'and nothing was lost');

	sql($node, 'CREATE TABLE revoked (id integer PRIMARY KEY, note text)');
	sql($node, 'GRANT INSERT ON revoked TO alice');
	define_load(
		$node, 'revoked', $granted,
		user => 'alice',
		step => "chunk_size => 2, skip_limit => -1, settings => '{lock_timeout=0}'");
	close_gate($node, 'revoked', 4);
	sql_as('alice', "SELECT batch.start('revoked')");
	worker_at_gate($node, 'revoked', 4);
	sql($node, 'REVOKE INSERT ON revoked FROM alice');
	open_gate($node, 'revoked', 4);
	wait_for_end($node, 'revoked');
	is(latest($node, 'revoked', 'status, sqlstate, write_count, skip_count'),
		'FAILED|42501|4|0', 'a right revoked in mid-load is missed by the next chunk');
	sql($node, "GRANT INSERT ON revoked TO alice; CALL batch.run('revoked')");
	is(sql($node, 'SELECT count(*) FROM revoked'), 10, 'and the load resumes when it is back');
}

# Rights on files
sql($node, 'CREATE TABLE sink (id integer, note text); GRANT INSERT ON sink TO alice, bob');

sub load_error
{
	my ($user, $path, $options) = @_;

	sql($node, 'TRUNCATE sink');
	return error_as($user,
		"CALL batch.load('sink', '$path', only_new => false${\ ($options // '')})");
}

sub is_readable
{
	my ($user, $path, $rows, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(load_error($user, $path) . sql($node, 'SELECT count(*) FROM sink'), $rows, $name);
}

sub is_denied
{
	my ($user, $path, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like(load_error($user, $path) . sql($node, 'SELECT count(*) FROM sink'),
		qr/42501: permission denied.*pg_read_server_files.*batch\.read_directories.*0\z/s, $name);
}

sub make_link
{
	my ($name, $target) = @_;

	symlink "$base/$target", "$base/$name" or croak "could not create link \"$name\": $!";
	return "$base/$name";
}

is_denied('bob', $granted, "a role's folder is not another's");
sql($node, 'GRANT pg_read_server_files TO bob');
is_readable('bob', $private, 1, 'pg_read_server_files needs no folder');
sql($node, 'REVOKE pg_read_server_files FROM bob');
is_denied('bob', $private, 'until it is revoked');

is_readable('alice', write_csv($node, 'granted/sub/a.csv', 'id,note', '1,x'), 1, 'a subfolder');
is_readable('alice', "$base/granted/*/*.csv", 1, 'wildcards under the folder');
is_readable('alice', "$base/granted/sub/../ids.csv", 10, '".." that stays in the folder');
is_readable('alice', make_link('granted/in.csv', 'granted/ids.csv'), 10, 'a link within it');
is_readable('alice', make_link('shortcut', 'granted') . '/ids.csv', 10, 'a link into it');

is_denied('alice', $private, 'a file elsewhere');
is_denied('alice', "$base/private/absent.csv", 'the same error whether or not it exists');
is_denied('alice', write_csv($node, 'granted_not/a.csv', 'id', 1), 'a folder with a longer name');
is_denied('alice', "$base/granted/../private/ids.csv", '".." that leaves the folder');
is_denied('alice', "$base/private/*.csv", 'a wildcard elsewhere');
is_denied('alice', "$base/*/ids.csv", 'a wildcard above the folder');
is_denied('alice', make_link('granted/out.csv', 'private/ids.csv'), 'a link to a file elsewhere');
is_denied('alice', "$base/granted/ou?.csv", 'a wildcard that matches that link');
is_denied('alice', make_link('granted/out', 'private') . '/ids.csv', 'a link to another folder');
is_denied('alice', make_link('granted/dangling.csv', 'private/absent.csv'), 'a dangling link');

is(sql_as('alice', "SELECT batch.csv_columns('$granted')"), '{id,note}', 'csv_columns may read');
like(error_as('alice', "SELECT batch.csv_columns('$private')"), qr/42501/, 'only the same files');

my $widen = "batch.read_directories=$base/private";
my $refused = qr/42501: permission denied to set parameter "batch\.read_directories"/;
like(error_as('alice', $_), $refused, 'only a superuser sets it: ' . s/\Q$base\E//r)
  foreach "SET batch.read_directories = '$base/private'",
  "ALTER ROLE alice SET batch.read_directories = '$base/private'",
  "SELECT batch.create_job('wide', settings => '{$widen}')",
  "CALL batch.load('sink', '$private', settings => '{$widen}')";

define_load($node, 'sink', $private, user => 'alice');
like(
	sql_error($node, "SET batch.read_directories = '$base'; CALL batch.run('sink')"),
	qr/42501: permission denied to read/,
	"the launcher's folders do not reach the job");

sql($node, "ALTER SYSTEM SET batch.read_directories = '$base/granted_not', '$base/private'");
$node->restart;
is_readable('bob', $private, 1, "the server's folders serve every role");
is_denied('alice', $private, "unless the role has its own");

done_testing();
