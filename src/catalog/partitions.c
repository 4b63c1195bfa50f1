/*
 * partitions.c
 *	  Reads and writes the table partition.
 */
#include "postgres.h"

#include "catalog/partitions.h"

void
partitions_add(int64 run_id, int number, const Partition *partition)
{
	QUERY_ROW("INSERT INTO batch_catalog.partition VALUES ($1, $2, $3, $4, $5)", arg_int64(run_id),
			  arg_int32(number), arg_text(partition->name), arg_jsonb(partition->bindings),
			  arg_jsonb(partition->slice));
}

/* Returns NULL if there is none. */
char *
partitions_repeated_name(int64 run_id)
{
	Row *row = QUERY_ROW("SELECT name FROM batch_catalog.partition WHERE step_run_id = $1"
						 " GROUP BY name HAVING count(*) > 1 ORDER BY name LIMIT 1",
						 arg_int64(run_id));

	return row != NULL ? row_text(row, "name") : NULL;
}

/* Returns NULL past the last. */
Partition *
partitions_get(int64 run_id, int number)
{
	Row *row =
		QUERY_ROW("SELECT * FROM batch_catalog.partition WHERE step_run_id = $1 AND number = $2",
				  arg_int64(run_id), arg_int32(number));
	Partition *partition;

	if (row == NULL)
		return NULL;
	partition = palloc(sizeof(Partition));
	*partition = (Partition){row_text(row, "name"), row_jsonb(row, "bindings"),
							 row_jsonb(row, "slice")};
	return partition;
}

/* Sums the skips of the run's completed partitions, over all its executions. */
int64
partitions_skips(int64 instance_id, int64 run_id)
{
	return row_int64(
		QUERY_ROW("SELECT sum(s.total_skips)::bigint AS skips"
				  "  FROM batch_catalog.step_execution parent"
				  "  JOIN batch_catalog.step_execution s ON s.parent_id = parent.id"
				  " WHERE parent.instance_id = $1 AND coalesce(parent.first_id, parent.id) = $2"
				  "   AND s.status = 'COMPLETED'",
				  arg_int64(instance_id), arg_int64(run_id)),
		"skips");
}
