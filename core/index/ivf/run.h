/* The rows of a range of ordinals, sorted into lists in the layout of list_scan. A run never
 * changes. It names each row by its rank among its own ordinals, so merging segments does not touch
 * it. Any thread may read, retain or release. */
#pragma once

#include "core/index/index_files.h"
#include "core/index/ivf/encoder.h"

typedef struct {
    atomic_size_t references;
    compute *compute;
    index_part part;
    uint64_t first_ordinal, end_ordinal;
    size_t count;
    const uint64_t *ordinals; /* rising */
    const uint32_t *ranks;    /* for each place; LIST_NO_ROW past the end of a list */
    block codes;
    uint32_t starts[]; /* each list's first group, and the end */
} list_run;

/* The caller holds the one reference to what these three make. */

/* Encodes the field's rows from an ordinal on, as many as a bounded amount of memory holds. */
status run_encode(task *t, const encoder *e, const vector_field *field, uint64_t first_ordinal,
                  progress stage, list_run **out);
/* Joins consecutive runs, and leaves out the rows that the field no longer stores. */
status run_merge(task *t, const index_model *model, const vector_field *field,
                 list_run *const *runs, size_t count, list_run **out);
/* A file that may be damaged. */
status run_open(task *t, const index_model *model, const vector_field *field, index_file name,
                list_run **out);

list_run *run_retain(list_run *run);
/* NULL is allowed. */
void run_release(list_run *run);

/* The field's row for each place, or LIST_NO_ROW. The caller frees them. */
status run_find_rows(task *t, const index_model *model, const list_run *run,
                     const vector_field *field, uint32_t **out);

static inline size_t run_places(const index_model *model, const list_run *run) {
    return (size_t)run->starts[model->facts.lists] * GROUP_ROWS;
}
