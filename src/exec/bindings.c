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

Bindings *
bindings_declare(const char *parameters)
{
	return bindings_extend(&(Bindings){0}, BINDINGS_PARAMETERS,
						   columns_parse_parameters(parameters));
}

/* If the base has values, the new columns are null until they are assigned. */
Bindings *
bindings_extend(const Bindings *base, const char *scope, List *columns)
{
	Bindings *bindings = palloc(sizeof(Bindings));
	int count = list_length(base->columns);
	ListCell *cell;

	*bindings = (Bindings){list_concat_copy(base->columns, columns), list_copy(base->scopes), NULL,
						   base->may_have_context};
	if (base->values != NULL)
	{
		bindings->values = makeParamList(list_length(bindings->columns));
		memcpy(bindings->values->params, base->values->params, sizeof(ParamExternData) * count);
	}
	foreach(cell, columns)
	{
		bindings->scopes = lappend(bindings->scopes, unconstify(char *, scope));
		if (base->values != NULL)
			bindings->values->params[count++] = (ParamExternData){0, true, PARAM_FLAG_CONST,
																  ((Column *) lfirst(cell))->type};
	}
	return bindings;
}

static List *
columns_of_scope(const Bindings *bindings, const char *scope)
{
	List *columns = NIL;
	ListCell *column;
	ListCell *its_scope;

	forboth(column, bindings->columns, its_scope, bindings->scopes)
	{
		if (strcmp(lfirst(its_scope), scope) == 0)
			columns = lappend(columns, lfirst(column));
	}
	return columns;
}

/* Returns the value's index, or -1. */
int
bindings_find(const Bindings *bindings, const char *scope, const char *name)
{
	for (int i = 0; i < list_length(bindings->columns); i++)
	{
		if (strcmp(((Column *) list_nth(bindings->columns, i))->name, name) == 0 &&
			strcmp(list_nth(bindings->scopes, i), scope) == 0)
			return i;
	}
	return -1;
}

static int
require_in_scope(const Bindings *bindings, const char *scope, const char *name, ParseState *pstate,
				 int location)
{
	int index = bindings_find(bindings, scope, name);
	StringInfo names;
	ListCell *cell;

	if (index >= 0)
		return index;
	names = makeStringInfo();
	foreach(cell, columns_of_scope(bindings, scope))
		appendStringInfo(names, "%s%s", names->len > 0 ? ", " : "",
						 quote_identifier(((Column *) lfirst(cell))->name));
	if (strcmp(scope, BINDINGS_PARAMETERS) != 0)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_PARAMETER),
				errmsg("the %s has no value \"%s\"", scope, name),
				errhint("Its values are: %s.", names->data),
				parser_errposition(pstate, location));
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_PARAMETER),
			errmsg("parameter \"%s\" does not exist", name),
			names->len == 0 ? errhint("The job declares no parameters.") : errhint("The job's parameters are: %s.", names->data),
			parser_errposition(pstate, location));
}

/* Returns a parameter's index.  The parse state may be NULL. */
int
bindings_require(const Bindings *bindings, const char *name, ParseState *pstate, int location)
{
	return require_in_scope(bindings, BINDINGS_PARAMETERS, name, pstate, location);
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
static void
convert_from_json(List *columns, Jsonb *given, ParamExternData *parameters)
{
	TupleDesc desc = BlessTupleDesc(columns_to_desc(columns));
	Datum *values = palloc0(sizeof(Datum) * desc->natts);
	bool *nulls = memset(palloc(desc->natts), true, desc->natts);
	Const *blank = makeConst(RECORDOID, -1, InvalidOid, -1,
							 HeapTupleGetDatum(heap_form_tuple(desc, values, nulls)), false, false);
	Const *object = makeConst(JSONBOID, -1, InvalidOid, -1, JsonbPGetDatum(given), false, false);
	bool isnull;
	HeapTupleHeader row = DatumGetHeapTupleHeader(
		evaluate((Node *) makeFuncExpr(F_JSONB_POPULATE_RECORD, RECORDOID,
									   list_make2(blank, object), InvalidOid, InvalidOid,
									   COERCE_EXPLICIT_CALL),
				 &isnull));

	heap_deform_tuple(&(HeapTupleData){.t_len = HeapTupleHeaderGetDatumLength(row), .t_data = row},
					  desc, values, nulls);
	for (int i = 0; i < desc->natts; i++)
	{
		parameters[i].isnull = nulls[i];
		parameters[i].value = !nulls[i] && TupleDescAttr(desc, i)->attlen == -1 ?
								  PointerGetDatum(PG_DETOAST_DATUM(values[i])) :
								  values[i];
	}
}

/* The scope must be the last that was added.  Its values live in the current memory context. */
void
bindings_assign_scope(Bindings *bindings, const char *scope, Jsonb *values)
{
	List *columns = columns_of_scope(bindings, scope);

	convert_from_json(columns, values,
					  &bindings->values
						   ->params[list_length(bindings->columns) - list_length(columns)]);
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
	if (given != NULL)
		convert_from_json(list_make1(column), given, parameter);
	else
		parameter->value = evaluate(column->default_value, &parameter->isnull);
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
		int index = bindings_find(bindings, BINDINGS_PARAMETERS, lfirst(cell));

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

/* Returns the scope of a reference such as params.x, and otherwise NULL. */
static const char *
referenced_scope(const Bindings *bindings, ColumnRef *reference)
{
	const char *scope;

	if (list_length(reference->fields) != 2 || !IsA(lsecond(reference->fields), String))
		return NULL;
	scope = strVal(linitial(reference->fields));
	return strcmp(scope, BINDINGS_PARAMETERS) == 0 || columns_is_named(bindings->scopes, scope) ?
			   scope :
			   NULL;
}

static int
require_referenced(const Bindings *bindings, ParseState *pstate, ColumnRef *reference)
{
	return require_in_scope(bindings, strVal(linitial(reference->fields)),
							strVal(lsecond(reference->fields)), pstate, reference->location);
}

/* For a column reference that the parser could not resolve.  Returns a Param, or NULL. */
Node *
bindings_resolve(const Bindings *bindings, ParseState *pstate, ColumnRef *reference)
{
	const char *scope = referenced_scope(bindings, reference);
	int levels_up;
	Column *column;
	Param *param;

	if (scope == NULL || refnameNamespaceItem(pstate, NULL, scope, reference->location, &levels_up))
		return NULL;

	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramid = require_referenced(bindings, pstate, reference) + 1;
	column = list_nth(bindings->columns, param->paramid - 1);
	param->paramtype = column->type;
	param->paramtypmod = column->typmod;
	param->paramcollid = column->collation;
	param->location = reference->location;
	return (Node *) param;
}

typedef struct Names
{
	List *references;
	List *from_items; /* which hide a scope of their name */
} Names;

static bool
collect_names(Node *node, void *argument)
{
	Names *names = argument;

	if (node == NULL)
		return false;
	if (IsA(node, Alias))
		names->from_items = lappend(names->from_items, ((Alias *) node)->aliasname);
	else if (IsA(node, RangeVar))
		names->from_items = lappend(names->from_items, ((RangeVar *) node)->relname);
	else if (IsA(node, ColumnRef))
		names->references = lappend(names->references, node);
	return raw_expression_tree_walker(node, collect_names, names);
}

/* Checks the parameter names in a statement that cannot be analyzed yet. */
void
bindings_check_names(const Bindings *bindings, Node *raw, const char *source)
{
	ParseState *pstate = make_parsestate(NULL);
	Names names = {0};
	ListCell *cell;

	if (IsA(raw, CreateTableAsStmt))
		raw = ((CreateTableAsStmt *) raw)->query;
	else if (IsA(raw, CallStmt))
		raw = (Node *) ((CallStmt *) raw)->funccall;
	if (!IsA(raw, SelectStmt) && !IsA(raw, InsertStmt) && !IsA(raw, UpdateStmt) &&
		!IsA(raw, DeleteStmt) && !IsA(raw, MergeStmt) && !IsA(raw, FuncCall))
		return;
	(void) collect_names(raw, &names);

	pstate->p_sourcetext = source;
	foreach(cell, names.references)
	{
		const char *scope = referenced_scope(bindings, lfirst(cell));

		if (scope != NULL && !columns_is_named(names.from_items, scope))
			(void) require_referenced(bindings, pstate, lfirst(cell));
	}
}
