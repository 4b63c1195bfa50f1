/*
 * source_stream.c
 *	  Lets a stream be read at any offset.
 *
 * Going forwards drops bytes, and going back starts the stream again.  Bytes that
 * are known to be wanted again are kept in a temporary file instead: those of a
 * peek, and all those of a program until its reader promises to read on.  A
 * program that ran twice might not give what had been checked the first time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/wait_event.h"

#include "read/source_stream.h"

#define NO_SPOOL 0

static void
drop_spool(void *argument)
{
	Stream *stream = argument;

	if (stream->spool != NO_SPOOL)
		FileClose(stream->spool);
	stream->spool = NO_SPOOL;
	stream->kept_from = stream->position;
}

static void
add_to_spool(Stream *stream, char *bytes, int count)
{
	if (stream->spool == NO_SPOOL)
		stream->spool = OpenTemporaryFile(true);
	if (FileWrite(stream->spool, bytes, count, stream->position - stream->kept_from,
				  WAIT_EVENT_BUFFILE_WRITE) != count)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(stream->spool)));
}

static int
read_spool(Stream *stream, int64 offset, char *buffer, int size)
{
	int count = (int) Min(size, stream->position - offset);

	if (FileRead(stream->spool, buffer, count, offset - stream->kept_from,
				 WAIT_EVENT_BUFFILE_READ) != count)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", FilePathName(stream->spool)));
	return count;
}

static int
advance(Stream *stream, char *buffer, int size, bool keeps)
{
	int count;

	CHECK_FOR_INTERRUPTS();
	stream->is_sound = false;
	count = stream->pull(stream, buffer, size);
	if (keeps && count > 0)
		add_to_spool(stream, buffer, count);
	stream->position += count;
	if (!keeps)
		drop_spool(stream);
	stream->has_ended = count < size;
	stream->is_sound = true;
	return count;
}

static void
start_again(Stream *stream)
{
	if (stream->restart == NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot read the output of %s a second time", stream->base.name),
				errhint("Run the job again."));
	stream->is_sound = stream->has_ended = false;
	stream->position = 0;
	drop_spool(stream);
	stream->restart(stream);
	stream->is_sound = true;
}

static int
read_stream(Source *source, int64 offset, char *buffer, int size, bool is_peek)
{
	Stream *stream = (Stream *) source;
	bool keeps = is_peek || (stream->restart == NULL && !source->reads_on);
	int count = 0;

	if (offset < stream->kept_from || !stream->is_sound)
		start_again(stream);
	while (stream->position < offset && !stream->has_ended)
	{
		char passed[64 * 1024];

		(void) advance(stream, passed, (int) Min((int64) sizeof(passed), offset - stream->position),
					   keeps);
	}
	if (offset < stream->position)
		count = read_spool(stream, offset, buffer, size);
	if (count < size && !stream->has_ended)
		count += advance(stream, buffer + count, size - count, keeps);
	return count;
}

static int64
size_of_stream(Source *source)
{
	char byte;

	(void) read_stream(source, PG_INT64_MAX, &byte, 1, true);
	return ((Stream *) source)->position;
}

const char *
source_spool_output(Source *program)
{
	Stream *stream = (Stream *) program;

	Assert(stream->kept_from == 0);
	return size_of_stream(program) > 0 ? FilePathName(stream->spool) : NULL;
}

void
stream_init(Stream *stream, const char *name, int (*pull)(Stream *, char *, int),
			void (*restart)(Stream *))
{
	*stream = (Stream){.base = {read_stream, size_of_stream, name},
					   .pull = pull,
					   .restart = restart,
					   .is_sound = restart == NULL,
					   .cleanup = {drop_spool, stream}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &stream->cleanup);
}
