/* Six blocks, each of unit length and scaled by the root of its weight, so that the cosine of two
 * vectors is the weighted mean of their blocks' cosines. */
#include "core/voicing/embedding.h"

#include <math.h>

enum {
    PITCHES_AT = 0,
    INTERVALS_AT = PITCHES_AT + OCTAVE,
    BASS_AT = INTERVALS_AT + OCTAVE / 2,
    TOP_AT = BASS_AT + OCTAVE,
    REGISTER_AT = TOP_AT + OCTAVE,
    HAND_AT = REGISTER_AT + REGISTER_BANDS
};

static float gaussian(double value, double centre, double width) {
    double distance = (value - centre) / width;
    return distance * distance > 64 ? 0 : (float)exp(-0.5 * distance * distance);
}

static void weigh(float *first, const float *end, float weight) {
    float squares = 0;
    for (const float *cell = first; cell < end; cell++) {
        squares += *cell * *cell;
    }
    float scale = squares > 0 ? sqrtf(weight / squares) : 0;
    for (float *cell = first; cell < end; cell++) {
        *cell *= scale;
    }
}

void embedding_tables_fill(embedding_tables *tables) {
    *tables = (embedding_tables){.frets = {{1}, {0, 1}}};
    for (int note = 0; note < MIDI_NOTES; note++) {
        for (int band = 0; band < REGISTER_BANDS; band++) {
            tables->registers[note][band] = gaussian(note, 28 + 6 * band, 4);
        }
    }
    for (int fret = 1; fret <= MAX_FRET; fret++) {
        float *cells = tables->frets[fret - MUTED];
        for (int zone = 0; zone < STRING_CELLS - 2; zone++) {
            cells[2 + zone] = gaussian(fret, 1 + 4.5 * zone, 3);
        }
        weigh(cells, cells + STRING_CELLS, 1);
    }
}

size_t embedding_size(const fretboard *board) {
    return HAND_AT + (size_t)STRING_CELLS * board->strings;
}

void embed_shape(const embedding_tables *tables, const fretboard *board, const shape *s,
                 float *out) {
    sound heard = shape_sound(board, s);
    memset(out, 0, HAND_AT * sizeof *out);
    for (int i = 0; i < heard.count; i++) {
        out[PITCHES_AT + heard.notes[i] % OCTAVE] = 1;
        for (int band = 0; band < REGISTER_BANDS; band++) {
            out[REGISTER_AT + band] += tables->registers[heard.notes[i]][band];
        }
    }
    for (int interval = 1; interval <= OCTAVE / 2; interval++) {
        /* A tritone is found from both of its ends. */
        int pairs = pitch_count(heard.pitches & pitches_above(heard.pitches, interval));
        pairs /= interval == OCTAVE / 2 ? 2 : 1;
        out[INTERVALS_AT + interval - 1] = (float)pairs;
    }
    out[BASS_AT + heard.bass % OCTAVE] = 1;
    out[TOP_AT + heard.top % OCTAVE] = 1;
    for (int string = 0; string < board->strings; string++) {
        memcpy(out + HAND_AT + STRING_CELLS * string, tables->frets[s->frets[string] - MUTED],
               sizeof tables->frets[0]);
    }
    weigh(out + PITCHES_AT, out + INTERVALS_AT, 0.45F);
    weigh(out + INTERVALS_AT, out + BASS_AT, 0.10F);
    weigh(out + BASS_AT, out + TOP_AT, 0.08F);
    weigh(out + TOP_AT, out + REGISTER_AT, 0.05F);
    weigh(out + REGISTER_AT, out + HAND_AT, 0.12F);
    weigh(out + HAND_AT, out + embedding_size(board), 0.20F);
}
