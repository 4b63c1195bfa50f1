/*
 * jobs.c
 *	  Reads and writes the tables job and step.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"

#include "catalog/jobs.h"
#include "compat.h"

void
jobs_require_rights(Oid owner, const char *name)
{
	if (!member_can_set_role(GetUserId(), owner))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for job \"%s\"", name),
				errdetail("Only roles that can SET ROLE to a job's owner may use it."));
}

/* Also settles what a restore left running, so that callers see true statuses. */
void
jobs_lock(int32 id)
{
	QUERY_ROW("SELECT batch_catalog.lock_job($1)", arg_job(id));
}

/* Returns the id of a job that the current user may use, or 0. */
int32
jobs_find(const char *name, JobLock lock, bool missing_ok)
{
	Row *row = QUERY_ROW("SELECT id, owner FROM batch_catalog.job WHERE name = $1", arg_text(name));

	if (row == NULL && missing_ok)
		return 0;
	if (row == NULL)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("job \"%s\" does not exist", name));
	jobs_require_rights(row_oid(row, "owner"), name);
	if (lock == JOB_LOCKED)
		jobs_lock(row_int32(row, "id"));
	return row_int32(row, "id");
}

static List *
append_texts(List *list, Datum array)
{
	ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
	Datum value;
	bool isnull;

	while (array_iterate(iterator, &value, &isnull))
		list = lappend(list, isnull ? "" : TextDatumGetCString(value));
	return list;
}

/* Checks no rights.  One query, so that the steps are those of one moment. */
Job *
jobs_get(int32 id)
{
	List *rows = QUERY_ROWS("SELECT j.name, j.owner, j.is_one_liner, j.file_scope,"
							"       j.parameters, j.environment, j.settings,"
							"       (extract(epoch FROM j.timeout) * 1e6)::bigint AS timeout,"
							"       s.name AS step, s.kind, s.definition"
							"  FROM batch_catalog.job j"
							"  LEFT JOIN batch_catalog.step s ON s.job_id = j.id"
							" WHERE j.id = $1 ORDER BY s.position",
							arg_job(id));
	Job *job = palloc0(sizeof(Job));
	Row *row;
	ListCell *cell;

	if (rows == NIL)
		elog(ERROR, "job %d does not exist", id);
	row = linitial(rows);
	job->id = id;
	job->name = row_text(row, "name");
	job->owner = row_oid(row, "owner");
	job->is_one_liner = row_bool(row, "is_one_liner");
	job->file_scope = row_text(row, "file_scope");
	job->timeout_usecs = row_int64(row, "timeout");
	job->parameters = row_text(row, "parameters");
	job->settings = append_texts(append_texts(NIL, row_datum(row, "environment")),
								 row_datum(row, "settings"));
	foreach(cell, rows)
	{
		StoredStep *step = palloc(sizeof(StoredStep));

		row = lfirst(cell);
		*step = (StoredStep){row_text(row, "step"), row_text(row, "kind"),
							 row_jsonb(row, "definition")};
		if (step->name != NULL)
			job->steps = lappend(job->steps, step);
	}
	return job;
}

void
jobs_require_steps(const Job *job)
{
	if (job->steps == NIL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("job \"%s\" has no steps", job->name),
				errhint("Add one with batch.add_step() or batch.add_tasklet()."));
}

/* Replaces a job or, with no id, adds one.  Returns false if the name is taken. */
bool
jobs_store(int32 existing_id, Oid owner, Jsonb *arguments)
{
	return row_int32(QUERY_ROW("SELECT batch_catalog.store_job($1, $2, $3) AS id",
							   arg_job(existing_id), arg_oid(owner), arg_jsonb(arguments)),
					 "id") != 0;
}

/* The job must have been read under its lock. */
void
jobs_add_step(const Job *job, const StoredStep *step)
{
	QUERY_ROW("INSERT INTO batch_catalog.step (job_id, name, position, kind, definition)"
			  " VALUES ($1, $2, $3, $4, $5 - '{job, step}'::text[])",
			  arg_job(job->id), arg_text(step->name), arg_int32(list_length(job->steps) + 1),
			  arg_text(step->kind), arg_jsonb(step->definition));
}

void
jobs_drop(int32 id)
{
	QUERY_ROW("SELECT batch_catalog.drop_job($1)", arg_job(id));
}

/* Gives the arguments of create_job and run, and those of the step, that a call stands for. */
void
jobs_define_one_liner(const char *procedure, const char *target, const char *short_name,
					  const char *source, Jsonb *arguments, Jsonb **job, Jsonb **step)
{
	Row *row = QUERY_ROW("SELECT * FROM batch_catalog.one_liner($1, $2, $3, $4, $5, $6)",
						 arg_text(procedure), arg_text(GetUserNameFromId(GetUserId(), false)),
						 arg_text(target), arg_text(short_name), arg_text(source),
						 arg_jsonb(arguments));

	*job = row_jsonb(row, "job");
	*step = row_jsonb(row, "step");
}
