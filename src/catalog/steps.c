/*
 * steps.c
 *	  Reads and writes the tables step_execution and skipped_item.
 */
#include "postgres.h"

#include "catalog/steps.h"

static Row *
latest_step_execution(int64 instance_id, const char *name)
{
	return QUERY_ROW("SELECT status, exit_code, coalesce(first_id, id) AS run_id,"
					 "       total_records, total_skips, skips_in_a_row, reader_state, writer_state"
					 "  FROM batch_catalog.step_execution"
					 " WHERE instance_id = $1 AND step_name = $2"
					 " ORDER BY id DESC LIMIT 1",
					 arg_int64(instance_id), arg_text(name));
}

/*
 * Adds a step execution, with the checkpoint of the instance's last one of that
 * name.  If that one completed, returns its exit code instead.
 */
char *
steps_begin(const Execution *execution, const char *name, StepRecord *record)
{
	Row *last = execution->is_restart ? latest_step_execution(execution->instance_id, name) : NULL;

	*record = (StepRecord){0};
	if (last != NULL && strcmp(row_text(last, "status"), "COMPLETED") == 0)
		return row_text(last, "exit_code");
	if (last != NULL)
	{
		record->run_id = row_int64(last, "run_id");
		record->tally = (SkipTally){row_int64(last, "total_records"),
									row_int64(last, "total_skips"),
									row_int64(last, "skips_in_a_row")};
		record->reader_state = row_jsonb(last, "reader_state");
		record->writer_state = row_jsonb(last, "writer_state");
	}

	record->id =
		row_int64(QUERY_ROW("INSERT INTO batch_catalog.step_execution"
							"       (execution_id, instance_id, step_name, first_id,"
							"        total_records, total_skips, skips_in_a_row,"
							"        reader_state, writer_state)"
							" VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING id",
							arg_int64(execution->id), arg_int64(execution->instance_id),
							arg_text(name), arg_id(record->run_id),
							arg_int64(record->tally.records), arg_int64(record->tally.skips),
							arg_int64(record->tally.skips_in_a_row),
							arg_jsonb(record->reader_state), arg_jsonb(record->writer_state)),
				  "id");
	if (record->run_id == 0)
		record->run_id = record->id;
	return NULL;
}

/*
 * Stores the counters and the checkpoint, and ends the step if a status is
 * given.  The test of the old status is the fence: once anyone has declared this
 * execution dead, none of its chunks can commit.
 */
void
steps_save(const StepRecord *record, const char *status, const char *exit_code, Jsonb *error)
{
	if (!QUERY_ROW("UPDATE batch_catalog.step_execution"
				   "   SET status = coalesce($2, status), exit_code = coalesce($3, exit_code),"
				   "       error = $4, last_updated = clock_timestamp(),"
				   "       end_time = CASE WHEN $2 IS NOT NULL THEN clock_timestamp() END,"
				   "       read_count = $5, write_count = $6, filter_count = $7,"
				   "       read_skip_count = $8, process_skip_count = $9, write_skip_count = $10,"
				   "       commit_count = $11, rollback_count = $12, retry_count = $13,"
				   "       read_usecs = $14, process_usecs = $15, write_usecs = $16,"
				   "       total_records = $17, total_skips = $18, skips_in_a_row = $19,"
				   "       reader_state = coalesce($20, reader_state),"
				   "       writer_state = coalesce($21, writer_state)"
				   " WHERE id = $1 AND status = 'STARTED' RETURNING id",
				   arg_int64(record->id), arg_text(status), arg_text(exit_code), arg_jsonb(error),
				   arg_int64(record->read_count), arg_int64(record->write_count),
				   arg_int64(record->filter_count), arg_int64(record->skip_count[PHASE_READ]),
				   arg_int64(record->skip_count[PHASE_PROCESS]),
				   arg_int64(record->skip_count[PHASE_WRITE]), arg_int64(record->commit_count),
				   arg_int64(record->rollback_count), arg_int64(record->retry_count),
				   arg_int64(record->usecs[PHASE_READ]), arg_int64(record->usecs[PHASE_PROCESS]),
				   arg_int64(record->usecs[PHASE_WRITE]), arg_int64(record->tally.records),
				   arg_int64(record->tally.skips), arg_int64(record->tally.skips_in_a_row),
				   arg_jsonb(record->reader_state), arg_jsonb(record->writer_state)))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("step execution %lld is no longer running", (long long) record->id));
}

/* Stores the items in one statement, as an array a column, and sets their ids. */
void
steps_store_skipped(int64 step_execution_id, SkippedItem **items, int count, bool fatal)
{
	static const char *const phase_names[PHASE_COUNT] = {"read", "process", "write"};
	enum
	{
		COLUMNS = 11
	};
	Datum *values = palloc(sizeof(Datum) * COLUMNS * count);
	bool *nulls = palloc(sizeof(bool) * COLUMNS * count);
	QueryArgument arguments[COLUMNS + 3] = {arg_int64(step_execution_id), arg_bool(fatal)};
	List *rows;

	for (int i = 0; i < count; i++)
	{
		const SkippedItem *item = items[i];
		QueryArgument cells[COLUMNS] = {
			arg_text(phase_names[item->phase]),
			arg_text(item->source),
			arg_id(item->line),
			arg_text(item->raw),
			arg_bool(item->raw_is_cut),
			arg_jsonb(item->item),
			arg_text(item->column),
			arg_text(unpack_sql_state(item->error->sqlerrcode)),
			arg_text(item->error->message),
			arg_text(item->error->detail),
			arg_bool(item->is_held),
		};

		for (int column = 0; column < COLUMNS; column++)
		{
			values[column * count + i] = cells[column].value;
			nulls[column * count + i] = cells[column].isnull;
			arguments[column + 2].type = cells[column].type;
		}
	}
	for (int column = 0; column < COLUMNS; column++)
		arguments[column + 2] = arg_array(arguments[column + 2].type,
										  values + (Size) column * count,
										  nulls + (Size) column * count, count);

	rows = query_run("INSERT INTO batch_catalog.skipped_item"
					 "       (step_execution_id, fatal, skipped_at, phase, source, line, raw,"
					 "        raw_is_cut, item, column_name, sqlstate, message, detail, is_held)"
					 " SELECT $1, $2, clock_timestamp(), unnest($3), unnest($4), unnest($5),"
					 "        unnest($6), unnest($7), unnest($8), unnest($9), unnest($10),"
					 "        unnest($11), unnest($12), unnest($13)"
					 " RETURNING id",
					 arguments);
	for (int i = 0; i < count; i++)
		items[i]->id = row_int64(list_nth(rows, i), "id");
}

/*
 * Marks skipped items whose records have since been corrected or removed.
 * Returns how many of them count against the given run's skip limit.
 */
int64
steps_supersede_skipped(int64 *ids, int count, int64 execution_id, int64 run_id)
{
	return row_int64(
		QUERY_ROW("WITH superseded AS ("
				  "    UPDATE batch_catalog.skipped_item SET replayed_by = $2"
				  "     WHERE id = ANY ($1) RETURNING step_execution_id, is_held)"
				  " SELECT count(*) FROM superseded k"
				  "   JOIN batch_catalog.step_execution s ON s.id = k.step_execution_id"
				  "  WHERE coalesce(s.first_id, s.id) = $3 AND NOT k.is_held",
				  arg_int64_array(ids, count), arg_int64(execution_id), arg_int64(run_id)),
		"count");
}

/* Returns those of the skipped items, in order, that have been written since.  Sets their count. */
int64 *
steps_written_since(const int64 *ids, int *count)
{
	List *rows = QUERY_ROWS("SELECT id FROM batch_catalog.skipped_item"
							" WHERE id = ANY ($1) AND replayed_by IS NOT NULL ORDER BY id",
							arg_int64_array(ids, *count));
	int64 *written = palloc(sizeof(int64) * list_length(rows));

	for (*count = 0; *count < list_length(rows); ++*count)
		written[*count] = row_int64(list_nth(rows, *count), "id");
	return written;
}
