/*
 * inference.c
 *	  Weighs the values that can be read in only one way.
 *
 * 13/04/2026 tells how to read 03/04/2026, and 1,5 how to read 1,234.  But one
 * mistyped value must not decide for a whole column.  So of the values on which
 * the readings differ, a tenth must have only one, and nine in ten of those the
 * same.  The result depends on nothing but the file's start and the options.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "exec/columns.h"
#include "read/decoder.h"
#include "read/inference.h"
#include "value/encoding.h"
#include "value/json.h"

#define SAMPLE_BYTES (1024 * 1024)

/* No date or number that is longer is evidence. */
#define MAX_VALUE_BYTES 128

#define CONFLICTING (-1)

/* What the sample says of one column */
typedef struct Tally
{
	const char *name;
	const ColumnOptions *options;
	int field;
	bool is_date;
	int differing;
	int only[DATE_ORDER_YMD + 1]; /* by DateFieldOrder or DecimalMark */
	bool has_comma;
} Tally;

static List *
create_tallies(const Layout *layout, const ValueOptions *options)
{
	List *tallies = NIL;
	ListCell *cell;

	foreach(cell, layout->columns)
	{
		Column *column = lfirst(cell);
		ValueKind kind = convert_kind_of(column->type);
		Tally tally = {column->name, value_options_of(options, column->name),
					   layout->fields[foreach_current_index(cell)], kind == VALUE_DATE};
		const Spelling *stated = &tally.options->spelling;

		if (tally.field >= 0 && stated->pattern == NULL &&
			(tally.is_date ? stated->date_order == DATE_ORDER_UNSTATED :
							 (kind == VALUE_INTEGER || kind == VALUE_DECIMAL) &&
								 stated->decimal_mark == DECIMAL_MARK_UNSTATED))
			tallies = lappend(tallies, memcpy(palloc(sizeof(Tally)), &tally, sizeof(Tally)));
	}
	return tallies;
}

static void
count_value(Tally *tally, const Input *input, bool is_foreign, Field field)
{
	int readings;

	if (field.text == NULL || field.is_number || field.length > MAX_VALUE_BYTES)
		return;
	if (is_foreign)
	{
		field.text = encoding_to_storable(field.text, field.length, input->encoding);
		field.length = (int) strlen(field.text);
	}
	readings = tally->is_date ? convert_possible_orders(field.text, field.length) :
								convert_possible_marks(field.text, field.length);
	if (readings == 0 || value_options_means_null(tally->options, field.text, field.length))
		return;
	tally->differing++;
	if ((readings & (readings - 1)) == 0)
		tally->only[pg_rightmost_one_pos32(readings)]++;
	tally->has_comma = tally->has_comma || memchr(field.text, ',', field.length) != NULL;
}

static void
count_run(Input *input, RecordRun *run, List *tallies)
{
	const char *text = input->data + input->position;
	ListCell *cell;

	foreach(cell, tallies)
	{
		Tally *tally = lfirst(cell);

		for (Size i = 0; i < (Size) run->count; i++)
			count_value(tally, input, false,
						run_field(text, run->bounds + i * run->stride + tally->field, run->quote));
	}
	input->position += run_start(run, run->count);
	input->line += run->count;
	run_weigh(run, run->count);
}

/* The sample stays in the buffer, so that going back to its start reads nothing. */
static void
count_sample(Format *format, Input *input, const Layout *layout, List *tallies)
{
	InputMark start = input_mark(input, input->position, input->line);
	Field *fields = palloc(sizeof(Field) * layout->field_count);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "batch inference",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	RecordRun run;
	int64 left;

	run_init(&run);
	while ((left = start.offset + SAMPLE_BYTES - input_mark(input, input->position, 0).offset) > 0)
	{
		Record record;
		FrameResult result;
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scratch);
		if (decoder_find_run(format, input, left, RUN_RECORDS, &run))
		{
			count_run(input, &run, tallies);
			continue;
		}
		result = format->frame(format, input, &record);
		if (result == FRAME_END)
			break;
		if (result == FRAME_BLANK || decoder_split(format, input, &record, fields) != NULL)
			continue;
		foreach(cell, tallies)
			count_value(lfirst(cell), input,
						decoder_is_foreign(input, &record) && !layout->is_recoded,
						fields[((Tally *) lfirst(cell))->field]);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	input_seek(input, start);
}

/* Returns the reading that the evidence is for; or else CONFLICTING, or 0 for too little. */
static int
judge(const Tally *tally)
{
	int decisive = 0;
	int best = 0;

	for (int i = 1; i < (int) lengthof(tally->only); i++)
	{
		decisive += tally->only[i];
		if (tally->only[i] > tally->only[best])
			best = i;
	}
	if (tally->only[best] * 10 < decisive * 9)
		return CONFLICTING;
	return decisive * 10 >= tally->differing ? best : 0;
}

static Jsonb *
end_inferred(JsonbParseState *object)
{
	Jsonb *inferred = json_end(object);

	return JB_ROOT_COUNT(inferred) > 0 ? inferred : NULL;
}

/* The input must be at the first record, and is left there. */
Jsonb *
inference_run(Format *format, Input *input, const Layout *layout, const ValueOptions *options)
{
	List *tallies = layout->is_strict ? NIL : create_tallies(layout, options);
	JsonbParseState *inferred = json_begin();
	ListCell *cell;

	if (tallies != NIL)
		count_sample(format, input, layout, tallies);
	foreach(cell, tallies)
	{
		Tally *tally = lfirst(cell);
		int reading = judge(tally);
		JsonbParseState *column = json_begin();

		if (reading == 0 || (reading == CONFLICTING && !tally->is_date))
			continue;
		if (reading == CONFLICTING)
			json_add_bool(column, "mixed", true);
		else if (tally->is_date)
			json_add_text(column, "date_order", value_date_orders[reading - 1]);
		else
			json_add_text(column, "decimal_mark", value_decimal_marks[reading - 1]);
		if (!tally->is_date && reading == DECIMAL_MARK_POINT && tally->has_comma)
			json_add_text(column, "thousands", ",");
		json_add_jsonb(inferred, tally->name, json_end(column));
	}
	return end_inferred(inferred);
}

/*
 * The rest of a file is read as its written records were, whatever it says by now.
 * Fresh evidence counts only where it cannot contradict them: with none, a date
 * was written only if it had one reading, and a number had a decimal point.
 */
Jsonb *
inference_continue(Jsonb *stored, Jsonb *fresh)
{
	JsonbParseState *inferred = json_begin();
	ListCell *cell;

	foreach(cell, fresh != NULL ? json_keys(fresh) : NIL)
	{
		Spelling spelling = {0};

		inference_apply(fresh, lfirst(cell), &spelling);
		if (spelling.decimal_mark != DECIMAL_MARK_COMMA)
			json_add_jsonb(inferred, lfirst(cell), json_require_object(fresh, lfirst(cell)));
	}
	foreach(cell, stored != NULL ? json_keys(stored) : NIL)
	{
		Jsonb *column = json_require_object(stored, lfirst(cell));

		if (!json_get_bool(column, "mixed", false))
			json_add_jsonb(inferred, lfirst(cell), column);
	}
	return end_inferred(inferred);
}

/* Completes what the options state of a column's spelling. */
void
inference_apply(Jsonb *inferred, const char *column, Spelling *spelling)
{
	Spelling found = {0};
	Jsonb *object;

	if (json_get(inferred, column) == NULL || spelling->pattern != NULL)
		return;
	object = json_require_object(inferred, column);
	value_options_parse_spelling(object, &found);
	spelling->has_mixed_dates = json_get_bool(object, "mixed", false);
	if (spelling->decimal_mark == DECIMAL_MARK_UNSTATED)
		spelling->decimal_mark = found.decimal_mark;
	if (spelling->date_order == DATE_ORDER_UNSTATED && found.date_order != DATE_ORDER_UNSTATED)
	{
		spelling->date_order = found.date_order;
		spelling->is_order_inferred = true;
	}
}

/* A decimal point is no news, unless it makes a comma part of a number. */
void
inference_report(Jsonb *inferred, const ValueOptions *options, const char *path)
{
	StringInfo findings = makeStringInfo();
	ListCell *cell;

	foreach(cell, inferred != NULL ? json_keys(inferred) : NIL)
	{
		const char *name = lfirst(cell);
		Spelling stated = value_options_of(options, name)->spelling;
		Spelling used = stated;
		const char *joiner = findings->len > 0 ? ", " : "";

		inference_apply(inferred, name, &used);
		if (used.is_order_inferred)
			appendStringInfo(findings, "%sdate_order '%s' for column \"%s\"", joiner,
							 value_date_orders[used.date_order - 1], name);
		else if (used.decimal_mark != stated.decimal_mark &&
				 (used.decimal_mark == DECIMAL_MARK_COMMA ||
				  json_get(json_require_object(inferred, name), "thousands") != NULL))
			appendStringInfo(findings, "%sdecimal_mark '%s' for column \"%s\"", joiner,
							 value_decimal_marks[used.decimal_mark - 1], name);
	}
	if (findings->len > 0)
		ereport(NOTICE, errmsg("going by the values in file \"%s\", using %s", path, findings->data));
}
