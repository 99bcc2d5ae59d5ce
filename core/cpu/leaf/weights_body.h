/* Weighted sums and leaf sizes, from planes or from the tail. A part of loops_body.h. */
#pragma once

#include "core/base/bitmap.h"
#include "core/cpu/leaf/adders_body.h"

enum {
    /* Trees that are matched at a time. A chunk's next planes arrive while these are added. */
    CHUNK_TREES_AT_ONCE = 8,
    TAIL_TREES_AT_ONCE = 64,
    FETCHING_VISITORS = 12, /* so many of a tree's leaves have nearly all its planes */
    SUM_VECTORS = 8         /* of scores, that stay in registers while the trees pass */
};

/* For each of some consecutive trees, the rows that share the query's leaf. */
typedef struct {
    _Alignas(CACHE_LINE) leaf_plane rows[TAIL_TREES_AT_ONCE];
    size_t first, count;
} matches;

static inline walk walk_of(const leaf_probe *p) {
    const leaf_scan *scan = p->scan;
    const uint32_t *patterns = scan->patterns + scan->first_dictionaries[p->chunk];
    return (walk){p->blocks[p->chunk].data, patterns + p->query * scan->dictionary_count,
                  scan->trees, scan->trees - min_size(scan->trees, LEAF_FETCH_AHEAD_TREES)};
}

static inline void match_planes(const leaf_probe *p, size_t first, size_t count, leaf_plane *rows) {
    walk w = walk_of(p);
    for (size_t i = 0; i < count; i++) {
        bit_vector spare[PLANE_VECTORS];
        three_planes found = match_tree(w, first + i, spare);
#pragma GCC unroll 16
        for (size_t j = 0; j < PLANE_VECTORS; j++) {
            ((bit_vector *)&rows[i])[j] = found.a[j] & found.b[j] & found.c[j];
        }
    }
}

/* Each lane takes a tree, and gathers a bit from each of up to 32 rows. */
static inline void match_rows(const leaf_probe *p, size_t first_row, matches *m) {
    size_t trees = p->scan->trees;
    size_t rows = min_size(32, p->scan->tail_rows - first_row);
    const uint32_t *cells =
        (const uint32_t *)p->blocks[p->chunk].data + first_row * trees + m->first;
    const uint32_t *leaves = p->scan->leaves + p->query * trees + m->first;
    uint32_t found[TAIL_TREES_AT_ONCE] = {0};
    size_t whole = m->count / CELL_LANES * CELL_LANES;
    for (size_t row = 0; row < rows; row++, cells += trees) {
        for (size_t i = 0; i < whole; i += CELL_LANES) {
            cell_vector same =
                *(const cell_vector *)(leaves + i) == *(const cell_vector *)(cells + i);
            *(cell_vector *)(found + i) |= same & (int32_t)(1U << row);
        }
        for (size_t i = whole; i < m->count; i++) {
            found[i] |= (uint32_t)(leaves[i] == cells[i]) << row;
        }
    }
    for (size_t i = 0; i < m->count; i++) {
        m->rows[i].words[first_row / 64] |= (uint64_t)found[i] << (first_row % 64);
    }
}

/* Moves on to the next trees; false if there are none. */
static inline bool match_next(const leaf_probe *p, matches *m) {
    bool is_tail = p->chunk == p->scan->chunk_count;
    m->first += m->count;
    m->count =
        min_size(is_tail ? TAIL_TREES_AT_ONCE : CHUNK_TREES_AT_ONCE, p->scan->trees - m->first);
    if (is_tail) {
        memset(m->rows, 0, m->count * sizeof *m->rows);
        for (size_t row = 0; m->count > 0 && row < p->scan->tail_rows; row += 32) {
            match_rows(p, row, m);
        }
    } else {
        match_planes(p, m->first, m->count, m->rows);
    }
    return m->count > 0;
}

#define LANES_1(n)                                                                                 \
    {                                                                                              \
        -((n)&1), -((n) >> 1 & 1), -((n) >> 2 & 1), -((n) >> 3 & 1), -((n) >> 4 & 1),              \
            -((n) >> 5 & 1), -((n) >> 6 & 1), -((n) >> 7)                                          \
    }
#define LANES_4(n) LANES_1(n), LANES_1((n) + 1), LANES_1((n) + 2), LANES_1((n) + 3)
#define LANES_16(n) LANES_4(n), LANES_4((n) + 4), LANES_4((n) + 8), LANES_4((n) + 12)
#define LANES_64(n) LANES_16(n), LANES_16((n) + 16), LANES_16((n) + 32), LANES_16((n) + 48)

/* Adds the weight in the lanes of the plane's rows, from a multiple of CELL_LANES. Another row may
 * get a zero, which changes no sum. */
ALWAYS_INLINE score_vector add_in_lanes(score_vector sums, score_vector weight, const void *plane,
                                        size_t first_row) {
    const uint8_t *bytes = (const uint8_t *)plane + first_row / 8;
#if LEAF_VECTOR_BYTES <= 32
    static const _Alignas(CACHE_LINE)
        int32_t of_byte[256][8] = {LANES_64(0), LANES_64(64), LANES_64(128), LANES_64(192)};
    return sums + (score_vector)((cell_vector)weight &
                                 *(const cell_vector *)&of_byte[*bytes][first_row % 8]);
#else
    uint16_t lanes = 0;
    memcpy(&lanes, bytes, sizeof lanes);
    return (score_vector)_mm512_mask_add_ps((__m512)sums, lanes, (__m512)sums, (__m512)weight);
#endif
}

/* Adds to the vectors of scores at these rows. Their count is a constant, at most SUM_VECTORS. */
ALWAYS_INLINE void add_to_vectors(const void *planes, size_t trees, const float *weights,
                                  const size_t *rows, size_t count, float *scores) {
    score_vector sums[SUM_VECTORS];
#pragma GCC unroll 8
    for (size_t j = 0; j < count; j++) {
        sums[j] = *(score_vector *)(scores + rows[j]);
    }
    for (size_t i = 0; i < trees; i++) {
        score_vector weight = weights[i] - (score_vector){0};
#pragma GCC unroll 8
        for (size_t j = 0; j < count; j++) {
            sums[j] =
                add_in_lanes(sums[j], weight, (const char *)planes + i * LEAF_PLANE_BYTES, rows[j]);
        }
    }
#pragma GCC unroll 8
    for (size_t j = 0; j < count; j++) {
        *(score_vector *)(scores + rows[j]) = sums[j];
    }
}

static inline void add_weights(const matches *m, const float *weights, size_t rows, float *scores) {
    enum { N = CELL_LANES };
    static const size_t in_a_row[SUM_VECTORS] = {0, N, 2 * N, 3 * N, 4 * N, 5 * N, 6 * N, 7 * N};
    for (size_t row = 0; row < rows; row += SUM_VECTORS * CELL_LANES) {
        add_to_vectors((const char *)m->rows + row / 8, m->count, weights, in_a_row, SUM_VECTORS,
                       scores + row);
    }
}

/* Forests that draw their rows have small leaves, so it pays to visit only the matches. */
static inline void add_draws(const leaf_plane *rows, const uint8_t *draws, float weight,
                             float *scores) {
    for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
        for (uint64_t rest = rows->words[word]; rest != 0; rest &= rest - 1) {
            size_t row = word * 64 + (size_t)__builtin_ctzll(rest);
            scores[row] += weight * (float)draws[row];
        }
    }
}

static void weigh_chunk(const leaf_probe *p, float *scores) {
    const leaf_scan *scan = p->scan;
    const float *weights = scan->weights + p->query * scan->trees;
    size_t rows = p->chunk < scan->chunk_count ? LEAF_CHUNK_ROWS : scan->tail_rows;
    matches m;
    m.first = m.count = 0;
    while (match_next(p, &m)) {
        if (!scan->first_draws) {
            add_weights(&m, weights + m.first, rows, scores);
            continue;
        }
        for (size_t tree = m.first; tree < m.first + m.count; tree++) {
            add_draws(&m.rows[tree - m.first], probe_draws(p, p->chunk, tree), weights[tree],
                      scores);
        }
    }
}

/* The rows are live ones. Inlined, it would take their words from vector registers, slowly. */
__attribute__((noinline)) static size_t size_of_leaf(const leaf_probe *p, size_t tree,
                                                     const leaf_plane *rows) {
    size_t total = 0;
    if (!p->scan->first_draws) {
#pragma GCC unroll 32
        for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
            total += (size_t)__builtin_popcountll(rows->words[word]);
        }
        return total;
    }
    const uint8_t *draws = probe_draws(p, p->chunk, tree);
    for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
        for (uint64_t rest = rows->words[word]; rest != 0; rest &= rest - 1) {
            total += draws[word * 64 + (size_t)__builtin_ctzll(rest)];
        }
    }
    return total;
}

static void size_tail(const leaf_probe *p, const leaf_plane *live, uint64_t *sizes) {
    matches m;
    m.first = m.count = 0;
    while (match_next(p, &m)) {
        for (size_t i = 0; i < m.count; i++) {
            for (size_t j = 0; j < PLANE_VECTORS; j++) {
                ((bit_vector *)&m.rows[i])[j] &= ((const bit_vector *)live)[j];
            }
            sizes[m.first + i] += size_of_leaf(p, m.first + i, &m.rows[i]);
        }
    }
}

/* Tree by tree, so that the planes come from memory once for all the queries. */
static void size_chunk(const leaf_probe *p, const leaf_visitors *visitors, const leaf_plane *live,
                       uint64_t *sizes) {
    size_t stride = p->scan->dictionary_count;
    walk all = walk_of(p);
    for (size_t tree = 0; tree < all.trees; tree++) {
        size_t later = min_size(tree + LEAF_FETCH_AHEAD_TREES, all.trees - 1);
        for (size_t i = 0; i < visitors->counts[tree]; i++) {
            if (i < min_size(visitors->counts[later], FETCHING_VISITORS)) {
                fetch_own(all.chunk, later,
                          all.patterns + visitors->queries[later * visitors->room + i] * stride);
            }
            size_t query = visitors->queries[tree * visitors->room + i];
            bit_vector spare[PLANE_VECTORS];
            _Alignas(CACHE_LINE) leaf_plane rows;
            three_planes found = match_tree(
                (walk){all.chunk, all.patterns + query * stride, all.trees, 0}, tree, spare);
#pragma GCC unroll 16
            for (size_t j = 0; j < PLANE_VECTORS; j++) {
                ((bit_vector *)&rows)[j] =
                    found.a[j] & found.b[j] & found.c[j] & ((const bit_vector *)live)[j];
            }
            sizes[query * all.trees + tree] += size_of_leaf(p, tree, &rows);
        }
    }
}

static void sift(const float *scores, int32_t least, leaf_plane *rows) {
    cell_vector own_bit = {0};
    for (size_t lane = 0; lane < CELL_LANES; lane++) {
        own_bit[lane] = 1 << lane;
    }
    for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
        const cell_vector *bits = (const cell_vector *)(scores + word * 64);
        cell_vector any = {0};
#pragma GCC unroll 16
        for (size_t i = 0; i < 64 / CELL_LANES; i++) {
            any |= bits[i] > least - 1;
        }
        uint64_t kept = 0;
        for (size_t i = 0; any_lane(any) && i < 64 / CELL_LANES; i++) {
            cell_vector passing = (bits[i] > least - 1) & own_bit;
#pragma GCC unroll 16
            for (size_t lane = 0; lane < CELL_LANES; lane++) {
                kept |= (uint64_t)passing[lane] << (i * CELL_LANES);
            }
        }
        rows->words[word] &= kept;
    }
}
