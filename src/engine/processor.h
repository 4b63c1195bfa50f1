/*
 * processor.h
 *	  A step's processor, of either kind, as a SELECT over items.
 */
#ifndef BATCH_PROCESSOR_H
#define BATCH_PROCESSOR_H

#include "exec/statement.h"

typedef struct Processor
{
	/* Of the last run */
	Items output;
	int *parents; /* for each row, the item that it probably came from */

	/* Set by processor_prepare() */
	TupleDesc desc;
	Bitmapset *untyped; /* columns that are bare literals */
	Statement *select;
	bool is_projection; /* it only filters the items, and computes from each */

	/* Private */
	const Bindings *bindings;
	List *function;	   /* its name, if it is one */
	bool takes_groups; /* of the reader, which come sorted and so need no hashing */
	ItemRange *input;
	bool reads_ahead;
	int *namesakes; /* for each column, the items' by-reference one of its name, or -1 */
	MemoryContext shape_context;
} Processor;

extern Processor *processor_create(const char *text, const Bindings *bindings);
extern void processor_check_parameter_names(const Processor *processor);
extern void processor_prepare(Processor *processor, TupleDesc items, List *group_by,
							  bool across_items);
extern void processor_clear(Processor *processor);
extern void processor_run(Processor *processor, ItemRange *input);

#endif
