/*
 * step_kinds.h
 *	  The kinds of step, and the check of a definition.
 */
#ifndef BATCH_STEP_KINDS_H
#define BATCH_STEP_KINDS_H

#include "engine/step.h"
#include "read/reader.h"
#include "write/writer.h"

#define STEP_KIND_CHUNK "chunk"
#define STEP_KIND_DML "dml"
#define STEP_KIND_TASKLET "tasklet"
#define STEP_KIND_JOB "job"

/* These check syntax and options.  A body lives as long as the current context. */
extern StepBody *chunk_step_create(Jsonb *definition, const Bindings *bindings);
extern StepBody *dml_step_create(Jsonb *definition, const Bindings *bindings);
extern StepBody *tasklet_create(Jsonb *definition, const Bindings *bindings);
extern StepBody *job_step_create(Jsonb *definition, const Bindings *bindings);
extern StepBody *step_kinds_create(const StoredStep *step, const Bindings *bindings,
								   bool is_partition);

extern StepBody *chunk_step_assemble(Jsonb *definition, Reader *reader, Writer *writer,
									 const Bindings *bindings);
extern Job *job_step_child(const Job *parent, const char *name, bool launches);
extern char *dml_step_target(const char *command);

extern List *step_kinds_settings(const Job *job, const StoredStep *step);
extern void step_kinds_check(const Job *job, const StoredStep *step);

#endif
