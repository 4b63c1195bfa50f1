/*
 * file_origin.c
 *	  Turns path, program or large_object into an input's origin, and a name.
 *
 * Progress is stored under that name, so a program or a large object restarts by
 * the rules of a file.  Only a path's name is absolute.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "exec/path_template.h"
#include "read/file_origin.h"
#include "read/hash.h"
#include "value/json.h"

/* An OID may have been given as a number. */
static char *
get_large_object(Jsonb *options)
{
	JsonbValue *value = json_get(options, "large_object");

	if (value != NULL && value->type == jbvNumeric)
		return DatumGetCString(
			DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
	return json_get_text(options, "large_object");
}

static Oid
parse_large_object(const char *text)
{
	Oid object = DatumGetObjectId(DirectFunctionCall1(oidin, CStringGetDatum(text)));

	if (!OidIsValid(object))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("large object %u does not exist", object));
	return object;
}

static void
require_one_origin(Jsonb *options)
{
	static const char *const of_paths[] = {"if_missing", "min_age", "move_to"};
	bool has_path = json_get(options, "path") != NULL;

	if (has_path + (json_get_texts(options, "program") != NIL) +
			(get_large_object(options) != NULL) !=
		1)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("exactly one of path, program and large_object must be given"));
	for (size_t i = 0; !has_path && i < lengthof(of_paths); i++)
	{
		if (json_get(options, of_paths[i]) != NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s applies only to a path", of_paths[i]));
	}
}

static bool
is_shell(const char *command)
{
	static const char *const shells[] = {"sh",	 "ash", "bash", "csh", "dash",
										 "fish", "ksh", "tcsh", "zsh"};
	const char *slash = strrchr(command, '/');

	for (size_t i = 0; i < lengthof(shells); i++)
	{
		if (strcmp(slash != NULL ? slash + 1 : command, shells[i]) == 0)
			return true;
	}
	return false;
}

/* Returns the index of the argument that a shell's -c makes a script, or -1. */
static int
find_script(List *arguments)
{
	bool follows_shell = false;
	bool follows_option = false;
	ListCell *cell;

	foreach(cell, arguments)
	{
		const char *argument = lfirst(cell);

		if (follows_option && argument[0] != '-')
			return foreach_current_index(cell);
		follows_option |= follows_shell && argument[0] == '-' && argument[1] != '-' &&
						  strchr(argument, 'c') != NULL;
		follows_shell |= is_shell(argument);
	}
	return -1;
}

/* The script's braces are the shell's, but one of our names in them is a mistake. */
static void
refuse_parameters_in_script(const char *script, const Bindings *bindings)
{
	ListCell *cell;

	foreach(cell, bindings->columns)
	{
		const char *name = ((Column *) lfirst(cell))->name;
		char *opening = psprintf("{%s", name);

		for (const char *found = script; (found = strstr(found, opening)) != NULL; found++)
		{
			char next = found[strlen(opening)];

			if ((next == '}' || next == ':') && (found == script || found[-1] != '$'))
				ereport(ERROR,
						errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("parameter \"%s\" cannot be part of a shell script", name),
						errhint("Pass it as an argument after the script, and refer to that as \"$1\"."));
		}
	}
}

/* Checks what can be checked with no values. */
void
file_origin_check(Jsonb *options, const Bindings *bindings)
{
	List *program = json_get_texts(options, "program");
	char *large_object = get_large_object(options);
	int script = find_script(program);
	ListCell *cell;

	require_one_origin(options);
	if (json_get(options, "path") != NULL)
		path_template_check(json_require_text(options, "path"), bindings);
	if (large_object != NULL && large_object[0] == '{')
		path_template_check_argument(large_object, bindings);
	else if (large_object != NULL)
		(void) parse_large_object(large_object);
	foreach(cell, program)
	{
		if (foreach_current_index(cell) == script)
			refuse_parameters_in_script(lfirst(cell), bindings);
		else
			path_template_check_argument(lfirst(cell), bindings);
	}
}

/* Different argument vectors get different names, none longer than a path. */
static char *
name_program(List *arguments)
{
	StringInfoData name;
	ListCell *cell;

	initStringInfo(&name);
	appendStringInfoString(&name, "program");
	foreach(cell, arguments)
	{
		const char *argument = lfirst(cell);
		bool is_plain = argument[0] != '\0' && strpbrk(argument, " '") == NULL;

		appendStringInfo(&name, " %s", is_plain ? argument : quote_literal_cstr(argument));
	}
	if (name.len < MAXPGPATH)
		return name.data;
	return psprintf("%.*s... %016llx", pg_mbcliplen(name.data, name.len, MAXPGPATH / 2), name.data,
					(unsigned long long) hash_more(0, name.data, name.len));
}

/* Returns one spelling of the origin, with its parameters still in it. */
char *
file_origin_name(Jsonb *options)
{
	char *path = json_get_text(options, "path");

	require_one_origin(options);
	if (get_large_object(options) != NULL)
		return psprintf("large object %s", get_large_object(options));
	if (path == NULL)
		return name_program(json_get_texts(options, "program"));
	canonicalize_path(path);
	return path;
}

/* Returns the path, which may hold wildcards, or the name of another origin. */
char *
file_origin_resolve(Jsonb *options, const Bindings *bindings, InputOrigin *origin)
{
	List *program = json_get_texts(options, "program");
	char *large_object = get_large_object(options);
	int script = find_script(program);
	ListCell *cell;

	*origin = (InputOrigin){.member = json_get_text(options, "member")};
	if (large_object != NULL)
	{
		origin->large_object =
			parse_large_object(path_template_expand_argument(large_object, bindings));
		return psprintf("large object %u", origin->large_object);
	}
	if (program == NIL)
		return path_template_expand(json_require_text(options, "path"), bindings);
	foreach(cell, program)
	{
		if (foreach_current_index(cell) != script)
			lfirst(cell) = path_template_expand_argument(lfirst(cell), bindings);
	}
	origin->program = program;
	return name_program(program);
}
