/* The words of a phrase that stand for filters and options. */
#pragma once

#include "core/voicing/words.h"

typedef struct {
    const struct vocabulary_entry *entry;
    pattern_match words; /* of length zero if no entry starts at that word */
} term;

term vocabulary_match(const sentence *s, size_t first);
/* Sets the query's filters and style, and `*is_power` if its chords are power chords. */
status vocabulary_apply(task *t, const sentence *s, const term *found, voicing_query *query,
                        bool *is_power);
