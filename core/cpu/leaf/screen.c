#include "core/cpu/leaf/screen.h"

#include <math.h>

enum {
    LEVELS = 18, /* the largest weight is 1 << (LEVELS - 1) units */
    /* Weights are sorted into ranks, of which so many span a factor of two. */
    RANK_BITS = 6,
    RANKS = LEVELS << RANK_BITS,
    /* A band's weights differ by at most so many ranks. The highest is rounded up by at most one
     * part in SLACK, to as few powers of two as that allows. A tighter bound takes longer to add,
     * and leaves fewer rows to score. */
    BAND_RANKS = 16,
    SLACK = 16,
    MOST_TERMS = 5
};

_Static_assert(((uint64_t)LEAF_SCREEN_MOST_TREES << LEVELS) < UINT64_C(1) << LEAF_SCREEN_BITS,
               "a bound fits");
_Static_assert(SLACK <= 1 << (MOST_TERMS - 1), "a weight's terms fit");

/* Each addition raises the lowest set bit, and never sets more. */
static uint32_t round_units(double weight) {
    uint32_t least = (uint32_t)ceil(weight);
    uint32_t best = least;
    for (uint32_t units = least; units > 0 && units <= least + least / SLACK;
         units += units & -units) {
        best = __builtin_popcount(units) < __builtin_popcount(best) ? units : best;
    }
    return best;
}

/* The bits of a float are nearly its logarithm. A zero may have a sign. */
static size_t rank_of(float weight, float most) {
    uint32_t bits[2];
    memcpy(bits, (float[]){fabsf(weight), most}, sizeof bits);
    return min_size((bits[1] - bits[0]) >> (23 - RANK_BITS), RANKS - 1);
}

static void sort_by_rank(const float *weights, size_t trees, float most, uint16_t *order) {
    uint16_t places[RANKS + 1] = {0};
    for (size_t tree = 0; tree < trees; tree++) {
        places[rank_of(weights[tree], most) + 1]++;
    }
    for (size_t rank = 1; rank < RANKS; rank++) {
        places[rank] += places[rank - 1];
    }
    for (size_t tree = 0; tree < trees; tree++) {
        order[places[rank_of(weights[tree], most)]++] = (uint16_t)tree;
    }
}

/* Gives each plane of the bands' counts its units, and returns the highest bound. */
static uint64_t plan_bands(const float *weights, size_t trees, float most, uint32_t *units,
                           leaf_screen *out) {
    uint64_t total = 0;
    for (size_t first = 0, size = 0; first < trees; first += size) {
        const uint16_t *band = out->order + first;
        size_t last_rank = rank_of(weights[band[0]], most) + BAND_RANKS;
        size = LEAF_BAND_MOST_TREES;
        while (size > trees - first || rank_of(weights[band[size - 1]], most) > last_rank) {
            size /= 2;
        }
        float highest = 0;
        for (size_t i = 0; i < size; i++) {
            highest = weights[band[i]] > highest ? weights[band[i]] : highest;
        }
        uint32_t each = round_units(highest / out->unit);
        for (size_t bit = 0; size >> bit != 0; bit++) {
            units[out->plane_count++] = each << bit;
        }
        out->band_sizes[out->band_count++] = (uint8_t)size;
        total += size * each;
    }
    return total;
}

static void plan_terms(const uint32_t *units, leaf_screen *out) {
    size_t count = 0;
    for (size_t bit = 0; bit < out->bits; bit++) {
        for (size_t plane = 0; plane < out->plane_count; plane++) {
            out->terms[count] = (uint16_t)plane;
            count += units[plane] >> bit & 1;
        }
        out->terms[count] = (uint16_t)out->plane_count;
        count += count % 2;
        out->term_ends[bit] = (uint16_t)count;
    }
}

static void plan(const float *weights, size_t trees, uint32_t *units, leaf_screen *out) {
    float most = 0;
    for (size_t tree = 0; tree < trees; tree++) {
        most = weights[tree] > most ? weights[tree] : most;
    }
    out->unit = most > 0 ? ldexp(most, 1 - LEVELS) : 1;
    sort_by_rank(weights, trees, most, out->order);
    out->bits = 64 - __builtin_clzll(plan_bands(weights, trees, most, units, out) | 1);
    plan_terms(units, out);
}

status leaf_screens_plan(task *t, const leaf_scan *scan, leaf_screen **out) {
    uint32_t *units = NULL;
    TRY(TASK_NEW(t, *out, scan->query_count));
    TRY(TASK_RESERVE(t, units, scan->trees));
    for (size_t query = 0; query < scan->query_count; query++) {
        leaf_screen *screen = &(*out)[query];
        TRY(TASK_RESERVE(t, screen->order, scan->trees));
        TRY(TASK_RESERVE(t, screen->band_sizes, scan->trees));
        TRY(TASK_RESERVE(t, screen->terms, MOST_TERMS * scan->trees + LEAF_SCREEN_BITS));
        plan(scan->weights + query * scan->trees, scan->trees, units, screen);
    }
    return STATUS_OK;
}

/* Each of a sum's additions can round it up by one part in 2^24. */
size_t leaf_screen_least(const leaf_screen *screen, float score) {
    return (size_t)(score / screen->unit / (1 + LEAF_SCREEN_MOST_TREES * 0x1p-23));
}
