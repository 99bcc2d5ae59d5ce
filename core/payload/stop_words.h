/* The lists of stop_words.txt. */
#pragma once

#include "core/base/common.h"

typedef struct {
    span name;
    span words; /* parted by spaces */
} stop_list;

/* By a language's name or its short name, such as "english" or "en". */
bool stop_list_find(span language, stop_list *out);
/* Takes the next word off a list's `words`. */
bool stop_list_next(span *words, span *word);
