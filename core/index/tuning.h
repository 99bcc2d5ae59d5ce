/* The promise of recall. An index answers only for rows that have been measured, and with efforts
 * that reached the target on them. */
#pragma once

#include "core/index/kind.h"

enum { TUNING_TRIALS = 500 };

/* For an index that has just been built over the field. The trials are live rows in random order,
 * best kept out of training. */
status tuning_choose(task *t, vector_index *index, const vector_field *field,
                     const uint32_t *trial_rows, size_t count);
/* Measures the rows written since the last time, and chooses again if they fall short or much has
 * changed. The index has been extended over the field. One thread at a time. */
status tuning_follow(task *t, vector_index *index, const vector_field *field);

/* Any thread. The first call reads its file; without a sound one it vouches for nothing. */
status tuning_get(task *t, vector_index *index, const vector_field *field, index_tuning *out);
/* Only with the writer lock. */
status tuning_save(task *t, vector_index *index, const vector_field *field, index_file *name);

/* What it takes to find so many nearest rows. */
index_effort tuning_effort(const index_tuning *tuning, double limit);
