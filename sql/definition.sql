--
-- Defining jobs and tasklets
--
\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT always

-- names
SELECT batch.create_job('job');
SELECT batch.create_job('job');
SELECT batch.create_job('job', replace => true);
SELECT batch.create_job(NULL);
SELECT batch.create_job('');
SELECT batch.create_job('bad', max_running => 0);

-- parameters
SELECT batch.create_job('bad', parameters => 'day date,, n int');
SELECT batch.create_job('bad', parameters => 'day');
SELECT batch.create_job('bad', parameters => 'day daet');
SELECT batch.create_job('bad', parameters => 'day date, day text');
SELECT batch.create_job('bad', parameters => 'n int DEFAULT ''many''');
SELECT batch.create_job('bad', parameters => 'n int DEFAULT now()');
SELECT batch.create_job('bad', parameters => 'n int, m int DEFAULT n');
SELECT batch.create_job('bad', parameters => 'n int PRIMARY KEY');
SELECT batch.create_job('bad', parameters => 'n anyelement');
SELECT batch.create_job('bad', parameters => 'n int); SELECT (1');
SELECT batch.create_job('bad', parameters => 'day date', non_identifying => '{dya}');
SELECT batch.create_job('bad', non_identifying => '{day}');
SELECT batch.create_job('bad', parameters => 'day date', non_identifying => '{NULL}');

-- settings
SELECT batch.create_job('bad', settings => '{work_mem}');
SELECT batch.create_job('bad', settings => '{wrok_mem=1MB}');
SELECT batch.create_job('bad', settings => '{enable_sort=perhaps}');
SELECT batch.create_job('bad', settings => '{shared_buffers=1GB}');
SELECT batch.create_job('bad', settings => '{role=none}');
SELECT batch.add_tasklet('job', 'bad', 'SELECT 1', settings => '{enable_sort=perhaps}');

-- checking a setting does not apply it to the caller
BEGIN;
SET LOCAL work_mem = '3MB';
SELECT batch.create_job('job', parameters => 'day date, "Max" int DEFAULT 1',
                        settings => '{work_mem=7MB}', replace => true);
SHOW work_mem;
COMMIT;

-- steps
SELECT batch.add_tasklet('bad', 'first', 'SELECT 1');
SELECT batch.add_tasklet('job', NULL, 'SELECT 1');
SELECT batch.add_tasklet('job', '', 'SELECT 1');
SELECT batch.add_tasklet('job', 'bad', NULL);

-- the position is in the user's own text
SELECT batch.add_tasklet('job', 'bad', 'SELEC 1');
SELECT batch.add_tasklet('job', 'bad', $$SELECT 1;
SELECT 'é' FROM WHERE true$$);
SELECT batch.add_tasklet('job', 'bad', 'SELECT params.dya');
SELECT batch.add_tasklet('job', 'bad', 'SELECT params.max');
SELECT batch.add_tasklet('job', 'bad', 'SELECT $1');
SELECT batch.add_tasklet('job', 'bad', 'SELECT relnmae FROM pg_class');

-- a missing table does not hide a wrong parameter
SELECT batch.add_tasklet('job', 'bad', 'DELETE FROM missing WHERE day = params.dya');
SELECT batch.add_tasklet('job', 'bad', 'CALL missing(params.dya)');

-- a tasklet is one transaction, with no client
SELECT batch.add_tasklet('job', 'bad', 'SELECT 1; COMMIT');
SELECT batch.add_tasklet('job', 'bad', 'SAVEPOINT s');
SELECT batch.add_tasklet('job', 'bad', 'COPY pg_class TO STDOUT');

-- retry options
SELECT batch.add_tasklet('job', 'bad', 'SELECT 1', retry_on => '{deadlock}');
SELECT batch.add_tasklet('job', 'bad', 'SELECT 1', max_attempts => 0);
SELECT batch.add_tasklet('job', 'bad', 'SELECT 1', backoff => '-1 s');
SELECT batch.add_tasklet('job', 'bad', 'SELECT 1', backoff => '1 day');

-- an empty command is allowed, as an empty query is
SELECT batch.add_tasklet('job', 'empty', '-- nothing');

-- an earlier step may create what is missing
SELECT batch.add_tasklet('job', 'table', 'DELETE FROM missing WHERE day = params.day');
SELECT batch.add_tasklet('job', 'schema', 'DELETE FROM nowhere.missing');
SELECT batch.add_tasklet('job', 'function', 'SELECT missing(params."Max")');
SELECT batch.add_tasklet('job', 'procedure', 'CALL missing(params.day)');
SELECT batch.add_tasklet('job', 'column', 'SELECT relnmae FROM pg_class');

-- step names are unique
SELECT batch.add_tasklet('job', 'table', 'SELECT 1');

-- defining runs nothing
SELECT batch.add_tasklet('job', 'create', 'CREATE TABLE not_yet AS SELECT 1 / 0');
SELECT to_regclass('not_yet') IS NULL;

-- definitions are transactional
BEGIN;
SELECT batch.drop_job('job');
SELECT batch.create_job('undone');
ROLLBACK;
SELECT batch.drop_job('undone');
SELECT batch.drop_job('undone', if_exists => true);
SELECT batch.drop_job('job');
