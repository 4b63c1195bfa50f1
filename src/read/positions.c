/*
 * positions.c
 *	  Parses positions such as 13-15, or 16 for a single character.
 */
#include "postgres.h"

#include "read/positions.h"
#include "value/json.h"

List *
positions_parse(Jsonb *options)
{
	List *positions = NIL;
	ListCell *cell;

	foreach(cell, json_get_texts(options, "positions"))
	{
		Position *position = palloc(sizeof(Position));
		char *rest;
		long first = strtol(lfirst(cell), &rest, 10);
		long last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;

		if (*rest != '\0' || first < 1 || last < first || last > POSITION_MAX)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid position: \"%s\"", (char *) lfirst(cell)),
					errhint("Give the first and the last character, from 1 to %d, as in 13-15.",
							POSITION_MAX));
		*position = (Position){(int) first - 1, (int) last};
		positions = lappend(positions, position);
	}
	if (positions == NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("positions must not be null or empty"));
	return positions;
}
