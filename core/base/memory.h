/* The heap, counted against the memory limit. All of akin allocates here, so that one limit holds
 * for the whole process and tests can fail any allocation. Every function returns NULL on failure,
 * and never for a size of zero. */
#pragma once

#include "core/base/common.h"

/* Aligned to 16 bytes; to 64 from 4 KiB up, unless it has been resized. */
void *memory_allocate(size_t count, size_t size);
void *memory_allocate_zeroed(size_t count, size_t size);
/* On failure the old memory is untouched. */
void *memory_resize(void *memory, size_t count, size_t size);
char *memory_copy_text(span text);
void memory_free(void *memory);

/* Zero means no limit. */
void memory_set_limit(size_t bytes);
/* Lets the calling thread pass the limit by so much. Returns what it was allowed before. */
size_t memory_set_overdraft(size_t bytes);
/* Counts what a library has taken from its own heap, and given back. */
void memory_count_foreign(size_t taken, size_t given_back);
size_t memory_limit(void);
size_t memory_in_use(void);
