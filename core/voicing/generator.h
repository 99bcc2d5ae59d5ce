/* Every shape that four fingers can hold and that sounds at least two pitch classes. */
#pragma once

#include "core/voicing/shape.h"

enum { MAX_VOICINGS = 2000000 };

/* Within a few percent, in a few milliseconds. */
size_t estimate_shape_count(const fretboard *board);

/* Appends each shape's frets, `board->strings` bytes a shape, by rising lowest fret. Refuses at
 * once if the estimate is past MAX_VOICINGS. */
status generate_shapes(task *t, const fretboard *board, buffer *out);
