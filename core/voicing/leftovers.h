/* The words of a phrase that were not understood: which of them may be ignored, and what the others
 * may have been meant to be. */
#pragma once

#include "core/voicing/words.h"

/* A word such as "the" or "chord", which is dropped unreported. */
bool leftover_is_filler(span word);

/* Whether ignoring the word could give another chord than was meant. */
bool leftover_matters(task *t, const sentence *s, size_t at, bool follows_chord);

/* The sentence with each misspelt term of harmony corrected: "D minr" gives "D minor". */
status leftovers_respell(task *t, const sentence *s, span *out);
