/*
 * source_gzip.c
 *	  Decompresses gzip, with ISA-L.
 *
 * libarchive would not do here: it does not verify gzip's checksums, so a damaged
 * file could load as other rows.  It is also a quarter as fast.
 */
#include "postgres.h"

#include <isa-l/igzip_lib.h>

#include "miscadmin.h"

#include "read/source_stream.h"

typedef enum GzipPlace
{
	BETWEEN_MEMBERS,
	IN_HEADER,
	IN_DATA,
} GzipPlace;

typedef struct Gzip
{
	Stream base;
	Source *packed;
	int64 offset; /* of what follows the block */
	GzipPlace place;
	struct isal_gzip_header header; /* isal_inflate() would lose one that spans two blocks */
	struct inflate_state state;
	char block[128 * 1024];
} Gzip;

/* Returns false if no compressed byte is left. */
static bool
has_input(Gzip *gzip)
{
	CHECK_FOR_INTERRUPTS();
	if (gzip->state.avail_in == 0)
	{
		gzip->state.avail_in = gzip->packed->read(gzip->packed, gzip->offset, gzip->block,
												  sizeof(gzip->block), false);
		gzip->state.next_in = (uint8 *) gzip->block;
		gzip->offset += gzip->state.avail_in;
	}
	return gzip->state.avail_in > 0;
}

/* Zeros after a member are padding, as tapes and some transfers add. */
static void
begin_member(Gzip *gzip)
{
	struct inflate_state *state = &gzip->state;

	for (; state->avail_in > 0 && *state->next_in == 0; state->avail_in--)
		state->next_in++;
	if (state->avail_in == 0)
		return;
	isal_inflate_reset(state);
	state->crc_flag = ISAL_GZIP_NO_HDR_VER;
	gzip->header = (struct isal_gzip_header){0};
	gzip->place = IN_HEADER;
}

static int
pull_gzip(Stream *stream, char *buffer, int size)
{
	Gzip *gzip = (Gzip *) stream;
	struct inflate_state *state = &gzip->state;

	state->next_out = (uint8 *) buffer;
	state->avail_out = size;
	while (state->avail_out > 0)
	{
		bool is_drained = !has_input(gzip);
		int result = ISAL_DECOMP_OK;

		if (gzip->place == BETWEEN_MEMBERS && is_drained)
			break;
		if (gzip->place == BETWEEN_MEMBERS)
			begin_member(gzip);
		else if (gzip->place == IN_HEADER)
		{
			result = isal_read_gzip_header(state, &gzip->header);
			gzip->place = result == ISAL_DECOMP_OK ? IN_DATA : IN_HEADER;
		}
		else
		{
			result = isal_inflate(state);
			gzip->place = state->block_state == ISAL_BLOCK_FINISH ? BETWEEN_MEMBERS : IN_DATA;
		}

		if (result < 0)
			source_report_damage(&stream->base, result == ISAL_INCORRECT_CHECKSUM ?
													"Its gzip checksum is wrong." :
													"It has bytes that are not valid gzip data.");
		if (is_drained && gzip->place != BETWEEN_MEMBERS && state->avail_out > 0)
			source_report_damage(&stream->base, "Its gzip data is truncated.");
	}
	return size - (int) state->avail_out;
}

static void
restart_gzip(Stream *stream)
{
	Gzip *gzip = (Gzip *) stream;

	isal_inflate_init(&gzip->state);
	gzip->offset = 0;
	gzip->place = BETWEEN_MEMBERS;
}

Source *
source_open_gzip(Source *packed)
{
	Gzip *gzip = palloc(sizeof(Gzip));

	stream_init(&gzip->base, packed->name, pull_gzip, restart_gzip);
	gzip->packed = packed;
	return &gzip->base.base;
}
