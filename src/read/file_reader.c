/*
 * file_reader.c
 *	  Takes the files that a path names, one after the other.
 *
 * Only a streamed chunk spans files (file_pass.c).  Each file's progress is a row of its
 * own (file_progress.c), so the step's checkpoint holds little more than the path.
 *
 * With move_to, a finished file is opened once more, and moved when it proves to be
 * loaded.  A restart does just the same, so a crash before the move needs no care.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "exec/file_access.h"
#include "exec/path_template.h"
#include "ipc/slots.h"
#include "read/file_folder.h"
#include "read/file_origin.h"
#include "read/file_reader.h"
#include "read/file_state.h"
#include "read/framing.h"
#include "read/hash.h"
#include "value/json.h"

/* A folder may hold years of loaded files; the rest are only counted. */
#define MAX_NAMED_FILES 10

const char *const file_reader_options[] = {"path",		   "columns",	 "encoding",
										   "nulls",		   "formats",	 "date_order",
										   "decimal_mark", "skip_lines", "skip_last_lines",
										   "if_missing",   "only_new",	 "program",
										   "large_object", "member",	 "min_age",
										   "move_to",	   NULL};

static List *
expected_columns(Reader *base, List *target_columns)
{
	FileReader *reader = (FileReader *) base;
	List *columns = NIL;
	Format *format = reader->setup.format;
	ListCell *cell;

	if (reader->columns == NULL && format->columns != NULL)
		target_columns = format->columns(format, target_columns);
	foreach(cell, reader->columns != NULL ? columns_parse_items(reader->columns) : target_columns)
	{
		if (reader->columns != NULL || !((Column *) lfirst(cell))->is_generated)
			columns = lappend(columns, lfirst(cell));
	}
	if (columns != NIL)
		value_options_check(reader->setup.wanted.values, columns);
	return columns;
}

/* A half-read file that turned up under another name would be written twice. */
static void
require_same_source(const FileReader *reader, Jsonb *state)
{
	ListCell *cell;

	reader_require_source(state, reader->pattern);
	foreach(cell, files_unfinished(&reader->setup.step.owner))
	{
		if (!file_folder_is_among(lfirst(cell), reader->paths))
			ereport(ERROR,
					errcode(ERRCODE_UNDEFINED_FILE),
					errmsg("file \"%s\" is gone, but was only partly read", (char *) lfirst(cell)),
					errhint("Restore it or, to go on without the rest, %s.", files_forget_call(&reader->setup.step.owner, lfirst(cell))));
	}
}

static void
report_no_file(const FileReader *reader, bool are_too_young)
{
	ereport(reader->missing_ok ? NOTICE : ERROR,
			reader->missing_ok ? 0 : errcode(ERRCODE_UNDEFINED_FILE),
			are_too_young ? errmsg("no file at \"%s\" is older than min_age", reader->pattern) :
			file_access_has_wildcard(reader->pattern) ?
			errmsg("no file matches \"%s\"", reader->pattern) :
			errmsg("file \"%s\" does not exist", reader->pattern),
			reader->missing_ok ? 0 :
			errhint("The path is on the server's machine.  If the file may be absent, set the "
					"reader's option \"if_missing\" to 'skip'."));
}

static void
list_files(FileReader *reader, Jsonb *state)
{
	FileSetup *setup = &reader->setup;
	char *move_to = json_get_text(reader->options, "move_to");
	bool has_any;

	reader->paths = file_access_list(reader->pattern);
	if (setup->step.slice != NULL)
		reader->paths = file_share_slice(reader->paths, setup->step.slice);
	has_any = reader->paths != NIL;
	if (state != NULL)
		require_same_source(reader, state);
	if (reader->min_age > 0)
		reader->paths = file_folder_rested(reader->paths, reader->min_age,
										   files_unfinished(&setup->step.owner));

	/* In the caller's own process, everything may yet be rolled back. */
	if (move_to != NULL && my_slot != NULL)
	{
		setup->move_to = path_template_expand(move_to, reader->bindings);
		file_folder_prepare_move(reader->pattern, reader->paths, setup->move_to);
	}
	if (reader->paths == NIL && (move_to == NULL || state == NULL) && setup->step.slice == NULL)
		report_no_file(reader, has_any);
}

static void
open_files(Reader *base, const ReaderStep *step)
{
	FileReader *reader = (FileReader *) base;

	reader->setup.step = *step;
	reader->setup.wanted.are_listed = reader->columns != NULL;
	reader->setup.wanted.columns = reader->columns != NULL ? columns_parse_items(reader->columns) :
															 step->target_columns;
	reader->pattern = file_origin_resolve(reader->options, reader->bindings,
										  &reader->setup.input->origin);
	reader->setup.input->origin.is_shared = step->is_shared;
	if (is_absolute_path(reader->pattern))
		list_files(reader, step->state);
	else
	{
		reader_require_source(step->state, reader->pattern);
		reader->paths = list_make1(reader->pattern);
	}
}

void
file_reader_close(FileReader *reader)
{
	input_close(reader->setup.input);
	MemoryContextReset(reader->file_context);
	reader->is_open = reader->has_committed = false;
}

static void
report_left_out(FileReader *reader, const char *path, FileVerdict verdict)
{
	const char *loss = reader->cursor.loss;

	if (verdict == FILE_BEING_LOADED)
		ereport(NOTICE, errmsg("leaving out file \"%s\", which another execution is loading", path));
	else if (verdict == FILE_LOADED && ++reader->left_out <= MAX_NAMED_FILES)
		ereport(NOTICE,
				errmsg("leaving out file \"%s\", which was already loaded", path),
				loss != NULL ? errdetail_internal("%s", loss) : 0,
				loss != NULL ? errhint("To load it again, turn only_new off or %s.", files_forget_call(&reader->setup.step.owner, path)) : 0);
}

/* Another execution may have loaded it since the files were listed. */
static bool
was_moved(const FileSetup *setup, const char *path)
{
	return setup->move_to != NULL && access(path, F_OK) != 0 && errno == ENOENT &&
		   files_find(&setup->step.owner, path, true).finished;
}

/* Returns false if no file is left to read. */
bool
file_reader_open_next(FileReader *reader)
{
	for (; reader->next_path < list_length(reader->paths); reader->next_path++)
	{
		const char *path = list_nth(reader->paths, reader->next_path);
		MemoryContext caller;
		FileVerdict verdict;

		if (file_share_is_past_bound(reader, path))
			break;
		if (was_moved(&reader->setup, path))
			continue;
		caller = MemoryContextSwitchTo(reader->file_context);
		verdict = file_cursor_open(&reader->cursor, &reader->setup, path, reader->passed_files > 0);
		MemoryContextSwitchTo(caller);
		if (verdict == FILE_KNOWN)
			break;
		if (verdict == FILE_TO_READ)
			return reader->is_open = true;
		if (reader->setup.move_to != NULL && verdict != FILE_BEING_LOADED &&
			reader->cursor.loss == NULL)
			file_folder_move(path, &reader->setup.input->status, reader->setup.move_to);
		report_left_out(reader, path, verdict);
		file_reader_close(reader);
	}
	return false;
}

/* Files with the same columns share a decoder, and so the step's plans. */
void
file_reader_choose_decoder(FileReader *reader, const Layout *layout)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	ListCell *cell;

	foreach(cell, reader->decoders)
	{
		if (decoder_adopt(lfirst(cell), layout))
			break;
	}
	if (cell == NULL)
	{
		reader->decoders = lappend(reader->decoders,
								   decoder_create(layout, reader->setup.wanted.values));
		cell = list_tail(reader->decoders);
	}
	reader->decoder = lfirst(cell);
	MemoryContextSwitchTo(caller);
}

static void
read_files(Reader *base, Chunk *chunk, ChunkLimits limits)
{
	FileReader *reader = (FileReader *) base;

	if (reader->is_open || file_reader_open_next(reader))
	{
		if (reader->cursor.layout != NULL && !reader->cursor.has_passed)
			file_reader_choose_decoder(reader, reader->cursor.layout);
		file_share_limit(reader);
		file_cursor_read(&reader->cursor, reader->decoder, chunk, limits);
	}
	file_share_note_chunk(reader, chunk);
	base->can_pass = reader->is_open && file_pass_is_possible(reader, chunk->ends_source);
	chunk->ends_input = reader->next_path + (chunk->ends_source && reader->setup.move_to == NULL) ==
						list_length(reader->paths);
}

static Jsonb *
save_files(Reader *base, Chunk *chunk, int count)
{
	FileReader *reader = (FileReader *) base;
	bool left_out_the_file = reader->left_out > 0 && !(is_absolute_path(reader->pattern) &&
													   file_access_has_wildcard(reader->pattern));
	JsonbParseState *state;

	if (reader->is_open)
		file_cursor_save(&reader->cursor, chunk, count);
	chunk->share_of_rest = reader->is_open ? file_extent_share(reader) : reader->passed_share;

	/* A crash must not lose the rows of a file that has been moved. */
	if (chunk->ends_source && reader->setup.move_to != NULL)
		ForceSyncCommit();
	if (chunk->ends_input && count == chunk->items.count && reader->left_out > MAX_NAMED_FILES)
		ereport(NOTICE, errmsg("left out %d files that were already loaded", reader->left_out));

	/* Until a record has been read, a restart may well have another path. */
	if (count == 0 && !reader->cursor.has_passed && reader->passed_files == 0 && !left_out_the_file)
		return NULL;
	state = reader_begin_state(reader->pattern);
	json_add_text(state, "left_out", left_out_the_file ? reader->pattern : NULL);

	/* A replay must know whether a run reads an earlier one's skipped records again. */
	if (reader->setup.only_new)
		json_add_bool(state, "only_new", true);
	if (reader->setup.move_to != NULL)
		json_add_bool(state, "moves", true);
	return json_end(state);
}

static void
end_file_chunk(Reader *base, bool committed)
{
	FileReader *reader = (FileReader *) base;

	file_pass_end(reader, committed);
	if (committed && reader->is_open)
		reader->cursor.committed = reader->cursor.saved;
	if (committed)
		file_share_note_commit(reader);
	if (committed && reader->is_open)
	{
		reader->has_committed = true;
		input_read_on(reader->setup.input);
		if (reader->cursor.committed.progress.record.finished)
		{
			reader->next_path += reader->setup.move_to == NULL;
			file_reader_close(reader);
		}
	}
	else if (!reader->has_committed || reader->setup.input->has_failed)
		file_reader_close(reader); /* what was decided on opening held under a lock */
	base->can_pass = committed && file_pass_is_possible(reader, false);
}

static int
get_encoding(Jsonb *options)
{
	char *name = json_get_text(options, "encoding");
	int encoding = name != NULL ? pg_char_to_encoding(name) : PG_UTF8;

	/* In the others, a delimiter's byte can be part of another character. */
	if (!PG_VALID_BE_ENCODING(encoding))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for encoding: \"%s\"", name),
				errhint("Name an encoding that a database can have, such as UTF8, LATIN1 or WIN1252."));
	return encoding;
}

static uint64
hash_reading_options(Jsonb *options)
{
	static const char *const others[] = {"path",	"program", "large_object", "if_missing",
										 "min_age", "move_to", "only_new"};
	Datum rest = JsonbPGetDatum(options);
	char *printed;

	for (size_t i = 0; i < lengthof(others); i++)
		rest = DirectFunctionCall2(jsonb_delete, rest, CStringGetTextDatum(others[i]));
	printed = DatumGetCString(DirectFunctionCall1(jsonb_out, rest));
	return hash_more(0, printed, strlen(printed));
}

Reader *
file_reader_create(Jsonb *options, Format *format, const Bindings *bindings)
{
	static const char *const if_missing[] = {"error", "skip", NULL};
	FileReader *reader = palloc0(sizeof(FileReader));
	FileSetup *setup = &reader->setup;

	reader->base = (Reader){expected_columns, open_files,	  read_files,
							save_files,		  end_file_chunk, .pass = file_pass};
	file_share_enable(&reader->base);
	reader->bindings = bindings;
	reader->options = options;
	file_origin_check(options, bindings);
	if (json_get(options, "move_to") != NULL)
		path_template_check(json_require_text(options, "move_to"), bindings);
	reader->min_age = json_get_usecs(options, "min_age", 0, "0", "1 year");
	reader->columns = json_get_text(options, "columns");
	reader->missing_ok = json_get_choice(options, "if_missing", if_missing, 0) == 1;
	reader->context = CurrentMemoryContext;
	reader->file_context = AllocSetContextCreate(CurrentMemoryContext, "batch file",
												 ALLOCSET_DEFAULT_SIZES);

	setup->format = format;
	setup->input = input_create(get_encoding(options),
								(int) json_get_number(options, "skip_last_lines", 0, 0, 10000));
	setup->skip_lines = (int) json_get_number(options, "skip_lines", 0, 0, PG_INT32_MAX);
	setup->options_hash = hash_reading_options(options);
	setup->only_new = json_get_bool(options, "only_new", false);
	setup->wanted.values = value_options_parse(options);
	return &reader->base;
}

/* Returns the columns that a file has by its own account, as a list of Column. */
List *
file_reader_own_columns(const char *path, Format *format)
{
	Input *input = input_create(PG_UTF8, 0);
	Layout *layout;

	input_open(input, path_template_expand(path, bindings_declare(NULL)));
	input_start(input, 0);
	layout = framing_begin(format, input, &(WantedColumns){.values = value_options_parse(NULL)});
	input_close(input);
	return layout != NULL ? layout->columns : NIL;
}
