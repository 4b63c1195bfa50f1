-- A line for each error or warning in the extension's PL/pgSQL.

CREATE EXTENSION batch;
CREATE EXTENSION plpgsql_check;

-- A trigger function is checked against each table that it serves.
SELECT format('%s, line %s: %s: %s', p.oid::regprocedure, coalesce(c.lineno, 0), c.level,
              concat_ws('; ', c.message, c.detail, c.hint))
FROM pg_proc AS p
     JOIN pg_language AS l ON l.oid = p.prolang
     LEFT JOIN pg_trigger AS t ON t.tgfoid = p.oid
     CROSS JOIN plpgsql_check_function_tb(p.oid::regprocedure, coalesce(t.tgrelid, 0),
                                          oldtable => t.tgoldtable, newtable => t.tgnewtable,
                                          fatal_errors => false) AS c
WHERE l.lanname = 'plpgsql'
  AND p.pronamespace IN ('batch'::regnamespace, 'batch_catalog'::regnamespace)
ORDER BY p.proname, c.lineno;
