/* Chord boxes: strings run down the page from the nut, the first string on the left unless they
 * are left-handed. Fingers and notes stand below. They hold no text that a user wrote. */
#pragma once

#include "core/voicing/voicing.h"

void draw_text_box(buffer *out, const voicing *v, bool left_handed);
void draw_svg_box(buffer *out, const voicing *v, bool left_handed);
