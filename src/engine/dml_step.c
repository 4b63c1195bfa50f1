/*
 * dml_step.c
 *	  The step that runs one UPDATE or DELETE over successive ranges of a key.
 *
 * It is a chunk step that reads the table's keys, and whose writer is the statement
 * with the range ANDed into its WHERE.  This file finds that place, and refuses
 * a statement that would not give the same result in pieces.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "engine/step_kinds.h"
#include "exec/cascade.h"
#include "exec/item_wise.h"
#include "exec/row_security.h"
#include "read/row_reader.h"
#include "read/table_key.h"
#include "read/table_source.h"
#include "value/json.h"
#include "write/range_writer.h"

/* The UPDATE or DELETE within a command */
typedef struct Change
{
	Statement *command;
	RangeVar *table;
	Node **where;
	int with_index; /* among the WITH queries; or -1 for the command itself */
} Change;

typedef struct DmlStep
{
	Change change;
	TableRef *table;
	List *key;
	bool allows_self_reference;
	bool needs_true_count; /* of the rows in a chunk */
	const Bindings *bindings;
	bool has_warned;
} DmlStep;

static int
note_change(Change *change, Node *tree, int with_index)
{
	if (IsA(tree, UpdateStmt))
		*change = (Change){change->command, ((UpdateStmt *) tree)->relation,
						   &((UpdateStmt *) tree)->whereClause, with_index};
	else if (IsA(tree, DeleteStmt))
		*change = (Change){change->command, ((DeleteStmt *) tree)->relation,
						   &((DeleteStmt *) tree)->whereClause, with_index};
	return IsA(tree, UpdateStmt) || IsA(tree, DeleteStmt) ? 1 : IsA(tree, MergeStmt) ? 2 : 0;
}

static List *
with_queries(Node *tree)
{
	WithClause *with = IsA(tree, UpdateStmt) ? ((UpdateStmt *) tree)->withClause :
					   IsA(tree, DeleteStmt) ? ((DeleteStmt *) tree)->withClause :
					   IsA(tree, InsertStmt) ? ((InsertStmt *) tree)->withClause :
					   IsA(tree, SelectStmt) ? ((SelectStmt *) tree)->withClause :
											   NULL;

	return with != NULL ? with->ctes : NIL;
}

static Change
parse_change(const char *text, const Bindings *bindings)
{
	List *statements = statement_parse_all(text, "command", bindings);
	Change change = {list_length(statements) == 1 ? linitial(statements) : NULL};
	Node *tree = change.command != NULL ? statement_tree(change.command) : NULL;
	int count = tree != NULL && statement_is_query(tree) ? note_change(&change, tree, -1) : 2;
	ListCell *cell;

	foreach(cell, count < 2 ? with_queries(tree) : NIL)
		count += note_change(&change, lfirst_node(CommonTableExpr, cell)->ctequery,
							 foreach_current_index(cell));
	if (count != 1 || (*change.where != NULL && IsA(*change.where, CurrentOfExpr)))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a command that runs in chunks must have exactly one UPDATE or DELETE"),
				errdetail("That may be in a WITH query, whose rows an INSERT takes."),
				errhint("To copy or merge rows, use batch.table_reader() with a writer."));
	return change;
}

static char *
table_name(const Change *change)
{
	return quote_qualified_identifier(change->table->schemaname, change->table->relname);
}

/* Returns the name of the table that the command goes through. */
char *
dml_step_target(const char *command)
{
	Change change = parse_change(command, NULL);

	return table_name(&change);
}

/* Returns NULL, or a sentence on why a chunk could see the work of earlier ones. */
static const char *
find_self_reference(Oid table, Query *command, List *uses)
{
	TableUse use = table_use_sum(uses, table);
	char *cascade;
	ListCell *cell;

	if (use.actions & TABLE_READ)
		return "It also reads the table that it changes, and would see the changes of earlier chunks.";
	if (use.actions & TABLE_INSERT)
		return "It also inserts into the table that it changes.";
	foreach(cell, uses)
	{
		TableUse *other = lfirst(cell);

		if ((other->actions & TABLE_INSERT) &&
			(table_use_sum(uses, other->table).actions & TABLE_READ))
			return "It also reads the table that it inserts into, and would see the rows of earlier chunks.";
	}
	if (!item_wise_inserts(command))
		return "Its INSERT does not treat each changed row on its own, and runs once for each chunk.";
	cascade = cascade_to(&use, table, TABLE_WRITE);
	return cascade == NULL ?
			   NULL :
			   psprintf("Foreign key \"%s\" cascades its changes to other rows of the same table.",
						cascade);
}

static bool
is_clock_function(Oid function, void *context)
{
	return function == F_NOW || function == F_TRANSACTION_TIMESTAMP ||
		   function == F_STATEMENT_TIMESTAMP;
}

static bool
reads_clock(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, reads_clock, NULL, 0);
	if (IsA(node, SQLValueFunction))
		return ((SQLValueFunction *) node)->op < SVFOP_CURRENT_ROLE;
	return check_functions_in_node(node, is_clock_function, NULL) ||
		   expression_tree_walker(node, reads_clock, NULL);
}

static void
require_chunkable(DmlStep *step, Query *command, List *uses)
{
	char kind = get_rel_relkind(step->table->oid);
	const char *reference;

	if (kind == RELKIND_VIEW || kind == RELKIND_MATVIEW)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot change %s in chunks", step->table->name),
				errdetail_relkind_not_supported(kind),
				errhint("Name the table itself."));
	reference = step->allows_self_reference ? NULL :
											  find_self_reference(step->table->oid, command, uses);
	if (reference != NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the result of the command may depend on the chunking"),
				errdetail_internal("%s", reference),
				errhint("If it does not, pass allow_self_reference => true."));

	/* A command that reads no column is not subject to the policies for SELECT. */
	if (row_security_hides_more(statement_parse_own(psprintf("SELECT FROM %s", step->table->name),
													step->bindings),
								step->change.command))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row security may hide rows of table %s that the command would change", step->table->name),
				errdetail("Chunks are found by reading the key, under the policies for SELECT."),
				errhint("To change just the rows that can be read, name a column of the table in WHERE."));

	/* Once, and while the definition is being checked */
	if (step->bindings->values == NULL && !step->has_warned && reads_clock((Node *) command, NULL))
		ereport(WARNING,
				errmsg("the current time will differ from chunk to chunk"),
				errdetail("Each chunk is a transaction of its own."),
				errhint("For one fixed time, write a literal, or give the job a parameter with DEFAULT now()."));
	step->has_warned = true;
}

static RowSource *
describe_keys(void *argument, List *unused)
{
	DmlStep *step = argument;
	Change *change = &step->change;
	Query *command = statement_analyze(change->command);
	Query *query = change->with_index < 0 ?
					   command :
					   castNode(Query,
								list_nth_node(CommonTableExpr, command->cteList, change->with_index)
									->ctequery);
	List *uses = table_use_of_statements(list_make1(change->command));
	RowSource *source = table_source_describe(step->table, step->key, NIL, uses, step->bindings);

	require_chunkable(step, command, uses);
	if (source->key == NIL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table %s has no primary key", source->name),
				errhint("Pass an indexed column as key, such as key => '{created_at}'.  It need not be unique."));
	source->table = change->table->inh ? source->name : psprintf("ONLY %s", source->name);
	source->columns = source->key;
	source->is_only_key = source->has_groups = true;
	source->filter = source->key_filter =
		table_key_filter(query, query->resultRelation, source->key, source->alias, step->bindings);
	source->writes_are_seen = !contain_volatile_functions((Node *) command);
	source->may_count_keys = !step->needs_true_count && source->key_filter == NULL;
	source->lock = LOCK_NEVER;
	return source;
}

StepBody *
dml_step_create(Jsonb *definition, const Bindings *bindings)
{
	DmlStep *step = palloc0(sizeof(DmlStep));
	char *command = json_require_text(definition, "command");
	Change ranged = parse_change(command, bindings);
	ParamRef *range = makeNode(ParamRef);

	step->change = parse_change(command, bindings);
	statement_check_parameter_names(step->change.command);
	step->table = table_ref_create(table_name(&step->change), false);
	step->key = json_get_texts(definition, "key");
	step->allows_self_reference = json_get_bool(definition, "allow_self_reference", false);
	step->needs_true_count = json_get(definition, "chunk_size") != NULL ||
							 json_get(definition, "skip_percent") != NULL;
	step->bindings = bindings;

	range->location = -1;
	*ranged.where = *ranged.where == NULL ?
						(Node *) range :
						(Node *) makeBoolExpr(AND_EXPR, list_make2(range, *ranged.where), -1);
	return chunk_step_assemble(definition, row_reader_create(describe_keys, step, NIL),
							   range_writer_create(step->change.command, ranged.command,
												   ranged.table),
							   bindings);
}
