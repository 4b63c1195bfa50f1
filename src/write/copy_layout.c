/*
 * copy_layout.c
 *	  COPY's text and binary formats, byte for byte.  Its CSV is in csv_layout.c.
 */
#include "postgres.h"

#include "commands/copy.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "parser/parse_node.h"
#include "utils/lsyscache.h"

#include "value/json.h"
#include "write/layouts.h"

/* The signature, no flags, and no extension */
static const char binary_opening[19] = "PGCOPY\n\377\r\n";

typedef struct TextLayout
{
	RowLayout base;
	const CopyFormatOptions *options;
	Escapes escapes;
} TextLayout;

const char *const copy_layout_options[] = {"format", "header",	  "delimiter", "quote",
										   "escape", "null_text", "encoding",  NULL};

static List *
add_option(List *options, const char *name, const char *value)
{
	if (value == NULL)
		return options;
	return lappend(options, makeDefElem(pstrdup(name), (Node *) makeString(pstrdup(value)), -1));
}

/* The delimiter, which may be NULL, and the header are defaults. */
CopyFormatOptions *
copy_layout_parse(Jsonb *given, const char *format, const char *delimiter, bool header)
{
	CopyFormatOptions *result = palloc0(sizeof(CopyFormatOptions));
	List *options = add_option(NIL, "format", format);

	if (json_get(given, "delimiter") != NULL)
		delimiter = json_get_text(given, "delimiter");
	options = add_option(options, "delimiter",
						 delimiter != NULL && strcmp(delimiter, "\\t") == 0 ? "\t" : delimiter);
	options = add_option(options, "header", json_get_bool(given, "header", header) ? "on" : NULL);
	options = add_option(options, "quote", json_get_text(given, "quote"));
	options = add_option(options, "escape", json_get_text(given, "escape"));
	options = add_option(options, "null", json_get_text(given, "null_text"));
	ProcessCopyOptions(make_parsestate(NULL), result, false, options);
	return result;
}

static void
append_text(RowLayout *layout, Span text, StringInfo out)
{
	escape_append(out, text, &((TextLayout *) layout)->escapes);
}

static void
append_text_value(RowLayout *layout, LayoutField *field, Datum value, StringInfo out)
{
	append_text(layout, layout_as_encoded(layout, print_value(field->printer, value)), out);
}

static void
set_text_fields(RowLayout *layout)
{
	const CopyFormatOptions *options = ((TextLayout *) layout)->options;

	layout_set_delimiters(layout, options->delim[0], span_of(options->null_print));
	if (options->header_line)
		layout_set_header(layout, append_text);
}

static RowLayout *
create_text(Jsonb *given)
{
	static const char special[] = "\b\f\n\r\t\v\\";
	static const char letters[] = "bfnrtv\\";
	TextLayout *text = palloc0(sizeof(TextLayout));

	text->base = (RowLayout){set_text_fields, append_text_value};
	text->options = copy_layout_parse(given, "text", NULL, false);
	layout_take_text_options(&text->base, given);
	escape_add(&text->escapes, text->options->delim[0], psprintf("\\%s", text->options->delim));
	for (int i = 0; special[i] != '\0'; i++)
		escape_add(&text->escapes, special[i], psprintf("\\%c", letters[i]));
	return &text->base;
}

/* A field's detail is its type's send function. */
static void
append_binary_value(RowLayout *layout, LayoutField *field, Datum value, StringInfo out)
{
	bool is_as_stored = field->printer->is_string &&
						pg_get_client_encoding() == GetDatabaseEncoding();
	Span bytes = span_of_text(
		is_as_stored ? value : PointerGetDatum(SendFunctionCall(field->detail, value)));

	(void) span_reserve(out, sizeof(int32) + bytes.length);
	pq_writeint32(out, bytes.length);
	span_append(out, bytes);
}

static void
set_binary_fields(RowLayout *layout)
{
	StringInfo count = makeStringInfo();

	pq_sendint16(count, layout->field_count);
	layout->row_start = (Span){count->data, count->len};
	for (int i = 0; i < layout->field_count; i++)
	{
		LayoutField *field = &layout->fields[i];
		Oid send;
		bool is_varlena;

		getTypeBinaryOutputInfo(field->printer->type, &send, &is_varlena);
		field->detail = palloc(sizeof(FmgrInfo));
		fmgr_info(send, field->detail);
		field->is_plain = true;
		field->if_null = span_of("\377\377\377\377");
	}
}

static RowLayout *
create_binary(Jsonb *given)
{
	static const char *const of_text[] = {"encoding", "header_text", "footer_text"};
	RowLayout *layout = palloc(sizeof(RowLayout));

	(void) copy_layout_parse(given, "binary", NULL, false);
	for (size_t i = 0; i < lengthof(of_text); i++)
	{
		if (json_get(given, of_text[i]) != NULL)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cannot specify %s for the binary format", of_text[i]));
	}
	*layout = (RowLayout){set_binary_fields,
						  append_binary_value,
						  PRINT_BINARY,
						  .is_binary = true,
						  .opening = {binary_opening, sizeof(binary_opening)},
						  .closing = span_of("\377\377")};
	return layout;
}

RowLayout *
copy_layout_create(Jsonb *options, const char *name)
{
	static const char *const formats[] = {"text", "csv", "binary", NULL};
	int format = json_get_choice(options, "format", formats, 0);

	return format == 0 ? create_text(options) :
		   format == 1 ? csv_layout_create(options, "") :
						 create_binary(options);
}
