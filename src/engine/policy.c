/*
 * policy.c
 *	  The options for skipping and retrying, and their arithmetic.
 *
 * Skips are admitted record by record, in the reader's order, against totals
 * that the checkpoint carries.  So the record on which a step fails depends
 * neither on the chunking nor on restarts.
 */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"

#include "engine/listeners.h"
#include "engine/policy.h"
#include "errors.h"
#include "value/json.h"

/* Before this record, a share says too little. */
#define PERCENT_FROM_RECORD 1000

#define MAX_BACKOFF_MS (5.0 * 60 * 1000)

static Conditions
get_conditions(Jsonb *definition, const char *option, Conditions defaults)
{
	if (json_get(definition, option) == NULL)
		return defaults;
	return conditions_parse(json_get_texts(definition, option), option, defaults);
}

FaultPolicy
policy_parse(Jsonb *definition)
{
	Conditions item_errors = {
		list_make4_int(ERRCODE_DATA_EXCEPTION, ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION,
					   ERRCODE_RAISE_EXCEPTION, ERRCODE_NO_DATA_FOUND),
		list_make1_int(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
	};
	Conditions passing_errors = {
		list_make3_int(ERRCODE_T_R_DEADLOCK_DETECTED, ERRCODE_T_R_SERIALIZATION_FAILURE,
					   ERRCODE_LOCK_NOT_AVAILABLE),
	};
	FaultPolicy policy = {0};

	policy.skip_percent = json_get_number(definition, "skip_percent", -1, 0, 100);
	policy.skip_limit = (int64) Min(json_get_number(definition, "skip_limit",
													policy.skip_percent >= 0 ? NO_SKIP_LIMIT : 0,
													NO_SKIP_LIMIT, 0x1p63),
									0x1p62);
	policy.skip_on = get_conditions(definition, "skip_on", item_errors);

	/* A statement that commits by itself may have done half its work. */
	policy.retry_on = get_conditions(definition, "retry_on",
									 json_get_bool(definition, "transaction", true) ?
										 passing_errors :
										 (Conditions){0});
	policy.max_attempts = (int) json_get_number(definition, "max_attempts", 10, 1, PG_INT32_MAX);
	policy.backoff_ms = (double) json_get_usecs(definition, "backoff", 100000, "0", "1 hour") /
						1000;

	if (list_member_int(policy.skip_on.included, ERRCODE_QUERY_CANCELED))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("skip_on cannot include query_canceled"),
				errdetail("A cancellation or a timeout is no item's fault."));
	return policy;
}

bool
policy_retries(const FaultPolicy *policy, const ErrorData *error)
{
	return conditions_include(&policy->retry_on, error->sqlerrcode);
}

/* The jitter keeps two jobs that deadlocked from meeting again. */
long
policy_backoff_ms(const FaultPolicy *policy, int failed_attempts)
{
	double wait = ldexp(policy->backoff_ms, Min(failed_attempts - 1, 32));

	wait = Min(wait, Max(MAX_BACKOFF_MS, policy->backoff_ms));
	return (long) (wait * (0.75 + 0.5 * pg_prng_double(&pg_global_prng_state)));
}

/* Is it worth finding the item that causes this error, to skip it or to name it? */
bool
policy_blames_item(const FaultPolicy *policy, const ErrorData *error)
{
	/* Retries come first.  Once they are used up, the step empties retry_on. */
	if (policy_retries(policy, error) || listeners_have_failed)
		return false;
	return conditions_include(&policy->skip_on, error->sqlerrcode) || fault_is_about_data(error);
}

bool
policy_holds(const FaultPolicy *policy, const ErrorData *error)
{
	ListCell *cell;

	foreach(cell,
			error->sqlerrcode == ERRCODE_FOREIGN_KEY_VIOLATION ? policy->held_constraints : NIL)
	{
		if (error->constraint_name != NULL && strcmp(lfirst(cell), error->constraint_name) == 0)
			return true;
	}
	return false;
}

static const char *
judge_share(const FaultPolicy *policy, const SkipTally *tally)
{
	if (policy->skip_percent < 0 ||
		(double) tally->skips * 100 <= policy->skip_percent * (double) tally->records)
		return NULL;
	return psprintf("Skipping %lld of %lld records exceeds the step's skip_percent of %g.",
					(long long) tally->skips, (long long) tally->records, policy->skip_percent);
}

/* The tally includes the fault.  Returns NULL, or the reason not to skip it. */
static const char *
judge_fault(const FaultPolicy *policy, const SkipTally *tally, const Fault *fault)
{
	int sqlerrcode = fault->error->sqlerrcode;

	/* What the job itself rejects is meant to be skipped, whatever else is. */
	bool is_rejection = fault->failed_check || sqlerrcode == ERRCODE_BATCH_REJECTED;

	if (sqlerrcode == ERRCODE_BATCH_AMBIGUOUS_VALUE)
		return "The column's other values are no safer to read, so this one is not skipped.";
	if (policy_retries(policy, fault->error) ||
		(is_rejection ? conditions_exclude(&policy->skip_on, sqlerrcode) :
						!conditions_include(&policy->skip_on, sqlerrcode)))
		return psprintf("The step's skip_on does not include SQLSTATE %s.",
						unpack_sql_state(sqlerrcode));
	if (policy->skip_limit != NO_SKIP_LIMIT && tally->skips > policy->skip_limit)
		return psprintf("Skipping it would exceed the step's skip_limit of %lld.",
						(long long) policy->skip_limit);
	if (policy->skip_limit == NO_SKIP_LIMIT && tally->skips_in_a_row >= MAX_SKIPS_IN_A_ROW)
		return psprintf("%d items in a row have failed.", MAX_SKIPS_IN_A_ROW);
	return tally->records >= PERCENT_FROM_RECORD ? judge_share(policy, tally) : NULL;
}

/*
 * Adds records to the tally, up to the first at which the step must fail.
 * Returns that one's index, and the reason; or else the end.
 */
int
policy_admit(const FaultPolicy *policy, SkipTally *tally, Fault *const *faults, int first, int end,
			 const char **refusal)
{
	SkipTally admitted = *tally;
	const char *reason = NULL;
	int i;

	for (i = first; i < end; i++)
	{
		SkipTally next = {admitted.records + 1, admitted.skips, 0, admitted.held};

		if (unlikely(faults[i] != NULL && faults[i]->is_held))
			next = (SkipTally){admitted.records, admitted.skips, admitted.skips_in_a_row,
							   admitted.held + 1};
		else if (unlikely(faults[i] != NULL))
		{
			SkipTally skipped = {next.records, admitted.skips + 1, admitted.skips_in_a_row + 1,
								 admitted.held};

			reason = judge_fault(policy, &skipped, faults[i]);
			next = skipped;
		}
		else if (unlikely(next.records == PERCENT_FROM_RECORD))
			reason = judge_share(policy, &(SkipTally){next.records, next.skips});
		if (unlikely(reason != NULL))
			break;
		admitted = next;
	}
	*tally = admitted;
	*refusal = reason;
	return i;
}

/* For a chunk that is wholly in the tally.  Returns NULL, or the reason to fail. */
const char *
policy_judge_end(const FaultPolicy *policy, const SkipTally *tally, const Chunk *chunk)
{
	ItemRange all = {&chunk->items, chunk->faults, 0, chunk->items.count};

	if (policy->skip_limit == NO_SKIP_LIMIT && chunk->ends_source && tally->held == 0 &&
		chunk->source_written == 0 && chunk->source_records + chunk->items.count > 0 &&
		range_count(&all) == 0)
		return psprintf("Every record of file \"%s\" has failed.", chunk->source);
	return chunk->ends_input ? judge_share(policy, tally) : NULL;
}

/* For skips that others have admitted, each without knowing of the rest */
const char *
policy_judge_totals(const FaultPolicy *policy, const SkipTally *tally, bool is_end)
{
	if (policy->skip_limit != NO_SKIP_LIMIT && tally->skips > policy->skip_limit)
		return psprintf("Skipping %lld records exceeds the step's skip_limit of %lld.",
						(long long) tally->skips, (long long) policy->skip_limit);
	return is_end || tally->records >= PERCENT_FROM_RECORD ? judge_share(policy, tally) : NULL;
}
