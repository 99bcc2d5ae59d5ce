/* Inverted lists: runs that cover the ordinals from zero on, each with the rows that its places
 * stand for in one generation. A set is changed only while it is being made, and shares its large
 * runs with the set before it. Any thread may read, retain or release. */
#pragma once

#include "core/index/ivf/run.h"

typedef struct {
    atomic_size_t references;
    compute *compute;
    uint64_t numbering; /* see ordinals_numbering() */
    block block;
} run_rows;

typedef struct {
    atomic_size_t references;
    uint64_t generation; /* the latest that it was used for; earlier ones may have rows it lacks */
    bool has_rows;       /* every run's are that generation's */
    size_t count;
    list_run **runs;
    run_rows **rows; /* for each run; NULL until they are found */
} inverted_lists;

/* `from` may be NULL. The caller holds the one reference. */
status lists_copy(task *t, const inverted_lists *from, inverted_lists **out);
inverted_lists *lists_retain(inverted_lists *lists);
/* Takes an inverted_lists or NULL, and suits task_defer(). */
void lists_release(void *lists);

/* Puts a run in the place of those from `first` to `end`, and takes it even on failure. NULL just
 * removes them. */
status lists_replace(task *t, inverted_lists *lists, size_t first, size_t end, list_run *run);
/* Makes the rows those of the field's generation. Only runs whose rows have moved cost anything. */
status lists_find_rows(task *t, inverted_lists *lists, const index_model *model,
                       const vector_field *field);

static inline uint64_t lists_end(const inverted_lists *lists) {
    return lists && lists->count > 0 ? lists->runs[lists->count - 1]->end_ordinal : 0;
}

/* How many runs come before the first that is damaged. */
size_t lists_sound_runs(const inverted_lists *lists);
/* A damage_finder. */
const char *lists_damage(const void *lists);
