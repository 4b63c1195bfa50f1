
/*
 * Whoever can write to our tables can run SQL as any role.  This comes last, so that it
 * covers them all.
 */

CREATE FUNCTION batch_catalog.refuse_other_writers() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'batch_refuse_other_writers';

DO $$
DECLARE
    relation regclass;
    extra record;
BEGIN
    -- pg_write_all_data needs no grant.  Row security would stop dumps, and not BYPASSRLS.
    FOR relation IN
        SELECT oid FROM pg_catalog.pg_class
        WHERE relnamespace = 'batch_catalog'::regnamespace AND relkind = 'r'
    LOOP
        EXECUTE format('CREATE TRIGGER refuse_other_writers BEFORE INSERT OR UPDATE OR DELETE ON %s '
                       'EXECUTE FUNCTION batch_catalog.refuse_other_writers()', relation);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER refuse_other_writers', relation);
    END LOOP;

    -- The installing role's default privileges were meant for its other objects.
    FOR extra IN
        SELECT DISTINCT object, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM (SELECT format('SCHEMA %I', nspname), nspowner, nspacl FROM pg_catalog.pg_namespace
              WHERE nspname IN ('batch', 'batch_catalog')
              UNION ALL
              SELECT format('TABLE %s', oid::regclass), relowner, relacl FROM pg_catalog.pg_class
              WHERE relnamespace IN ('batch'::regnamespace, 'batch_catalog'::regnamespace)
             ) granted(object, owner, acl), aclexplode(acl)
        WHERE grantee <> owner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', extra.object, extra.role);
    END LOOP;
END
$$;

-- USAGE on the schema is what admits a role.
GRANT SELECT ON ALL TABLES IN SCHEMA batch TO PUBLIC;
