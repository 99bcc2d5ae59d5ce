/* Exact top-k on the CPU. A tile of rows is screened against each query's worst hit so far, and
 * the few survivors are scored in full at once, which raises the bar for the next tile. */
#include "core/base/bitmap.h"
#include "core/base/pool.h"
#include "core/compute/crossovers/dense.h"
#include "core/cpu/cpu.h"
#include "core/cpu/dense_best.h"
#include "core/cpu/dense_screen.h"
#include "core/cpu/dense_sums.h"

enum {
    GROUP_QUERIES = 64,    /* their codes stay in the first-level cache */
    STEP_WORK = 16 << 20,  /* multiplications: well under a millisecond */
    MOST_STEP_ROWS = 8192, /* keeps threads close together, so that ties are settled early */
    TILES_BETWEEN_TRIALS = 32
};

typedef struct {
    float *blas_room;  /* NULL if the batch is too small for BLAS */
    size_t blas_tiles; /* to screen with BLAS before the codes get another trial */
} worker_state;

typedef struct {
    const task *t;
    const dense_top_arguments *top;
    const block *blocks;
    best_keys *best;
    worker_state *workers;
    size_t group_queries, groups, step_rows;
} search;

/* Rows of one chunk, from a multiple of 64. */
typedef struct {
    size_t first, rows;
    const float *cells;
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

/* The first tiles are short, since nothing can be screened until there are hits to beat. */
static tile tile_at(const search *s, size_t first, size_t end) {
    const dense_layout *layout = &s->top->layout;
    size_t chunk = first >> layout->chunk_shift;
    size_t within = first - (chunk << layout->chunk_shift);
    size_t rows = min_size(max_size(first, 64), TILE_ROWS);
    rows = min_size(rows, min_size(end - first, ((size_t)1 << layout->chunk_shift) - within));
    tile at = {first, rows, (const float *)s->blocks[chunk].data + within * layout->size, {0}};
    if (first < layout->coded_rows) {
        const char *panels = s->blocks[layout->chunk_count + chunk].data;
        at.run = (panel_run){panels + within / PANEL_ROWS * layout->panel_bytes, rows / PANEL_ROWS,
                             layout->panel_bytes, layout->quads};
    }
    return at;
}

static uint64_t passing_word(const search *s, const tile *at, size_t query, size_t word) {
    size_t mask = s->top->queries[query].mask_block;
    if (mask != DENSE_NO_MASK) {
        return ((const uint64_t *)s->blocks[mask].data)[at->first / 64 + word];
    }
    return UINT64_MAX >> (64 - min_size(at->rows - word * 64, 64));
}

static bool is_worth_screening(const search *s, const tile *at, size_t query) {
    if (at->run.panel_count == 0) {
        return false;
    }
    if (s->top->queries[query].mask_block == DENSE_NO_MASK) {
        return true;
    }
    size_t passing = 0;
    for (size_t word = 0; word < bitmap_words(at->rows); word++) {
        passing += (size_t)__builtin_popcountll(passing_word(s, at, query, word));
        if (passing * DENSE_SCREEN_GAIN > at->rows) {
            return true;
        }
    }
    return false;
}

/* Scores the survivors that the query's mask lets pass, and returns how many they were. */
static size_t score_survivors(const search *s, const tile *at, const screening *query) {
    const dense_layout *layout = &s->top->layout;
    const float *rows[TILE_ROWS];
    uint64_t keys[TILE_ROWS];
    size_t count = 0;
    for (size_t word = 0; word < bitmap_words(at->rows); word++) {
        uint64_t bits = query->survivors.words[word];
        for (bits = bits ? bits & passing_word(s, at, query->query, word) : 0; bits;
             bits &= bits - 1) {
            size_t row = word * 64 + (size_t)__builtin_ctzll(bits);
            rows[count] = at->cells + row * layout->size;
            keys[count++] = at->first + row;
        }
    }
    if (count == 0) {
        return 0;
    }
    double sums[TILE_ROWS];
    const float *cells = s->top->cells + query->query * layout->size;
    dense_sums(s->t->runtime->isa, &(dense_pairs){layout->euclid, layout->size, cells, rows, count},
               sums);
    best_keys *best = &s->best[query->query];
    uint64_t worst = best_worst(best);
    size_t better = 0;
    for (size_t i = 0; i < count; i++) {
        keys[better] =
            dense_key(layout->euclid, dense_score_of_sum(layout->euclid, sums[i]), keys[i]);
        better += keys[better] < worst;
    }
    if (better > 0) {
        best_offer(best, keys, better);
    }
    return count;
}

static void screen_and_score(const search *s, const tile *at, screening *queries, size_t count,
                             worker_state *worker) {
    instruction_set isa = s->t->runtime->isa;
    bool by_blas = worker->blas_room && count >= DENSE_BLAS_QUERIES &&
                   (isa == ISA_PORTABLE || worker->blas_tiles > 0);
    if (by_blas) {
        dense_screen_blas(s->top, &at->run, at->cells, queries, count, worker->blas_room);
    } else {
        screen_for(isa)(&at->run, queries, count);
    }
    size_t survivors = 0;
    size_t unavoidable = 0; /* in random order, the rows that do enter an answer */
    for (size_t i = 0; i < count; i++) {
        survivors += score_survivors(s, at, &queries[i]);
        unavoidable += s->best[queries[i].query].limit;
    }
    unavoidable = unavoidable * at->rows / (at->first + 1);
    if (by_blas) {
        worker->blas_tiles -= worker->blas_tiles > 0;
    } else if (survivors > 4 * unavoidable + count * at->rows / DENSE_BLAS_SURVIVOR_SHARE) {
        worker->blas_tiles = TILES_BETWEEN_TRIALS;
    }
}

static void search_tile(const search *s, const tile *at, size_t group, worker_state *worker) {
    const dense_top_arguments *top = s->top;
    screening queries[GROUP_QUERIES];
    size_t count = 0;
    size_t end = min_size((group + 1) * s->group_queries, top->query_count);
    for (size_t query = group * s->group_queries; query < end; query++) {
        screening *next = &queries[count];
        next->query = query;
        memset(&next->survivors, 0xff, sizeof next->survivors);
        uint64_t worst = best_worst(&s->best[query]);
        if (worst == DENSE_NO_KEY || !is_worth_screening(s, at, query)) {
            score_survivors(s, at, next);
            continue;
        }
        next->codes = top->codes + query * top->code_stride;
        next->terms = top->queries[query].terms;
        next->floor = dense_floor(top->layout.euclid, next->terms.offset, worst, at->first);
        count++;
    }
    if (count > 0) {
        screen_and_score(s, at, queries, count, worker);
    }
}

static void search_step(void *context, size_t index, size_t worker) {
    const search *s = context;
    size_t first = index / s->groups * s->step_rows;
    size_t end = min_size(first + s->step_rows, s->top->layout.rows);
    if (task_is_over(s->t)) {
        return;
    }
    while (first < end) {
        tile at = tile_at(s, first, end);
        search_tile(s, &at, index % s->groups, &s->workers[worker]);
        first += at.rows;
    }
}

/* A step is a group of queries against a run of rows. Returns how many there are. */
static size_t plan_steps(search *s) {
    const dense_layout *layout = &s->top->layout;
    size_t queries = s->top->query_count;
    s->group_queries = min_size(queries, GROUP_QUERIES);
    s->groups = divide_up(queries, s->group_queries);
    size_t row_work = s->group_queries * (layout->size + 16);
    size_t shared_rows =
        max_size(layout->rows / (4 * parallel_width(s->t)), DENSE_THREAD_WORK / row_work);
    size_t rows = min_size(shared_rows, min_size(STEP_WORK / row_work, MOST_STEP_ROWS));
    s->step_rows = round_up(rows + (rows == 0), TILE_ROWS);
    return s->groups * divide_up(layout->rows, s->step_rows);
}

status cpu_dense_top(task *t, const kernel_call *call) {
    const dense_top_arguments *top = call->dense_top;
    search s = {.t = t, .top = top, .blocks = call->blocks};
    size_t steps = plan_steps(&s);
    TRY(TASK_RESERVE(t, s.best, top->query_count));
    for (size_t i = 0; i < top->query_count; i++) {
        best_start(&s.best[i], top->keys + top->queries[i].first_key, top->queries[i].limit);
    }
    TRY(TASK_NEW(t, s.workers, parallel_width(t)));
    if (top->layout.coded_rows > 0 && s.group_queries >= DENSE_BLAS_QUERIES) {
        size_t room = dense_screen_blas_room(top->layout.size, s.group_queries);
        for (size_t i = 0; i < parallel_width(t); i++) {
            TRY(TASK_RESERVE(t, s.workers[i].blas_room, room));
        }
    }
    parallel_for(t, steps, search_step, &s);
    return task_check(t);
}
