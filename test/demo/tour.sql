-- Loads :file, fails, and resumes.  Exits with an error if the story does not hold.

\set ECHO queries

\echo
\echo '== 1. A table, and a file of 100,000 payments. Four of them are faulty.'
\echo
CREATE EXTENSION batch;
CREATE TABLE payment (
    id       bigint PRIMARY KEY,
    customer text NOT NULL,
    amount   numeric(10, 2) CHECK (amount > 0),
    paid_on  date
);

\echo
\echo '== 2. Load it, committing every 10,000 rows. We tolerate two faulty rows,'
\echo '==    so the third will fail the job.'
\echo
\set ON_ERROR_STOP off
CALL batch.load('payment', :'file', chunk_size => 10000, skip_limit => 2);
\set ON_ERROR_STOP on

\echo
\echo '== 3. That error was expected. COPY would have lost everything; here the'
\echo '==    finished chunks stay.'
\echo
SELECT count(*) FROM payment;

\echo '== 4. The same call with a higher limit goes on from the last commit.'
\echo
CALL batch.load('payment', :'file', chunk_size => 10000, skip_limit => 10);
\echo
SELECT count(*) FROM payment;

\echo '== 5. Both executions are on record.'
\echo
SELECT job_execution_id AS execution, status, read_count, write_count, skip_count, duration
FROM batch.history ORDER BY job_execution_id;

\echo '== 6. So is each row that was left out. The one that failed the job is marked fatal.'
\echo
SELECT line, fatal, raw, message FROM batch.skipped_item ORDER BY id;

\set ECHO none
DO $$
BEGIN
    ASSERT ARRAY(SELECT status::text FROM batch.history ORDER BY job_execution_id)
           = '{FAILED,COMPLETED}', 'the job did not fail and then complete';
    ASSERT (SELECT count(*) FROM payment) = 99996, 'not every sound row was loaded';
    ASSERT (SELECT count(*) FROM batch.skipped_item WHERE NOT fatal) = 4,
           'not every faulty row was recorded once';
END
$$;

\echo 'Try a file of your own with: make demo FILE=path/to/file.csv'
