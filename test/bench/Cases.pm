# What the benchmark measures.  A case has:
#
#	name	for CASES
#	work	what we do, and
#	against	what the peer does, in words
#	target	the least that the peer's time over ours may be
#	setup	SQL that is run, untimed, in an empty schema before each side
#	ours	the timed SQL, and
#	peer	the peer's, or a list of which the fastest counts; all must leave the same rows in
#			the table "target"
#	input	the kind of file, from Input.pm, that :'input' names; :'clean' has no faults
#	output	true if all must leave the same bytes in the file :'output' instead
#	rows	a cap on the file's rows, for work that is slow by nature
#	repeat	how often the timed SQL is run in a round
#	halves	true if $FIRST_HALF and $SECOND_HALF, in the peer's shell, name the halves of the file
#	alone	for a case with several workers: ours with one, to which its serial share relates
#	index	SQL whose indexes on "target" those of ours may exceed by a tenth at most
#	memory	the most private memory that the worker may use, in MB
#
# A case with no input has no rows to compare.  Three kinds measure something else than speed:
#
#	slowdown	the most that a chunk's time at the table's end may be, over that at its start
#	latency		the longest that a transaction of Traffic.pm may take beside ours, in ms
#	history		the most that each of "timed" may take with a long history, over its time with none
package Cases;

use strict;
use warnings FATAL => 'all';

use Input;

my $plain = "CREATE TABLE target ($Input::columns);";
my $keyed = "CREATE TABLE target ($Input::columns, PRIMARY KEY (id));";
my $staging = "CREATE UNLOGGED TABLE staging ($Input::columns);";
my $raw_lines = q{(FORMAT csv, DELIMITER E'\1', QUOTE E'\2')};
my $transform = 'SELECT id, account_id, quantity, amount * quantity AS amount, created_at, '
  . 'reference, currency, description, note';

sub load
{
	my @options = @_;
	my $options = join ', ', 'only_new => false', @options;

	return "CALL batch.load('target', :'input', $options);";
}

sub copy_into
{
	my ($table) = @_;

	return "COPY $table FROM :'clean' (FORMAT csv, HEADER);";
}

# A keyed load against COPY, which most cases vary.
my %csv = (
	against => 'COPY',
	setup => $keyed,
	ours => load(),
	peer => copy_into('target'),
	input => 'clean',
	memory => 64);
my %skipping = (%csv, against => 'COPY of the clean file', ours => load('skip_limit => -1'));

sub filled
{
	my ($table, $key) = @_;

	return
		"CREATE TABLE $table ($Input::columns);"
	  . copy_into($table)
	  . ($key ? "ALTER TABLE $table ADD PRIMARY KEY (id);" : '')
	  . "VACUUM ANALYZE $table;";
}

sub transforming
{
	my ($target) = @_;

	return (
		against => 'INSERT ... SELECT',
		setup => filled('source', 1) . $target,
		ours => "CALL batch.load('target', batch.table_reader('source'), if_complete => 'rerun',"
		  . " processor => '$transform FROM items');",
		peer => "INSERT INTO target $transform FROM source;",
		input => 'clean',
		memory => 64);
}

# The command has %s for a further condition.  The loop is what a user would write by hand.
sub in_chunks
{
	my ($table, $command, $setup) = @_;
	my $whole = sprintf $command, 'true';
	my $ranged = sprintf $command, 'id > done AND id <= next';

	return (
		against => 'one statement, or a loop',
		target => 0.95,
		setup => filled($table, 1) . ($setup // ''),
		ours => "CALL batch.in_chunks('$whole', if_complete => 'rerun');",
		peer => [ "$whole;", <<~"SQL" ],
			DO \$\$
			DECLARE
				done bigint := 0;
				next bigint;
			BEGIN
				LOOP
					SELECT max(id) INTO next
					FROM (SELECT id FROM $table WHERE id > done ORDER BY id LIMIT 10000) keys;
					EXIT WHEN next IS NULL;
					$ranged;
					COMMIT;
					done := next;
				END LOOP;
			END \$\$;
			SQL
		input => 'clean',
		memory => 64);
}

# pause_when is asked before each chunk, so it can note the time.
my $ticks = <<'SQL';
CREATE UNLOGGED TABLE tick (at timestamptz);
CREATE FUNCTION tick() RETURNS boolean
LANGUAGE sql AS 'INSERT INTO tick VALUES (clock_timestamp()) RETURNING false';
SQL

# A DML step and a reader, in a hundred chunks or more.  One row in $share passes the filter.
# The reader's rows are dropped.  A growing target would get slower by itself on a virtual
# machine, once the kernel's cache reaches memory that the host has yet to provide.
sub steady
{
	my ($name, $key, $change, $share) = @_;
	my $filter = defined $share ? "account_id % $share = 0" : 'true';
	my $options = "if_complete => 'rerun', pause_when => 'tick()', chunk_size => 1 + :rows / 100";
	my %case = (
		slowdown => 1.5,
		input => 'clean',
		setup => filled('source', 0)
		  . "$change ALTER TABLE source ADD PRIMARY KEY ($key); VACUUM FULL ANALYZE source;"
		  . "VACUUM source; $plain $ticks");

	return (
		{
			%case,
			name => "${name}_dml",
			ours =>
			  "CALL batch.in_chunks('UPDATE source SET quantity = 0 WHERE $filter', $options);",
		},
		{
			%case,
			name => "${name}_read",
			ours => "CALL batch.load('target', batch.table_reader('source', filter => '$filter'), "
			  . "processor => 'SELECT * FROM items WHERE quantity < 0', $options / ${\ ($share // 1)});",
		});
}

my $backfill = 'UPDATE target SET amount = amount * quantity';
my $assignments = join ', ', map { "$_ = excluded.$_" } grep { $_ ne 'id' } Input::column_names();

# Loads a format into a table with no index.  A peer's staging table has one column, "raw".
sub reading
{
	my ($input, $raw_type, $select) = @_;

	return (
		%csv,
		name => $input,
		input => $input,
		target => 2,
		setup => $plain . "CREATE UNLOGGED TABLE staging (raw $raw_type);",
		peer => "COPY staging FROM :'input' $raw_lines; INSERT INTO target $select;");
}

sub reading_fixed
{
	my @types = $Input::columns =~ /\w+ (\w+(?:\(.*?\))?)/g;
	my (@positions, @casts);
	my $start = 1;

	foreach my $width (@Input::widths)
	{
		my $text = "substr(raw, $start, $width)";
		my $type = shift @types;

		push @positions, "$start-" . ($start + $width - 1);
		push @casts, $type eq 'text' ? "nullif(trim($text), '')" : "${text}::$type";
		$start += $width;
	}
	return (
		reading('fixed', 'text', 'SELECT ' . join(', ', @casts) . ' FROM staging'),
		ours => load() =~ s/:'input'/batch.fixed_reader(:'input', '{${\ join ',', @positions}}')/r);
}

sub exporting
{
	my ($format, $copy) = @_;

	return (
		name => "export_$format",
		target => 2,
		setup => filled('source', 1) . 'SET synchronize_seqscans = off;',
		ours => "CALL batch.export('source', batch.${format}_writer(:'output'));",
		peer => "$copy\n\\! sync output",
		input => 'clean',
		output => 1,
		memory => 64);
}

# The same case for two workers.  Of several peers, only the first is kept.
sub shared
{
	my %case = @_;

	return (
		%case,
		alone => $case{ours},
		ours => $case{ours} =~ s/\);$/, workers => 2);/r,
		peer => ref $case{peer} ? $case{peer}[0] : $case{peer});
}

my %two_copies = (
	shared(%csv),
	against => 'two COPYs at once',
	halves => 1,
	peer => <<'SQL');
\! for half in "$FIRST_HALF" "$SECOND_HALF"; do psql -Xqc "COPY target FROM '$half' (FORMAT csv, HEADER)" & done; wait
SQL

sub hashing
{
	my ($source, $setup) = @_;
	my $processor = $transform =~ s/note$/md5(repeat(description, 200)) AS note FROM items/r;
	my $alone = "CALL batch.load('target', $source, processor => '$processor');";

	return shared(
		%csv,
		against => 'one worker',
		target => 1.8,
		setup => $setup,
		ours => $alone,
		peer => $alone,
		rows => 400_000);
}

our @all = (
	{ %csv, name => 'plain', work => 'CSV, no index', target => 3, setup => $plain },
	{ %csv, name => 'keyed', work => 'CSV, primary key', target => 2 },
	{
		%csv,
		name => 'gzip',
		work => 'gzip CSV, no index',
		against => 'COPY FROM PROGRAM',
		target => 1.5,
		setup => $plain,
		peer => q{\set command 'gzip -dc "' :input '"'} . "\n"
		  . "COPY target FROM PROGRAM :'command' (FORMAT csv, HEADER);",
		input => 'gz',
	},
	{
		%csv,
		name => 'processor',
		work => 'SELECT processor',
		against => 'COPY, INSERT ... SELECT',
		target => 2,
		setup => $keyed . $staging,
		ours => load("processor => '$transform FROM items'"),
		peer => copy_into('staging') . "INSERT INTO target $transform FROM staging;",
	},
	{
		%skipping,
		name => 'unparsable',
		work => '1% unparsable values',
		target => 1.8,
		input => 'unparsable',
	},
	{
		%skipping,
		name => 'duplicates',
		work => '1% duplicate keys',
		target => 1.3,
		input => 'duplicates',
	},
	{
		%csv,
		name => 'upsert',
		work => 'CSV upsert, half new',
		against => 'COPY, ON CONFLICT',
		target => 1.3,
		setup => filled('target', 1)
		  . 'DELETE FROM target WHERE id % 2 = 0; VACUUM FULL target;'
		  . 'VACUUM ANALYZE target;'
		  . $staging,
		ours => load("on_conflict => 'update'"),
		peer => copy_into('staging')
		  . "INSERT INTO target TABLE staging ON CONFLICT (id) DO UPDATE SET $assignments;",
	},
	{
		%csv,
		name => 'copy',
		work => 'COPY text',
		target => 2,
		setup => $plain,
		input => 'copy',
		peer => "COPY target FROM :'input';",
	},
	{
		reading(
			'jsonl', 'jsonb', 'SELECT r.* FROM staging, jsonb_populate_record(NULL::target, raw) r'
		),
		work => 'JSON Lines',
		against => 'COPY, populate_record',
	},
	{ reading_fixed(), work => 'fixed width', against => 'COPY, substr and casts' },
	{
		%csv,
		name => 'xml',
		work => 'XML',
		against => 'xmltable',
		target => 1.5,
		setup => $plain,
		input => 'xml',
		peer => "INSERT INTO target SELECT * FROM xmltable('/rows/row' PASSING"
		  . " xmlparse(DOCUMENT pg_read_file(:'input')) COLUMNS $Input::columns);",
		rows => 200_000,
	},
	{
		exporting('csv', "COPY source TO :'output' (FORMAT csv, HEADER);"),
		work => 'export to CSV',
		against => 'COPY TO, sync',
	},
	{
		exporting('json', "COPY (SELECT row_to_json(source) FROM source) TO :'output' $raw_lines;"),
		work => 'export to JSON Lines',
		against => 'COPY row_to_json, sync',
	},
	{ transforming($keyed), name => 'table_keyed', work => 'table, primary key', target => 1.5 },
	{ transforming($plain), name => 'table_plain', work => 'table, no index', target => 1.6 },
	{
		in_chunks('target', 'UPDATE target SET amount = amount * quantity WHERE %s'),
		name => 'update',
		work => 'in_chunks UPDATE',
	},
	{
		in_chunks('target', 'DELETE FROM target WHERE quantity > 10 AND %s'),
		name => 'delete',
		work => 'in_chunks DELETE',
	},
	{
		in_chunks(
			'source',
			'WITH moved AS (DELETE FROM source WHERE quantity > 10 AND %s RETURNING *) '
			  . 'INSERT INTO target TABLE moved',
			$keyed),
		name => 'move',
		work => 'in_chunks move',
	},
	{ %two_copies, name => 'plain_2', work => 'CSV, no index', target => 2, setup => $plain },
	{
		%two_copies,
		name => 'keyed_2',
		work => 'CSV, primary key',
		target => 1.5,
		index => $csv{peer}
	},
	{
		%two_copies,
		name => 'uuid_2',
		work => 'CSV, random key',
		target => 1.5,
		setup => "CREATE TABLE target ($Input::columns, PRIMARY KEY (reference));",
		index => $csv{peer},
	},
	{ shared(transforming($plain)), name => 'table_2', work => 'table, no index', target => 2.5 },
	{
		shared(in_chunks('target', "$backfill WHERE %s")),
		name => 'update_2',
		work => 'in_chunks UPDATE',
		against => 'one statement',
		target => 1.3,
	},
	{
		hashing(":'input', only_new => false", $plain),
		name => 'cpu_file_2',
		work => 'costly processor, CSV',
	},
	{
		hashing(
			"batch.table_reader('source'), if_complete => 'rerun'",
			filled('source', 1) . $plain),
		name => 'cpu_table_2',
		work => 'costly processor, table',
	},
	steady('sparse', 'id', 'UPDATE source SET id = id * id;'),
	steady('pair', 'currency, id', ''),
	steady('uuid', 'reference', ''),
	steady('few', 'id', '', 1000),
	{
		name => 'latency',
		latency => 1000,
		input => 'clean',
		setup => filled('target', 1),
		ours => "CALL batch.in_chunks('$backfill', if_complete => 'rerun');",
		peer => "$backfill;",
	},
	{
		name => 'chunk',
		work => 'chunk_size => 1',
		against => 'INSERT and COMMIT loop',
		target => 0.5,
		setup => $keyed . $staging . copy_into('staging'),
		ours => load('chunk_size => 1'),
		peer => q{
			DO $$
			DECLARE
				item staging;
			BEGIN
				FOR item IN TABLE staging LOOP
					INSERT INTO target VALUES (item.*);
					COMMIT;
				END LOOP;
			END $$;},
		input => 'clean',
		rows => 10_000,
	},
	{
		name => 'steps',
		work => 'job of 100 empty steps',
		against => '300 one-row commits',
		target => 1 / 3,
		setup => q{
			CREATE TABLE target (id integer);
			SELECT batch.create_job('steps', replace => true);
			SELECT batch.add_tasklet('steps', 'step ' || n, 'SELECT') FROM generate_series(1, 100) n;},
		ours => "CALL batch.run('steps');",
		peer => q{
			DO $$
			BEGIN
				FOR n IN 1 .. 300 LOOP
					INSERT INTO target VALUES (n);
					COMMIT;
				END LOOP;
			END $$;},
		repeat => 10,
	},
	{
		name => 'history',
		history => 1.5,
		rows => 1_000_000,
		setup => q{
			CREATE SEQUENCE n;
			SELECT batch.create_job('daily', $$n bigint DEFAULT nextval('n')$$);
			SELECT batch.add_tasklet('daily', 'nothing', 'SELECT');},
		timed => {
			launch => "CALL batch.run('daily');",
			history =>
			  "SELECT * FROM batch.history WHERE job_execution_id = batch.last_execution('daily');",
			job => "SELECT * FROM batch.job WHERE job_name = 'daily';",
			metrics => 'TABLE batch.metrics;',
		},
		repeat => 40,
	},
	{
		name => 'tasklet',
		work => 'job of an empty tasklet',
		against => 'connect and SELECT 1',
		target => 0.25,
		setup => q{
			SELECT batch.create_job('empty', replace => true);
			SELECT batch.add_tasklet('empty', 'nothing', 'SELECT');},
		ours => "CALL batch.run('empty');",
		peer => "\\connect\nSELECT 1;",
		repeat => 200,
	});

1;
