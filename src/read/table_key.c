/*
 * table_key.c
 *	  Finds a table's key, and checks that an index can serve it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "exec/key.h"
#include "exec/table_index.h"
#include "read/row_source.h"
#include "read/table_key.h"
#include "value/canonical.h"

/* Returns the primary key, or what could be one, among the table's columns; or NIL. */
static List *
default_key(Oid table, List *columns)
{
	ListCell *cell;

	foreach(cell, table_index_list(table))
	{
		TableIndex *index = lfirst(cell);

		if (index->is_unique && index->is_not_null)
			return row_source_find_columns(columns, index->columns, "key");
	}
	return NIL;
}

static int
count_among(List *names, List *key)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, names)
		count += columns_find(key, lfirst(cell)) != NULL;
	return count;
}

/*
 * Rows with the same key share a chunk.  So unless the key is unique, the default
 * one is added to it, if the step assigns none of its columns.
 */
List *
table_key_make_unique(Oid table, List *columns, List *key, List *assigned)
{
	List *tie_break = default_key(table, columns);
	ListCell *cell;

	foreach(cell, table_index_list(table))
	{
		TableIndex *index = lfirst(cell);

		if (index->is_unique && index->is_not_null &&
			count_among(index->columns, key) == list_length(index->columns))
			return key;
	}
	return count_among(assigned, tie_break) > 0 ? key : list_concat_unique_ptr(key, tie_break);
}

static void
see_through_views(Oid *table, AttrNumber *number)
{
	while (OidIsValid(*table) && *number > 0 && get_rel_relkind(*table) == RELKIND_VIEW)
	{
		Relation view = relation_open(*table, AccessShareLock);
		TargetEntry *target = get_tle_by_resno(get_view_query(view)->targetList, *number);

		*table = target->resorigtbl;
		*number = target->resorigcol;
		relation_close(view, NoLock);
	}
}

/*
 * Takes a key's columns as those of relations.  Returns the one table that they
 * come from, and its own columns for them; or InvalidOid.
 */
Oid
table_key_origin(Oid *tables, AttrNumber *numbers, int count, List **key)
{
	*key = NIL;
	for (int i = 0; i < count; i++)
	{
		see_through_views(&tables[i], &numbers[i]);
		if (!OidIsValid(tables[i]) || numbers[i] <= 0 || tables[i] != tables[0])
			return InvalidOid;
	}
	for (int i = 0; i < count; i++)
		*key = lappend(*key, columns_find(columns_of_table(tables[0]),
										  get_attname(tables[0], numbers[i], false)));
	return count > 0 ? tables[0] : InvalidOid;
}

static bool
has_index_on(Oid table, const char *column)
{
	ListCell *cell;

	foreach(cell, table_index_list(table))
	{
		TableIndex *index = lfirst(cell);

		if (index->has_usual_order && strcmp(linitial(index->columns), column) == 0)
			return true;
	}
	return false;
}

/* Can a range of the key be found without reading much else? */
bool
table_key_is_indexed(Oid table, List *key)
{
	int64 unindexed = 0;
	ListCell *cell;

	foreach(cell, find_all_inheritors(table, AccessShareLock, NULL))
	{
		Relation part = relation_open(lfirst_oid(cell), NoLock);

		if (RELKIND_HAS_STORAGE(part->rd_rel->relkind) &&
			!has_index_on(lfirst_oid(cell), ((Column *) linitial(key))->name))
			unindexed += (int64) RelationGetNumberOfBlocks(part) * BLCKSZ;
		relation_close(part, NoLock);
	}
	return unindexed <= MAX_UNINDEXED_BYTES;
}

/* Does an index give all of the table's rows in the order of the whole key? */
bool
table_key_leads_index(Oid table, List *key)
{
	ListCell *cell;

	if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE && has_subclass(table))
		return false;
	foreach(cell, table_index_list(table))
	{
		TableIndex *index = lfirst(cell);
		int same = 0;

		while (same < Min(index->ascending, list_length(key)) &&
			   strcmp(list_nth(index->columns, same), ((Column *) list_nth(key, same))->name) == 0)
			same++;
		if (same == list_length(key))
			return true;
	}
	return false;
}

bool
table_key_may_be_read(Oid table, List *key)
{
	bool may = true;
	ListCell *cell;

	if (schema_aclcheck(get_rel_namespace(table), GetUserId(), ACL_USAGE) != ACLCHECK_OK)
		return false;
	foreach(cell, key)
		may &= pg_attribute_aclcheck(table, get_attnum(table, ((Column *) lfirst(cell))->name),
									 GetUserId(), ACL_SELECT) == ACLCHECK_OK;
	return may || pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

void
table_key_report_no_index(const char *table, List *key)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table %s has no index that starts with column \"%s\"", table,
				   ((Column *) linitial(key))->name),
			errdetail("Each chunk would read the whole table."),
			errhint("Pass another key, or first run CREATE INDEX CONCURRENTLY ON %s (%s).", table,
					row_source_names(key, NULL, "")));
}

typedef struct KeyFilter
{
	Query *query;
	int table_index;
	Key *key;
	const char *column; /* its first, as SQL */
	const Bindings *bindings;
	StringInfo text;
} KeyFilter;

static bool
is_first_key_column(Node *node, const KeyFilter *filter)
{
	Var *var = (Var *) (IsA(node, RelabelType) ? (Node *) ((RelabelType *) node)->arg : node);

	return IsA(var, Var) && var->varno == filter->table_index && var->varattno > 0 &&
		   strcmp(get_rte_attribute_name(rt_fetch(var->varno, filter->query->rtable),
										 var->varattno),
				  NameStr(TupleDescAttr(filter->key->desc, 0)->attname)) == 0;
}

static Node *
bind_parameters(Node *node, void *bindings)
{
	Param *param = (Param *) node;
	ParamExternData *value;

	if (node == NULL || !IsA(node, Param) || param->paramkind != PARAM_EXTERN)
		return expression_tree_mutator(node, bind_parameters, bindings);
	value = &((Bindings *) bindings)->values->params[param->paramid - 1];
	return (Node *) makeConst(param->paramtype, param->paramtypmod, param->paramcollid,
							  get_typlen(param->paramtype), value->value, value->isnull,
							  get_typbyval(param->paramtype));
}

static void
add_comparison(KeyFilter *filter, OpExpr *comparison)
{
	bool is_left = is_first_key_column(linitial(comparison->args), filter);
	Node *value = is_left ? lsecond(comparison->args) : linitial(comparison->args);
	Oid operator= is_left ? comparison->opno : get_commutator(comparison->opno);
	int strategy = get_op_opfamily_strategy(operator, filter->key->columns[0].family);
	List *name = filter->key->columns[0].operators[strategy];

	if (strategy == InvalidStrategy ||
		(!is_left && !is_first_key_column(lsecond(comparison->args), filter)) ||
		comparison->inputcollid != TupleDescAttr(filter->key->desc, 0)->attcollation ||
		checkExprHasSubLink(value) || contain_var_clause(value) ||
		contain_volatile_functions(value))
		return;
	appendStringInfo(filter->text, "%s%s OPERATOR(%s.%s) (%s)",
					 filter->text->len > 0 ? " AND " : "", filter->column,
					 quote_identifier(strVal(linitial(name))), strVal(lsecond(name)),
					 deparse_expression(bind_parameters(value,
														unconstify(Bindings *, filter->bindings)),
										NIL, false, true));
}

static void
add_conjuncts(KeyFilter *filter, Node *condition)
{
	ListCell *cell;

	if (is_opclause(condition) && list_length(((OpExpr *) condition)->args) == 2)
		add_comparison(filter, (OpExpr *) condition);
	foreach(cell, is_andclause(condition) ? ((BoolExpr *) condition)->args : NIL)
		add_conjuncts(filter, lfirst(cell));
}

/*
 * Returns, as SQL, the bounds that the query's WHERE sets on the key's first column;
 * or NULL.  They spare a step the walk through the rest of the table.
 */
char *
table_key_filter(Query *query, int table_index, List *key, const char *alias,
				 const Bindings *bindings)
{
	KeyFilter filter = {query, table_index, NULL, NULL, bindings, makeStringInfo()};
	Column *first;
	int level;

	if (key == NIL || bindings->values == NULL)
		return NULL;
	filter.key = key_create(key);
	first = linitial(key);
	filter.column = quote_qualified_identifier(alias, first->name);
	if (getBaseType(first->type) != first->type)
		filter.column = psprintf("%s::%s", filter.column, columns_base_type_name(first->type));
	level = canonical_begin();
	add_conjuncts(&filter, query->jointree->quals);
	canonical_end(level);
	return filter.text->len > 0 ? filter.text->data : NULL;
}
