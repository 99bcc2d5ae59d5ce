/* The order of style=jazz: movable shapes of three or four notes, with the root low and the tension
 * on top. As in ease.h, no term is about a particular root, and a voicing's cost is the sum. */
#pragma once

#include "core/voicing/ease.h"

int jazz_shape_cost(const fretboard *board, const shape *s, const grip *g, const sound *heard);
int jazz_omission_cost(const chord *c, pitch_set pitches, bool bass_matters);
/* `tensions` is what jazz_tensions() gives for the chord. */
int jazz_layout_cost(const chord *c, pitch_set tensions, note_layout notes, bool bass_matters);
/* The pitch classes that colour a chord. */
pitch_set jazz_tensions(const chord *c);
