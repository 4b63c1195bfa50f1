-- Loads the CSV file :file into a table made from its header.

\set ECHO queries

\echo
\echo '== 1. A table with a text column for each name in the header.'
\echo
CREATE EXTENSION batch;
\set ECHO none
SELECT format(E'CREATE TABLE imported (\n%s\n)',
              string_agg(format('    %I text', name), E',\n' ORDER BY position)) AS create_table
FROM unnest(batch.csv_columns(:'file')) WITH ORDINALITY AS header (given, position),
     -- A system column's name is taken, and the header matches whatever the punctuation.
     regexp_replace(given, '^([cx]m(in|ax)|ctid|tableoid)$', '\1_') AS name \gset
\set ECHO queries
:create_table;

\echo
\echo '== 2. Load a copy of your file, skipping any row that cannot be read.'
\echo
\set ON_ERROR_STOP off
CALL batch.load('imported', :'file', skip_limit => -1);
\set failed :ERROR
\set ON_ERROR_STOP on

\echo
\echo '== 3. What arrived.'
\echo
SELECT count(*) FROM imported;

-- Wide rows are easier to read a field to a line.
\pset columns 120
\pset expanded auto
SELECT * FROM imported LIMIT 5;

\echo '== 4. The record of the run, and the first rows that it left out, if any.'
\echo
SELECT status, read_count, write_count, skip_count, duration FROM batch.history;
SELECT line, left(raw, 40) AS raw, message FROM batch.skipped_item ORDER BY id LIMIT 20;

\set ECHO none
\if :failed
    DO $$ BEGIN RAISE 'the file was not loaded in full; see step 2' USING ERRCODE = '22000'; END $$;
\endif
