/* A step scores one query against one run of chunks, and then selects from or copies the scores. */
#include "core/cpu/leaf/sums.h"

#include <stdlib.h>

#include "core/base/bitmap.h"
#include "core/compute/operations/leaf_lists.h"
#include "core/cpu/leaf/keys.h"
#include "core/cpu/leaf/runs.h"
#include "core/cpu/leaf/screen.h"

typedef struct {
    const task *task;
    const kernel_call *call;
    const leaf_scan *scan;
    const leaf_loops *loops;
    leaf_runs runs;
    float *by_worker;     /* the scores of the longest run */
    best_keys *best;      /* for each query, if they select */
    leaf_screen *screens; /* for each query, or NULL */
    leaf_plane *planes;   /* the screens' scratch, by worker */
} summing;

static float *scratch_of(const summing *w, size_t worker) {
    return w->by_worker + worker * w->runs.most_chunks * LEAF_CHUNK_ROWS;
}

static void count_chunk(const summing *w, const leaf_probe *p, float *scores) {
    const leaf_scan *scan = w->scan;
    _Alignas(64) leaf_plane planes[LEAF_MOST_COUNT_BITS];
    leaf_plane *counts = memset(planes, 0, scan->count_bits * sizeof *planes);
    leaf_pass pass = {
        .scan = scan, .count = 1, .stride = 1, .queries = &p->query, .counts = &counts};
    if (p->chunk < scan->chunk_count) {
        pass.patterns = scan->patterns + scan->first_dictionaries[p->chunk];
        w->loops->count_chunk(&pass, p->blocks[p->chunk].data);
    } else {
        for (size_t word = 0; word < bitmap_words(scan->tail_rows); word++) {
            w->loops->count_tail_word(&pass, p->blocks[p->chunk].data, word);
        }
    }
    w->loops->unslice(counts, 1, scan->count_bits, scores);
}

static const float *score_run(const summing *w, leaf_run run, size_t query, size_t worker) {
    leaf_probe p = {w->scan, w->call->blocks, query, run.chunk};
    float *scores = scratch_of(w, worker);
    memset(scores, 0, run.count * LEAF_CHUNK_ROWS * sizeof *scores);
    if (run.is_listed) {
        w->loops->weigh_lists(&p, scores);
    } else if (w->scan->weights) {
        w->loops->weigh_chunk(&p, scores);
    } else {
        count_chunk(w, &p, scores);
    }
    return scores;
}

/* Selects from one run of chunks for one query. */
typedef struct {
    const summing *summing;
    leaf_run run;
    size_t query, worker;
    best_keys *best;
    leaf_plane passing[LEAF_LISTS_MOST_CHUNKS];
} selection;

/* The lowest score with which a row of the run's i-th chunk can get in. Rows after the worst of
 * those kept must do better than tie with it. */
static uint32_t least_score(const selection *s, size_t i) {
    uint64_t worst = best_worst(s->best);
    size_t first_row = (s->run.chunk + i) * LEAF_CHUNK_ROWS;
    return worst == DENSE_NO_KEY ? 0 : leaf_key_score(worst) + ((uint32_t)worst < first_row);
}

/* Some rows of the run's i-th chunk. `score_of` takes a row of the run. */
ALWAYS_INLINE void offer_rows(const selection *s, size_t i, const leaf_plane *rows,
                              uint32_t (*score_of)(const void *, size_t), const void *scores) {
    uint64_t keys[LEAF_CHUNK_ROWS];
    size_t count = 0;
    for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
        for (uint64_t rest = rows->words[word]; rest != 0; rest &= rest - 1) {
            size_t row = i * LEAF_CHUNK_ROWS + word * 64 + (size_t)__builtin_ctzll(rest);
            keys[count++] = leaf_key(score_of(scores, row), s->run.chunk * LEAF_CHUNK_ROWS + row);
        }
    }
    if (count > 0) {
        best_offer(s->best, keys, count);
    }
}

static uint32_t bits_of_sum(const void *sums, size_t row) {
    uint32_t bits = 0;
    memcpy(&bits, (const float *)sums + row, sizeof bits);
    return bits;
}

static void select_by_sums(selection *s) {
    const float *sums = score_run(s->summing, s->run, s->query, s->worker);
    for (size_t i = 0; i < s->run.count; i++) {
        uint32_t least = least_score(s, i);
        if (least > 0) {
            s->summing->loops->sift(sums + i * LEAF_CHUNK_ROWS, (int32_t)least, &s->passing[i]);
        }
        offer_rows(s, i, &s->passing[i], bits_of_sum, sums);
    }
}

static void select_by_screen(selection *s) {
    const summing *w = s->summing;
    const leaf_screen *screen = &w->screens[s->query];
    leaf_probe p = {w->scan, w->call->blocks, s->query, s->run.chunk};
    float *sums = scratch_of(w, s->worker);
    uint32_t bits = least_score(s, 0);
    float least = 0;
    memcpy(&least, &bits, sizeof least);
    w->loops->screen_chunk(&p, screen, leaf_screen_least(screen, least),
                           w->planes + s->worker * leaf_screen_scratch_planes(w->scan->trees),
                           s->passing, sums);
    offer_rows(s, 0, s->passing, bits_of_sum, sums);
}

static uint32_t count_in_tally(const void *context, size_t row) {
    const leaf_tally *tally = context;
    bool has_high = bitmap_get((const uint64_t *)tally->has_high, row);
    return tally->low[row] + (has_high ? (uint32_t)tally->high[row] << 8 : 0);
}

/* A count that about twice the limit of the run's rows reach, going by its first chunk. */
static uint8_t guess_count(const selection *s, const leaf_tally *tally) {
    size_t wanted = divide_up(2 * s->best->limit, s->run.count);
    size_t count = UINT8_MAX;
    for (leaf_plane rows = {0}; count > 0; count = count * 3 / 4) {
        s->summing->loops->sift_bytes(tally->low, (uint8_t)count, &rows);
        if (bitmap_count(rows.words, LEAF_CHUNK_ROWS) >= wanted) {
            break;
        }
    }
    return (uint8_t)count;
}

/* Offers the passing rows that reach `count` and may get in, and takes them from the passing. */
static void offer_tally(selection *s, const leaf_tally *tally, uint8_t count) {
    for (size_t i = 0; i < s->run.count; i++) {
        leaf_plane rows = tally->has_high[i];
        size_t least = min_size(max_size(least_score(s, i), count), UINT8_MAX);
        s->summing->loops->sift_bytes(tally->low + i * LEAF_CHUNK_ROWS, (uint8_t)least, &rows);
        for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
            rows.words[word] &= s->passing[i].words[word];
            s->passing[i].words[word] ^= rows.words[word];
        }
        offer_rows(s, i, &rows, count_in_tally, tally);
    }
}

/* An empty heap takes in many rows only to drop them, unless the best are offered first. */
static void select_by_tally(selection *s) {
    const summing *w = s->summing;
    size_t rows = s->run.count * LEAF_CHUNK_ROWS;
    leaf_plane has_high[LEAF_LISTS_MOST_CHUNKS];
    uint8_t *scratch = memset(scratch_of(w, s->worker), 0, rows);
    leaf_tally tally = {scratch, (uint16_t *)(scratch + rows), memset(has_high, 0, rows / 8)};
    w->loops->tally_lists(&(leaf_probe){w->scan, w->call->blocks, s->query, s->run.chunk}, tally);
    uint8_t guess = least_score(s, 0) == 0 ? guess_count(s, &tally) : 0;
    offer_tally(s, &tally, guess);
    if (least_score(s, 0) < guess) {
        offer_tally(s, &tally, 0);
    }
}

static uint32_t whole_of_sum(const void *sums, size_t row) {
    return (uint32_t)((const float *)sums)[row];
}

static void select_by_counts(selection *s) {
    const float *counts = score_run(s->summing, s->run, s->query, s->worker);
    float least = (float)least_score(s, 0);
    s->summing->loops->sift(counts, (int32_t)bits_of_sum(&least, 0), s->passing);
    offer_rows(s, 0, s->passing, whole_of_sum, counts);
}

/* Steps go through the queries first, so that those which follow each other share a chunk. */
static void select_step(void *context, size_t index, size_t worker) {
    const summing *w = context;
    selection s;
    s.summing = w;
    s.run = w->runs.runs[index / w->scan->query_count];
    s.query = index % w->scan->query_count;
    s.worker = worker;
    s.best = &w->best[s.query];
    size_t mask = w->call->leaf_top->wishes[s.query].mask_block;
    leaf_passing_rows(w->scan, mask ? w->call->blocks[mask].data : NULL, s.run.chunk, s.run.count,
                      s.passing);
    size_t rows = s.run.count * LEAF_CHUNK_ROWS;
    if (bitmap_next((const uint64_t *)s.passing, rows, 0) == rows || task_is_over(w->task)) {
        return;
    }
    if (!w->scan->weights) {
        (s.run.is_listed ? select_by_tally : select_by_counts)(&s);
    } else if (w->screens && !s.run.is_listed && s.run.chunk < w->scan->chunk_count &&
               least_score(&s, 0) > 0) {
        select_by_screen(&s);
    } else {
        select_by_sums(&s);
    }
}

static int compare_keys(const void *a, const void *b) {
    uint64_t one = *(const uint64_t *)a;
    uint64_t other = *(const uint64_t *)b;
    return (one > other) - (one < other);
}

static void hits_step(void *context, size_t query, size_t worker) {
    (void)worker;
    const summing *w = context;
    const best_keys *best = &w->best[query];
    leaf_hit *out = (leaf_hit *)w->call->output + w->call->leaf_top->wishes[query].first_hit;
    qsort(best->keys, best->count, sizeof *best->keys, compare_keys);
    for (size_t i = 0; i < best->count; i++) {
        out[i] = (leaf_hit){(uint32_t)best->keys[i], leaf_key_score(best->keys[i])};
    }
}

static void copy_step(void *context, size_t index, size_t worker) {
    const summing *w = context;
    const leaf_scores_arguments *a = w->call->leaf_scores;
    size_t query = index % w->scan->query_count;
    leaf_run run = w->runs.runs[index / w->scan->query_count];
    if (task_is_over(w->task)) {
        return;
    }
    const float *scores = score_run(w, run, query, worker);
    size_t first = max_size(run.chunk * LEAF_CHUNK_ROWS, a->first_row);
    size_t end = min_size((run.chunk + run.count) * LEAF_CHUNK_ROWS, a->first_row + a->row_count);
    memcpy((float *)w->call->output + query * a->row_count + first - a->first_row,
           scores + (first - run.chunk * LEAF_CHUNK_ROWS), (end - first) * sizeof *scores);
}

static status sum_runs(task *t, summing *w, parallel_step *step) {
    size_t queries = w->scan->query_count;
    w->task = t;
    w->loops = leaf_loops_for(t->runtime->isa);
    TRY(leaf_runs_of(t, w->scan, &w->runs));
    TRY(TASK_RESERVE(t, w->by_worker, parallel_width(t) * w->runs.most_chunks * LEAF_CHUNK_ROWS));
    leaf_run_steps(t, w->scan, queries, queries * w->runs.count, step, w);
    return task_check(t);
}

static bool is_worth_screening(const leaf_scan *scan) {
    return scan->weights && !scan->first_draws && scan->trees <= LEAF_SCREEN_MOST_TREES &&
           leaf_chunks_in_planes(scan) > 1;
}

status leaf_top_by_sums(task *t, const kernel_call *call) {
    summing w = {.call = call, .scan = &call->leaf_top->scan};
    size_t queries = w.scan->query_count;
    TRY(leaf_keys_start(t, call->leaf_top->wishes, queries, &w.best));
    if (is_worth_screening(w.scan)) {
        TRY(leaf_screens_plan(t, w.scan, &w.screens));
        TRY(TASK_RESERVE(t, w.planes,
                         parallel_width(t) * leaf_screen_scratch_planes(w.scan->trees)));
    }
    TRY(sum_runs(t, &w, select_step));
    leaf_run_steps(t, w.scan, queries, queries, hits_step, &w);
    return STATUS_OK;
}

status leaf_scores_by_sums(task *t, const kernel_call *call) {
    return sum_runs(t, &(summing){.call = call, .scan = &call->leaf_scores->scan}, copy_step);
}
