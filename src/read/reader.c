/*
 * reader.c
 *	  The table of readers.
 */
#include "postgres.h"

#include "read/csv.h"
#include "read/file_reader.h"
#include "value/json.h"

static const struct
{
	const char *name;
	Format *(*create)(Jsonb *options);
	const char *const *options;
} formats[] = {
	{"csv", csv_create, csv_options},
};

Reader *
reader_create(Jsonb *options, const Bindings *bindings)
{
	char *name = json_get_text(options, "reader");

	for (size_t i = 0; name != NULL && i < lengthof(formats); i++)
	{
		if (strcmp(name, formats[i].name) == 0)
		{
			json_check_keys(options, "reader", formats[i].options, file_reader_options);
			return file_reader_create(options, formats[i].create(options), bindings);
		}
	}
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid reader"),
			errhint("Make one with a function such as batch.csv_reader()."));
}
