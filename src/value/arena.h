/*
 * arena.h
 *	  A bump allocator for values that all die together.
 *
 * A chunk holds some hundred thousand small values.  palloc() would cost more
 * than converting them does, and its headers would double their size.
 */
#ifndef BATCH_ARENA_H
#define BATCH_ARENA_H

#include "compat.h"

typedef struct ArenaBlock ArenaBlock;

typedef struct Arena
{
	char *next; /* free space in the current block */
	char *end;
	Size size; /* of the blocks in use since the last reset */
	ArenaBlock *used;
	ArenaBlock *spare; /* kept by arena_reset() for reuse */
	MemoryContext context;
} Arena;

/* Blocks come from the current memory context, and go when it does. */
extern void arena_init(Arena *arena);
extern void arena_reset(Arena *arena);
extern void *arena_alloc_block(Arena *arena, Size size);
extern Datum arena_copy_any_datum(Arena *arena, Datum value, int16 typlen);

/* Returns MAXALIGNed space, not zeroed. */
static inline void *
arena_alloc(Arena *arena, Size size)
{
	char *result = arena->next;

	size = MAXALIGN(size);
	if (unlikely(size > (Size) (arena->end - result)))
		return arena_alloc_block(arena, size);
	arena->next = result + size;
	return result;
}

/* For a value that is passed by reference */
static inline Datum
arena_copy_datum(Arena *arena, Datum value, int16 typlen)
{
	const char *source = DatumGetPointer(value);
	Size size;

	if (unlikely(typlen == -1 ? VARATT_IS_EXTERNAL(source) : typlen < 0))
		return arena_copy_any_datum(arena, value, typlen);
	size = typlen == -1 ? VARSIZE_ANY(source) : (Size) typlen;
	return PointerGetDatum(memcpy(arena_alloc(arena, size), source, size));
}

#endif
