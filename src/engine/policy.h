/*
 * policy.h
 *	  What a step does about an error: retry, skip or fail.
 */
#ifndef BATCH_POLICY_H
#define BATCH_POLICY_H

#include "engine/conditions.h"
#include "exec/chunk.h"

#define NO_SKIP_LIMIT (-1)

/* With no limit, so many skips in a row show that the step itself is at fault. */
#define MAX_SKIPS_IN_A_ROW 1000

typedef struct FaultPolicy
{
	int64 skip_limit;
	double skip_percent; /* negative for none */
	Conditions skip_on;
	Conditions retry_on;
	int max_attempts;
	double backoff_ms;
	List *held_constraints; /* names of foreign keys whose violations get another try */
} FaultPolicy;

extern FaultPolicy policy_parse(Jsonb *definition);

extern bool policy_retries(const FaultPolicy *policy, const ErrorData *error);
extern long policy_backoff_ms(const FaultPolicy *policy, int failed_attempts);

extern bool policy_blames_item(const FaultPolicy *policy, const ErrorData *error);
extern bool policy_holds(const FaultPolicy *policy, const ErrorData *error);
extern int policy_admit(const FaultPolicy *policy, SkipTally *tally, Fault *const *faults,
						int first, int end, const char **refusal);
extern const char *policy_judge_totals(const FaultPolicy *policy, const SkipTally *tally,
									   bool is_end);
extern const char *policy_judge_end(const FaultPolicy *policy, const SkipTally *tally,
									const Chunk *chunk);

#endif
