#include "core/cpu/leaf/screen.h"

#include <math.h>

enum {
    LEVELS = 18, /* the largest weight is 1 << (LEVELS - 1) units */
    /* A weight is rounded up by at most one part in so many, to as few powers of two as that
     * allows. A tighter bound takes longer to add, and leaves fewer rows to score. */
    SLACK = 12,
    MOST_TERMS = 4
};

_Static_assert(((uint64_t)LEAF_SCREEN_MOST_TREES << LEVELS) < UINT64_C(1) << LEAF_SCREEN_BITS,
               "a bound fits");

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

static void plan(const float *weights, size_t trees, uint32_t *units, leaf_screen *out) {
    float most = 0;
    for (size_t tree = 0; tree < trees; tree++) {
        most = weights[tree] > most ? weights[tree] : most;
    }
    out->unit = most > 0 ? ldexp(most, 1 - LEVELS) : 1;
    for (size_t tree = 0; tree < trees; tree++) {
        units[tree] = round_units(weights[tree] / out->unit);
    }
    /* From the lowest level up, so that carries have few planes to ripple through. */
    uint64_t total = 0;
    for (size_t level = 0; level < LEVELS; level++) {
        for (size_t tree = 0; tree < trees;) {
            leaf_terms group = {.level = (uint8_t)level};
            size_t count = 0;
            for (; tree < trees && count < LEAF_GROUP_TREES; tree++) {
                group.trees[count] = (uint16_t)tree;
                count += units[tree] >> level & 1;
            }
            if (count > 0) {
                total += count << level;
                group.bits = (uint8_t)(64 - __builtin_clzll(total));
                while (count < LEAF_GROUP_TREES) {
                    group.trees[count++] = (uint16_t)trees;
                }
                out->groups[out->group_count++] = group;
            }
        }
    }
}

status leaf_screens_plan(task *t, const leaf_scan *scan, leaf_screen **out) {
    size_t most_groups = MOST_TERMS * scan->trees / LEAF_GROUP_TREES + LEVELS;
    leaf_terms *groups = NULL;
    uint32_t *units = NULL;
    TRY(TASK_RESERVE(t, *out, scan->query_count));
    TRY(TASK_RESERVE(t, groups, scan->query_count * most_groups));
    TRY(TASK_RESERVE(t, units, scan->trees));
    for (size_t query = 0; query < scan->query_count; query++) {
        (*out)[query] = (leaf_screen){.groups = groups + query * most_groups};
        plan(scan->weights + query * scan->trees, scan->trees, units, &(*out)[query]);
    }
    return STATUS_OK;
}

/* Each of a sum's additions can round it up by one part in 2^24. */
size_t leaf_screen_least(const leaf_screen *screen, float score) {
    return (size_t)(score / screen->unit / (1 + LEAF_SCREEN_MOST_TREES * 0x1p-23));
}
