/* Chord boxes: strings run down the page from the nut, the first string on the left. They hold no
 * text that a user wrote. */
#pragma once

#include "core/voicing/voicing.h"

void draw_text_box(buffer *out, const voicing *v);
void draw_svg_box(buffer *out, const voicing *v);
