/*
 * json.h
 *	  Reading and building the jsonb objects that hold options and state.
 */
#ifndef BATCH_JSON_H
#define BATCH_JSON_H

#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/*
 * A reader or a writer is a value that anyone can forge, so these check what
 * they find.  A key that is absent or null gives NULL, NIL or the fallback.
 */
extern JsonbValue *json_get(Jsonb *object, const char *key);
extern char *json_get_text(Jsonb *object, const char *key);
extern char *json_require_text(Jsonb *object, const char *key);
extern bool json_get_bool(Jsonb *object, const char *key, bool fallback);
extern double json_get_number(Jsonb *object, const char *key, double fallback, double min,
							  double max);
extern int64 json_get_usecs(Jsonb *object, const char *key, int64 fallback, const char *min,
							const char *max);
extern int json_get_choice(Jsonb *object, const char *key, const char *const *choices,
						   int fallback);
extern List *json_get_texts(Jsonb *object, const char *key);
extern List *json_get_objects(Jsonb *object, const char *key);
extern Jsonb *json_get_object(Jsonb *object, const char *key);
extern int64 json_get_int64(Jsonb *object, const char *key);
extern Jsonb *json_require_object(Jsonb *object, const char *key);
extern List *json_keys(Jsonb *object);
extern void json_check_keys(Jsonb *object, const char *kind, const char *const *keys,
							const char *const *more_keys);

/* json_end() takes an object that json_begin() began. */
extern JsonbParseState *json_begin(void);
extern void json_add(JsonbParseState *object, const char *key, JsonbValue *value);
extern void json_add_text(JsonbParseState *object, const char *key, const char *text);
extern void json_add_texts(JsonbParseState *object, const char *key, List *texts);
extern void json_add_jsonb(JsonbParseState *object, const char *key, Jsonb *value);
extern void json_add_datum(JsonbParseState *object, const char *key, Datum value, bool isnull,
						   Oid type);
extern void json_add_bool(JsonbParseState *object, const char *key, bool value);
extern void json_add_int64(JsonbParseState *object, const char *key, int64 value);
extern void json_add_all(JsonbParseState *object, Jsonb *other);
extern Jsonb *json_end(JsonbParseState *object);

extern Jsonb *json_merge(Jsonb *object, Jsonb *overrides);
extern Jsonb *json_copy(MemoryContext context, const Jsonb *object);

extern void json_prepare_call(FmgrInfo *call, Oid function, Oid type);

extern Jsonb *json_from_error(const ErrorData *error);
extern ErrorData *json_to_error(Jsonb *object);

#endif
