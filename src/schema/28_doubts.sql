
/*
 * Chunks that a foreign server may have committed without us.  A row is visible from
 * the moment it is written, and its chunk's commit deletes it; see catalog/doubts.c.
 * So the table is nearly empty, and has no index.
 */
CREATE TABLE batch_catalog.foreign_commit (
    job_id            integer NOT NULL,
    step_execution_id bigint NOT NULL,
    step_name         text NOT NULL,
    chunk             text NOT NULL,    -- in words
    foreign_table     text NOT NULL
) USING heap;
ALTER TABLE batch_catalog.foreign_commit REPLICA IDENTITY FULL;
SELECT pg_catalog.pg_extension_config_dump('batch_catalog.foreign_commit', '');

CREATE FUNCTION batch.forget_doubt(job text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'batch_forget_doubt';
COMMENT ON FUNCTION batch.forget_doubt IS
    'let a job write again the chunks that a foreign server may have committed';
