/* Bounds the weighted scores of a chunk, and scores the rows that may get in. A part of
 * loops_body.h. */
#pragma once

#include "core/cpu/leaf/weights_body.h"

/* How many trees ahead their planes are fetched: 2 to 8 are within 5% in a batch. */
enum { SCREEN_AHEAD = 4 };

/* Takes the trees in a screen's order. The planes of the next few have been found, and asked for.
 */
typedef struct {
    walk walk;
    const uint16_t *order;
    leaf_plane *matches; /* by tree */
    size_t taken;
    three_planes coming[SCREEN_AHEAD];
} matcher;

ALWAYS_INLINE void find_coming(matcher *m, size_t place) {
    if (place >= m->walk.trees) {
        return;
    }
    size_t tree = m->order[place];
    three_planes found = match_tree(m->walk, tree, (bit_vector *)&m->matches[tree]);
#pragma GCC unroll 4
    for (size_t at = 0; at < LEAF_PLANE_BYTES; at += CACHE_LINE) {
        __builtin_prefetch((const char *)found.a + at, 0, 2);
        __builtin_prefetch((const char *)found.b + at, 0, 2);
        __builtin_prefetch((const char *)found.c + at, 0, 2);
    }
    m->coming[place % SCREEN_AHEAD] = found;
}

ALWAYS_INLINE three_planes take_tree(matcher *m, bit_vector **matches) {
    three_planes found = m->coming[m->taken % SCREEN_AHEAD];
    *matches = (bit_vector *)&m->matches[m->order[m->taken]];
    find_coming(m, m->taken++ + SCREEN_AHEAD);
    return found;
}

/* Starts a bit as the sum of some planes. Their carries take their place, and are half as many. */
ALWAYS_INLINE void add_in_place(lowest_bit *bit, leaf_plane *planes, size_t count) {
    if (count % 2) {
        copy_plane(bit->sums, (bit_vector *)&planes[count - 1]);
    } else {
        clear_plane(bit->sums);
    }
    for (size_t i = 0; i < count / 2; i++) {
        add_pair(bit, (three_planes){.a = (bit_vector *)&planes[2 * i]},
                 (three_planes){.a = (bit_vector *)&planes[2 * i + 1]}, 1,
                 (bit_vector *)&planes[i]);
    }
}

/* Counts the next trees as it matches them, so that adding hides the wait for their planes. Returns
 * the plane after the counts. */
ALWAYS_INLINE leaf_plane *count_band(matcher *m, size_t size, leaf_plane *carries,
                                     leaf_plane *counts) {
    lowest_bit bit;
    bit_vector *kept[2];
    three_planes one = take_tree(m, &kept[0]);
#pragma GCC unroll 16
    for (size_t i = 0; i < PLANE_VECTORS; i++) {
        kept[0][i] = bit.sums[i] = one.a[i] & one.b[i] & one.c[i];
    }
    for (size_t pair = 0; pair < size / 2; pair++) {
        one = take_tree(m, &kept[0]);
        three_planes other = take_tree(m, &kept[1]);
#pragma GCC unroll 16
        for (size_t i = 0; i < PLANE_VECTORS; i++) {
            bit_vector carry = one.a[i] & one.b[i] & one.c[i];
            bit_vector rows = other.a[i] & other.b[i] & other.c[i];
            kept[0][i] = carry;
            kept[1][i] = rows;
            carry_save(&bit.sums[i], &carry, &rows);
            ((bit_vector *)&carries[pair])[i] = carry;
        }
    }
    copy_plane((bit_vector *)counts++, bit.sums);
    for (size_t waiting = size / 2; waiting > 0; waiting /= 2) {
        add_in_place(&bit, carries, waiting);
        copy_plane((bit_vector *)counts++, bit.sums);
    }
    return counts;
}

static inline void count_bands(const leaf_probe *p, const leaf_screen *screen, leaf_plane *matches,
                               leaf_plane *carries, leaf_plane *counts) {
    matcher m = {.walk = walk_of(p), .order = screen->order, .matches = matches};
    m.walk.fetching_end = 0;
    for (size_t place = 0; place < SCREEN_AHEAD; place++) {
        find_coming(&m, place);
    }
    for (size_t band = 0; band < screen->band_count; band++) {
        counts = count_band(&m, screen->band_sizes[band], carries, counts);
    }
    clear_plane((bit_vector *)counts);
}

/* Each bit of the bounds is the sum of its terms and of the carries from the bit below. */
static inline void add_terms(const leaf_screen *screen, const leaf_plane *counts,
                             leaf_plane *carries, leaf_plane *bounds) {
    size_t waiting = 0;
    for (size_t level = 0, i = 0; level < screen->bits; level++) {
        lowest_bit bit;
        add_in_place(&bit, carries, waiting);
        for (waiting /= 2; i < screen->term_ends[level]; i += 2) {
            three_planes one = {.a = (const bit_vector *)&counts[screen->terms[i]]};
            three_planes other = {.a = (const bit_vector *)&counts[screen->terms[i + 1]]};
            add_pair(&bit, one, other, 1, (bit_vector *)&carries[waiting++]);
        }
        copy_plane((bit_vector *)&bounds[level], bit.sums);
    }
}

/* Exactly, in the order of the trees. Most chunks have only a few such rows. */
static inline void score_rows(const leaf_probe *p, const leaf_plane *matches,
                              const leaf_plane *rows, float *scores) {
    size_t trees = p->scan->trees;
    const float *weights = p->scan->weights + p->query * trees;
    for (size_t row = bitmap_next(rows->words, LEAF_CHUNK_ROWS, 0); row < LEAF_CHUNK_ROWS;) {
        size_t chosen[SUM_VECTORS];
        size_t count = 0;
        for (size_t j = 0; j < SUM_VECTORS; j++) {
            bool is_left = row < LEAF_CHUNK_ROWS;
            chosen[j] = is_left ? row - row % CELL_LANES : chosen[0];
            *(score_vector *)(scores + chosen[j]) = (score_vector){0};
            row = is_left ? bitmap_next(rows->words, LEAF_CHUNK_ROWS, chosen[j] + CELL_LANES) : row;
            count += is_left;
        }
        if (count <= SUM_VECTORS / 2) {
            add_to_vectors(matches, trees, weights, chosen, SUM_VECTORS / 2, scores);
        } else {
            add_to_vectors(matches, trees, weights, chosen, SUM_VECTORS, scores);
        }
    }
}

static void screen_chunk(const leaf_probe *p, const leaf_screen *screen, size_t least,
                         leaf_plane *scratch, leaf_plane *rows, float *scores) {
    leaf_plane *counts = scratch + p->scan->trees;
    leaf_plane *carries = counts + screen->plane_count + 1;
    _Alignas(CACHE_LINE) leaf_plane bounds[LEAF_SCREEN_BITS];
    count_bands(p, screen, scratch, carries, counts);
    add_terms(screen, counts, carries, bounds);
    keep_counts_from(bounds, 1, screen->bits, least, rows);
    score_rows(p, scratch, rows, scores);
}
