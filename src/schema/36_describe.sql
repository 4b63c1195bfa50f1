
/*
 * A job as SQL.  A step is stored as the arguments that it was added with, and a
 * reader as those of its function, so the signatures are all that is needed.
 */

-- Means the same under any standard_conforming_strings.
CREATE FUNCTION batch_catalog.sql_string(value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    tag text := '$' || '$';
BEGIN
    IF value !~ E'[\'\\\\\n]' THEN
        RETURN quote_literal(value);
    END IF;
    FOR number IN 1 .. length(value) LOOP
        EXIT WHEN strpos(value || '$', tag) = 0;
        tag := format('$q%s$', number);
    END LOOP;
    RETURN tag || value || tag;
END
$$;

CREATE FUNCTION batch_catalog.sql_value(value jsonb, type regtype) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF type = 'jsonb'::regtype THEN
        RETURN batch_catalog.sql_string(value::text);
    ELSIF jsonb_typeof(value) = 'array' THEN
        RETURN coalesce((SELECT 'ARRAY[' || string_agg(coalesce(batch_catalog.sql_string(element),
                                                                'NULL'), ', ' ORDER BY n) || ']'
                         FROM jsonb_array_elements_text(value) WITH ORDINALITY e(element, n)),
                        '''{}''');
    ELSIF jsonb_typeof(value) IN ('number', 'boolean') THEN
        RETURN value::text;
    END IF;
    RETURN batch_catalog.sql_string(value #>> '{}');
END
$$;

-- Returns NULL if no call of such a function has these arguments.
CREATE FUNCTION batch_catalog.sql_call(routine text, arguments jsonb, separator text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    signature pg_proc;
    name text;
    value jsonb;
    list text := '';
    is_positional boolean := true;
BEGIN
    SELECT * INTO signature FROM pg_proc
    WHERE pronamespace = 'batch'::regnamespace AND proname = routine;
    IF NOT FOUND OR arguments - signature.proargnames <> '{}' THEN
        RETURN NULL;
    END IF;

    FOR i IN 1 .. signature.pronargs LOOP
        name := signature.proargnames[i];
        value := nullif(arguments -> name, 'null');
        is_positional := is_positional AND value IS NOT NULL
            AND (name IN ('job', 'step') OR (i = 1 AND separator = ' '));
        CONTINUE WHEN value IS NULL;

        list := list
            || CASE WHEN list = '' THEN '' WHEN is_positional THEN ', ' ELSE ',' || separator END
            || CASE WHEN is_positional THEN '' ELSE name || ' => ' END
            || coalesce(CASE WHEN name IN ('reader', 'writer') THEN
                            batch_catalog.sql_call(value ->> name || '_' || name, value - name, ' ')
                        END,
                        batch_catalog.sql_value(value, signature.proargtypes[i - 1]));
    END LOOP;
    RETURN format('batch.%s(%s)', routine, list);
END
$$;

/*
 * One statement, so that it is atomic.  A superuser may run it, so it calls nothing by way of
 * the owner's search_path, and does not leave that to the rest of its transaction.
 */
CREATE FUNCTION batch_catalog.describe(the_job integer, schedule text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    job batch_catalog.job;
    body text;
BEGIN
    SELECT * INTO STRICT job FROM batch_catalog.job WHERE id = the_job;

    SELECT string_agg(format(E'  PERFORM pg_catalog.set_config(%s, %s, true);\n',
                             batch_catalog.sql_string(split_part(setting, '=', 1)),
                             batch_catalog.sql_string(substring(setting FROM '=(.*)'))),
                      '' ORDER BY n)
    INTO body
    FROM unnest(('role=' || pg_get_userbyid(job.owner)) || job.environment)
         WITH ORDINALITY s(setting, n);

    SELECT body || string_agg(
        format(E'  PERFORM %s;\n',
               batch_catalog.sql_call(routine,
                                      arguments || jsonb_build_object('job', job.name), E'\n    ')),
        '' ORDER BY part, position, arguments ->> 'on_exit' COLLATE "C")
    INTO body
    FROM (
        -- A one-liner's job is not to be replaced, as it would forget its files.
        SELECT 1, 0, 'create_job', jsonb_build_object(
            'parameters', job.parameters, 'non_identifying', nullif(job.non_identifying, '{}'),
            'restartable', nullif(job.restartable, true), 'max_running', nullif(job.max_running, 1),
            'timeout', job.timeout, 'settings', nullif(job.settings, '{}'),
            'description', job.description, 'replace', nullif(NOT job.is_one_liner, false))
        UNION ALL
        SELECT 2, position,
               CASE kind WHEN 'chunk' THEN 'add_step' WHEN 'tasklet' THEN 'add_tasklet'
                         ELSE format('add_%s_step', kind) END,
               definition || jsonb_build_object('step', name)
        FROM batch_catalog.step WHERE job_id = the_job
        UNION ALL
        SELECT 3, s.position, 'add_transition',
               (to_jsonb(t) - '{job_id, step_name}'::text[]) || jsonb_build_object('step', s.name)
        FROM batch_catalog.transition t
        JOIN batch_catalog.step s ON s.job_id = t.job_id AND s.name = t.step_name
        WHERE t.job_id = the_job
        UNION ALL
        SELECT 4, position, 'add_listener',
               jsonb_build_object('event', event, 'command', command, 'step', step_name)
        FROM batch_catalog.listener WHERE job_id = the_job
        UNION ALL
        SELECT 5, 0, 'schedule',
               coalesce(job.tick_arguments, '{}') || jsonb_build_object('schedule', schedule)
        WHERE schedule IS NOT NULL
    ) call(part, position, routine, arguments);

    RETURN format('DO %s;', batch_catalog.sql_string(format($block$
DECLARE
  saved jsonb := jsonb_object_agg(name, current_setting(name))
    FROM unnest(ARRAY['role', 'search_path', 'TimeZone', 'DateStyle']) name;
BEGIN
%s  PERFORM pg_catalog.set_config(key, value, true) FROM pg_catalog.jsonb_each_text(saved);
END
$block$, body)));
END
$$;
