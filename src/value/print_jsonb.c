/*
 * print_jsonb.c
 *	  Composes the text of a jsonb array or object, from the layout in jsonb.h.
 *
 * jsonb_out() allocates for each container, string and number, and appends by the byte.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#include "value/print.h"
#include "value/swar.h"

/* A container's next child */
typedef struct Child
{
	const JEntry *entry;
	const char *base;
	uint32 offset;
} Child;

static void append_container(Printer *number, const JsonbContainer *container, StringInfo out);

static inline void
append_string(const char *text, int length, StringInfo out)
{
	char *place = span_reserve(out, 1 + length + sizeof(uint64));
	uint64 found = 0;

	/* Spaces fill the last word. */
	*place++ = '"';
	memcpy(place, text, length);
	swar_store(place + length, SWAR_EACH(' '));
	for (int done = 0; done < length; done += 8)
	{
		uint64 word = swar_load(place + done);

		found |= swar_find_below(word, ' ') | swar_find(word, '"') | swar_find(word, '\\');
	}
	place[length] = '"';
	if (found != 0)
		escape_json(out, pnstrdup(text, length));
	else
		out->len += length + 2;
}

static pg_attribute_always_inline void
append_child(Printer *number, Child *child, StringInfo out)
{
	JEntry entry = *child->entry++;
	uint32 start = child->offset;

	JBE_ADVANCE_OFFSET(child->offset, entry);
	if (JBE_ISSTRING(entry))
		append_string(child->base + start, (int) (child->offset - start), out);
	else if (JBE_ISNUMERIC(entry))
		span_append(out, print_value(number, PointerGetDatum(child->base + INTALIGN(start))));
	else if (JBE_ISCONTAINER(entry))
		append_container(number, (const JsonbContainer *) (child->base + INTALIGN(start)), out);
	else if (JBE_ISNULL(entry))
		span_append(out, span_of("null"));
	else if (JBE_ISBOOL_TRUE(entry))
		span_append(out, span_of("true"));
	else
		span_append(out, span_of("false"));
}

/* An object has all of its keys first, and then the values. */
static void
append_container(Printer *number, const JsonbContainer *container, StringInfo out)
{
	int count = JsonContainerSize(container);
	bool is_object = JsonContainerIsObject(container);
	int key_count = is_object ? count : 0;
	Child key = {container->children, (const char *) (container->children + key_count + count)};
	Child value = {key.entry + key_count, key.base, getJsonbOffset(container, key_count)};

	check_stack_depth();
	span_append(out, (Span){is_object ? "{" : "[", 1});
	for (int i = 0; i < count; i++)
	{
		if (i > 0)
			span_append(out, span_of(", "));
		if (is_object)
		{
			append_child(number, &key, out);
			span_append(out, span_of(": "));
		}
		append_child(number, &value, out);
	}
	span_append(out, (Span){is_object ? "}" : "]", 1});
}

static bool
compose_jsonb(Printer *printer, Datum value, StringInfo out)
{
	Jsonb *document = DatumGetJsonbP(value);

	if (JB_ROOT_IS_SCALAR(document))
		return false;
	append_container(printer->detail, &document->root, out);
	return true;
}

Composition
print_choose_jsonb(Printer *printer)
{
	if (printer->type != JSONBOID)
		return NULL;
	printer->detail = printer_create(NUMERICOID, PRINT_SQL);
	return compose_jsonb;
}
