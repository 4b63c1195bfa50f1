/*
 * source_text.h
 *	  Text that a user wrote, and the errors that point into it.
 */
#ifndef BATCH_SOURCE_TEXT_H
#define BATCH_SOURCE_TEXT_H

typedef struct SourceText
{
	const char *text; /* NULL if we wrote it */
	const char *role; /* such as "processor" */
	int offset;		  /* characters that were put before it for parsing */
} SourceText;

/* An error context callback, whose argument is a SourceText */
extern void source_text_context(void *argument);

static inline void
source_text_enter(ErrorContextCallback *callback, const SourceText *source)
{
	*callback = (ErrorContextCallback){error_context_stack, source_text_context,
									   unconstify(SourceText *, source)};
	error_context_stack = callback;
}

static inline void
source_text_leave(ErrorContextCallback *callback)
{
	error_context_stack = callback->previous;
}

#endif
