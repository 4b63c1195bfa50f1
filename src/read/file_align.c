/*
 * file_align.c
 *	  Compares a file with the record of what was read from it.
 *
 * The part that was read consists of runs of written records, and gaps of
 * skipped ones.  A user may edit, delete, split or join the records in a gap, so
 * a gap's end is found by the hash of the written record after it.  That is only
 * a search: what proves the alignment right is the sum of the written records'
 * hashes, so a search that goes astray ends in a refusal and never in a guess.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "read/file_align.h"

/* How many more records than before a gap may hold */
#define GAP_GROWTH 10000

/* How many skipped records in a row may vanish before the rest are read again */
#define MATCH_WINDOW 64

typedef struct Aligner
{
	NextHash next;
	void *argument;
	Alignment *result;
	bool has_hash; /* the next record has been fetched already */
	uint64 hash;
} Aligner;

void
marks_add(Marks *marks, Mark mark)
{
	if (marks->count == marks->capacity)
	{
		Size size = sizeof(Mark) * (marks->capacity = Max(marks->capacity * 2, 16));

		marks->items = marks->items == NULL ? palloc(size) : repalloc_huge(marks->items, size);
	}
	marks->items[marks->count++] = mark;
}

static bool
fetch(Aligner *aligner)
{
	if (aligner->has_hash)
	{
		aligner->has_hash = false;
		return true;
	}
	return aligner->next(aligner->argument, &aligner->hash);
}

static void
add_record(Aligner *aligner, int64 state)
{
	marks_add(&aligner->result->marks,
			  (Mark){aligner->result->records++, (int64) aligner->hash, state});
}

static void
supersede(Aligner *aligner, const Mark *first, const Mark *end)
{
	for (; first < end; first++)
	{
		if (first->state != MARK_PENDING)
			marks_add(&aligner->result->superseded, *first);
	}
}

static const Mark *
find_unchanged(const Mark *first, const Mark *end, uint64 hash)
{
	for (const Mark *mark = first; mark < end && mark < first + MATCH_WINDOW; mark++)
	{
		if (mark->hash == (int64) hash)
			return mark;
	}
	return NULL;
}

/*
 * Reads the records that now stand where a gap was.  A gap with no anchor, the
 * written record after it, ends with its last unchanged record: what follows is
 * simply the rest of the file.
 */
static bool
align_gap(Aligner *aligner, const Mark *gap, const Mark *end, const Mark *anchor)
{
	Alignment *result = aligner->result;
	int64 allowance = (end - gap) + (anchor != NULL ? GAP_GROWTH : MATCH_WINDOW);
	int64 unmatched = 0;

	while ((anchor != NULL || gap < end) && allowance-- > 0 && fetch(aligner))
	{
		const Mark *same = find_unchanged(gap, end, aligner->hash);

		if (same == NULL && anchor != NULL && anchor->hash == (int64) aligner->hash)
		{
			aligner->has_hash = true;
			break;
		}
		add_record(aligner, same != NULL ? same->state : MARK_PENDING);
		unmatched = same != NULL ? 0 : unmatched + 1;
		if (same != NULL)
		{
			supersede(aligner, gap, same);
			gap = same + 1;
		}
	}
	supersede(aligner, gap, end);
	if (anchor != NULL)
		return aligner->has_hash;
	result->records -= unmatched;
	result->marks.count -= unmatched;
	return true;
}

/* The old marks are in order, one for a number.  May read past the aligned records. */
AlignResult
file_align(const FileRecord *file, const Marks *old, NextHash next, void *argument,
		   Alignment *result)
{
	Aligner aligner = {next, argument, result};
	const Mark *mark = old->items;
	const Mark *end = old->count > 0 ? mark + old->count : mark;
	uint64 sum = 0;
	uint64 last_hash = 0;

	*result = (Alignment){0};
	for (int64 number = 0; number < file->records; number++)
	{
		const Mark *gap = mark;

		while (mark < end && mark->number == number && mark->state != MARK_WRITTEN)
		{
			mark++;
			number++;
		}
		if (mark > gap && number < file->records && (mark == end || mark->number != number))
			elog(ERROR, "record %lld of a loaded file has no mark", (long long) number);
		if (mark > gap && !align_gap(&aligner, gap, mark, number < file->records ? mark : NULL))
			return ALIGN_CHANGED;
		if (number == file->records)
			break;

		if (!fetch(&aligner))
			return ALIGN_CHANGED;
		sum += last_hash = aligner.hash;
		if (mark > gap)
			add_record(&aligner, MARK_WRITTEN);
		else
			result->records++;
		if (mark < end && mark->number == number)
			mark++;
	}

	if (sum == file->written_hash)
		return ALIGN_OK;
	return file->open_end_hash != 0 && file->written > 1 &&
				   sum - last_hash == file->written_hash - file->open_end_hash ?
			   ALIGN_END_CHANGED :
			   ALIGN_CHANGED;
}
