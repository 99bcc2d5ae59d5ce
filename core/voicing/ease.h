/* How hard a shape is, and how far down it comes among the voicings of a chord. Every term is about
 * the hand or the sound, none about a particular root. Costs are whole numbers, so that the order
 * is the same on every machine. */
#pragma once

#include "core/voicing/chord.h"
#include "core/voicing/shape.h"

/* From 0 to 100. */
int shape_difficulty(const shape *s, const grip *g);

/* The cost of a voicing is the sum of these three. The first is the same for every chord. */
int shape_cost(const fretboard *board, const shape *s, const grip *g, const sound *heard);
int omission_cost(const chord *c, pitch_set pitches, bool bass_matters);
int layout_cost(const chord *c, int bass, pitch_set doubled, bool bass_matters);

/* To the hand, and to the ear. */
typedef struct {
    uint8_t difficulty, oddness;
} awkwardness;

/* What is taken from the cosine of a shape that is more awkward than the one asked about. */
float likeness_penalty(awkwardness asked, awkwardness found);

/* Falls from 1 towards 0 as the cost rises. */
float ease_of_cost(int cost);
