/* A shape as a vector: shapes that sound and feel alike have a high cosine. The numbers are part of
 * the stored format, since a query is embedded long after its set. */
#pragma once

#include "core/voicing/shape.h"

enum { REGISTER_BANDS = 12, STRING_CELLS = 6 };

typedef struct {
    float registers[MIDI_NOTES][REGISTER_BANDS];
    float frets[MAX_FRET + 2][STRING_CELLS]; /* from MUTED up */
} embedding_tables;

void embedding_tables_fill(embedding_tables *tables);
size_t embedding_size(const fretboard *board);
void embed_shape(const embedding_tables *tables, const fretboard *board, const shape *s,
                 float *out);
