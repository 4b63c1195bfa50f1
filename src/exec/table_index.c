/*
 * table_index.c
 *	  Describes a table's indexes by the names of their columns.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/relation.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "compat.h"
#include "exec/table_index.h"

static TableIndex *
describe_index(Relation table, Relation relation)
{
	Form_pg_index form = relation->rd_index;
	TableIndex *index = palloc(sizeof(TableIndex));

	*index = (TableIndex){NIL, form->indisprimary, form->indisunique, true};
	for (int i = 0; i < form->indnkeyatts && form->indkey.values[i] > 0; i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table),
												 form->indkey.values[i] - 1);
		bool is_usual =
			relation->rd_indcollation[i] == column->attcollation &&
			relation->rd_opfamily[i] ==
				lookup_type_cache(column->atttypid, TYPECACHE_BTREE_OPFAMILY)->btree_opf;

		index->has_usual_order |= i == 0 && is_usual;
		index->ascending += index->ascending == i && is_usual && relation->rd_indoption[i] == 0;
		index->columns = lappend(index->columns, pstrdup(NameStr(column->attname)));
		index->is_not_null &= column_has_no_nulls(RelationGetDescr(table), column->attnum - 1);
	}
	index->is_unique &= list_length(index->columns) == form->indnkeyatts;
	return index;
}

/* Returns a list of TableIndex, the primary key first. */
List *
table_index_list(Oid table)
{
	Relation relation = relation_open(table, AccessShareLock);
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(relation))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Form_pg_index form = index->rd_index;

		if (form->indisvalid && form->indkey.values[0] > 0 &&
			GetIndexAmRoutineByAmId(index->rd_rel->relam, false)->amcanorder &&
			RelationGetIndexPredicate(index) == NIL)
			indexes = list_insert_nth(indexes, form->indisprimary ? 0 : list_length(indexes),
									  describe_index(relation, index));
		index_close(index, AccessShareLock);
	}
	relation_close(relation, NoLock);
	return indexes;
}
