
CREATE FUNCTION batch.preview(reader jsonb, rows integer DEFAULT 10, parameters jsonb DEFAULT NULL)
RETURNS SETOF jsonb LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'batch_preview';
COMMENT ON FUNCTION batch.preview IS 'a reader''s first items, with no job and no effect';
