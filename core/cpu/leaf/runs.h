/* Cuts a scan into the runs of chunks that one step takes: all those of some lists, or one. */
#pragma once

#include "core/base/pool.h"
#include "core/cpu/leaf/loops.h"

typedef struct {
    size_t chunk, count;
    bool is_listed;
} leaf_run;

typedef struct {
    leaf_run *runs;
    size_t count, most_chunks;
} leaf_runs;

status leaf_runs_of(task *t, const leaf_scan *scan, leaf_runs *out);

/* The sealed chunks that no lists cover. */
size_t leaf_chunks_in_planes(const leaf_scan *scan);

/* The rows of some chunks that exist, and that the mask lets pass if there is one. */
void leaf_passing_rows(const leaf_scan *scan, const uint64_t *mask, size_t chunk, size_t count,
                       leaf_plane *out);

/* parallel_for(), unless so many queries are too little work to share. */
void leaf_run_steps(const task *t, const leaf_scan *scan, size_t queries, size_t count,
                    parallel_step *step, void *context);
