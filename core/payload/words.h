#pragma once

#include "core/base/buffer.h"

/* Takes the next run of letters and digits off `rest`, and leaves it in `word` in lower case.
 * False at the end of the text, or if the buffer has failed. */
bool next_word(span *rest, buffer *word);
