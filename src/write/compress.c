/*
 * compress.c
 *	  Compression, by libarchive.
 *
 * Each of these formats reads streams that follow each other as one.
 */
#include "postgres.h"

#include <archive.h>
#include <archive_entry.h>

#include "write/compress.h"

struct Compression
{
	const char *ending;
	int filter;
	const char *options;
};

/* A time in gzip's header would make two runs differ. */
static const Compression compressions[] = {
	{".gz", ARCHIVE_FILTER_GZIP, "!timestamp"},
	{".zst", ARCHIVE_FILTER_ZSTD},
	{".zstd", ARCHIVE_FILTER_ZSTD},
	{".bz2", ARCHIVE_FILTER_BZIP2},
	{".xz", ARCHIVE_FILTER_XZ},
};

const Compression *
compress_by_ending(const char *path, char **rest)
{
	size_t length = strlen(path);

	for (size_t i = 0; i < lengthof(compressions); i++)
	{
		size_t ending = strlen(compressions[i].ending);

		if (length >= ending && pg_strcasecmp(path + length - ending, compressions[i].ending) == 0)
		{
			*rest = pnstrdup(path, length - ending);
			return &compressions[i];
		}
	}
	*rest = pstrdup(path);
	return NULL;
}

/* A warning means that libarchive would run an outside program, so it counts as a failure. */
static bool
run_archive(struct archive *archive, struct archive_entry *entry, const Compression *compression,
			Span block, char *result, size_t *size)
{
	archive_entry_set_filetype(entry, AE_IFREG);
	return archive_write_add_filter(archive, compression->filter) == ARCHIVE_OK &&
		   archive_write_set_options(archive, compression->options) == ARCHIVE_OK &&
		   archive_write_set_format_raw(archive) == ARCHIVE_OK &&
		   archive_write_set_bytes_per_block(archive, 0) == ARCHIVE_OK &&
		   archive_write_open_memory(archive, result, *size, size) == ARCHIVE_OK &&
		   archive_write_header(archive, entry) == ARCHIVE_OK &&
		   archive_write_data(archive, block.data, block.length) == block.length &&
		   archive_write_close(archive) == ARCHIVE_OK;
}

Span
compress_block(const Compression *compression, Span block)
{
	size_t size = block.length + block.length / 16 + 4096;
	char *result = palloc(size);
	char problem[256] = "out of memory";
	struct archive *archive = archive_write_new();
	struct archive_entry *entry = archive_entry_new();
	bool is_done = archive != NULL && entry != NULL &&
				   run_archive(archive, entry, compression, block, result, &size);

	if (archive != NULL && archive_error_string(archive) != NULL)
		strlcpy(problem, archive_error_string(archive), sizeof(problem));
	archive_entry_free(entry);
	archive_write_free(archive);
	if (!is_done)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg("could not compress data: %s", problem));
	return (Span){result, (int) size};
}
