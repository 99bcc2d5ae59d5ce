/* Screens a tile against each query's worst hit so far. Survivors that look like hits are scored at
 * once, which raises the floor for the next tile; the rest wait for the last floor. */
#include "core/cpu/dense/tile.h"

#include "core/base/bitmap.h"
#include "core/compute/crossovers.h"
#include "core/cpu/dense/sums.h"

enum { TILES_BETWEEN_TRIALS = 32 };

typedef struct {
    size_t first, rows;
    panel_run run;
} tile;

static screen_function *screen_for(instruction_set isa) {
    static screen_function *const screens[ISA_COUNT] = {
        [ISA_PORTABLE] = dense_screen_portable,
#if defined(__x86_64__)
        [ISA_AVX2] = dense_screen_avx2,
        [ISA_AVX512] = dense_screen_avx512,
#elif defined(__aarch64__)
        [ISA_NEON] = dense_screen_neon,
#endif
    };
    return screens[isa];
}

static void verify(const dense_search *s, size_t row, const void *bytes, size_t size) {
    dense_verifier *verifier = s->top->verifier;
    if (verifier) {
        verifier->verify(verifier, row >> s->top->layout.chunk_shift, bytes, size);
    }
}

/* The rows are in one chunk. */
static const void *cells_of(const dense_search *s, size_t first, size_t rows) {
    const dense_layout *layout = &s->top->layout;
    size_t row_bytes = dense_row_bytes(layout->datatype, layout->size);
    const void *chunk = s->blocks[first >> layout->chunk_shift].data;
    const void *cells = dense_row_in(chunk, layout->chunk_shift, row_bytes, first);
    verify(s, first, cells, rows * row_bytes);
    return cells;
}

static tile tile_at(const dense_search *s, size_t first, size_t rows) {
    const dense_layout *layout = &s->top->layout;
    if (first >= layout->coded_rows) {
        return (tile){first, rows, {0}};
    }
    size_t chunk = first >> layout->chunk_shift;
    panel_run run = {layout, .panel_count = rows / PANEL_ROWS};
    for (dense_plane p = 0; p < DENSE_PLANES; p++) {
        const char *plane = s->blocks[(1 + p) * layout->chunk_count + chunk].data;
        run.planes[p] =
            plane + dense_plane_bytes(layout, p, first - (chunk << layout->chunk_shift));
    }
    return (tile){first, rows, run};
}

/* The rows that pass the query's mask are its survivors, until a screen has run. */
static void mark_passing(const dense_search *s, const tile *at, screening *query) {
    size_t mask = s->top->queries[query->query].mask_block;
    for (size_t word = 0; word < bitmap_words(at->rows); word++) {
        query->survivors.words[word] =
            mask != DENSE_NO_MASK ? ((const uint64_t *)s->blocks[mask].data)[at->first / 64 + word]
                                  : UINT64_MAX >> (64 - min_size(at->rows - word * 64, 64));
    }
}

static bool is_worth_screening(const dense_search *s, const tile *at, const screening *query) {
    if (at->run.panel_count == 0) {
        return false;
    }
    if (s->top->queries[query->query].mask_block == DENSE_NO_MASK) {
        return true;
    }
    size_t gain = s->top->query_count < 4 ? DENSE_SCREEN_GAIN : DENSE_BATCH_SCREEN_GAIN;
    return bitmap_count(query->survivors.words, at->rows) * gain > at->rows;
}

static size_t list_survivors(const tile *at, const screening *query, uint32_t *rows) {
    size_t count = 0;
    for (size_t word = 0; word < bitmap_words(at->rows); word++) {
        for (uint64_t bits = query->survivors.words[word]; bits; bits &= bits - 1) {
            rows[count++] = (uint32_t)(at->first + word * 64 + (size_t)__builtin_ctzll(bits));
        }
    }
    return count;
}

size_t dense_offer_rows(const dense_search *s, size_t query, const uint32_t *rows, size_t count) {
    if (count == 0) {
        return 0;
    }
    dense_formula formula = s->top->layout.formula;
    size_t size = s->top->layout.size;
    const void *cells[TILE_ROWS];
    for (size_t i = 0; i < count; i++) {
        cells[i] = cells_of(s, rows[i], 1);
    }
    double sums[TILE_ROWS];
    dense_sums(s->t->runtime->isa,
               &(dense_pairs){formula, size, s->top->cells + query * size, cells, count,
                              s->top->layout.datatype},
               sums);
    best_keys *best = &s->progress[query].best;
    uint64_t worst = best_worst(best);
    uint64_t keys[TILE_ROWS];
    size_t better = 0;
    for (size_t i = 0; i < count; i++) {
        keys[better] = dense_key(formula, dense_score_of_sum(formula, sums[i]), rows[i]);
        better += keys[better] < worst;
    }
    if (better > 0) {
        best_offer(best, keys, better);
    }
    return better;
}

/* Whether the row reaches the floor only through the bound's allowance for error. */
static bool is_doubtful(const tile *at, const screening *query, size_t offset) {
    if (offset / PANEL_ROWS >= at->run.panel_count) {
        return false;
    }
    float residual = low_panel(&at->run, offset / PANEL_ROWS)->residual[offset % PANEL_ROWS];
    float length = high_panel(&at->run, offset / PANEL_ROWS)->length[offset % PANEL_ROWS];
    float allowance = query->terms.length * residual + query->terms.residual * length;
    return query->ceilings[offset] - allowance < query->floor;
}

/* Takes the doubtful rows out of the list, while there is room, and returns how many are left. */
static size_t put_off_doubtful(const dense_search *s, const tile *at, const screening *query,
                               uint32_t *rows, size_t count) {
    doubtful_row doubtful[TILE_ROWS];
    size_t doubts = 0;
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        size_t offset = rows[i] - at->first;
        if (is_doubtful(at, query, offset)) {
            doubtful[doubts++] = (doubtful_row){query->ceilings[offset], rows[i]};
        } else {
            rows[left++] = rows[i];
        }
    }
    query_progress *progress = &s->progress[query->query];
    size_t place = doubts > 0 ? atomic_fetch_add(&progress->doubtful_offered, doubts) : 0;
    for (size_t i = 0; i < doubts; i++) {
        if (place + i < progress->doubtful_room) {
            progress->doubtful[place + i] = doubtful[i];
        } else {
            rows[left++] = doubtful[i].row;
        }
    }
    return left;
}

static void screen_and_score(const dense_search *s, const tile *at, screening *queries,
                             size_t count, worker_state *worker) {
    instruction_set isa = s->t->runtime->isa;
    bool by_blas = worker->blas_room && count >= DENSE_BLAS_QUERIES &&
                   (isa == ISA_PORTABLE || worker->blas_tiles > 0);
    for (dense_plane p = 0; p < DENSE_PLANES; p++) {
        verify(s, at->first, at->run.planes[p],
               at->run.panel_count * s->top->layout.panel_bytes[p]);
    }
    if (by_blas) {
        dense_screen_blas(s->top, &at->run, cells_of(s, at->first, at->rows), queries, count,
                          worker->blas_room);
    } else {
        screen_for(isa)(&at->run, queries, count, worker->screen_room);
    }
    size_t scored = 0;
    size_t better = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t rows[TILE_ROWS];
        size_t survivors = list_survivors(at, &queries[i], rows);
        if (!by_blas && survivors > 0) {
            survivors = put_off_doubtful(s, at, &queries[i], rows, survivors);
        }
        scored += survivors;
        better += dense_offer_rows(s, queries[i].query, rows, survivors);
    }
    if (by_blas) {
        worker->blas_tiles -= worker->blas_tiles > 0;
    } else if (scored > 4 * better + count * at->rows / DENSE_BLAS_SURVIVOR_SHARE) {
        worker->blas_tiles = TILES_BETWEEN_TRIALS;
    }
}

void dense_search_tile(const dense_search *s, tile_bounds bounds, worker_state *worker) {
    const dense_top_arguments *top = s->top;
    tile at = tile_at(s, bounds.first_row, bounds.rows);
    screening queries[GROUP_QUERIES];
    size_t count = 0;
    for (size_t query = bounds.first_query; query < bounds.first_query + bounds.queries; query++) {
        screening *next = &queries[count];
        next->query = query;
        mark_passing(s, &at, next);
        uint64_t worst = best_worst(&s->progress[query].best);
        if (worst == DENSE_NO_KEY || !is_worth_screening(s, &at, next)) {
            uint32_t rows[TILE_ROWS];
            dense_offer_rows(s, query, rows, list_survivors(&at, next, rows));
            continue;
        }
        next->codes = top->codes + query * top->code_stride;
        next->terms = top->queries[query].terms;
        next->floor = dense_floor(top->layout.formula, next->terms.offset, worst, at.first);
        next->ceilings = worker->ceilings + count * TILE_ROWS;
        count++;
    }
    if (count > 0) {
        screen_and_score(s, &at, queries, count, worker);
    }
}
