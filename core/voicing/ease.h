/* How hard a shape is, and how far down it comes among the voicings of a chord. Every term is about
 * the hand or the sound, none about a particular root. Costs are whole numbers, so that the order
 * is the same on every machine. */
#pragma once

#include "core/voicing/chord.h"
#include "core/voicing/shape.h"

static inline int at_most(int value, int most) {
    return value < most ? value : most;
}

static inline int excess(int value, int allowance) {
    return value > allowance ? value - allowance : 0;
}

/* What lies between the fingers. Distances are as fretboard_reach() gives them. */
typedef struct {
    int span;
    int opens;        /* not counting a short string, which is never in the hand's way */
    int zigzag;       /* frets beyond one from each fretted note to the next */
    int inner_opens;  /* open strings with fretted ones on both sides */
    int buried_mutes; /* inner mutes that the bass note's finger cannot lean on */
} reach;

reach measure_reach(const fretboard *board, const shape *s, const grip *g);

/* From 0 to 100. */
int shape_difficulty(const fretboard *board, const shape *s, const grip *g);

/* Where a voicing has its pitch classes. */
typedef struct {
    pitch_set doubled;
    uint8_t bass, top;
} note_layout;

/* The cost of a voicing is the sum of these three. The first is the same for every chord. */
int shape_cost(const fretboard *board, const shape *s, const grip *g, const sound *heard);
int omission_cost(const chord *c, pitch_set pitches, bool bass_matters);
int layout_cost(const chord *c, note_layout notes, bool bass_matters);
/* The part of omission_cost() that holds in every style. */
int clash_cost(const chord *c, pitch_set pitches);

/* To the hand, and to the ear. */
typedef struct {
    uint8_t difficulty, oddness;
} awkwardness;

/* What is taken from the cosine of a shape that is more awkward than the one asked about. */
float likeness_penalty(awkwardness asked, awkwardness found);

/* Falls from 1 towards 0 as the cost rises. */
float ease_of_cost(int cost);
