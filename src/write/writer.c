/*
 * writer.c
 *	  The tables of writers and of file formats.
 */
#include "postgres.h"

#include "value/json.h"
#include "write/file_writer.h"
#include "write/layouts.h"
#include "write/sql_writer.h"
#include "write/table_writer.h"
#include "write/writer.h"

static const struct
{
	const char *name;
	Writer *(*create)(Jsonb *options, const Bindings *bindings);
	const char *const *options;
} kinds[] = {
	{"table", table_writer_create, table_writer_options},
	{"sql", sql_writer_create, sql_writer_options},
};

static const struct
{
	const char *name;
	LayoutCreate create;
	const char *const *options;
} layouts[] = {
	{"csv", csv_layout_create, csv_layout_options},
	{"copy", copy_layout_create, copy_layout_options},
	{"fixed", fixed_layout_create, fixed_layout_options},
	{"json", json_layout_create, json_layout_options},
	{"xml", xml_layout_create, xml_layout_options},
};

Writer *
writer_create(Jsonb *options, const Bindings *bindings)
{
	char *name = json_get_text(options, "writer");

	for (size_t i = 0; name != NULL && i < lengthof(kinds); i++)
	{
		if (strcmp(name, kinds[i].name) == 0)
		{
			json_check_keys(options, "writer", kinds[i].options, NULL);
			return kinds[i].create(options, bindings);
		}
	}
	for (size_t i = 0; name != NULL && i < lengthof(layouts); i++)
	{
		if (strcmp(name, layouts[i].name) == 0)
		{
			json_check_keys(options, "writer", layouts[i].options, file_writer_options);
			return file_writer_create(options, layouts[i].create, bindings);
		}
	}
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid writer"),
			errhint("Make one with a function such as batch.table_writer()."));
}
