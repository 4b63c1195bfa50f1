/*
 * history.c
 *	  Purges, looks up and describes.  The rules are in schema/.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/timestamp.h"

#include "catalog/history.h"
#include "compat.h"

static QueryArgument
arg_time(TimestampTz time)
{
	return (QueryArgument){TIMESTAMPTZOID, TimestampTzGetDatum(time), false};
}

/*
 * Takes the jobs that the current user may use and that have history from before the
 * cutoff.  A job or an owner, unless it is 0, narrows that down.
 */
Purge
history_begin_purge(TimestampTz cutoff, int32 job_id, Oid owner)
{
	Purge purge = {cutoff};
	ListCell *cell;

	foreach(cell, QUERY_ROWS("SELECT id, owner FROM batch_catalog.job j"
							 " WHERE id = coalesce($2, id) AND $3 IN (0, owner)"
							 "   AND (SELECT create_time FROM batch_catalog.job_execution"
							 "         WHERE job_id BETWEEN j.id AND j.id"
							 "         ORDER BY job_id, id LIMIT 1) < $1"
							 " ORDER BY random()",
							 arg_time(cutoff), arg_job(job_id), arg_oid(owner)))
	{
		if (member_can_set_role(GetUserId(), row_oid(lfirst(cell), "owner")))
			purge.jobs = lappend_int(purge.jobs, row_int32(lfirst(cell), "id"));
	}
	return purge;
}

/* Does a transaction's worth, while jobs are left. */
void
history_purge_some(Purge *purge)
{
	Row *row = QUERY_ROW("SELECT *, after IS NULL AS is_done"
						 "  FROM batch_catalog.purge_some($1, $2, $3)",
						 arg_job(linitial_int(purge->jobs)), arg_time(purge->cutoff),
						 arg_int64(purge->after));

	purge->purged += row_int64(row, "purged");
	purge->after = row_int64(row, "after");
	if (row_bool(row, "is_done"))
		purge->jobs = list_delete_first(purge->jobs);
}

static List *
texts_of(List *rows)
{
	List *texts = NIL;
	ListCell *cell;

	foreach(cell, rows)
		texts = lappend(texts, row_text(lfirst(cell), "text"));
	return texts;
}

List *
history_non_identifying(int32 job_id)
{
	return texts_of(QUERY_ROWS("SELECT unnest(non_identifying) AS text FROM batch_catalog.job"
							   " WHERE id = $1",
							   arg_job(job_id)));
}

void
history_ensure_complete(int32 job_id, Jsonb *identity)
{
	QUERY_ROW("SELECT batch_catalog.ensure_complete($1, $2)", arg_job(job_id), arg_jsonb(identity));
}

/* Returns a message for each step that the execution, or a child job of it, is running. */
List *
history_progress(int64 execution_id)
{
	return texts_of(
		QUERY_ROWS("SELECT format('%s: %s', coalesce('step \"' || step_name || '\"',"
				   "                                 'job \"' || job_name || '\"'), concat_ws(', ',"
				   "           percent || '%',"
				   "           nullif(read_count, 0) || ' read at ' || rows_per_second || '/s',"
				   "           nullif(skip_count, 0) || ' skipped',"
				   "           'about ' || to_char(time_left + '1 s', 'FMHH24:MI:SS') || ' left',"
				   "           CASE WHEN state <> 'running' OR coalesce(read_count, 0) = 0"
				   "                THEN concat_ws(' ', state, 'for ' || waiting_for) END)) AS text"
				   "  FROM batch.progress"
				   " WHERE parent_id IS NULL AND job_execution_id IN ("
				   "           SELECT execution_id FROM batch_catalog.task"
				   "            WHERE $1 IN (execution_id, root_id))"
				   " ORDER BY job_execution_id, step_execution_id",
				   arg_int64(execution_id)));
}

char *
history_describe(int32 job_id, const char *schedule)
{
	return row_text(QUERY_ROW("SELECT batch_catalog.describe($1, $2) AS text", arg_job(job_id),
							  arg_text(schedule)),
					"text");
}

char *
history_diagram(int32 job_id, int64 execution_id)
{
	return row_text(QUERY_ROW("SELECT batch_catalog.diagram($1, $2) AS text", arg_job(job_id),
							  arg_id(execution_id)),
					"text");
}
