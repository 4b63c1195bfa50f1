/*
 * bindings.c
 *	  Gives parameters their typed values, and resolves references to them.
 *
 * Values are stored as jsonb in one canonical form, written under fixed
 * settings, so that an instance is the same from every session.  That form
 * reads back the same under any DateStyle, TimeZone or IntervalStyle.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "exec/bindings.h"
#include "value/canonical.h"
#include "value/json.h"

#define SCOPE "params"

Bindings *
bindings_declare(const char *parameters)
{
	Bindings *bindings = palloc0(sizeof(Bindings));

	bindings->columns = columns_parse_parameters(parameters);
	return bindings;
}

/* Returns the parameter's index, or -1. */
static int
find_parameter(const Bindings *bindings, const char *name)
{
	ListCell *cell;

	foreach(cell, bindings->columns)
	{
		if (strcmp(((Column *) lfirst(cell))->name, name) == 0)
			return foreach_current_index(cell);
	}
	return -1;
}

static int
hint_declared(const Bindings *bindings)
{
	StringInfoData names;
	ListCell *cell;

	if (bindings->columns == NIL)
		return errhint("The job declares no parameters.");
	initStringInfo(&names);
	foreach(cell, bindings->columns)
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
						 quote_identifier(((Column *) lfirst(cell))->name));
	return errhint("The job's parameters are: %s.", names.data);
}

/* Returns the parameter's index.  The parse state may be NULL. */
int
bindings_require(const Bindings *bindings, const char *name, ParseState *pstate, int location)
{
	int index = find_parameter(bindings, name);

	if (index < 0)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_PARAMETER),
				errmsg("parameter \"%s\" does not exist", name),
				hint_declared(bindings),
				parser_errposition(pstate, location));
	return index;
}

/* The result is copied to the current memory context. */
static Datum
evaluate(Node *expression, bool *isnull)
{
	ExprContext *context = CreateStandaloneExprContext();
	Datum value = ExecEvalExpr(ExecInitExpr(expression_planner((Expr *) expression), NULL), context,
							   isnull);
	int16 length;
	bool by_value;

	get_typlenbyval(exprType(expression), &length, &by_value);
	if (!*isnull && length == -1)
		value = PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	else if (!*isnull)
		value = datumCopy(value, by_value, length);
	FreeExprContext(context, true);
	return value;
}

/* jsonb_populate_record() knows arrays, composites, domains and typmods. */
static Node *
conversion_from_json(Column *column, Jsonb *given)
{
	TupleDesc desc = BlessTupleDesc(columns_to_desc(list_make1(column)));
	Datum value = 0;
	bool isnull = true;
	Const *blank = makeConst(RECORDOID, -1, InvalidOid, -1,
							 HeapTupleGetDatum(heap_form_tuple(desc, &value, &isnull)), false,
							 false);
	Const *object = makeConst(JSONBOID, -1, InvalidOid, -1, JsonbPGetDatum(given), false, false);
	FieldSelect *field = makeNode(FieldSelect);

	field->arg = (Expr *) makeFuncExpr(F_JSONB_POPULATE_RECORD, RECORDOID,
									   list_make2(blank, object), InvalidOid, InvalidOid,
									   COERCE_EXPLICIT_CALL);
	field->fieldnum = 1;
	field->resulttype = column->type;
	field->resulttypmod = column->typmod;
	field->resultcollid = column->collation;
	return (Node *) field;
}

static void
parameter_context(void *argument)
{
	errcontext("parameter \"%s\"", ((Column *) argument)->name);
}

static void
assign_one(Column *column, ParamExternData *parameter, Jsonb *given)
{
	ErrorContextCallback context = {error_context_stack, parameter_context, column};

	if (given == NULL && column->default_value == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("parameter \"%s\" is required", column->name),
				errdetail("It has no default."));

	error_context_stack = &context;
	parameter->ptype = column->type;
	parameter->pflags = PARAM_FLAG_CONST;
	parameter->value = evaluate(given ? conversion_from_json(column, given) : column->default_value,
								&parameter->isnull);
	error_context_stack = context.previous;

	if (parameter->isnull && column->not_null)
		ereport(ERROR,
				errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("parameter \"%s\" must not be null", column->name));
}

/*
 * Takes each parameter's value from the object, or else from its default, and
 * returns the two kinds in canonical form.  Keys that are no parameter are
 * ignored.  Needs a snapshot, and the job's owner and settings.
 */
void
bindings_assign(Bindings *bindings, Jsonb *given, Jsonb **canonical, Jsonb **defaults)
{
	JsonbParseState *objects[2] = {json_begin(), json_begin()};
	List *keys = json_keys(given);
	bool *is_given = palloc0(sizeof(bool) * list_length(bindings->columns));
	ListCell *cell;
	int guc_level;

	foreach(cell, keys)
	{
		int index = find_parameter(bindings, lfirst(cell));

		if (index >= 0)
			is_given[index] = true;
	}
	bindings->values = makeParamList(list_length(bindings->columns));
	foreach(cell, bindings->columns)
	{
		int i = foreach_current_index(cell);

		assign_one(lfirst(cell), &bindings->values->params[i], is_given[i] ? given : NULL);
	}

	guc_level = bindings->columns != NIL ? canonical_begin() : NewGUCNestLevel();
	foreach(cell, bindings->columns)
	{
		int i = foreach_current_index(cell);
		ParamExternData *parameter = &bindings->values->params[i];

		json_add_datum(objects[is_given[i]], ((Column *) lfirst(cell))->name, parameter->value,
					   parameter->isnull, parameter->ptype);
	}
	canonical_end(guc_level);
	*defaults = json_end(objects[false]);
	*canonical = json_end(objects[true]);
}

/* Returns x for a reference of the form params.x, and otherwise NULL. */
static const char *
referenced_name(ColumnRef *reference)
{
	if (list_length(reference->fields) != 2 || !IsA(lsecond(reference->fields), String) ||
		strcmp(strVal(linitial(reference->fields)), SCOPE) != 0)
		return NULL;
	return strVal(lsecond(reference->fields));
}

/* For a column reference that the parser could not resolve.  Returns a Param, or NULL. */
Node *
bindings_resolve(const Bindings *bindings, ParseState *pstate, ColumnRef *reference)
{
	const char *name = referenced_name(reference);
	int levels_up;
	Column *column;
	Param *param;

	if (name == NULL || refnameNamespaceItem(pstate, NULL, SCOPE, reference->location, &levels_up))
		return NULL;

	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramid = bindings_require(bindings, name, pstate, reference->location) + 1;
	column = list_nth(bindings->columns, param->paramid - 1);
	param->paramtype = column->type;
	param->paramtypmod = column->typmod;
	param->paramcollid = column->collation;
	param->location = reference->location;
	return (Node *) param;
}

/* Collects references to parameters.  Returns true if a FROM item has their name. */
static bool
collect_references(Node *node, void *references)
{
	if (node == NULL)
		return false;
	if (IsA(node, Alias))
		return strcmp(((Alias *) node)->aliasname, SCOPE) == 0;
	if (IsA(node, RangeVar) && strcmp(((RangeVar *) node)->relname, SCOPE) == 0)
		return true;
	if (IsA(node, ColumnRef) && referenced_name((ColumnRef *) node) != NULL)
		*(List **) references = lappend(*(List **) references, node);
	return raw_expression_tree_walker(node, collect_references, references);
}

/* Checks the parameter names in a statement that cannot be analyzed yet. */
void
bindings_check_names(const Bindings *bindings, Node *raw, const char *source)
{
	ParseState *pstate = make_parsestate(NULL);
	List *references = NIL;
	ListCell *cell;

	if (IsA(raw, CreateTableAsStmt))
		raw = ((CreateTableAsStmt *) raw)->query;
	else if (IsA(raw, CallStmt))
		raw = (Node *) ((CallStmt *) raw)->funccall;
	if (!IsA(raw, SelectStmt) && !IsA(raw, InsertStmt) && !IsA(raw, UpdateStmt) &&
		!IsA(raw, DeleteStmt) && !IsA(raw, MergeStmt) && !IsA(raw, FuncCall))
		return;
	if (collect_references(raw, &references))
		return;

	pstate->p_sourcetext = source;
	foreach(cell, references)
	{
		ColumnRef *reference = lfirst(cell);

		bindings_require(bindings, referenced_name(reference), pstate, reference->location);
	}
}
