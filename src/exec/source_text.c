/*
 * source_text.c
 *	  Turns an error's position into one within the user's own text.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "exec/source_text.h"

void
source_text_context(void *argument)
{
	const SourceText *source = argument;
	int position = geterrposition();

	if (position > 0)
		errposition(0);
	if (source->text == NULL)
		return;
	if (position > 0)
	{
		internalerrposition(Min(Max(position - source->offset, 1), pg_mbstrlen(source->text) + 1));
		internalerrquery(source->text);
	}
	errcontext("%s", source->role);
}
