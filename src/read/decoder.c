/*
 * decoder.c
 *	  Converts fields to the columns' types, for any format.
 *
 * Most records need only direct conversions, which raise no error.  The caller
 * tries those first, and opens a subtransaction only for a record that needs more.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "errors.h"
#include "exec/columns.h"
#include "exec/subxact.h"
#include "ipc/guc.h"
#include "read/decoder.h"
#include "read/framing.h"
#include "read/inference.h"
#include "value/json.h"
#include "value/swar.h"

/* A longer record that cannot be converted gets no item */
#define MAX_KEPT_RECORD 65536

typedef struct DecodedColumn
{
	Converter *converter;
	int field;
	bool is_plain; /* its field, if not null, can go straight to the converter */
	bool blank_is_null;
	bool empty_is_null; /* unless it is quoted */
	const ColumnOptions *options;
	Spelling spelling;
	Converter *point_converter; /* for a field that is_number */
} DecodedColumn;

struct Decoder
{
	TupleDesc desc;
	DecodedColumn *columns;
	const ValueOptions *options;
	bool is_recoded;
	bool is_binary;
	Field *recoded; /* the fields of a record in another encoding */
	Arena recoded_text;
	int current; /* the column that an error belongs to */
	uint64 invalidations;
	MemoryContext converter_context;
	MemoryContext scratch;
};

StaticAssertDecl(INPUT_PADDING >= CONVERT_PADDING, "conversions would read past the buffer");

static uint64 invalidations = 1;

static void
count_invalidation(Datum argument, int cache, uint32 hash)
{
	invalidations++;
}

/* Programs that quote every field write a null as "", which these types cannot mean. */
static bool
has_no_empty_value(Oid type)
{
	char category;
	bool preferred;

	type = getBaseType(type);
	if (type_is_enum(type))
		return !SearchSysCacheExists2(ENUMTYPOIDNAME, ObjectIdGetDatum(type), CStringGetDatum(""));
	get_type_category_preferred(type, &category, &preferred);
	return type == UUIDOID || type == JSONOID || type == JSONBOID ||
		   strchr((char[]){TYPCATEGORY_ARRAY, TYPCATEGORY_BOOLEAN, TYPCATEGORY_DATETIME,
						   TYPCATEGORY_NETWORK, TYPCATEGORY_NUMERIC, TYPCATEGORY_RANGE,
						   TYPCATEGORY_TIMESPAN, '\0'},
				  category) != NULL;
}

static void
create_converters(Decoder *decoder)
{
	MemoryContext caller = MemoryContextSwitchTo(decoder->converter_context);
	uint64 seen = invalidations;

	decoder->invalidations = 0;
	MemoryContextReset(decoder->converter_context);
	for (int i = 0; i < decoder->desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(decoder->desc, i);
		DecodedColumn *column = &decoder->columns[i];
		Spelling spelling = column->spelling;

		column->converter = converter_create(attribute->atttypid, attribute->atttypmod, &spelling);
		column->point_converter = column->converter;
		column->blank_is_null = !spelling.is_strict && has_no_empty_value(attribute->atttypid);
		if (spelling.decimal_mark != DECIMAL_MARK_COMMA)
			continue;
		spelling.decimal_mark = DECIMAL_MARK_POINT;
		column->point_converter = converter_create(attribute->atttypid, attribute->atttypmod,
												   &spelling);
	}
	decoder->invalidations = seen;
	MemoryContextSwitchTo(caller);
}

Decoder *
decoder_create(const Layout *layout, const ValueOptions *options)
{
	static bool registered = false;
	Decoder *decoder = palloc0(sizeof(Decoder));

	if (!registered)
	{
		CacheRegisterSyscacheCallback(CONSTROID, count_invalidation, 0);
		CacheRegisterSyscacheCallback(ENUMTYPOIDNAME, count_invalidation, 0);
	}
	registered = true;

	decoder->desc = columns_to_desc(layout->columns);
	decoder->columns = palloc0(sizeof(DecodedColumn) * decoder->desc->natts);
	decoder->options = options;
	decoder->recoded = palloc(1);
	arena_init(&decoder->recoded_text);
	decoder->is_recoded = layout->is_recoded;
	decoder->is_binary = layout->is_binary;
	decoder->converter_context = AllocSetContextCreate(CurrentMemoryContext, "batch converters",
													   ALLOCSET_SMALL_SIZES);
	decoder->scratch = AllocSetContextCreate(CurrentMemoryContext, "batch conversion",
											 ALLOCSET_DEFAULT_SIZES);
	(void) decoder_adopt(decoder, layout);
	return decoder;
}

static void
adopt_column(Decoder *decoder, const Layout *layout, int index)
{
	DecodedColumn *column = &decoder->columns[index];
	const char *name = NameStr(TupleDescAttr(decoder->desc, index)->attname);
	static const ColumnOptions of_origin = {0};
	const ColumnOptions *options = layout->fields[index] >= 0 ?
									   value_options_of(decoder->options, name) :
									   &of_origin;
	Spelling spelling = options->spelling;

	spelling.is_strict = layout->is_strict;
	spelling.is_binary = layout->is_binary && layout->fields[index] >= 0;
	inference_apply(layout->inferred, name, &spelling);
	if (spelling.date_order != column->spelling.date_order ||
		spelling.has_mixed_dates != column->spelling.has_mixed_dates ||
		spelling.decimal_mark != column->spelling.decimal_mark)
		decoder->invalidations = 0;

	column->field = layout->fields[index];
	column->options = options;
	column->spelling = spelling;
	column->empty_is_null = layout->has_empty_nulls && !options->has_nulls;
	column->is_plain = column->field >= 0 && !column->empty_is_null && options->nulls == NIL &&
					   spelling.decimal_mark != DECIMAL_MARK_COMMA;
}

/*
 * Readies the decoder for a chunk of the layout's file.  Returns false if that
 * has other columns, and so needs another decoder.
 */
bool
decoder_adopt(Decoder *decoder, const Layout *layout)
{
	if (list_length(layout->columns) != decoder->desc->natts)
		return false;
	for (int i = 0; i < decoder->desc->natts; i++)
	{
		if (strcmp(((Column *) list_nth(layout->columns, i))->name,
				   NameStr(TupleDescAttr(decoder->desc, i)->attname)) != 0)
			return false;
	}
	for (int i = 0; i < decoder->desc->natts; i++)
		adopt_column(decoder, layout, i);
	decoder->recoded = repalloc(decoder->recoded, sizeof(Field) * (layout->field_count + 1));

	/* A domain or an enum may have been altered, or this file be spelled otherwise. */
	if (decoder->invalidations != invalidations)
		create_converters(decoder);
	return true;
}

TupleDesc
decoder_desc(const Decoder *decoder)
{
	return decoder->desc;
}

/* Returns NULL if the text is valid in the file's encoding. */
ErrorData *
decoder_check_encoding(const Input *input, const char *text, int length)
{
	int valid = pg_encoding_verifymbstr(input->encoding, text, length);

	if (valid == length)
		return NULL;
	return fault_error(
		ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
		psprintf("invalid byte sequence for encoding \"%s\": 0x%02x",
				 pg_encoding_to_char(input->encoding), (unsigned char) text[valid]),
		psprintf("The reader's option \"encoding\" is %s.", pg_encoding_to_char(input->encoding)),
		text[valid] == '\0' ?
			"Text cannot hold a NUL byte.  If the file is UTF-16, save it as UTF-8." :
			"Set the reader's option \"encoding\" to the file's, such as 'WIN1252'.");
}

static inline bool
needs_transcoding(const Decoder *decoder, const Input *input, const Record *record)
{
	return decoder_is_foreign(input, record) && !decoder->is_recoded;
}

/* Gives the fields in the server's encoding.  Returns NULL rather than raise an error. */
static pg_noinline const Field *
recode_fields(Decoder *decoder, const Input *input, const Field *fields, bool may_raise)
{
	arena_reset(&decoder->recoded_text);
	for (decoder->current = 0; decoder->current < decoder->desc->natts; decoder->current++)
	{
		int index = decoder->columns[decoder->current].field;
		Field *field = &decoder->recoded[Max(index, 0)];
		ErrorData *error;

		if (index < 0)
			continue;
		*field = fields[index];
		if (field->text == NULL || swar_is_ascii(field->text, field->length))
			continue;
		error = framing_recode(field, input->encoding, GetDatabaseEncoding(),
							   &decoder->recoded_text);
		if (error != NULL && !may_raise)
			return NULL;
		if (error != NULL)
		{
			/* Core's error names the character. */
			(void) pg_any_to_server(field->text, field->length, input->encoding);
			ThrowErrorData(error);
		}
	}
	decoder->current = 0;
	return decoder->recoded;
}

static Field
origin_field(int field, const Input *input, const Record *record)
{
	const char *text = field == FIELD_FILE ? input->path : psprintf(INT64_FORMAT, record->line);

	return framing_copy((Field){text, (int) strlen(text)});
}

/* Quotes make a text of a null marker, but only for a type that such a text could be of. */
static inline bool
means_null(const DecodedColumn *column, const Field *field)
{
	const char *text = field->text;
	int length = field->length;

	if (text == NULL)
		return true;
	if (!column->blank_is_null)
		return !field->is_quoted && ((length == 0 && column->empty_is_null) ||
									 value_options_means_null(column->options, text, length));

	for (; length > 0 && text[0] == ' '; length--)
		text++;
	while (length > 0 && text[length - 1] == ' ')
		length--;
	return length == 0 || value_options_means_null(column->options, text, length);
}

static inline Converter *
converter_for(const DecodedColumn *column, const Field *field)
{
	return field->is_number ? column->point_converter : column->converter;
}

/* Returns false if the field needs more than a direct conversion. */
static pg_noinline bool
convert_with_options(const DecodedColumn *column, const Field *field, Arena *arena, Datum *value,
					 bool *isnull)
{
	*value = 0;
	*isnull = means_null(column, field);
	return *isnull ? !column->converter->checks_null :
					 convert_directly(converter_for(column, field), field->text, field->length,
									  arena, value);
}

static inline bool
convert_to_domain(Decoder *decoder, int index, const Field *field, Arena *arena, Datum *value)
{
	decoder->current = index;
	return convert_and_check(decoder->columns[index].converter, field->text, field->length, arena,
							 value);
}

/* For all that a direct conversion of the field itself does not cover */
static pg_noinline Datum
convert_slowly(Decoder *decoder, const DecodedColumn *column, const Input *input,
			   const Record *record, const Field *fields, Arena *arena, bool *isnull)
{
	MemoryContext caller = MemoryContextSwitchTo(decoder->scratch);
	Datum value = 0;
	Field field;

	MemoryContextReset(decoder->scratch); /* first, as the last call may have failed */
	decoder->current = (int) (column - decoder->columns);
	field = column->field >= 0 ? fields[column->field] : origin_field(column->field, input, record);

	if (!convert_with_options(column, &field, arena, &value, isnull))
		value = convert_by_input(converter_for(column, &field), *isnull ? NULL : field.text,
								 field.length, arena);
	MemoryContextSwitchTo(caller);
	return value;
}

/*
 * Converts a record with valid bytes into the items' next free row.  Unless it
 * may raise errors, which takes a subtransaction and a snapshot, it returns
 * false for a record that could raise one.
 */
bool
decoder_run(Decoder *decoder, const Input *input, const Record *record, const Field *fields,
			Items *items, bool may_raise)
{
	Datum *values = items_values(items, items->count);
	bool *nulls = items_nulls(items, items->count);
	int count = decoder->desc->natts;

	if (unlikely(needs_transcoding(decoder, input, record)) &&
		(fields = recode_fields(decoder, input, fields, may_raise)) == NULL)
		return false;
	for (int i = 0; i < count; i++)
	{
		const DecodedColumn *column = &decoder->columns[i];

		if (likely(column->is_plain))
		{
			const Field *field = &fields[column->field];

			nulls[i] = field->text == NULL;
			values[i] = 0;
			if (likely(!column->converter->checks_null) ?
					nulls[i] || convert_directly(column->converter, field->text, field->length,
												 &items->arena, &values[i]) :
					may_raise && !nulls[i] &&
						convert_to_domain(decoder, i, field, &items->arena, &values[i]))
				continue;
		}
		else if (column->field >= 0 && convert_with_options(column, &fields[column->field],
															&items->arena, &values[i], &nulls[i]))
			continue;
		if (!may_raise)
			return false;
		values[i] = convert_slowly(decoder, column, input, record, fields, &items->arena,
								   &nulls[i]);
	}
	return true;
}

static bool
is_usable_text(const Input *input, int length)
{
	return !decoder_is_foreign(input, &(Record){0}) &&
		   pg_encoding_verifymbstr(input->encoding, input->data + input->position, length) ==
			   length;
}

/*
 * Looks for a run of valid text in the server's encoding, which the caller must weigh.
 * Returns false if the next record is to be taken singly.
 */
bool
decoder_find_run(Format *format, const Input *input, int64 size, int most, RecordRun *run)
{
	run->count = 0;
	if (format->find_run == NULL || size <= 0 || most < LEAST_RUN || --run->pause >= 0)
		return false;
	size = Min(Min(size, input->end - input->position), Min(RUN_BYTES, guc_max_record_size));
	format->find_run(format, input, (uint32) size, Min(most, run->most), run);
	if (run->count > 0 && !run->is_ascii &&
		!is_usable_text(input, (int) run_start(run, run->count)))
		run->count = 0;
	if (run->count == 0)
		run_weigh(run, 0);
	return run->count > 0;
}

/*
 * Converts a run into the items' next free rows, a column at a time, and directly.
 * The records that are declined are left for decoder_run().
 */
void
decoder_convert_run(const Decoder *decoder, const char *text, const RecordRun *run, Items *items,
					bool *declined)
{
	int width = decoder->desc->natts;
	int count = run->count;
	int stride = run->stride;
	char quote = run->quote;

	memset(declined, false, count);
	for (int i = 0; i < width; i++)
	{
		const DecodedColumn *column = &decoder->columns[i];
		Converter *converter = column->converter;
		bool is_plain = column->is_plain;
		const int32 *bound;
		Datum *value = items_values(items, items->count) + i;
		bool *isnull = items_nulls(items, items->count) + i;

		if (column->field < 0 || converter->checks_null)
		{
			memset(declined, true, count);
			return;
		}
		bound = run->bounds + column->field;
		for (int n = 0; n < count; n++, bound += stride, value += width, isnull += width)
		{
			Field field = run_field(text, bound, quote);

			*isnull = field.text == NULL;
			*value = 0;
			if (unlikely(!is_plain))
				declined[n] |=
					!convert_with_options(column,
										  &(Field){field.text, field.length, field.is_quoted},
										  &items->arena, value, isnull);
			else if (field.text != NULL &&
					 unlikely(!convert_directly(converter, field.text, field.length, &items->arena,
												value)))
				declined[n] = true;
		}
	}
}

/* Describes an error that decoder_run() raised.  The item holds the fields as text. */
Fault *
decoder_fault(const Decoder *decoder, const Input *input, const Record *record, const Field *fields,
			  ErrorData *error)
{
	Fault *fault = fault_create(PHASE_READ, error);
	JsonbParseState *item = json_begin();

	fault->column = NameStr(TupleDescAttr(decoder->desc, decoder->current)->attname);

	/* Receive functions take a short value for a client's fault, which is never skipped. */
	if (decoder->is_binary && error->sqlerrcode == ERRCODE_PROTOCOL_VIOLATION)
		error->sqlerrcode = ERRCODE_INVALID_BINARY_REPRESENTATION;
	if (needs_transcoding(decoder, input, record) || decoder->is_binary ||
		record->length > MAX_KEPT_RECORD)
		return fault;

	for (int i = 0; i < decoder->desc->natts; i++)
	{
		int field = decoder->columns[i].field;
		Field text = field >= 0 ? fields[field] : origin_field(field, input, record);
		JsonbValue value = {.type = jbvString,
							.val.string = {.len = text.length,
										   .val = unconstify(char *, text.text)}};

		json_add(item, NameStr(TupleDescAttr(decoder->desc, i)->attname),
				 text.text ? &value : NULL);
	}
	fault->item = json_end(item);
	return fault;
}

typedef struct Trial
{
	Decoder *decoder;
	const Input *input;
	const Field *fields;
} Trial;

static void
try_fields(void *argument)
{
	Trial *trial = argument;
	Items items;

	items_init(&items);
	items_reset(&items, trial->decoder->desc);
	items_grow(&items);
	PushActiveSnapshot(GetTransactionSnapshot());
	(void) decoder_run(trial->decoder, trial->input, &(Record){0}, trial->fields, &items, true);
	PopActiveSnapshot();
}

/* Do these fields, whose bytes are valid, fit the columns' types? */
bool
decoder_accepts(Decoder *decoder, const Input *input, const Field *fields)
{
	ErrorData *error = subxact_try(try_fields, &(Trial){decoder, input, fields}, SUBXACT_DISCARD);

	return error == NULL || error->sqlerrcode == ERRCODE_BATCH_AMBIGUOUS_VALUE;
}
