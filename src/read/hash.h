/*
 * hash.h
 *	  The hash by which records are recognised when a file is read again.
 *
 * Its values are stored, so it must give the same on every platform and in every
 * release.  XXH3 promises that; core's hash functions do not, and are slower.
 */
#ifndef BATCH_HASH_H
#define BATCH_HASH_H

#define XXH_INLINE_ALL
#include <xxhash.h>

StaticAssertDecl(XXH_VERSION_NUMBER >= 800, "XXH3 is stable only from xxHash 0.8 on");

static inline uint64
hash_record_text(const char *text, size_t length)
{
	return XXH3_64bits(text, length);
}

static inline uint64
hash_more(uint64 hash, const void *bytes, size_t length)
{
	return XXH3_64bits_withSeed(bytes, length, hash);
}

#endif
