/*
 * json_layout.c
 *	  JSON Lines, or an array with an element on each line.
 *
 * A row is what row_to_json() makes of it, but for line ends within json values.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"
#include "utils/json.h"

#include "value/json.h"
#include "write/layouts.h"

typedef struct JsonLayout
{
	RowLayout base;
	bool is_array;
	Escapes in_strings;
	Escapes line_ends;
} JsonLayout;

const char *const json_layout_options[] = {"lines", NULL};

static bool
is_quoted(const Printer *printer)
{
	return printer->type == UUIDOID || printer->type == DATEOID || printer->type == TIMEOID ||
		   printer->type == TIMESTAMPOID || printer->type == TIMESTAMPTZOID;
}

/* A field's detail is a call of to_json(), if its value may need one. */
static void
append_json_value(RowLayout *layout, LayoutField *field, Datum value, StringInfo out)
{
	JsonLayout *json = (JsonLayout *) layout;
	Printer *printer = field->printer;

	if (printer->type == JSONOID)
		escape_append(out, span_of_text(value), &json->line_ends);
	else if (printer->is_string)
		escape_append(out, span_of_text(value), &json->in_strings);
	else if (field->detail == NULL)
		span_append(out, print_value(printer, value));
	else
		escape_append(out, span_of_text(FunctionCall1(field->detail, value)), &json->line_ends);
}

static void
set_json_field(LayoutField *field, const char *key)
{
	Printer *printer = field->printer;
	const char *quote = is_quoted(printer) || (printer->is_string && printer->type != JSONOID) ?
							"\"" :
							"";

	field->before = span_of(psprintf("%s%s", key, quote));
	field->after = span_of(quote);
	field->if_null = span_of(psprintf("%snull", key));
	field->is_plain = true;
	if (quote[0] == '\0' && printer->type != JSONBOID)
	{
		field->detail = palloc(sizeof(FmgrInfo));
		json_prepare_call(field->detail, F_TO_JSON, printer->type);
	}
}

static void
set_json_fields(RowLayout *layout)
{
	bool is_array = ((JsonLayout *) layout)->is_array;
	bool is_whole = layout_is_one_item(layout, JSONBOID) || layout_is_one_item(layout, JSONOID);

	layout->row_start = span_of(psprintf("%s%s", is_array ? ",\n" : "", is_whole ? "" : "{"));
	layout->row_end = span_of(psprintf("%s%s", is_whole ? "" : "}", is_array ? "" : "\n"));
	for (int i = 0; i < layout->field_count; i++)
	{
		StringInfo key = makeStringInfo();

		appendStringInfoString(key, i > 0 ? "," : "");
		escape_json(key, layout->fields[i].name);
		appendStringInfoChar(key, ':');
		set_json_field(&layout->fields[i], is_whole ? "" : key->data);
	}
}

RowLayout *
json_layout_create(Jsonb *options, const char *name)
{
	JsonLayout *json = palloc0(sizeof(JsonLayout));

	json->base = (RowLayout){set_json_fields, append_json_value, PRINT_XSD, PG_UTF8,
							 .line_end = "\n"};
	json->is_array = !json_get_bool(options, "lines", !pg_str_endswith(name, ".json"));
	if (json->is_array)
	{
		json->base.head = span_of("[");
		json->base.first_row_skip = 1;
		json->base.tail = span_of("\n]\n");
	}
	for (int byte = 1; byte < 0x80; byte++)
	{
		StringInfo quoted = makeStringInfo();

		escape_json(quoted, (char[]){(char) byte, '\0'});
		if (quoted->len > 3)
			escape_add(&json->in_strings, (char) byte, pnstrdup(quoted->data + 1, quoted->len - 2));
		pfree(quoted->data);
	}

	/* In valid JSON, these can only be white space. */
	escape_add(&json->line_ends, '\n', " ");
	escape_add(&json->line_ends, '\r', " ");
	return &json->base;
}
