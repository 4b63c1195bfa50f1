/*
 * load.c
 *	  CALL batch.load, which defines an ordinary job and runs it; and csv_columns.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "catalog/files.h"
#include "engine/step_kinds.h"
#include "exec/table_ref.h"
#include "read/csv.h"
#include "read/file_reader.h"
#include "value/json.h"

PG_FUNCTION_INFO_V1(batch_load);
PG_FUNCTION_INFO_V1(batch_csv_columns);

/* Someone who names one file expects it to be loaded, and must hear if it was not. */
static void
require_file_was_read(int64 execution_id)
{
	char *path = files_left_out_by(execution_id);

	if (path != NULL)
		ereport(ERROR,
				errcode(ERRCODE_DUPLICATE_FILE),
				errmsg("file \"%s\" has already been loaded", path),
				errhint("To load it again, pass only_new => false."));
}

/* The job is named after the path, so that must have one spelling. */
static char *
source_path(Jsonb *arguments)
{
	JsonbValue *source = json_get(arguments, "source");
	char *path = source == NULL || source->type == jbvString ?
					 json_require_text(arguments, "source") :
					 json_require_text(json_require_object(arguments, "source"), "path");

	canonicalize_path(path);
	return path;
}

Datum
batch_load(PG_FUNCTION_ARGS)
{
	Jsonb *arguments = api_arguments(fcinfo);
	Oid table;
	Jsonb *job;
	Jsonb *step;
	char *job_name;

	api_require_top_level(fcinfo, "load");
	table = table_ref_find(json_require_text(arguments, "target"), AccessShareLock);
	jobs_define_load(table_ref_qualified_name(table), get_rel_name(table), source_path(arguments),
					 arguments, &job, &step);

	job_name = api_name(job, "job");
	api_create_job(job);
	api_add_step(job_name, STEP_KIND_CHUNK, step);
	api_run(job_name, arguments, require_file_was_read);
	PG_RETURN_VOID();
}

Datum
batch_csv_columns(PG_FUNCTION_ARGS)
{
	ArrayBuildState *names = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, file_reader_own_columns(text_to_cstring(PG_GETARG_TEXT_PP(0)), csv_create(NULL)))
		accumArrayResult(names, CStringGetTextDatum(((Column *) lfirst(cell))->name), false,
						 TEXTOID, CurrentMemoryContext);
	PG_RETURN_DATUM(makeArrayResult(names, CurrentMemoryContext));
}
