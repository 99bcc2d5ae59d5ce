/* Measures an index's recall, with some of its own rows as queries and exact search as the truth.
 */
#pragma once

#include "core/index/kind.h"

typedef struct {
    const index_cover *cover; /* of all the field's rows */
    struct trial *trials;
    size_t count;
} trial_set;

/* Leaves out each row that has no neighbour but its own copies. */
status trials_create(task *t, const index_cover *cover, const uint32_t *rows, size_t count,
                     size_t limit, trial_set *out);
status trials_run(task *t, const trial_set *set, index_effort effort, recall_tally *out);
