/*
 * skips.c
 *	  Describes faulty records for the people who must mend them.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "engine/skips.h"
#include "exec/subxact.h"
#include "value/encoding.h"

/* A longer record is cut in raw, and gets no item. */
#define MAX_RAW_LENGTH 65536

/* An error message may quote the whole of a huge value. */
#define MAX_MESSAGE_LENGTH 8192

static char *
shorten(char *text)
{
	if (text == NULL || strnlen(text, MAX_MESSAGE_LENGTH + 1) <= MAX_MESSAGE_LENGTH)
		return text;
	return psprintf("%.*s...", pg_mbcliplen(text, MAX_MESSAGE_LENGTH + 1, MAX_MESSAGE_LENGTH),
					text);
}

static SkippedItem *
describe(Chunk *chunk, int index)
{
	Fault *fault = chunk->faults[index];
	const Origin *origin = &chunk->origins[index];
	SkippedItem *item = palloc(sizeof(SkippedItem));
	ErrorData *error = palloc(sizeof(ErrorData));
	bool is_cut = origin->length > MAX_RAW_LENGTH;

	*error = *fault->error;
	error->message = shorten(error->message);
	error->detail = shorten(error->detail);
	*item = (SkippedItem){
		.phase = fault->phase,
		.source = chunk->source,
		.line = origin->line,
		.raw = encoding_to_storable(chunk->raw + origin->offset,
									(int) Min(origin->length, MAX_RAW_LENGTH), chunk->raw_encoding),
		.raw_is_cut = is_cut,
		.item = fault->item,
		.column = fault->column,
		.error = error,
	};
	return item;
}

typedef struct Description
{
	Chunk *chunk;
	const int *indexes;
	SkippedItem **items;
	int count;
	int next;
} Description;

static void
convert_items(void *argument)
{
	Description *work = argument;

	MemoryContextSwitchTo(work->chunk->context);
	PushActiveSnapshot(GetTransactionSnapshot());
	for (; work->next < work->count; work->next++)
	{
		SkippedItem *item = work->items[work->next];

		if (item->phase != PHASE_READ && !item->raw_is_cut)
			item->item = items_to_json(&work->chunk->items, work->indexes[work->next]);
	}
	PopActiveSnapshot();
}

/* An item that jsonb cannot hold, such as json with \u0000, is left with its raw text alone. */
static void
describe_all(Chunk *chunk, const int *indexes, SkippedItem **items, int count)
{
	Description work = {chunk, indexes, items, count};

	for (int i = 0; i < count; i++)
		items[i] = describe(chunk, indexes[i]);
	while (work.next < count && subxact_try(convert_items, &work, SUBXACT_DISCARD) != NULL)
		work.next++;
}

/* Stores and counts the faults among the chunk's first records. */
void
skips_store(StepRun *run, Chunk *chunk, int count)
{
	SkippedItem *items[CHUNK_MAX_FAULTS];
	int indexes[CHUNK_MAX_FAULTS];
	int skipped = 0;

	for (int i = 0; i < count; i++)
	{
		if (chunk->faults[i] == NULL)
			continue;
		if (skipped == CHUNK_MAX_FAULTS)
			elog(ERROR, "too many faults in a chunk");
		indexes[skipped++] = i;
		run->record.skip_count[chunk->faults[i]->phase]++;
	}
	if (skipped == 0)
		return;

	describe_all(chunk, indexes, items, skipped);
	steps_store_skipped(run->record.id, items, skipped, false);
	for (int i = 0; i < skipped; i++)
		chunk->faults[indexes[i]]->skipped_item_id = items[i]->id;
}

static char *
join_lines(const char *first, const char *second)
{
	return first == NULL ? pstrdup(second) : psprintf("%s\n%s", first, second);
}

/*
 * Raises the error of the record at the index, with its place and the reason that
 * it was not skipped.  If that record has no fault, the reason is all there is.
 */
void
skips_fail_step(StepRun *run, Chunk *chunk, int index, const char *refusal)
{
	Fault *fault = index < chunk->items.count ? chunk->faults[index] : NULL;
	ErrorData error;
	char *place;

	if (fault == NULL)
		ereport(ERROR,
				errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("too many records have been skipped"),
				errdetail_internal("%s", refusal));

	describe_all(chunk, &index, &run->fatal_item, 1);

	place = psprintf("file \"%s\", line %lld", chunk->source,
					 (long long) chunk->origins[index].line);
	if (fault->column != NULL)
		place = psprintf("%s, column \"%s\"", place, fault->column);
	error = *run->fatal_item->error;
	error.detail = join_lines(error.detail, refusal);
	error.context = join_lines(error.context, place);
	ThrowErrorData(&error);
	pg_unreachable();
}
