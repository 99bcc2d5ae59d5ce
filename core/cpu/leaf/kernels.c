/* Leaf search on the CPU: count a tile of queries against every chunk, then select from the
 * bit-sliced counts, or spell them out. Scans with weights or lists are passed on to sums.c. */
#include "core/base/bitmap.h"
#include "core/base/pool.h"
#include "core/compute/crossovers.h"
#include "core/cpu/cpu.h"
#include "core/cpu/leaf/keys.h"
#include "core/cpu/leaf/runs.h"
#include "core/cpu/leaf/sums.h"

enum { TILE_BYTES = 32 << 20, TAIL_WORDS_A_STEP = 4 };

/* Stopping early needs a threshold, and keeping one costs time. It is kept only for limits up to
 * the first of these, and only from the counts above one in so many of the trees. */
enum { STOPS_UP_TO_LIMIT = 1024, STOPS_FROM_SHARE = 4 };

typedef struct {
    const task *task;
    const kernel_call *call;
    const leaf_scan *scan;
    const leaf_wish *wishes; /* NULL for scores */
    const leaf_loops *loops;
    size_t chunks;
    size_t stride; /* from one bit to the next: odd, so that bits do not share a set of the cache */
    size_t planes_a_query;
    size_t first, count;   /* the tile's queries */
    leaf_plane *counts;    /* queries x bits x stride */
    leaf_plane *by_worker; /* two planes a chunk, for selection */
    best_keys *best;       /* for each of the tile's queries, if they may stop early */
} tile;

static leaf_plane *counts_of(const tile *w, size_t in_tile, size_t chunk) {
    return w->counts + in_tile * w->planes_a_query + chunk;
}

static const uint64_t *mask_of(const tile *w, size_t query) {
    size_t index = w->wishes ? w->wishes[query].mask_block : 0;
    return index ? w->call->blocks[index].data : NULL;
}

static bool any_row_passes(const tile *w, size_t query, size_t first_row, size_t end_row) {
    const uint64_t *mask = mask_of(w, query);
    return !mask || bitmap_next(mask, end_row, first_row) < end_row;
}

static size_t tail_steps(const leaf_scan *scan) {
    return divide_up(bitmap_words(scan->tail_rows), TAIL_WORDS_A_STEP);
}

static uint32_t count_at(const tile *w, const leaf_plane *counts, size_t row) {
    uint32_t count = 0;
    for (size_t bit = 0; bit < w->scan->count_bits; bit++) {
        count |= (uint32_t)bitmap_get(counts[bit * w->stride].words, row) << bit;
    }
    return count;
}

/* A count that `limit` rows are known to reach, or zero. */
static uint32_t threshold_of(const tile *w, size_t query) {
    uint64_t worst = best_worst(&w->best[query - w->first]);
    return worst == DENSE_NO_KEY ? 0 : leaf_key_score(worst);
}

static void raise_threshold(const tile *w, const leaf_pass *pass, size_t i, size_t chunk) {
    size_t least = max_size(pass->thresholds[i], w->scan->trees / STOPS_FROM_SHARE) + 1;
    const uint64_t *rows = pass->hopeful[i].words;
    if (least > w->scan->trees ||
        !w->loops->keep_counts_from(pass->counts[i], w->stride, w->scan->count_bits, least,
                                    &pass->hopeful[i])) {
        return;
    }
    uint64_t keys[LEAF_CHUNK_ROWS];
    size_t count = 0;
    for (size_t row = 0; (row = bitmap_next(rows, LEAF_CHUNK_ROWS, row)) < LEAF_CHUNK_ROWS; row++) {
        keys[count++] = leaf_key(count_at(w, pass->counts[i], row), chunk * LEAF_CHUNK_ROWS + row);
    }
    best_offer(&w->best[pass->queries[i] - w->first], keys, count);
}

/* The counts of a chunk that stops early stay below the threshold, so selection passes them by. */
static void count_while_hopeful(const tile *w, leaf_pass pass, size_t chunk) {
    uint32_t thresholds[LEAF_QUERIES_A_PASS];
    _Alignas(64) leaf_plane hopeful[LEAF_QUERIES_A_PASS];
    for (size_t i = 0; i < pass.count; i++) {
        thresholds[i] = threshold_of(w, pass.queries[i]);
        leaf_passing_rows(w->scan, mask_of(w, pass.queries[i]), chunk, 1, &hopeful[i]);
    }
    pass.thresholds = thresholds;
    pass.hopeful = hopeful;
    w->loops->count_chunk(&pass, w->call->blocks[chunk].data);
    for (size_t i = 0; i < pass.count; i++) {
        raise_threshold(w, &pass, i, chunk);
    }
}

/* Counts that a mask hides are left as they were. */
static void count_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const tile *w = context;
    const leaf_scan *scan = w->scan;
    size_t passes = divide_up(w->count, LEAF_QUERIES_A_PASS);
    size_t part = index / passes;
    size_t chunk = min_size(part, scan->chunk_count);
    size_t first_word = (part - chunk) * TAIL_WORDS_A_STEP;
    size_t first_row = chunk * LEAF_CHUNK_ROWS + first_word * 64;
    size_t words = chunk < scan->chunk_count ? LEAF_PLANE_WORDS : TAIL_WORDS_A_STEP;
    size_t end_row = min_size(first_row + words * 64, leaf_scan_rows(scan));

    size_t queries[LEAF_QUERIES_A_PASS];
    leaf_plane *counts[LEAF_QUERIES_A_PASS];
    leaf_pass pass = {.scan = scan, .stride = w->stride, .queries = queries, .counts = counts};
    size_t end = (index % passes + 1) * w->count / passes;
    for (size_t i = index % passes * w->count / passes; i < end; i++) {
        if (any_row_passes(w, w->first + i, first_row, end_row)) {
            queries[pass.count] = w->first + i;
            counts[pass.count++] = counts_of(w, i, chunk);
        }
    }
    if (pass.count == 0 || task_is_over(w->task)) {
        return;
    }
    if (chunk < scan->chunk_count) {
        pass.patterns = scan->patterns + scan->first_dictionaries[chunk];
        if (w->best) {
            count_while_hopeful(w, pass, chunk);
        } else {
            w->loops->count_chunk(&pass, w->call->blocks[chunk].data);
        }
        return;
    }
    for (size_t word = 0; word < bitmap_words(end_row - first_row); word++) {
        w->loops->count_tail_word(&pass, w->call->blocks[chunk].data, first_word + word);
    }
}

static void keep_those_with(leaf_plane *restrict tied, const leaf_plane *restrict bit) {
    for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
        tied->words[word] &= bit->words[word];
    }
}

static void promote_those_with(leaf_plane *restrict tied, leaf_plane *restrict chosen,
                               const leaf_plane *restrict bit) {
    for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
        chosen->words[word] |= tied->words[word] & bit->words[word];
        tied->words[word] &= ~bit->words[word];
    }
}

/* A histogram of one bit at a time, from the highest, finds the last count that gets in, at a cost
 * that does not depend on the limit. Of the rows tied there, the first are taken. */
static void select_step(void *context, size_t index, size_t worker) {
    const tile *w = context;
    const leaf_wish *wish = &w->wishes[w->first + index];
    const leaf_plane *counts = counts_of(w, index, 0);
    leaf_plane *tied = w->by_worker + 2 * worker * w->chunks;
    leaf_plane *chosen = memset(tied + w->chunks, 0, w->chunks * sizeof *tied);
    leaf_passing_rows(w->scan, mask_of(w, w->first + index), 0, w->chunks, tied);
    size_t wanted = wish->limit;
    for (size_t bit = w->scan->count_bits; bit-- > 0;) {
        size_t higher = w->loops->count_common(tied, counts + bit * w->stride, w->chunks);
        for (size_t chunk = 0; chunk < w->chunks && higher > 0; chunk++) {
            if (higher >= wanted) {
                keep_those_with(&tied[chunk], &counts[bit * w->stride + chunk]);
            } else {
                promote_those_with(&tied[chunk], &chosen[chunk], &counts[bit * w->stride + chunk]);
            }
        }
        wanted -= higher < wanted ? higher : 0;
    }
    leaf_hit *out = (leaf_hit *)w->call->output + wish->first_hit;
    for (size_t chunk = 0; chunk < w->chunks; chunk++) {
        for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
            uint64_t rows = chosen[chunk].words[word];
            for (uint64_t ties = tied[chunk].words[word]; ties && wanted; ties &= ties - 1) {
                rows |= ties & -ties;
                wanted--;
            }
            for (; rows != 0; rows &= rows - 1) {
                size_t row = word * 64 + __builtin_ctzll(rows);
                *out++ = (leaf_hit){(uint32_t)(chunk * LEAF_CHUNK_ROWS + row),
                                    count_at(w, counts + chunk, row)};
            }
        }
    }
}

static void unslice_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const tile *w = context;
    const leaf_scores_arguments *a = w->call->leaf_scores;
    float *out = (float *)w->call->output + (w->first + index) * a->row_count;
    for (size_t chunk = 0; chunk < w->chunks; chunk++) {
        float scores[LEAF_CHUNK_ROWS];
        w->loops->unslice(counts_of(w, index, chunk), w->stride, w->scan->count_bits, scores);
        size_t first = max_size(chunk * LEAF_CHUNK_ROWS, a->first_row);
        size_t end = min_size((chunk + 1) * LEAF_CHUNK_ROWS, a->first_row + a->row_count);
        memcpy(out + first - a->first_row, scores + first % LEAF_CHUNK_ROWS,
               (end - first) * sizeof *out);
    }
}

static void run_steps(tile *w, size_t count, parallel_step *step) {
    leaf_run_steps(w->task, w->scan, w->count, count, step, w);
}

static status start_thresholds(task *t, tile *w) {
    w->best = NULL;
    if (!w->wishes || w->scan->chunk_count < 2) {
        return STATUS_OK;
    }
    for (size_t i = 0; i < w->count; i++) {
        if (w->wishes[w->first + i].limit > STOPS_UP_TO_LIMIT) {
            return STATUS_OK;
        }
    }
    return leaf_keys_start(t, w->wishes + w->first, w->count, &w->best);
}

static status count_then(task *t, tile *w, parallel_step *finish_query) {
    const leaf_scan *scan = w->scan;
    w->task = t;
    w->loops = leaf_loops_for(t->runtime->isa);
    w->chunks = leaf_scan_chunks(scan);
    w->stride = w->chunks | 1;
    w->planes_a_query = max_size(scan->count_bits, LEAF_LEAST_COUNT_PLANES) * w->stride;
    size_t most = divide_up(TILE_BYTES, w->planes_a_query * sizeof(leaf_plane));
    most = divide_up(scan->query_count, divide_up(scan->query_count, most));
    TRY(TASK_RESERVE(t, w->counts, most * w->planes_a_query));
    TRY(TASK_RESERVE(t, w->by_worker, w->wishes ? 2 * w->chunks * parallel_width(t) : 0));
    for (w->first = 0; w->first < scan->query_count; w->first += most) {
        w->count = min_size(most, scan->query_count - w->first);
        size_t passes = divide_up(w->count, LEAF_QUERIES_A_PASS);
        TRY(start_thresholds(t, w));
        run_steps(w, (scan->chunk_count + tail_steps(scan)) * passes, count_step);
        TRY(task_check(t));
        run_steps(w, w->count, finish_query);
    }
    return STATUS_OK;
}

static bool is_bit_sliced(const leaf_scan *scan) {
    return !scan->weights && !scan->lists;
}

status cpu_leaf_top(task *t, const kernel_call *call) {
    tile w = {.call = call, .scan = &call->leaf_top->scan, .wishes = call->leaf_top->wishes};
    return is_bit_sliced(w.scan) ? count_then(t, &w, select_step) : leaf_top_by_sums(t, call);
}

status cpu_leaf_scores(task *t, const kernel_call *call) {
    tile w = {.call = call, .scan = &call->leaf_scores->scan};
    return is_bit_sliced(w.scan) ? count_then(t, &w, unslice_step) : leaf_scores_by_sums(t, call);
}
