\echo Use "CREATE EXTENSION batch" to load this file. \quit

-- The control file names pg_catalog so that these are created here, and fail
-- if they exist: a schema that someone else made must never be adopted.
CREATE SCHEMA batch;
COMMENT ON SCHEMA batch IS 'batch jobs: functions and history';

-- No role is granted anything here.  The library reaches it as its owner.
CREATE SCHEMA batch_catalog;
COMMENT ON SCHEMA batch_catalog IS 'private state of the batch extension';

CREATE FUNCTION batch_catalog.current_user_can_act_as(owner oid) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'batch_current_user_can_act_as';
