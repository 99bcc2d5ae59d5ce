#include "core/index/trials.h"

#include <math.h>

#include "core/vectors/dense/rows.h"

/* A row with more copies tells nothing about its neighbours. */
enum { FIRST_COPIES = 6, MOST_COPIES = 4096 };
/* Scaled copies of a vector differ by about this share once they are normalised. */
static const double ROUNDING = 0x1p-21;

/* A row's own copies are found by any index, so they count neither for it nor against it. */
typedef struct trial {
    top_query query;   /* its limit takes in the copies */
    size_t neighbors;  /* that are not copies */
    double last_score; /* of those; any row as good is a right answer */
} trial;

static bool is_copy(const vector_view *view, const trial *asked, hit found) {
    datatype type = dense_view_of(view)->layout.datatype;
    const void *row = dense_row(view, found.row);
    const float *own = asked->query.cells;
    size_t at = 0;
    while (at < view->size &&
           fabsf(dense_cell(type, row, at) - own[at]) <= fabsf(own[at]) * (float)ROUNDING) {
        at++;
    }
    return at == view->size;
}

/* True if the hits were enough to settle the trial. */
static bool read_truth(const vector_view *view, size_t limit, trial *asked) {
    size_t taken = 0;
    for (; taken < asked->query.limit && asked->neighbors < limit; taken++) {
        asked->neighbors += !is_copy(view, asked, asked->query.hits[taken]);
        asked->last_score = asked->query.hits[taken].score;
    }
    asked->query.limit = taken;
    return asked->neighbors == limit || taken == asked->query.mask.count;
}

status trials_create(task *t, const index_cover *cover, const uint32_t *rows, size_t count,
                     size_t limit, trial_set *out) {
    const vector_view *view = cover->field->view;
    top_query *open = NULL;
    float *cells = NULL;
    row_mask live;
    *out = (trial_set){.cover = cover};
    TRY(snapshot_live_rows(t, cover->field->snapshot, cover->field, &live));
    TRY(TASK_NEW(t, out->trials, count));
    TRY(TASK_NEW(t, open, count));
    TRY(TASK_RESERVE(t, cells, count * view->size));
    for (size_t i = 0; i < count; i++) {
        open[i] = (top_query){.cells = dense_copy_row(view, rows[i], cells + i * view->size),
                              .mask = live};
    }
    for (size_t copies = FIRST_COPIES; count > 0 && copies <= MOST_COPIES; copies *= 26) {
        for (size_t i = 0; i < count; i++) {
            open[i].limit = min_size(limit + copies, live.count);
            TRY(TASK_RESERVE(t, open[i].hits, open[i].limit));
        }
        TRY(view->kind->top(t, view, open, count));
        size_t still_open = 0;
        for (size_t i = 0; i < count; i++) {
            trial asked = {.query = open[i]};
            if (!read_truth(view, limit, &asked)) {
                open[still_open++] = open[i];
            } else if (asked.neighbors > 0) {
                out->trials[out->count++] = asked;
            }
        }
        count = still_open;
    }
    return STATUS_OK;
}

static double recall_of(const vector_view *view, const trial *asked) {
    const metric *m = metric_of(view->distance);
    double tie = ROUNDING * (m->is_normalised ? 1 : fabs(asked->last_score));
    size_t right = 0;
    for (size_t rank = 0; rank < asked->query.limit; rank++) {
        hit found = asked->query.hits[rank];
        double behind = (found.score - asked->last_score) * (m->prefers_low ? 1 : -1);
        right +=
            (behind <= tie || found.score == asked->last_score) && !is_copy(view, asked, found);
    }
    return (double)min_size(right, asked->neighbors) / (double)asked->neighbors;
}

status trials_run(task *t, const trial_set *set, index_effort effort, recall_tally *out) {
    task_mark mark = task_take_mark(t);
    index_search *searches = NULL;
    TRY(TASK_RESERVE(t, searches, set->count));
    for (size_t i = 0; i < set->count; i++) {
        const trial *asked = &set->trials[i];
        searches[i] = (index_search){asked->query, effort, asked->query.limit - asked->neighbors,
                                     .is_answered = false};
    }
    TRY(set->cover->index->kind->search(t, set->cover, searches, set->count));
    /* What the index gives up on is scanned exactly, but that must not excuse its other answers. */
    *out = (recall_tally){0};
    for (size_t i = 0; i < set->count; i++) {
        if (searches[i].is_answered) {
            double recall = recall_of(set->cover->field->view, &set->trials[i]);
            *out =
                (recall_tally){out->count + 1, out->sum + recall, out->squares + recall * recall};
        }
    }
    if (out->count == 0) {
        *out = (recall_tally){(double)set->count, (double)set->count, (double)set->count};
    }
    task_rewind(t, mark);
    return STATUS_OK;
}
