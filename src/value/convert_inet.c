/*
 * convert_inet.c
 *	  Direct conversion to inet, of an IPv4 address with no mask.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "catalog/pg_type.h"
#include "utils/inet.h"

#include "value/convert_internal.h"
#include "value/swar.h"

#define OCTETS 4

static bool
convert_inet(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	inet address = {.inet_data = {PGSQL_AF_INET, OCTETS * BITS_PER_BYTE}};

	for (int i = 0; i < OCTETS; i++)
	{
		int count = swar_count_digits(text, length);
		uint64 octet;

		if (count < 1 || count > 3 || !swar_parse_digits(text, count, &octet) ||
			octet > PG_UINT8_MAX ||
			(i < OCTETS - 1 ? count == length || text[count] != '.' : count != length))
			return false;
		address.inet_data.ipaddr[i] = (unsigned char) octet;
		text += count + 1;
		length -= count + 1;
	}
	SET_INET_VARSIZE(&address);
	*result = arena_copy_datum(arena, PointerGetDatum(&address), -1);
	return true;
}

DirectConversion
convert_choose_inet(Converter *converter, Oid type)
{
	return type == INETOID ? convert_inet : NULL;
}
