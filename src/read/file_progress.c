/*
 * file_progress.c
 *	  Keeps the stored record of a file true, chunk by chunk.
 *
 * The record counts records, not bytes, so that it survives a correction or a
 * change of line ends.  The written ones are summed up in one hash; the others
 * each have a mark, by which file_align.c later finds what was corrected.
 */
#include "postgres.h"

#include "utils/array.h"

#include "read/file_progress.h"
#include "read/hash.h"

#define VALUES_PER_MARK ((int) (sizeof(Mark) / sizeof(int64)))
#define MARKS_PER_ROW 10000

/* A mark as it was logged; the position keeps the sort stable. */
typedef struct LoggedMark
{
	Mark mark;
	int64 position;
} LoggedMark;

static int
compare_logged(const void *left, const void *right)
{
	const LoggedMark *a = left;
	const LoggedMark *b = right;

	if (a->mark.number != b->mark.number)
		return a->mark.number < b->mark.number ? -1 : 1;
	return a->position < b->position ? -1 : 1;
}

/* Returns the last mark logged for each record, in the records' order. */
static Marks
load_marks(int64 file_id)
{
	List *arrays = files_read_marks(file_id);
	Marks marks = {0};
	int64 count = 0;
	LoggedMark *logged;
	ListCell *cell;

	foreach(cell, arrays)
		count += ARR_DIMS((ArrayType *) lfirst(cell))[0] / VALUES_PER_MARK;
	logged = palloc_extended(sizeof(LoggedMark) * count, MCXT_ALLOC_HUGE);
	count = 0;
	foreach(cell, arrays)
	{
		ArrayType *array = lfirst(cell);

		for (int i = 0; i < ARR_DIMS(array)[0] / VALUES_PER_MARK; i++, count++)
			logged[count] = (LoggedMark){((Mark *) ARR_DATA_PTR(array))[i], count};
	}

	qsort(logged, count, sizeof(LoggedMark), compare_logged);
	for (int64 i = 0; i < count; i++)
	{
		if (i + 1 == count || logged[i + 1].mark.number != logged[i].mark.number)
			marks_add(&marks, logged[i].mark);
	}
	pfree(logged);
	return marks;
}

static int
compare_ids(const void *left, const void *right)
{
	return (*(const int64 *) left > *(const int64 *) right) -
		   (*(const int64 *) left < *(const int64 *) right);
}

static void
store_marks(int64 file_id, const Marks *marks)
{
	for (int64 i = 0; i < marks->count; i += MARKS_PER_ROW)
		files_add_marks(file_id, (int64 *) &marks->items[i],
						(int) Min(marks->count - i, MARKS_PER_ROW) * VALUES_PER_MARK);
}

/* Returns the next mark of a record that was not written, or NULL. */
static const Mark *
next_gap(const Marks *marks, int64 *index)
{
	while (*index < marks->count && marks->items[*index].state == MARK_WRITTEN)
		++*index;
	return *index < marks->count ? &marks->items[(*index)++] : NULL;
}

static bool
gaps_equal(const Marks *a, const Marks *b)
{
	for (int64 i = 0, j = 0;;)
	{
		const Mark *left = next_gap(a, &i);
		const Mark *right = next_gap(b, &j);

		if (left == NULL || right == NULL || memcmp(left, right, sizeof(Mark)) != 0)
			return left == right;
	}
}

/* Returns, for each mark, whether its record has since been written from its row in skipped_item. */
static bool *
find_later_writes(const Marks *marks, bool only_held)
{
	bool *is_written = palloc_extended(marks->count, MCXT_ALLOC_HUGE);

	for (int64 first = 0; first < marks->count; first += MARKS_PER_ROW)
	{
		Mark *batch = &marks->items[first];
		int size = (int) Min(marks->count - first, MARKS_PER_ROW);
		int count = size;
		int64 *ids = palloc(sizeof(int64) * size);

		for (int i = 0; i < size; i++)
			ids[i] = batch[i].state;
		ids = steps_written_since(ids, &count, only_held);
		for (int i = 0; i < size; i++)
			is_written[first + i] = bsearch(&batch[i].state, ids, count, sizeof(int64),
											compare_ids) != NULL;
	}
	return is_written;
}

/*
 * Makes the marks and the record count such records as written.  Returns true if there
 * was one.  Where other records tell that the file is the same, a replayed one stays in its
 * gap: it is never read again, and a correction to it is refused instead of making the file new.
 */
static bool
adopt_later_writes(FileRecord *record, Marks *marks)
{
	int64 before = record->written;
	bool *is_written = find_later_writes(marks, before > 0);

	for (int64 i = 0; i < marks->count; i++)
	{
		if (!is_written[i])
			continue;
		marks->items[i].state = MARK_WRITTEN;
		record->written++;
		record->written_hash += (uint64) marks->items[i].hash;
	}
	return record->written > before;
}

/* Under other options, such as the right encoding, a skipped record is another record. */
static void
forget_skipped(Marks *marks)
{
	bool *is_written = find_later_writes(marks, false);

	for (int64 i = 0; i < marks->count; i++)
	{
		if (marks->items[i].state != MARK_WRITTEN && !is_written[i])
			marks->items[i].hash = 0;
	}
}

/* Compares the file with the record and, if they agree, restates the record in its terms. */
AlignResult
file_progress_align(FileProgress *progress, uint64 options_hash, NextHash next, void *argument)
{
	Marks old = load_marks(progress->record.id);
	bool has_later_writes = adopt_later_writes(&progress->record, &old);
	Alignment *alignment = palloc(sizeof(Alignment));
	AlignResult result;
	const Marks *marks = &alignment->marks;

	if (options_hash != progress->record.options_hash)
		forget_skipped(&old);
	result = file_align(&progress->record, &old, next, argument, alignment);
	if (result != ALIGN_OK)
		return result;
	progress->alignment = alignment;
	progress->has_corrections = !gaps_equal(&old, marks);
	progress->alignment_is_stored = !progress->has_corrections && !has_later_writes;
	progress->record.records = alignment->records;
	progress->ends_in_gap = marks->count > 0 &&
							marks->items[marks->count - 1].state != MARK_WRITTEN;
	return result;
}

/* Returns the number of the first record still to be read, from the given one on. */
int64
file_progress_next(FileProgress *progress, int64 number)
{
	for (; progress->alignment != NULL && progress->next_mark < progress->alignment->marks.count;
		 progress->next_mark++)
	{
		const Mark *mark = &progress->alignment->marks.items[progress->next_mark];

		if (mark->number >= number && mark->state == MARK_PENDING)
			return mark->number;
	}
	return Max(number, progress->record.records);
}

/* Returns how many skips the step gets back for records that have been corrected. */
int64
file_progress_withdraw_skips(const FileProgress *progress, const ReaderStep *step, const char *path)
{
	const Marks *marks;
	int64 ids[1024];
	int64 withdrawn = 0;

	if (!progress->has_corrections)
		return 0;
	marks = &progress->alignment->superseded;
	for (int64 done = 0; done < marks->count;)
	{
		int count = 0;
		int64 skips;

		while (count < (int) lengthof(ids) && done < marks->count)
			ids[count++] = marks->items[done++].state;
		skips = steps_supersede_skipped(ids, count, step->execution_id, step->owner.run_id);
		if (skips < 0)
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot continue reading file \"%s\"", path),
					errdetail("A record that was skipped and then replayed has changed."),
					errhint("Restore it to the raw text that batch.skipped_item shows."));
		withdrawn += skips;
	}
	return withdrawn;
}

/* last_is_open says that the last of them ends the file with no line end. */
static Marks
add_records(FileProgress *progress, const Chunk *chunk, int count, bool last_is_open)
{
	FileRecord *record = &progress->record;
	Marks added = {0};

	for (int i = 0; i < count; i++)
	{
		const Origin *origin = &chunk->origins[i];
		const Fault *fault = chunk->faults[i];
		uint64 hash = hash_record_text(chunk->raw + origin->offset, origin->length);
		bool is_correction = origin->number < record->records;

		if (fault != NULL || is_correction || progress->ends_in_gap)
			marks_add(&added, (Mark){origin->number, (int64) hash,
									 fault != NULL ? fault->skipped_item_id : MARK_WRITTEN});
		if (fault == NULL)
		{
			record->written++;
			record->written_hash += hash;
		}
		if (!is_correction)
		{
			record->records++;
			record->open_end_hash = fault == NULL && last_is_open && i == count - 1 ? hash : 0;
			progress->ends_in_gap = fault != NULL;
		}
	}

	return added;
}

/* Can good records, from this one on, be added without a mark? */
bool
file_progress_is_plain(const FileProgress *progress, int64 number)
{
	return number >= progress->record.records && !progress->ends_in_gap &&
		   !progress->has_corrections;
}

/* Adds such records, for the next file_progress_save() to store. */
void
file_progress_pass(FileProgress *progress, const Chunk *chunk, bool last_is_open)
{
	Marks added PG_USED_FOR_ASSERTS_ONLY = add_records(progress, chunk, chunk->items.count,
													   last_is_open);

	Assert(added.count == 0);
}

/* Adds the chunk's first records, and stores the result. */
void
file_progress_save(FileProgress *progress, const ReaderStep *step, const Chunk *chunk, int count,
				   bool last_is_open)
{
	FileRecord *record = &progress->record;
	Marks added = add_records(progress, chunk, count, last_is_open);

	files_save(&step->owner, chunk->source, record);
	if (progress->alignment != NULL && !progress->alignment_is_stored)
	{
		files_clear_marks(record->id);
		store_marks(record->id, &progress->alignment->marks);
		progress->alignment_is_stored = true;
		progress->has_corrections = false;
	}
	store_marks(record->id, &added);
}
