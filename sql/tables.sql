--
-- Steps that go through tables
--
\pset tuples_only on
\pset format unaligned

CREATE TABLE account (id int PRIMARY KEY, up int REFERENCES account ON DELETE SET NULL, n int, doc json);
CREATE TABLE archive (id int, n int);
CREATE VIEW rich AS SELECT * FROM account WHERE n > 100;
INSERT INTO account (id, n) SELECT i, i FROM generate_series(1, 5) i;
SELECT batch.create_job('job', parameters => 'day date');
\set step '''job'', ''bad'''
\set writer 'batch.table_writer(''archive'')'
\set back 'batch.sql_writer(''UPDATE archive SET n = items.n FROM items WHERE archive.id = items.id'')'

-- commands that cannot run in chunks
CALL batch.in_chunks('UPDATE account SET n = 1 WHERE');
CALL batch.in_chunks('UPDATE acount SET n = 1');
CALL batch.in_chunks('UPDATE account SET m = 1');
CALL batch.in_chunks('UPDATE account SET n = params.n');
CALL batch.in_chunks('INSERT INTO archive SELECT id, n FROM account');
CALL batch.in_chunks('UPDATE account SET id = -id');
CALL batch.in_chunks('UPDATE account SET n = n - (SELECT avg(n) FROM account)');
CALL batch.in_chunks('DELETE FROM account WHERE up IS NULL');
CALL batch.in_chunks('WITH a AS (UPDATE account SET n = 0 RETURNING id) INSERT INTO archive SELECT max(id) FROM a');
CALL batch.in_chunks('UPDATE rich SET n = 0');
CALL batch.in_chunks('DELETE FROM archive');
CALL batch.in_chunks('UPDATE account SET n = 0', key => '{di}');
CALL batch.in_chunks('UPDATE account SET n = 0', key => '{doc}');
BEGIN;
CALL batch.in_chunks('UPDATE account SET n = 0');
ROLLBACK;
SELECT sum(n), (SELECT count(*) FROM batch.history WHERE job_name LIKE 'in\_chunks%') FROM account;

-- a key with no index, in a table of one row a page
CREATE UNLOGGED TABLE large (id int, filler char(900)) WITH (fillfactor = 10);
INSERT INTO large SELECT generate_series(1, 4200), '';
CALL batch.in_chunks('DELETE FROM large', key => '{id}');

-- the clock
SELECT batch.add_dml_step('job', 'drifting', $$UPDATE account SET n = 0 WHERE now() > '2027-01-01'$$);
SELECT batch.add_dml_step('job', 'fixed', $$UPDATE account SET n = 0 WHERE params.day > '2027-01-01'$$);

-- readers
SELECT batch.add_step(:step, batch.table_reader('account', 'id, m'), :writer);
SELECT batch.add_step(:step, batch.table_reader('account', 'id, n AS id'), :writer);
SELECT batch.add_step(:step, batch.table_reader('account', 'max(id) AS id'), :writer);
SELECT batch.add_step(:step, batch.table_reader('account', 'id', 'true) OR (true'), :writer);
SELECT batch.add_step(:step, batch.table_reader('account', 'id', 'n'), :writer);
SELECT batch.add_step(:step, batch.table_reader('account', 'id', group_by => '{m}'), :writer);
SELECT batch.add_step(:step, batch.table_reader('account', 'id', key => '{doc}'), :writer);
SELECT batch.add_step(:step, batch.table_reader('account'), :writer);
SELECT batch.add_step(:step, batch.table_reader('account', 'id, n', group_by => '{n}'), :writer,
                      processor => 'SELECT max(id) AS id FROM items');
SELECT batch.add_step(:step, batch.table_reader('archive'), :back);
SELECT batch.add_step(:step, batch.query_reader('DELETE FROM account'), :writer);
SELECT batch.add_step(:step, batch.query_reader('SELECT id FROM account FOR UPDATE', '{id}'), :writer);
SELECT batch.add_step(:step, batch.query_reader('SELECT id FROM account', lock => true), :writer);
SELECT batch.add_step(:step, batch.query_reader('SELECT id, max(n) AS n FROM archive GROUP BY id', '{id}'), :back);
SELECT batch.add_step(:step, batch.queue_reader('rich'), :writer);
SELECT batch.add_step(:step, batch.queue_reader('archive', order_by => 'id LIMIT 1'), :back);
CALL batch.load('archive', batch.table_reader('account', 'id'), only_new => true);

-- writers
\set reader 'batch.table_reader(''account'', ''id, n'')'
SELECT batch.add_step(:step, :reader, batch.table_writer('archive', 'replace'));
SELECT batch.add_step(:step, :reader, batch.table_writer('archive', key => '{id}'));
SELECT batch.add_step(:step, :reader, batch.table_writer('archive', 'update'));
SELECT batch.add_step(:step, :reader, batch.table_writer('archive', 'update', '{di}'));
SELECT batch.add_step(:step, :reader, batch.sql_writer('-- nothing'));
SELECT batch.add_step(:step, :reader, batch.sql_writer('TRUNCATE archive'));
SELECT batch.add_step(:step, :reader, batch.sql_writer('INSERT INTO archive SELECT id, m FROM items'));
SELECT batch.add_step(:step, :reader, batch.sql_writer('UPDATE account SET id = -items.id FROM items'));
ALTER TABLE account ALTER id ADD GENERATED ALWAYS AS IDENTITY;
CALL batch.load('account', batch.table_reader('archive'));
CALL batch.load('account', batch.table_reader('archive'), processor => 'SELECT id + 1 AS id FROM items');

-- tasklets and throttles
SELECT batch.add_tasklet(:step, 'SELECT', repeat => true, transaction => false);
SELECT batch.add_tasklet(:step, 'ANALYZE account', repeat => true);
SELECT batch.add_tasklet(:step, 'SELECT', max_rows_per_second => 0);
SELECT batch.add_tasklet(:step, 'SELECT', max_replication_lag => '-1 s');
SELECT batch.add_tasklet(:step, 'SELECT', run_between => '22-6');
SELECT batch.add_tasklet(:step, 'SELECT', run_between => '22:00-25:00');
SELECT batch.add_tasklet(:step, 'SELECT', run_between => '22:00-22:00');
SELECT batch.add_tasklet(:step, 'SELECT', run_between => '22:00-06:00 Europe/Berln');
SELECT batch.add_tasklet(:step, 'SELECT', pause_when => '1');
SELECT batch.add_tasklet(:step, 'SELECT', pause_when => 'params.dya IS NULL');
SELECT batch.create_job('hasty', timeout => '0');

SELECT batch.drop_job('job');
DROP VIEW rich;
DROP TABLE account, archive, large;
