/*
 * processor.c
 *	  Runs a processor, and collects its rows for the writer.
 *
 * A function is wrapped in a SELECT, so that there is only one kind to run.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "engine/processor.h"
#include "exec/item_wise.h"
#include "exec/presorted.h"

/* Returns NIL unless the text is a name, perhaps qualified, and nothing else. */
static List *
parse_function_name(const char *text)
{
	List *parts;
	List *name = NIL;
	ListCell *cell;

	if (!SplitIdentifierString(pstrdup(text), '.', &parts) ||
		(text[0] != '"' && strpbrk(text, "(*") != NULL))
		return NIL;
	foreach(cell, parts)
		name = lappend(name, makeString(lfirst(cell)));
	return name;
}

Processor *
processor_create(const char *text, const Bindings *bindings)
{
	Processor *processor = palloc0(sizeof(Processor));

	items_init(&processor->output);
	processor->parents = palloc(1);
	processor->bindings = bindings;
	processor->shape_context = AllocSetContextCreate(CurrentMemoryContext, "batch processor",
													 ALLOCSET_SMALL_SIZES);
	processor->function = parse_function_name(text);
	if (processor->function == NIL)
		processor->select = statement_parse_select(text, "processor", bindings);
	return processor;
}

void
processor_check_parameter_names(const Processor *processor)
{
	if (processor->function == NIL)
		statement_check_parameter_names(processor->select);
}

static FuncCandidateList
find_function(List *name)
{
	FuncCandidateList found = NULL;

	for (FuncCandidateList candidate =
			 FuncnameGetCandidates(name, 1, NIL, false, true, false, false);
		 candidate != NULL; candidate = candidate->next)
	{
		if (!OidIsValid(get_typ_typrelid(getBaseType(candidate->args[0]))))
			continue;
		if (found != NULL || !OidIsValid(candidate->oid))
			ereport(ERROR,
					errcode(ERRCODE_AMBIGUOUS_FUNCTION),
					errmsg("more than one function %s takes a row", NameListToString(name)),
					errhint("Call the one that you mean from a SELECT over items."));
		found = candidate;
	}
	if (found == NULL)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("there is no function %s that takes one row", NameListToString(name)),
				errhint("A processor is a SELECT over items, or a function whose argument is of a "
						"table's or a composite type."));
	return found;
}

/*
 * Fields are cast to their base types only.  Lengths and domains are left to the
 * call's implicit coercion, which raises an error where a cast would truncate.
 */
static char *
argument_fields(List *name, Oid row_type, TupleDesc items)
{
	TupleDesc desc = lookup_rowtype_tupdesc_copy(getBaseType(row_type), -1);
	StringInfo fields = makeStringInfo();
	bool matched = false;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(desc, i);
		bool is_item_column = columns_position(items, NameStr(field->attname)) >= 0;

		if (field->attisdropped)
			continue;
		matched |= is_item_column;
		appendStringInfo(fields, "%s%s::%s", fields->len > 0 ? ", " : "",
						 is_item_column ? quote_identifier(NameStr(field->attname)) : "NULL",
						 columns_base_type_name(field->atttypid));
	}
	if (!matched)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the argument of function %s has none of the items' columns",
					   NameListToString(name)));
	return fields->data;
}

/* RETURNS TABLE with a single column gives no row type, but it does give a name. */
static char *
result_columns(List *name, Oid function)
{
	char *column;

	if (type_is_rowtype(get_func_rettype(function)))
		return "(r).*";
	column = get_func_result_name(function);
	if (column == NULL)
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("function %s must return a row or a set of rows", NameListToString(name)));
	return psprintf("r AS %s", quote_identifier(column));
}

/* OFFSET 0 keeps the planner from calling the function once for each column. */
static char *
function_call(List *name, TupleDesc items)
{
	FuncCandidateList function = find_function(name);

	return psprintf("SELECT %s FROM (SELECT %s(ROW(%s)) AS r FROM items OFFSET 0) result"
					" WHERE r IS DISTINCT FROM NULL",
					result_columns(name, function->oid), NameListToQuotedString(name),
					argument_fields(name, function->args[0], items));
}

static Bitmapset *
untyped_columns(const SelectStmt *select, TupleDesc desc)
{
	Bitmapset *untyped = NULL;
	ListCell *cell;

	foreach(cell, select->targetList)
	{
		ResTarget *target = lfirst_node(ResTarget, cell);
		A_Const *literal = (A_Const *) target->val;

		if (target->name == NULL || !IsA(literal, A_Const) ||
			!(literal->isnull || IsA(&literal->val, String)))
			continue;
		untyped = bms_add_member(untyped, columns_position(desc, target->name));
	}
	return untyped;
}

static int *
find_namesakes(TupleDesc desc, TupleDesc items)
{
	int *namesakes = palloc(sizeof(int) * desc->natts);

	for (int i = 0; i < desc->natts; i++)
	{
		int position = columns_position(items, NameStr(TupleDescAttr(desc, i)->attname));

		namesakes[i] = position >= 0 && !TupleDescAttr(items, position)->attbyval ? position : -1;
	}
	return namesakes;
}

static bool
is_projection(Query *query)
{
	return list_length(query->rtable) == 1 && !query->hasTargetSRFs && !query->hasSubLinks &&
		   query->cteList == NIL && query->sortClause == NIL &&
		   item_wise_violation(query, NIL) == NULL &&
		   linitial_node(RangeTblEntry, query->rtable)->rtekind == RTE_NAMEDTUPLESTORE;
}

/* Needs a snapshot. */
void
processor_prepare(Processor *processor, TupleDesc items, List *group_by, bool across_items)
{
	MemoryContext caller;
	const char *violation;
	Query *query;

	items_reset(&processor->output, NULL);
	MemoryContextReset(processor->shape_context);
	caller = MemoryContextSwitchTo(processor->shape_context);
	if (processor->function != NIL)
		processor->select = statement_parse_own(function_call(processor->function, items),
												processor->bindings);
	statement_set_items(processor->select, items);
	query = statement_analyze(processor->select);
	processor->desc = ExecCleanTypeFromTL(query->targetList);
	processor->untyped = untyped_columns((SelectStmt *) statement_tree(processor->select),
										 processor->desc);
	processor->namesakes = find_namesakes(processor->desc, items);
	processor->is_projection = is_projection(query);
	processor->takes_groups = item_wise_takes_groups(query, group_by);
	MemoryContextSwitchTo(caller);

	violation = across_items ? NULL : item_wise_violation(query, group_by);
	if (violation != NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use a processor that %s", violation),
				errdetail("Any part of a chunk may be tried again alone, so its result would depend "
						  "on the chunking."),
				group_by != NIL ? errhint("Group or partition by all the columns in the reader's group_by or, if the chunking does not matter here, pass across_items => true.") :
				errhint("If that does not matter here, pass across_items => true."));
}

/* A plan is made anew after DDL, and the writer would misread rows of other types. */
static void
begin_rows(QueryDesc *query, void *argument)
{
	Processor *processor = argument;

	if (!columns_have_same_types(processor->desc, query->tupDesc))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the processor's columns have changed while the step was running"));
	processor->reads_ahead = presorted_skip_sort(query, processor->input);
}

/* A value that is the item's own, passed through, lives as long as the chunk. */
static inline bool
is_passed_through(const Processor *processor, int column, Datum value)
{
	const ItemRange *input = processor->input;
	int namesake = processor->namesakes[column];

	return namesake >= 0 && input->current >= 0 &&
		   items_values(input->items, input->current)[namesake] == value;
}

static bool
collect_row(TupleTableSlot *row, void *argument)
{
	Processor *processor = argument;
	Items *output = &processor->output;
	TupleDesc desc = output->desc;
	Datum *values;
	bool *nulls;

	if (unlikely(output->count == output->capacity))
	{
		items_grow(output);
		processor->parents = repalloc_huge(processor->parents, sizeof(int) * output->capacity);
	}
	slot_getallattrs(row);
	values = items_values(output, output->count);
	nulls = items_nulls(output, output->count);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		values[i] = row->tts_values[i];
		nulls[i] = row->tts_isnull[i];
		if (!column->attbyval && !nulls[i] && !is_passed_through(processor, i, values[i]))
			values[i] = arena_copy_datum(&output->arena, values[i], column->attlen);
	}
	processor->parents[output->count++] = processor->reads_ahead ? -1 : processor->input->current;
	return true;
}

void
processor_clear(Processor *processor)
{
	items_reset(&processor->output, processor->desc);
}

/* Adds the rows for these items to the output. */
void
processor_run(Processor *processor, ItemRange *input)
{
	processor->input = input;
	(void) statement_run(processor->select,
						 &(StatementCall){input, begin_rows, collect_row, processor,
										  .planned_without =
											  processor->takes_groups ? "enable_hashagg" : NULL});
}
