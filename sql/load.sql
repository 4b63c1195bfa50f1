--
-- CALL batch.load
--
\pset tuples_only on
\pset format unaligned

-- Messages name executions, so number them from 1 whichever tests ran before.
DROP EXTENSION batch;
CREATE EXTENSION batch;

CREATE TABLE payment (id int PRIMARY KEY, amount numeric CHECK (amount > 0));

-- arguments
CALL batch.load('missing', '/in/a.csv');
CALL batch.load(NULL, '/in/a.csv');
CALL batch.load('payment', NULL);
CALL batch.load('payment', 'a.csv');
CALL batch.load('payment', '/in/{day}.csv');
CALL batch.load('payment', '1'::jsonb);
CALL batch.load('payment', batch.table_writer('payment'));
CALL batch.load('payment', '/in/a.csv', skip_limit => -2);
CALL batch.load('payment', '/in/a.csv', processor => 'SELECT DISTINCT * FROM items');
BEGIN;
CALL batch.load('payment', '/in/a.csv');
ROLLBACK;

-- no worker could see this table
CREATE TEMP TABLE scratch (id int);
CALL batch.load('scratch', '/in/a.csv');
DROP TABLE scratch;

-- it does not replace a job that was defined step by step
SELECT batch.create_job('mine');
CALL batch.load('payment', '/in/a.csv', job => 'mine');
SELECT batch.drop_job('mine');

-- a refused call leaves nothing behind
SELECT count(*) FROM batch_catalog.job;

-- a missing file
CALL batch.load('payment', '/nonexistent/a.csv', job => 'absent');

-- Any server can write here.  The path is kept out of the output.
SELECT current_setting('data_directory') || '/pg_stat_tmp/batch_regress.csv' AS file \gset
\set SHOW_CONTEXT never
COPY (VALUES ('id', 'amount'), ('1', '10'), ('2', 'ten'), ('3', '0'), ('4', '-4'), ('5', '50'))
TO :'file' (FORMAT csv);

-- the same call with a higher limit resumes
CALL batch.load('payment', :'file', job => 'payments', checks => '{amount <> 0}');
SELECT replace(context, :'file', 'FILE') FROM batch.history WHERE job_name = 'payments';
CALL batch.load('payment', :'file', job => 'payments', checks => '{amount <> 0}', skip_limit => 1);
CALL batch.load('payment', :'file', job => 'payments', checks => '{amount <> 0}', skip_limit => 2);
CALL batch.load('payment', :'file', job => 'payments', checks => '{amount <> 0}', skip_limit => 3,
                skip_on => '{!check_violation}');
CALL batch.load('payment', :'file', job => 'payments', checks => '{amount <> 0}', skip_limit => 3);
TABLE payment;
SELECT line, phase, raw, item, column_name, sqlstate, message
FROM batch.skipped_item WHERE NOT fatal ORDER BY line;

-- a file is loaded once
\set VERBOSITY sqlstate
SET client_min_messages = error;
CALL batch.load('payment', :'file', job => 'payments', checks => '{amount <> 0}', skip_limit => 3);
RESET client_min_messages;
\set VERBOSITY default
SELECT replace(:'LAST_ERROR_MESSAGE', :'file', 'FILE');
SELECT batch.forget_file('payments', :'file'), batch.forget_file('payments', '/in/other.csv');
TRUNCATE payment;
CALL batch.load('payment', :'file', job => 'payments', skip_limit => 1,
                processor => 'SELECT * FROM items WHERE amount > 0');

COPY (SELECT WHERE false) TO PROGRAM 'rm pg_stat_tmp/batch_regress.csv';
SELECT batch.drop_job('absent'), batch.drop_job('payments');
DROP TABLE payment;
