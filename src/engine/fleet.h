/*
 * fleet.h
 *	  The nodes of a step, and the units that are under way on them.
 */
#ifndef BATCH_FLEET_H
#define BATCH_FLEET_H

#include "catalog/units.h"
#include "engine/remote_job.h"
#include "ipc/node.h"

typedef struct FleetNode
{
	NodeAddress *address;
	char *identity;
	int64 last_execution; /* there, when we connected */
	bool is_listed;		  /* else it only has units from an earlier execution */
	bool is_lost;
	int64 waiting; /* units that are pinned to it, and not yet sent in this execution */
	int running;
	int64 last_sent;
} FleetNode;

typedef struct Fleet Fleet;

struct Fleet
{
	/*
	 * Set by the user of the fleet.  Both run in a transaction.  The first returns the
	 * options for a unit that is about to be sent, and says which step execution gets its counts.
	 */
	Jsonb *(*begin_unit)(Fleet *fleet, const Unit *unit, const FleetNode *node,
						 int64 *step_execution_id);
	void (*end_unit)(Fleet *fleet, int64 step_execution_id, Outcome outcome, Jsonb *report);
	void *argument;

	StepRun *run;
	int64 run_id;
	int64 next_number;
	List *nodes;
	int workers;	  /* units at once on a node */
	bool is_draining; /* nothing more is sent */
	ErrorData *error; /* the first, of a node or a unit */

	/* Private */
	int64 first_new_number; /* earlier units may have been sent before */
	char *version;
	char *job_name;
	char *job;
	List *lanes;
	MemoryContext context;
	MemoryContext scratch;
};

/* Needs a transaction, but lives as long as the current memory context. */
extern Fleet *fleet_create(StepRun *run, UnitKind kind, Jsonb *overrides);

extern FleetNode *fleet_find_node(const Fleet *fleet, const char *name);
extern FleetNode *fleet_free_node(const Fleet *fleet, int spare);
extern void fleet_pin(Fleet *fleet, FleetNode *node, const char *items);
extern void fleet_note_pinned(Fleet *fleet, FleetNode *node);

/* These run between attempts. */
extern void fleet_connect(Fleet *fleet);
extern bool fleet_advance(Fleet *fleet, bool may_wait);
extern void fleet_fail(Fleet *fleet, const ErrorData *error);

#endif
