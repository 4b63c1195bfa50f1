/*
 * stored_rows.c
 *	  Reads and writes the table held_item.
 */
#include "postgres.h"

#include "catalog/stored_rows.h"

/* The ids are those of the items' rows in skipped_item; the images are an array. */
void
stored_rows_hold(int64 run_id, const char *columns, const int64 *ids, StringInfo images, int count)
{
	Datum *values = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		values[i] = arg_bytes(&images[i]).value;
	QUERY_ROW("INSERT INTO batch_catalog.held_item SELECT $1, unnest($2), $3, unnest($4)",
			  arg_int64(run_id), arg_int64_array(ids, count), arg_text(columns),
			  arg_array(BYTEAOID, values, NULL, count));
}

/* An item whose record has been corrected in its file is read from there instead. */
#define HELD_ITEMS(comparison, order) \
	"SELECT * FROM (" \
	"    SELECT h.id, h.columns, h.image, k.source, k.line, k.raw," \
	"           sum(length(h.image)) OVER w - length(h.image) AS bytes_before" \
	"      FROM batch_catalog.held_item h JOIN batch_catalog.skipped_item k USING (id)" \
	"     WHERE h.step_run_id = $1 AND h.id " comparison " $2 AND k.replayed_by IS NULL" \
	"    WINDOW w AS (ORDER BY h.id " order " ROWS UNBOUNDED PRECEDING)" \
	"     ORDER BY h.id " order " LIMIT $3) held" \
	" WHERE bytes_before < $4"

/* Returns the next ones, as a list of HeldItem. */
List *
stored_rows_held(int64 run_id, int64 after_id, bool backwards, int limit, Size bytes)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, QUERY_ROWS(backwards ? HELD_ITEMS("<", "DESC") : HELD_ITEMS(">", "ASC"),
							 arg_int64(run_id), arg_int64(after_id), arg_int64(limit),
							 arg_int64((int64) bytes)))
	{
		Row *row = lfirst(cell);
		HeldItem *item = palloc(sizeof(HeldItem));

		*item = (HeldItem){row_int64(row, "id"),	row_text(row, "columns"), {0},
						   row_text(row, "source"), row_int64(row, "line"),	  row_text(row, "raw")};
		initStringInfo(&item->image);
		row_append_bytes(row, "image", &item->image);
		items = lappend(items, item);
	}
	return items;
}

/* Each item has been written or, if its skipped id is not 0, skipped after all. */
void
stored_rows_settle_held(const int64 *ids, const int64 *skipped_ids, int count, int64 execution_id)
{
	QUERY_ROW("SELECT batch_catalog.settle_held($1, $2, $3)", arg_int64_array(ids, count),
			  arg_int64_array(skipped_ids, count), arg_int64(execution_id));
}

/* For an instance that will not run again */
void
stored_rows_forget(int64 instance_id)
{
	QUERY_ROW("SELECT batch_catalog.forget_stored_rows($1)", arg_int64(instance_id));
}
