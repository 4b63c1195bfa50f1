/*
 * json.c
 *	  Thin layers over core's jsonb functions.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "datatype/timestamp.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "value/canonical.h"
#include "value/json.h"

static void
require_type(bool holds, const char *key, const char *type)
{
	if (!holds)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be %s", key, type));
}

JsonbValue *
json_get(Jsonb *object, const char *key)
{
	JsonbValue *value;

	if (object == NULL)
		return NULL;
	value = getKeyJsonValueFromContainer(&object->root, key, (int) strlen(key), NULL);
	return value == NULL || value->type == jbvNull ? NULL : value;
}

char *
json_get_text(Jsonb *object, const char *key)
{
	JsonbValue *value = json_get(object, key);

	if (value == NULL)
		return NULL;
	require_type(value->type == jbvString, key, "a string");
	return pnstrdup(value->val.string.val, value->val.string.len);
}

char *
json_require_text(Jsonb *object, const char *key)
{
	char *text = json_get_text(object, key);

	if (text == NULL || text[0] == '\0')
		ereport(ERROR,
				errcode(text ? ERRCODE_INVALID_PARAMETER_VALUE : ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null or empty", key));
	return text;
}

bool
json_get_bool(Jsonb *object, const char *key, bool fallback)
{
	JsonbValue *value = json_get(object, key);

	if (value == NULL)
		return fallback;
	require_type(value->type == jbvBool, key, "a Boolean");
	return value->val.boolean;
}

double
json_get_number(Jsonb *object, const char *key, double fallback, double min, double max)
{
	JsonbValue *value = json_get(object, key);
	double number;

	if (value == NULL)
		return fallback;
	require_type(value->type == jbvNumeric, key, "a number");
	number =
		DatumGetFloat8(DirectFunctionCall1(numeric_float8, NumericGetDatum(value->val.numeric)));
	if (number < min || number > max)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				number < min && max >= PG_INT32_MAX ? errmsg("%s must be at least %.16g", key, min) :
				errmsg("%s must be between %.16g and %.16g", key, min, max));
	return number;
}

/* Returns the index of the value, in any case, among the NULL-terminated choices. */
int
json_get_choice(Jsonb *object, const char *key, const char *const *choices, int fallback)
{
	char *text = json_get_text(object, key);
	StringInfoData valid;

	if (text == NULL)
		return fallback;
	initStringInfo(&valid);
	for (int i = 0; choices[i] != NULL; i++)
	{
		if (pg_strcasecmp(text, choices[i]) == 0)
			return i;
		appendStringInfo(&valid, "%s\"%s\"",
						 i == 0			? "" :
						 choices[i + 1] ? ", " :
										  " and ",
						 choices[i]);
	}
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for %s: \"%s\"", key, text),
			errhint("Valid values are %s.", valid.data));
}

List *
json_get_texts(Jsonb *object, const char *key)
{
	JsonbValue *array = json_get(object, key);
	List *texts = NIL;

	if (array == NULL)
		return NIL;
	require_type(array->type == jbvBinary && JsonContainerIsArray(array->val.binary.data), key,
				 "an array");
	for (uint32 i = 0; i < JsonContainerSize(array->val.binary.data); i++)
	{
		JsonbValue *value = getIthJsonbValueFromContainer(array->val.binary.data, i);

		require_type(value->type == jbvString, key, "a list of strings, with no nulls");
		texts = lappend(texts, pnstrdup(value->val.string.val, value->val.string.len));
	}
	return texts;
}

Jsonb *
json_require_object(Jsonb *object, const char *key)
{
	JsonbValue *value = json_get(object, key);

	if (value == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", key));
	require_type(value->type == jbvBinary && JsonContainerIsObject(value->val.binary.data), key,
				 "a JSON object");
	return JsonbValueToJsonb(value);
}

List *
json_keys(Jsonb *object)
{
	JsonbIterator *iterator = JsonbIteratorInit(&object->root);
	JsonbIteratorToken token;
	JsonbValue value;
	List *keys = NIL;

	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			keys = lappend(keys, pnstrdup(value.val.string.val, value.val.string.len));
	}
	return keys;
}

static bool
is_listed(const char *key, const char *const *keys)
{
	while (keys != NULL && *keys != NULL && strcmp(*keys, key) != 0)
		keys++;
	return keys != NULL && *keys != NULL;
}

/* The kind is "reader" or "writer", which is a key too.  The lists end with NULL. */
void
json_check_keys(Jsonb *object, const char *kind, const char *const *keys,
				const char *const *more_keys)
{
	ListCell *cell;

	foreach(cell, json_keys(object))
	{
		const char *key = lfirst(cell);

		if (strcmp(key, kind) != 0 && !is_listed(key, keys) && !is_listed(key, more_keys))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unrecognized %s option \"%s\"", kind, key));
	}
}

JsonbParseState *
json_begin(void)
{
	JsonbParseState *object = NULL;

	pushJsonbValue(&object, WJB_BEGIN_OBJECT, NULL);
	return object;
}

static JsonbValue
string_value(const char *text)
{
	return (JsonbValue){.type = jbvString,
						.val.string = {.len = (int) strlen(text), .val = unconstify(char *, text)}};
}

/* Strings are not copied before json_end().  Of two equal keys the last wins. */
void
json_add(JsonbParseState *object, const char *key, JsonbValue *value)
{
	JsonbValue name = string_value(key);
	JsonbValue null = {.type = jbvNull};

	pushJsonbValue(&object, WJB_KEY, &name);
	pushJsonbValue(&object, WJB_VALUE, value != NULL ? value : &null);
}

/* Adds nothing if the text is NULL. */
void
json_add_text(JsonbParseState *object, const char *key, const char *text)
{
	if (text != NULL)
	{
		JsonbValue value = string_value(text);

		json_add(object, key, &value);
	}
}

void
json_add_texts(JsonbParseState *object, const char *key, List *texts)
{
	JsonbValue name = string_value(key);
	ListCell *cell;

	pushJsonbValue(&object, WJB_KEY, &name);
	pushJsonbValue(&object, WJB_BEGIN_ARRAY, NULL);
	foreach(cell, texts)
	{
		JsonbValue element = string_value(lfirst(cell));

		pushJsonbValue(&object, WJB_ELEM, &element);
	}
	pushJsonbValue(&object, WJB_END_ARRAY, NULL);
}

void
json_add_jsonb(JsonbParseState *object, const char *key, Jsonb *value)
{
	JsonbValue converted;

	if (!JsonbExtractScalar(&value->root, &converted))
		JsonbToJsonbValue(value, &converted);
	json_add(object, key, &converted);
}

/* to_json() and to_jsonb() are polymorphic, so they must be shown a call to take the type from. */
void
json_prepare_call(FmgrInfo *call, Oid function, Oid type)
{
	Param *argument = makeNode(Param);

	argument->paramtype = type;
	fmgr_info(function, call);
	fmgr_info_set_expr((Node *) makeFuncExpr(function, function == F_TO_JSON ? JSONOID : JSONBOID,
											 list_make1(argument), InvalidOid, InvalidOid,
											 COERCE_EXPLICIT_CALL),
					   call);
}

static Jsonb *
datum_to_json(Datum value, Oid type)
{
	FmgrInfo function;

	json_prepare_call(&function, F_TO_JSONB, type);
	return DatumGetJsonbP(FunctionCall1(&function, value));
}

/* The commonest types need no trip through a whole jsonb value.  Returns false for others. */
static bool
datum_to_scalar(Datum value, Oid type, JsonbValue *scalar)
{
	if (type == TEXTOID || type == VARCHAROID)
		*scalar = string_value(TextDatumGetCString(value));
	else if (type == UUIDOID)
		*scalar = string_value(DatumGetCString(DirectFunctionCall1(uuid_out, value)));
	else if (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		*scalar = string_value(JsonEncodeDateTime(NULL, value, type, NULL));
	else if (type == INT4OID || type == INT8OID)
		*scalar = (JsonbValue){.type = jbvNumeric,
							   .val.numeric = int64_to_numeric(
								   type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value))};
	else
		return false;
	return true;
}

/*
 * Adds a value as to_jsonb() gives it, except that an extension's base type is
 * always a string: its cast to json, if it has one, cannot be read back.
 */
void
json_add_datum(JsonbParseState *object, const char *key, Datum value, bool isnull, Oid type)
{
	JsonbValue scalar;

	type = type < FirstNormalObjectId ? type : getBaseType(type);
	if (isnull || datum_to_scalar(value, type, &scalar))
		json_add(object, key, isnull ? NULL : &scalar);
	else if (type >= FirstNormalObjectId && !type_is_rowtype(type) && !type_is_array(type))
		json_add_text(object, key, canonical_text(value, type));
	else
		json_add_jsonb(object, key, datum_to_json(value, type));
}

void
json_add_all(JsonbParseState *object, Jsonb *other)
{
	ListCell *cell;

	foreach(cell, json_keys(other))
		json_add(object, lfirst(cell), json_get(other, lfirst(cell)));
}

Jsonb *
json_end(JsonbParseState *object)
{
	return JsonbValueToJsonb(pushJsonbValue(&object, WJB_END_OBJECT, NULL));
}

/* The texts of an error that are kept in the history */
static const struct
{
	const char *key;
	size_t offset;
} error_fields[] = {
	{"message", offsetof(ErrorData, message)},
	{"detail", offsetof(ErrorData, detail)},
	{"hint", offsetof(ErrorData, hint)},
	{"context", offsetof(ErrorData, context)},
	{"schema", offsetof(ErrorData, schema_name)},
	{"table", offsetof(ErrorData, table_name)},
	{"column", offsetof(ErrorData, column_name)},
	{"constraint", offsetof(ErrorData, constraint_name)},
	{"query", offsetof(ErrorData, internalquery)},
};

Jsonb *
json_from_error(const ErrorData *error)
{
	JsonbParseState *object;

	if (error == NULL)
		return NULL;
	object = json_begin();
	json_add_text(object, "sqlstate", pstrdup(unpack_sql_state(error->sqlerrcode)));
	for (size_t i = 0; i < lengthof(error_fields); i++)
		json_add_text(object, error_fields[i].key,
					  *(char *const *) ((const char *) error + error_fields[i].offset));
	if (error->internalpos > 0)
		json_add_datum(object, "position", Int32GetDatum(error->internalpos), false, INT4OID);
	return json_end(object);
}

ErrorData *
json_to_error(Jsonb *object)
{
	ErrorData *error = palloc0(sizeof(ErrorData));
	char *code = json_require_text(object, "sqlstate");

	error->elevel = ERROR;
	error->sqlerrcode = MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4]);
	for (size_t i = 0; i < lengthof(error_fields); i++)
		*(char **) ((char *) error + error_fields[i].offset) = json_get_text(object,
																			 error_fields[i].key);
	error->internalpos = (int) json_get_number(object, "position", 0, 0, PG_INT32_MAX);
	return error;
}

static double
interval_usecs(const char *text)
{
	Datum interval = DirectFunctionCall3(interval_in, CStringGetDatum(text),
										 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));

	return DatumGetFloat8(
			   DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), interval)) *
		   USECS_PER_SEC;
}

/* The value and its bounds are the texts of intervals. */
int64
json_get_usecs(Jsonb *object, const char *key, int64 fallback, const char *min, const char *max)
{
	char *text = json_get_text(object, key);

	if (text == NULL)
		return fallback;
	if (interval_usecs(text) < interval_usecs(min) || interval_usecs(text) > interval_usecs(max))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be between %s and %s", key, min, max));
	return (int64) interval_usecs(text);
}

Jsonb *
json_get_object(Jsonb *object, const char *key)
{
	return json_get(object, key) != NULL ? json_require_object(object, key) : NULL;
}

/* For an array that we have written ourselves */
List *
json_get_objects(Jsonb *object, const char *key)
{
	JsonbValue *array = json_get(object, key);
	List *objects = NIL;

	for (uint32 i = 0; array != NULL && i < JsonContainerSize(array->val.binary.data); i++)
		objects = lappend(objects, JsonbValueToJsonb(
									   getIthJsonbValueFromContainer(array->val.binary.data, i)));
	return objects;
}

/* Absent is 0. */
int64
json_get_int64(Jsonb *object, const char *key)
{
	JsonbValue *value = json_get(object, key);

	if (value == NULL)
		return 0;
	require_type(value->type == jbvNumeric, key, "a number");
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, NumericGetDatum(value->val.numeric)));
}

void
json_add_bool(JsonbParseState *object, const char *key, bool value)
{
	json_add(object, key, &(JsonbValue){.type = jbvBool, .val.boolean = value});
}

void
json_add_int64(JsonbParseState *object, const char *key, int64 value)
{
	json_add(object, key,
			 &(JsonbValue){.type = jbvNumeric, .val.numeric = int64_to_numeric(value)});
}

Jsonb *
json_merge(Jsonb *object, Jsonb *overrides)
{
	return DatumGetJsonbP(
		DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(object), JsonbPGetDatum(overrides)));
}

/* The object may be NULL. */
Jsonb *
json_copy(MemoryContext context, const Jsonb *object)
{
	return object == NULL ?
			   NULL :
			   memcpy(MemoryContextAlloc(context, VARSIZE(object)), object, VARSIZE(object));
}
