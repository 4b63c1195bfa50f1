/*
 * convert_jsonb.c
 *	  Direct conversion to jsonb.
 *
 * Core's lexer reads the text, and core lays out the result.  jsonb_in() spends most
 * of its time between the two, copying each token; here strings stay where they are.
 * Escapes, repeated keys and deep nesting are left to it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/jsonapi.h"
#include "mb/pg_wchar.h"
#include "utils/jsonb.h"

#include "value/convert_internal.h"

#define MAX_DEPTH 32
#define FIRST_CAPACITY 4

typedef struct JsonbConverter
{
	Converter *number;
	JsonLexContext lexer;
	Arena scratch; /* for the tree */
} JsonbConverter;

static bool take_value(JsonbConverter *json, int depth, JsonbValue *value);

static inline JsonTokenType
next_token(JsonbConverter *json)
{
	if (unlikely(json_lex(&json->lexer) != JSON_SUCCESS))
		json->lexer.token_type = JSON_TOKEN_INVALID;
	return json->lexer.token_type;
}

/* Makes room for one more of a container's children. */
static inline void *
extend(JsonbConverter *json, void *children, int count, Size size)
{
	if (count == 0)
		return arena_alloc(&json->scratch, FIRST_CAPACITY * size);
	if (count < FIRST_CAPACITY || (count & (count - 1)) != 0)
		return children;
	return memcpy(arena_alloc(&json->scratch, 2 * count * size), children, count * size);
}

/* Goes to the next child's first token.  Returns false, and tells why, if there is none. */
static inline bool
next_child(JsonbConverter *json, int count, JsonTokenType closing, bool *is_closed)
{
	JsonTokenType token = next_token(json);

	*is_closed = token == closing;
	if (count == 0)
		return !*is_closed;
	return token == JSON_TOKEN_COMMA && next_token(json) != JSON_TOKEN_INVALID;
}

static bool
take_array(JsonbConverter *json, int depth, JsonbValue *array)
{
	JsonbValue *elements = NULL;
	int count = 0;
	bool is_closed;

	for (; next_child(json, count, JSON_TOKEN_ARRAY_END, &is_closed); count++)
	{
		elements = extend(json, elements, count, sizeof(JsonbValue));
		if (!take_value(json, depth, &elements[count]))
			return false;
	}
	*array = (JsonbValue){.type = jbvArray, .val.array = {.nElems = count, .elems = elements}};
	return is_closed;
}

/* The order in which a jsonb has its keys */
static int
compare_keys(const void *a, const void *b)
{
	const JsonbValue *one = &((const JsonbPair *) a)->key;
	const JsonbValue *other = &((const JsonbPair *) b)->key;

	if (one->val.string.len != other->val.string.len)
		return one->val.string.len - other->val.string.len;
	return memcmp(one->val.string.val, other->val.string.val, one->val.string.len);
}

static bool
is_ascending(const JsonbPair *pairs, int count)
{
	for (int i = 1; i < count; i++)
	{
		if (compare_keys(&pairs[i - 1], &pairs[i]) >= 0)
			return false;
	}
	return true;
}

static bool
take_object(JsonbConverter *json, int depth, JsonbValue *object)
{
	JsonbPair *pairs = NULL;
	int count = 0;
	bool is_closed;

	for (; next_child(json, count, JSON_TOKEN_OBJECT_END, &is_closed); count++)
	{
		pairs = extend(json, pairs, count, sizeof(JsonbPair));
		if (json->lexer.token_type != JSON_TOKEN_STRING ||
			!take_value(json, depth, &pairs[count].key) || next_token(json) != JSON_TOKEN_COLON ||
			next_token(json) == JSON_TOKEN_INVALID || !take_value(json, depth, &pairs[count].value))
			return false;
	}
	*object = (JsonbValue){.type = jbvObject, .val.object = {.nPairs = count, .pairs = pairs}};
	if (is_ascending(pairs, count))
		return is_closed;
	qsort(pairs, count, sizeof(JsonbPair), compare_keys);
	return is_closed && is_ascending(pairs, count);
}

/* Takes the value that the current token starts. */
static bool
take_value(JsonbConverter *json, int depth, JsonbValue *value)
{
	char *text = (char *) json->lexer.token_start;
	int length = (int) (json->lexer.token_terminator - text);
	Datum number;

	switch (json->lexer.token_type)
	{
		case JSON_TOKEN_STRING:
			*value = (JsonbValue){.type = jbvString,
								  .val.string = {.len = length - 2, .val = text + 1}};
			return true;
		case JSON_TOKEN_NUMBER:
			if (!convert_directly(json->number, text, length, &json->scratch, &number))
				return false;
			value->type = jbvNumeric;
			value->val.numeric = arena_alloc(&json->scratch, convert_unpacked_size(number));
			convert_unpack(number, value->val.numeric);
			return true;
		case JSON_TOKEN_TRUE:
		case JSON_TOKEN_FALSE:
			*value = (JsonbValue){.type = jbvBool, .val.boolean = text[0] == 't'};
			return true;
		case JSON_TOKEN_NULL:
			value->type = jbvNull;
			return true;
		case JSON_TOKEN_ARRAY_START:
			return depth < MAX_DEPTH && take_array(json, depth + 1, value);
		case JSON_TOKEN_OBJECT_START:
			return depth < MAX_DEPTH && take_object(json, depth + 1, value);
		default:
			return false;
	}
}

static bool
convert_jsonb(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	JsonbConverter *json = converter->detail;
	JsonbValue value;
	Jsonb *built;

	if (length > CONVERT_MAX_COMPOSITE || memchr(text, '\\', length) != NULL)
		return false;
	arena_reset(&json->scratch);
	(void) makeJsonLexContextCstringLen(&json->lexer, text, length, GetDatabaseEncoding(), false);

	/* A lone scalar is rare, and JsonbValueToJsonb() would leave garbage for it. */
	if ((next_token(json) != JSON_TOKEN_OBJECT_START &&
		 json->lexer.token_type != JSON_TOKEN_ARRAY_START) ||
		!take_value(json, 0, &value) || next_token(json) != JSON_TOKEN_END)
		return false;
	built = JsonbValueToJsonb(&value);
	*result = arena_copy_datum(arena, JsonbPGetDatum(built), -1);
	pfree(built);
	return true;
}

DirectConversion
convert_choose_jsonb(Converter *converter, Oid type)
{
	JsonbConverter *json;

	if (type != JSONBOID)
		return NULL;
	converter->detail = json = palloc(sizeof(JsonbConverter));
	json->number = converter_create(NUMERICOID, -1, &(Spelling){.is_strict = true});
	arena_init(&json->scratch);
	return convert_jsonb;
}
