/*
 * file_access.h
 *	  Lists and opens the files that the current user may read.
 */
#ifndef BATCH_FILE_ACCESS_H
#define BATCH_FILE_ACCESS_H

#include <sys/stat.h>

#include "nodes/pg_list.h"

extern bool file_access_has_wildcard(const char *pattern);
extern List *file_access_list(const char *pattern);
extern int file_access_open(const char *path, struct stat *status);
extern void file_access_close(int descriptor);

#endif
