/* How many live rows of a segment are in each leaf of each tree, so that a query need not read the
 * planes to find out. It is not stored. The first query that needs it counts every row, and a later
 * one only the rows that are live for it and were not for the one before, or the reverse. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "core/vectors/leaf/part.h"

/* Zeroed but for its lock, it is empty. */
typedef struct size_table {
    pthread_mutex_t lock;
    size_t leaf_count; /* above every leaf; zero until that is known */
    uint64_t *counted; /* the rows that are in the sizes */
    uint32_t *sizes;   /* trees x leaf_count; NULL until they are made */
    atomic_size_t bytes;
} size_table;

void size_table_free(size_table *table);

/* Any thread. Adds to the scan's sizes, queries x trees, the `rows` that lie in segments with a
 * table, and clears their bits. A segment gets none if that would take too much memory. The chunks
 * must have been verified. */
status size_tables_add(task *t, const mapped_chunks *mapped, const leaf_scan *scan, uint64_t *rows,
                       uint64_t *sizes);
size_t size_tables_bytes(const mapped_chunks *mapped);
