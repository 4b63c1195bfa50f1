/*
 * canonical.c
 *	  One text for a value, whatever the session's settings.
 *
 * What is stored must mean the same to a later execution, which may have another
 * DateStyle or TimeZone, and must lose no digit.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "value/canonical.h"
#include "value/json.h"

int
canonical_begin(void)
{
	static const char *const settings[][2] = {
		{"DateStyle", "ISO"},		 {"TimeZone", "UTC"},	  {"IntervalStyle", "iso_8601"},
		{"extra_float_digits", "1"}, {"bytea_output", "hex"},
	};
	int level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(settings); i++)
		(void) set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);
	return level;
}

void
canonical_end(int level)
{
	AtEOXact_GUC(false, level);
}

/* For use between those two, unless the type's text depends on no setting */
char *
canonical_text(Datum value, Oid type)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

/* Under any settings.  The value has passed a domain's constraints before, perhaps under NOT VALID. */
Datum
canonical_value(char *text, Oid type, int32 typmod)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(getBaseTypeAndTypmod(type, &typmod), &input, &parameter);
	return OidInputFunctionCall(input, text, parameter, typmod);
}

/*
 * Returns an object of its columns, under the names in the query's result: a plan
 * that need not project gives the slot of its scan.  Needs no canonical_begin().
 */
Jsonb *
canonical_row(TupleTableSlot *row, TupleDesc result)
{
	JsonbParseState *object = json_begin();
	int level;

	slot_getallattrs(row);
	level = canonical_begin();
	for (int i = 0; i < row->tts_nvalid; i++)
	{
		Form_pg_attribute column = TupleDescAttr(result, i);

		json_add_datum(object, NameStr(column->attname), row->tts_values[i], row->tts_isnull[i],
					   column->atttypid);
	}
	canonical_end(level);
	return json_end(object);
}
