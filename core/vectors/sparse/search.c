/* Scores through the inverted index, a term at a time, in windows of rows whose sums stay in the
 * first-level cache. A score is summed in double precision by rising index, so it does not depend
 * on where the row lies. */
#include "core/base/bitmap.h"
#include "core/base/pool.h"
#include "core/vectors/ragged/hits.h"
#include "core/vectors/sparse/view.h"

enum { WINDOW_ROWS = 4096, WINDOW_WORDS = WINDOW_ROWS / 64 };

/* What one thread works in. The first two are zero between windows. */
typedef struct {
    double sums[WINDOW_ROWS];
    uint64_t touched[WINDOW_WORDS];
    posting_list *lists;
    double *weights;
    uint64_t *keys;
} scratch;

/* One query's way through the rows from `first_row` to `end_row`. */
typedef struct {
    scratch *room;
    size_t first_row, end_row;
    const uint64_t *mask;
    best_keys *best; /* it keeps the best rows, or else sets their `scores` */
    float *scores;
} scan;

static size_t open_lists(const posting_run *run, sparse_row query, scratch *room) {
    size_t count = 0;
    posting_run_find(run, query, room->lists);
    for (size_t i = 0; i < query.count; i++) {
        room->lists[count] = room->lists[i];
        room->weights[count] = query.values[i];
        count += room->lists[i].count > 0;
    }
    return count;
}

static posting_list add_postings(posting_list list, double weight, size_t end, scratch *room) {
    size_t i = 0;
    for (; i < list.count && list.rows[i] < end; i++) {
        size_t at = list.rows[i] % WINDOW_ROWS;
        room->sums[at] += weight * list.values[i];
        bitmap_set(room->touched, at);
    }
    return (posting_list){list.rows + i, list.values + i, list.count - i};
}

/* Sums the first window that any list reaches, drops the lists that end, and returns its start. */
static size_t sum_window(scratch *room, size_t *count) {
    size_t first = SIZE_MAX;
    for (size_t i = 0; i < *count; i++) {
        first = min_size(first, room->lists[i].rows[0]);
    }
    first -= first % WINDOW_ROWS;
    size_t left = 0;
    for (size_t i = 0; i < *count; i++) {
        room->lists[left] =
            add_postings(room->lists[i], room->weights[i], first + WINDOW_ROWS, room);
        room->weights[left] = room->weights[i];
        left += room->lists[left].count > 0;
    }
    *count = left;
    return first;
}

/* Returns the lowest score that is still wanted. */
static float take_score(const scan *s, size_t row, float score) {
    bool is_wanted = score != 0 && row >= s->first_row && row < s->end_row;
    if (is_wanted && s->scores) {
        s->scores[row - s->first_row] = score;
    } else if (is_wanted && (!s->mask || bitmap_get(s->mask, row))) {
        hits_offer(s->best, DENSE_PRODUCT, row, score);
    }
    return s->best ? hits_threshold(s->best) : -INFINITY;
}

static void empty_window(const scan *s, size_t first_row) {
    scratch *room = s->room;
    float threshold = s->best ? hits_threshold(s->best) : -INFINITY;
    for (size_t word = 0; word < WINDOW_WORDS; word++) {
        for (uint64_t bits = room->touched[word]; bits != 0; bits &= bits - 1) {
            size_t at = word * 64 + (size_t)__builtin_ctzll(bits);
            float score = dense_score_of_sum(DENSE_PRODUCT, room->sums[at]);
            room->sums[at] = 0;
            if (score >= threshold) {
                threshold = take_score(s, first_row + at, score);
            }
        }
    }
    memset(room->touched, 0, sizeof room->touched);
}

static void scan_runs(const task *t, const vector_view *view, span query, const scan *s) {
    const run_link *link = ((const sparse_view *)view)->newest;
    for (; link && !task_is_over(t); link = link->older) {
        if (link->first_row < s->end_row && link->first_row + link->run.row_count > s->first_row) {
            for (size_t count = open_lists(&link->run, sparse_row_of(query), s->room); count > 0;) {
                empty_window(s, link->first_row + sum_window(s->room, &count));
            }
        }
    }
}

typedef struct {
    const task *task;
    const vector_view *view;
    const top_query *queries;
    const score_request *request;
    size_t count, most_terms, most_hits;
    scratch *rooms;
} batch;

static void top_step(void *context, size_t index, size_t worker) {
    const batch *b = context;
    const top_query *query = &b->queries[index];
    scratch *room = &b->rooms[b->count > 1 ? worker : 0];
    best_keys best;
    best_start(&best, room->keys, query->limit);
    scan_runs(b->task, b->view, *(const span *)query->cells,
              &(scan){room, 0, b->view->rows, query->mask.bits, &best, NULL});
    hits_finish(&best, DENSE_PRODUCT, query->hits);
}

static void scores_step(void *context, size_t index, size_t worker) {
    const batch *b = context;
    const score_request *asked = b->request;
    scan s = {&b->rooms[b->count > 1 ? worker : 0], asked->first_row,
              asked->first_row + asked->row_count,
              .scores = asked->scores + index * asked->row_count};
    memset(s.scores, 0, asked->row_count * sizeof *s.scores);
    scan_runs(b->task, b->view, ((const span *)asked->queries)[index], &s);
}

static status run_batch(task *t, batch *b, parallel_step *step) {
    if (t->backend == BACKEND_GPU) {
        return fail(t, STATUS_INVALID, "backend: sparse vectors are searched only on the CPU");
    }
    size_t workers = b->count > 1 ? parallel_width(t) : 1;
    task_mark mark = task_take_mark(t);
    TRY(TASK_NEW(t, b->rooms, workers));
    for (scratch *room = b->rooms; room < b->rooms + workers; room++) {
        TRY(TASK_RESERVE(t, room->lists, b->most_terms));
        TRY(TASK_RESERVE(t, room->weights, b->most_terms));
        TRY(TASK_RESERVE(t, room->keys, b->most_hits));
    }
    parallel_for(t, b->count, step, b);
    task_rewind(t, mark);
    t->used_cpu = true;
    return task_check(t);
}

status sparse_top(task *t, const vector_view *view, const top_query *queries, size_t count) {
    batch b = {t, view, queries, .count = count};
    for (size_t i = 0; i < count; i++) {
        b.most_terms = max_size(b.most_terms, sparse_row_of(*(const span *)queries[i].cells).count);
        b.most_hits = max_size(b.most_hits, queries[i].limit);
    }
    return run_batch(t, &b, top_step);
}

status sparse_scores(task *t, const vector_view *view, const score_request *request) {
    batch b = {t, view, .request = request, .count = request->query_count};
    const span *queries = request->queries;
    for (size_t i = 0; i < b.count; i++) {
        b.most_terms = max_size(b.most_terms, sparse_row_of(queries[i]).count);
    }
    return run_batch(t, &b, scores_step);
}
