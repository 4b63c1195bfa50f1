/*
 * path_template.h
 *	  Paths with {x} or {x:format} in them.
 */
#ifndef BATCH_PATH_TEMPLATE_H
#define BATCH_PATH_TEMPLATE_H

#include "exec/bindings.h"

extern void path_template_check(const char *path, const Bindings *bindings);
extern char *path_template_literal(const char *path);
extern char *path_template_expand(const char *path, const Bindings *bindings);
extern bool path_template_ignores_partition(const char *path, const Bindings *bindings);

/* The same for an argument of a program, which need not be a path */
extern void path_template_check_argument(const char *argument, const Bindings *bindings);
extern char *path_template_expand_argument(const char *argument, const Bindings *bindings);

#endif
