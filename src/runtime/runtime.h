/*
 * runtime.h
 *	  The three kinds of process.
 */
#ifndef BATCH_RUNTIME_H
#define BATCH_RUNTIME_H

extern void launcher_register(void);

extern PGDLLEXPORT void batch_launcher_main(Datum argument);
extern PGDLLEXPORT void batch_dispatcher_main(Datum slot_index);
extern PGDLLEXPORT void batch_worker_main(Datum slot_index);

extern void retention_apply(void);

/* Exits if the launcher no longer expects this process. */
extern void runtime_attach(Datum slot_index);

#endif
