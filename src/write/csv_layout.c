/*
 * csv_layout.c
 *	  CSV, byte for byte as COPY writes it, unless it is meant for a spreadsheet.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/copy.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"

#include "value/json.h"
#include "write/layouts.h"

/* What a byte in a value calls for */
#define NEEDS_QUOTES 1
#define NEEDS_ESCAPE 2

typedef struct CsvLayout
{
	Layout base;
	const CopyFormatOptions *options;
	bool is_for_spreadsheet;
	uint8 needs[256];
	Escapes escapes;
} CsvLayout;

const char *const csv_layout_options[] = {"header",	  "delimiter",	 "quote",
										  "escape",	  "null_text",	 "encoding",
										  "line_end", "spreadsheet", NULL};

static inline int
needs_of(const CsvLayout *csv, Span text)
{
	const unsigned char *bytes = (const unsigned char *) text.data;
	int needs = 0;
	int i = 0;

	for (; i + 4 <= text.length; i += 4)
		needs |= csv->needs[bytes[i]] | csv->needs[bytes[i + 1]] | csv->needs[bytes[i + 2]] |
				 csv->needs[bytes[i + 3]];
	for (; i < text.length; i++)
		needs |= csv->needs[bytes[i]];
	return needs;
}

/* Unquoted, would it be read as NULL, or as the end of the data? */
static inline bool
is_reserved(const CsvLayout *csv, Span text)
{
	return (text.length == csv->options->null_print_len &&
			memcmp(text.data, csv->options->null_print, text.length) == 0) ||
		   (text.length == 2 && csv->base.field_count == 1 && memcmp(text.data, "\\.", 2) == 0);
}

static inline void
append_quoted_if_need_be(const CsvLayout *csv, Span text, StringInfo out)
{
	int needs = needs_of(csv, text);

	if (!(needs & NEEDS_QUOTES) && !is_reserved(csv, text))
	{
		layout_append(out, text);
		return;
	}
	layout_append(out, (Span){csv->options->quote, 1});
	if (needs & NEEDS_ESCAPE)
		layout_append_escaped(out, text, csv->escapes);
	else
		layout_append(out, text);
	layout_append(out, (Span){csv->options->quote, 1});
}

/* An apostrophe keeps a spreadsheet from taking the text for a formula. */
static Span
disarm_formula(Span text)
{
	int first = 0;

	while (first < text.length && (text.data[first] == ' ' || text.data[first] == '\n'))
		first++;
	if (first == text.length || strchr("=+-@\t\r", text.data[first]) == NULL)
		return text;
	return span_of(psprintf("'%s", pnstrdup(text.data, text.length)));
}

static void
append_csv_name(Layout *layout, Span name, StringInfo out)
{
	CsvLayout *csv = (CsvLayout *) layout;

	append_quoted_if_need_be(csv, csv->is_for_spreadsheet ? disarm_formula(name) : name, out);
}

/* A field has a detail if it may hold a formula. */
static void
append_csv_value(Layout *layout, LayoutField *field, Datum value, StringInfo out)
{
	Span text = field->printer->is_string ? span_of_text(value) :
											print_value(field->printer, value);

	append_quoted_if_need_be((CsvLayout *) layout, field->detail ? disarm_formula(text) : text,
							 out);
}

static void
set_csv_fields(Layout *layout)
{
	CsvLayout *csv = (CsvLayout *) layout;
	const char *null_text = csv->options->null_print;
	bool may_quote_direct = strchr(PRINT_ALPHABET, csv->options->quote[0]) != NULL ||
							(null_text[0] != '\0' &&
							 null_text[strspn(null_text, PRINT_ALPHABET)] == '\0');

	layout_set_delimiters(layout, csv->options->delim[0], span_of(null_text));
	for (int i = 0; i < layout->field_count; i++)
	{
		LayoutField *field = &layout->fields[i];

		field->is_plain &= !may_quote_direct;
		if (csv->is_for_spreadsheet && TypeCategory(field->printer->type) != TYPCATEGORY_NUMERIC)
			field->detail = csv;
	}
	if (csv->options->header_line)
		layout_set_header(layout, append_csv_name);
}

static void
mark_bytes(CsvLayout *csv, const char *bytes, uint8 need)
{
	for (; *bytes != '\0'; bytes++)
	{
		csv->needs[(unsigned char) *bytes] |= need;
		if (need == NEEDS_ESCAPE)
			csv->escapes[(unsigned char) *bytes] = psprintf("%s%c", csv->options->escape, *bytes);
	}
}

Layout *
csv_layout_create(Jsonb *given, const char *name)
{
	CsvLayout *csv = palloc0(sizeof(CsvLayout));
	CopyFormatOptions *options = copy_layout_parse(given, "csv",
												   pg_str_endswith(name, ".tsv") ? "\t" : NULL,
												   json_get(given, "format") == NULL);

	csv->base = (Layout){set_csv_fields, append_csv_value};
	layout_take_text_options(&csv->base, given);
	csv->options = options;
	csv->is_for_spreadsheet = json_get_bool(given, "spreadsheet", false);
	csv->base.has_bom = csv->is_for_spreadsheet && csv->base.encoding == PG_UTF8;
	mark_bytes(csv, psprintf("\r\n%s%s", options->delim, options->quote), NEEDS_QUOTES);
	mark_bytes(csv, psprintf("%s%s", options->quote, options->escape), NEEDS_ESCAPE);

	/* A spreadsheet may split at any of these, and find a formula after it. */
	if (csv->is_for_spreadsheet)
		mark_bytes(csv, ",;\t", NEEDS_QUOTES);
	return &csv->base;
}
