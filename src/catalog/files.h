/*
 * files.h
 *	  The stored progress of steps through their input files.
 */
#ifndef BATCH_FILES_H
#define BATCH_FILES_H

#include "catalog/jobs.h"

/* The run of a step that reads files */
typedef struct FileOwner
{
	int32 job_id;
	const char *job_name;
	const char *step_name;
	const char *scope; /* steps with the same one share their records */
	int64 run_id;
} FileOwner;

/* A row of loaded_file */
typedef struct FileRecord
{
	int64 id; /* 0 until it is stored */
	int64 run_id;
	bool is_of_other_job;
	int64 records;
	int64 written;
	uint64 written_hash;
	uint64 open_end_hash;
	uint64 layout_hash;
	uint64 options_hash;
	uint64 signature;
	bool finished;
	Jsonb *inferred; /* how its values are read; or NULL */
} FileRecord;

/* What became of the run that a file's record belongs to */
typedef struct FileRun
{
	bool is_running;
	bool lost_unlogged; /* it is unfinished, and a crash has emptied a table that it wrote */
	Jsonb *writer_state;
} FileRun;

extern FileOwner files_owner(const Job *job, const char *step_name, int64 run_id);
extern FileRecord files_find(const FileOwner *owner, const char *path, bool of_any_run);
extern FileRun files_run(const FileRecord *file);
extern bool files_has_unwritten_chunks(const FileRecord *file);
extern List *files_unfinished(const FileOwner *owner);
extern void files_save(const FileOwner *owner, const char *path, FileRecord *file);
extern void files_set_signature(const FileRecord *file);
extern char *files_forget_call(const FileOwner *owner, const char *path);
extern bool files_forget(int32 job_id, const char *path);
extern char *files_left_out_by(int64 execution_id);

extern List *files_read_marks(int64 id);
extern void files_add_marks(int64 id, int64 *values, int count);
extern void files_clear_marks(int64 id);
extern List *files_abandoned_outputs(int64 run_id);
extern char *files_partition_writing(int64 run_id, const char *path);

#endif
