/*
 * flow.h
 *	  Runs an execution from its claim to its end.
 */
#ifndef BATCH_FLOW_H
#define BATCH_FLOW_H

extern void flow_execute(int64 execution_id);

#endif
