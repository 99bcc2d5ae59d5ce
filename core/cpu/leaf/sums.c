/* A step scores one query against one run of chunks, and then selects from or copies the scores. */
#include "core/cpu/leaf/sums.h"

#include <stdlib.h>

#include "core/base/bitmap.h"
#include "core/compute/operations/leaf_lists.h"
#include "core/cpu/dense/best.h"
#include "core/cpu/leaf/runs.h"

typedef struct {
    const task *task;
    const kernel_call *call;
    const leaf_scan *scan;
    const leaf_loops *loops;
    leaf_runs runs;
    float *by_worker; /* the scores of the longest run */
    best_keys *best;  /* for each query, if they select */
} summing;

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
    float *scores = w->by_worker + worker * w->runs.most_chunks * LEAF_CHUNK_ROWS;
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

/* The lower key has the higher score or, failing that, the lower row. */
static uint64_t key_of(float score, size_t row) {
    uint32_t bits = 0;
    memcpy(&bits, &score, sizeof bits);
    return (uint64_t)(INT32_MAX - bits) << 32 | row;
}

static int32_t bits_of_key(uint64_t key) {
    return INT32_MAX - (int32_t)(key >> 32);
}

static void offer_chunk(const summing *w, best_keys *best, size_t first_row, const float *scores,
                        leaf_plane *rows) {
    uint64_t worst = best_worst(best);
    if (worst != DENSE_NO_KEY) {
        /* Rows after the worst one's must do better than tie with it. */
        w->loops->sift(scores, bits_of_key(worst) + ((uint32_t)worst < first_row), rows);
    }
    uint64_t keys[LEAF_CHUNK_ROWS];
    size_t count = 0;
    for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
        for (uint64_t rest = rows->words[word]; rest != 0; rest &= rest - 1) {
            size_t row = word * 64 + (size_t)__builtin_ctzll(rest);
            keys[count++] = key_of(scores[row], first_row + row);
        }
    }
    if (count > 0) {
        best_offer(best, keys, count);
    }
}

/* Steps go through the queries first, so that those which follow each other share a chunk. */
static void select_step(void *context, size_t index, size_t worker) {
    const summing *w = context;
    size_t query = index % w->scan->query_count;
    leaf_run run = w->runs.runs[index / w->scan->query_count];
    size_t mask = w->call->leaf_top->wishes[query].mask_block;
    leaf_plane passing[LEAF_LISTS_MOST_CHUNKS];
    leaf_passing_rows(w->scan, mask ? w->call->blocks[mask].data : NULL, run.chunk, run.count,
                      passing);
    size_t rows = run.count * LEAF_CHUNK_ROWS;
    if (bitmap_next((const uint64_t *)passing, rows, 0) == rows || task_is_over(w->task)) {
        return;
    }
    const float *scores = score_run(w, run, query, worker);
    for (size_t i = 0; i < run.count; i++) {
        offer_chunk(w, &w->best[query], (run.chunk + i) * LEAF_CHUNK_ROWS,
                    scores + i * LEAF_CHUNK_ROWS, &passing[i]);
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
        uint32_t bits = (uint32_t)bits_of_key(best->keys[i]);
        float sum = 0;
        memcpy(&sum, &bits, sizeof sum);
        out[i] = (leaf_hit){(uint32_t)best->keys[i], w->scan->weights ? bits : (uint32_t)sum};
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

status leaf_top_by_sums(task *t, const kernel_call *call) {
    summing w = {.call = call, .scan = &call->leaf_top->scan};
    size_t queries = w.scan->query_count;
    uint64_t *keys = NULL;
    TRY(TASK_RESERVE(t, w.best, queries));
    TRY(TASK_RESERVE(t, keys, call->output_bytes / sizeof(leaf_hit)));
    for (size_t i = 0; i < queries; i++) {
        const leaf_wish *wish = &call->leaf_top->wishes[i];
        best_start(&w.best[i], keys + wish->first_hit, wish->limit);
    }
    TRY(sum_runs(t, &w, select_step));
    leaf_run_steps(t, w.scan, queries, queries, hits_step, &w);
    return STATUS_OK;
}

status leaf_scores_by_sums(task *t, const kernel_call *call) {
    return sum_runs(t, &(summing){.call = call, .scan = &call->leaf_scores->scan}, copy_step);
}
