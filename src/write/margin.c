/*
 * margin.c
 *	  Evaluates the text above or below a file's rows.
 *
 * The expression is selected from a single item, which describes the file.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"

#include "value/canonical.h"
#include "value/json.h"
#include "write/margin.h"

struct Margin
{
	const char *key;
	Statement *select;
	TupleDesc desc;
};

typedef struct Evaluation
{
	MemoryContext context;
	char *text;
} Evaluation;

Margin *
margin_parse(Jsonb *options, const char *key, bool has_row_count, const Bindings *bindings)
{
	char *text = json_get_text(options, key);
	RangeVar *from = makeRangeVar(NULL, "items", -1);
	Margin *margin;

	if (text == NULL)
		return NULL;
	from->alias = makeAlias("file", NIL);
	margin = palloc(sizeof(Margin));
	*margin = (Margin){key, statement_parse_clause(CLAUSE_SELECT_LIST, text, key, from, bindings),
					   CreateTemplateTupleDesc(has_row_count ? 3 : 2)};
	TupleDescInitEntry(margin->desc, 1, "name", TEXTOID, -1, 0);
	TupleDescInitEntry(margin->desc, 2, "number", INT4OID, -1, 0);
	if (has_row_count)
		TupleDescInitEntry(margin->desc, 3, "row_count", INT8OID, -1, 0);
	statement_set_items(margin->select, margin->desc);
	statement_check_parameter_names(margin->select);
	return margin;
}

void
margin_check(Margin *margin)
{
	Query *query = margin != NULL ? statement_analyze(margin->select) : NULL;

	if (query != NULL && (list_length(query->targetList) != 1 || query->hasAggs ||
						  query->hasWindowFuncs || query->hasTargetSRFs))
		ereport(ERROR,
				errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("%s must be a single expression, with no aggregate or set", margin->key),
				errhint("A footer can count with file.row_count, and total with a subquery."));
}

static bool
take_text(TupleTableSlot *row, void *argument)
{
	Evaluation *evaluation = argument;
	bool isnull;
	Datum value = slot_getattr(row, 1, &isnull);
	Oid type = TupleDescAttr(row->tts_tupleDescriptor, 0)->atttypid;

	if (!isnull)
		evaluation->text = MemoryContextStrdup(evaluation->context, canonical_text(value, type));
	return false;
}

char *
margin_evaluate(Margin *margin, const MarginFile *file)
{
	Datum values[] = {CStringGetTextDatum(file->name), Int32GetDatum(file->number),
					  Int64GetDatum(file->row_count)};
	bool nulls[lengthof(values)] = {0};
	Items item = {margin != NULL ? margin->desc : NULL, 1, 1, values, nulls};
	Evaluation evaluation = {CurrentMemoryContext};

	if (margin != NULL)
		(void) statement_run(margin->select, &(StatementCall){&(ItemRange){&item, NULL, 0, 1, -1},
															  NULL, take_text, &evaluation});
	return evaluation.text;
}
