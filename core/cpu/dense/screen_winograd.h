/* A batch in AVX2 waits on the multiplier, so it first screens with half as many products. By
 * Winograd's identity ("A New Algorithm for Inner Product", 1968), for two dimensions
 *
 *     x1 q1 + x2 q2 = (x1 + q2 + k)(x2 + q1) - (x1 + k) x2 - (q2 + k) q1
 *
 * where the last terms belong to the row alone and to the query alone. The factors fit in bytes if
 * x is the top six bits of a row's code. Sums of 16 bits may wrap, since the true ones fit. A panel
 * in which a row survives is screened again with its whole codes. */
#pragma once

#include "core/cpu/dense/screen_loop.h"

enum {
    SIX_BIT_OFFSET = 32,
    /* k, which makes the first factor unsigned. */
    LIFT = SIX_BIT_OFFSET + MOST_QUERY_CODE,
    /* Six bits last in a 16-bit sum for four strips. */
    BLOCK_LINES = 4 * STRIP / OCTET,
    /* A second screening costs three first ones, so whole codes are faster beyond this share. */
    MOST_RESCREENED_SHARE = 6,
    /* Fewer do not repay the work on each panel: at 16 the two ways tie, on 384 dimensions. */
    LEAST_SIX_BIT_QUERIES = 16
};

_Static_assert(2 * (LIFT + SIX_BIT_OFFSET - 1 + MOST_QUERY_CODE) * LIFT <= INT16_MAX,
               "two products do not saturate");

/* Sums that keep this type stay in their registers; GCC copies those that are cast. */
typedef uint16_t shorts __attribute__((vector_size(32)));

/* Arrays in the room. The terms have an entry for each block of lines. */
typedef struct {
    size_t lines, blocks;
    __m256i (*factors)[2][VECTORS]; /* x1 + k and x2, for each line */
    __m256i (*row_terms)[VECTORS];  /* negated */
    int32_t *query_terms;           /* two 16-bit sums each */
    float residuals[PANEL_ROWS];
} six_bit_panel;

ALWAYS_INLINE void find_query_terms(const six_bit_panel *p, const int8_t *codes, int32_t *terms) {
    for (size_t block = 0, line = 0; block < p->blocks; block++) {
        __m128i sums = _mm_setzero_si128();
        for (; line < min_size((block + 1) * BLOCK_LINES, p->lines); line += STRIP / OCTET) {
            __m128i strip = _mm_loadu_si128((const __m128i *)(codes + line * OCTET));
            __m128i seconds = _mm_add_epi8(_mm_srli_epi64(strip, 32), _mm_set1_epi8(LIFT));
            sums = _mm_add_epi16(sums, _mm_maddubs_epi16(seconds, strip));
        }
        terms[block] = _mm_cvtsi128_si32(_mm_add_epi16(sums, _mm_srli_si128(sums, 8)));
    }
}

/* The two bits that are left out stand for 1.5, and so miss by as much at most. */
ALWAYS_INLINE void take_six_bits(const panel_run *run, size_t panel, six_bit_panel *p) {
    const dense_high_panel *high = high_panel(run, panel);
    const dense_low_panel *low = low_panel(run, panel);
    float most_missed = 1.51F * sqrtf((float)run->layout->size);
    for (size_t i = 0; i < PANEL_ROWS; i++) {
        p->residuals[i] = low->residual[i] + most_missed * high->scale[i];
    }
    for (size_t block = 0, line = 0; block < p->blocks; block++) {
        __m256i terms[VECTORS] = {0};
        for (size_t end = min_size(line + BLOCK_LINES, p->lines); line < end; line++) {
            UNROLLED for (size_t v = 0; v < VECTORS; v++) {
                words upper = load_words(high + 1, line, v);
                words lower = load_words(low + 1, line, v) >> 2;
                words first = (upper << 2 & 0x3c3c3c3cU) | (lower & 0x03030303U);
                words second = (upper >> 2 & 0x3c3c3c3cU) | (lower >> 4 & 0x03030303U);
                __m256i lifted = (__m256i)(first + (LIFT - SIX_BIT_OFFSET) * 0x01010101U);
                __m256i centred =
                    _mm256_sub_epi8((__m256i)second, _mm256_set1_epi8(SIX_BIT_OFFSET));
                p->factors[line][0][v] = lifted;
                p->factors[line][1][v] = centred;
                terms[v] = _mm256_sub_epi16(terms[v], _mm256_maddubs_epi16(lifted, centred));
            }
        }
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            p->row_terms[block][v] = terms[v];
        }
    }
}

ALWAYS_INLINE void add_line(const __m256i factors[2][VECTORS], const screening *queries,
                            size_t line, shorts partial[TOGETHER][VECTORS]) {
    UNROLLED for (size_t i = 0; i < TOGETHER; i++) {
        __m256i first = (__m256i)spread_quad(&queries[i], 2 * line);
        __m256i second = (__m256i)spread_quad(&queries[i], 2 * line + 1);
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            partial[i][v] += (shorts)_mm256_maddubs_epi16(_mm256_add_epi8(factors[0][v], second),
                                                          _mm256_add_epi8(factors[1][v], first));
            /* As in multiply_add(). */
            __asm__ volatile("" : "+x"(partial[i][v]));
        }
    }
}

/* The products of TOGETHER queries, from `first`, with the six bits. */
ALWAYS_INLINE void multiply_six_bits(const six_bit_panel *p, const screening *queries, size_t first,
                                     ints sums[TOGETHER][VECTORS]) {
    for (size_t block = 0, line = 0; block < p->blocks; block++) {
        shorts partial[TOGETHER][VECTORS];
        UNROLLED for (size_t i = 0; i < TOGETHER; i++) {
            __m256i term = _mm256_set1_epi32(p->query_terms[(first + i) * p->blocks + block]);
            UNROLLED for (size_t v = 0; v < VECTORS; v++) {
                partial[i][v] = (shorts)p->row_terms[block][v] - (shorts)term;
            }
        }
        for (size_t end = min_size(line + BLOCK_LINES, p->lines); line < end; line++) {
            add_line(p->factors[line], queries + first, line, partial);
        }
        UNROLLED for (size_t i = 0; i < TOGETHER; i++) {
            UNROLLED for (size_t v = 0; v < VECTORS; v++) {
                sums[i][v] += widen((ints)partial[i][v]);
            }
        }
    }
}

static void rescreen(const panel_run *run, size_t panel, screening *query) {
    const void *lines[DENSE_PLANES] = {high_panel(run, panel) + 1, low_panel(run, panel) + 1};
    ints halves[DENSE_PLANES][VECTORS] = {0};
    add_halves(lines, DENSE_PLANES, run->layout->lines, query, halves);
    ints sums[VECTORS];
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        sums[v] = halves[HIGH_PLANE][v] * HALF_BYTE_VALUES + halves[LOW_PLANE][v];
    }
    sift_panel(run, panel, (panel_products){sums, CODE_OFFSET, low_panel(run, panel)->residual},
               query);
}

/* Returns how many of the group needed the whole codes. */
ALWAYS_INLINE size_t screen_six_bit_group(const panel_run *run, size_t panel,
                                          const six_bit_panel *p, screening *queries,
                                          size_t first) {
    ints sums[TOGETHER][VECTORS] = {0};
    multiply_six_bits(p, queries, first, sums);
    size_t rescreened = 0;
    UNROLLED for (size_t i = 0; i < TOGETHER; i++) {
        screening *query = &queries[first + i];
        /* One and a half times the sum, or a little more. */
        int32_t low_bits = query->terms.code_sum * 3 / 2 + 1;
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            sums[i][v] = sums[i][v] * 4 + low_bits;
        }
        if (sift_panel(run, panel, (panel_products){sums[i], 0, p->residuals}, query)) {
            rescreen(run, panel, query);
            rescreened++;
        }
    }
    return rescreened;
}

/* Each group asks for its share of the next panel. */
ALWAYS_INLINE void fetch_share(const panel_run *run, size_t panel, size_t first, size_t bytes) {
    size_t end = min_size(first + bytes, run->layout->panel_bytes[HIGH_PLANE]);
    for (size_t at = first; at < end; at += PANEL_LINE_BYTES) {
        __builtin_prefetch((const char *)high_panel(run, panel) + at);
        __builtin_prefetch((const char *)low_panel(run, panel) + at);
    }
}

/* Returns how many panels it has screened: it stops where six bits rule out too little. */
static size_t screen_six_bits(const panel_run *run, screening *queries, size_t count, void *room) {
    size_t lines = run->layout->lines;
    six_bit_panel p = {lines, divide_up(lines, BLOCK_LINES), .factors = room};
    p.row_terms = (void *)(p.factors + lines);
    p.query_terms = (void *)(p.row_terms + p.blocks);
    for (size_t i = 0; i < count; i++) {
        find_query_terms(&p, queries[i].codes, p.query_terms + i * p.blocks);
    }
    size_t share =
        round_up(run->layout->panel_bytes[HIGH_PLANE] * TOGETHER / count + 1, PANEL_LINE_BYTES);
    size_t panel = 0;
    for (size_t rescreened = 0;
         panel < run->panel_count && rescreened * MOST_RESCREENED_SHARE <= (panel + 3) * count;
         panel++) {
        take_six_bits(run, panel, &p);
        for (size_t first = 0; first < count; first += TOGETHER) {
            fetch_share(run, panel + 1, first / TOGETHER * share, share);
            rescreened += screen_six_bit_group(run, panel, &p, queries, first);
        }
    }
    return panel;
}
