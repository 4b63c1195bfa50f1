/*
 * role.h
 *	  Acting as another role, and under other settings.
 */
#ifndef BATCH_ROLE_H
#define BATCH_ROLE_H

#include "nodes/pg_list.h"
#include "utils/guc.h"

typedef struct SavedRole
{
	Oid user;
	int security_context;
	int guc_level;
} SavedRole;

extern SavedRole role_keep(void);
extern SavedRole role_assume(Oid role);
extern SavedRole role_assume_job_owner(Oid owner, List *settings);
extern void role_restore(SavedRole saved);
extern void role_apply_settings(List *settings, GucAction action);
extern char *role_own_setting(const char *name);
extern void role_require_login(Oid role, const char *job);

#endif
