/* Which finger goes where. */
#pragma once

#include "core/voicing/shape.h"

enum { NO_FINGER = 0, INDEX_FINGER = 1 };

typedef struct {
    uint8_t fingers[MAX_STRINGS]; /* by string: from INDEX_FINGER to FINGERS, or NO_FINGER */
} fingering;

/* The most comfortable way to hold a shape in which a higher fret has a higher finger, and a finger
 * on several strings covers no open or lower note. Every shape of a set has one. Without one, this
 * gives false and no fingers. */
bool shape_fingering(const fretboard *board, const shape *s, fingering *out);
