
-- The relation "items" of a statement that Citus plans; see exec/items_function.c.
CREATE FUNCTION batch_catalog.items() RETURNS SETOF record
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'batch_items';
