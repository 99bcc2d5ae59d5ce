#include "core/index/ivf/tuning.h"

#include <math.h>

#include "core/vectors/dense/rows.h"

enum {
    NEIGHBOURS = 10,
    MOST_COPIES = 4096, /* a row with more tells nothing about its neighbours, and is left out */
    GENEROUS_RESCORE = 1024
};
static const double TARGET_RECALL = 0.97;
/* What the lists alone must reach, so that the codes may lose a little more. */
static const double TARGET_OF_LISTS = 0.982;

/* A row's own copies are found by any index, so they count neither for it nor against it. */
typedef struct {
    top_query query;   /* its limit takes in the copies */
    size_t neighbours; /* that are not copies */
    float last_score;  /* of those; any row as good is a right answer */
} trial;

typedef struct {
    const indexed_rows *rows;
    trial *trials;
    size_t count;
} trial_set;

static bool is_copy(const vector_view *view, const trial *asked, hit found) {
    return memcmp(dense_row(view, found.row), asked->query.cells, view->size * sizeof(float)) == 0;
}

/* True if the hits were enough to settle the trial. */
static bool read_truth(const vector_view *view, trial *asked) {
    size_t taken = 0;
    for (asked->neighbours = 0; taken < asked->query.limit && asked->neighbours < NEIGHBOURS;
         taken++) {
        asked->neighbours += !is_copy(view, asked, asked->query.hits[taken]);
        asked->last_score = asked->query.hits[taken].score;
    }
    asked->query.limit = taken;
    return asked->neighbours == NEIGHBOURS || taken == asked->query.mask.count;
}

static status find_truth(task *t, const row_mask *live, const uint32_t *rows, size_t count,
                         trial_set *set) {
    const vector_view *view = set->rows->view;
    top_query *open = NULL;
    TRY(TASK_NEW(t, set->trials, count));
    TRY(TASK_NEW(t, open, count));
    for (size_t i = 0; i < count; i++) {
        open[i] = (top_query){.cells = dense_row(view, rows[i]), .mask = *live};
    }
    for (size_t limit = 16; count > 0 && limit <= MOST_COPIES; limit *= 16) {
        for (size_t i = 0; i < count; i++) {
            open[i].limit = min_size(limit, live->count);
            TRY(TASK_RESERVE(t, open[i].hits, open[i].limit));
        }
        TRY(view->kind->top(t, view, open, count));
        size_t still_open = 0;
        for (size_t i = 0; i < count; i++) {
            trial asked = {.query = open[i]};
            if (!read_truth(view, &asked)) {
                open[still_open++] = open[i];
            } else if (asked.neighbours > 0) {
                set->trials[set->count++] = asked;
            }
        }
        count = still_open;
    }
    return STATUS_OK;
}

static double recall_of(const vector_view *view, const trial *asked) {
    size_t right = 0;
    for (const hit *found = asked->query.hits; found < asked->query.hits + asked->query.limit;
         found++) {
        bool as_good = distance_prefers_low(view->distance) ? found->score <= asked->last_score
                                                            : found->score >= asked->last_score;
        right += as_good && !is_copy(view, asked, *found);
    }
    return (double)min_size(right, asked->neighbours) / (double)asked->neighbours;
}

/* Sets facts->recall, and gives it less one standard error, so that few trials are not trusted. */
static status measure(task *t, const trial_set *set, index_facts *facts, double *assured) {
    task_mark mark = task_take_mark(t);
    list_search *searches = NULL;
    TRY(TASK_RESERVE(t, searches, set->count));
    for (size_t i = 0; i < set->count; i++) {
        const top_query *query = &set->trials[i].query;
        size_t candidates = query->limit + facts->rescore - NEIGHBOURS;
        searches[i] =
            (list_search){*query, facts->probes, min_size(candidates, query->mask.count), 0};
    }
    TRY(search_lists(t, set->rows, searches, set->count));
    task_rewind(t, mark);
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < set->count; i++) {
        double recall = recall_of(set->rows->view, &set->trials[i]);
        sum += recall;
        squares += recall * recall;
    }
    double trials = (double)set->count;
    facts->recall = sum / trials;
    *assured =
        facts->recall - sqrt(fmax(squares / trials - facts->recall * facts->recall, 0) / trials);
    return STATUS_OK;
}

/* The least value of one setting, to within an eighth, that reaches the target; else `most`. */
static status find_least(task *t, const trial_set *set, index_facts *facts, uint64_t *setting,
                         size_t most, double target) {
    size_t too_low = *setting - 1;
    size_t enough = 0;
    double recall = 0;
    while (enough == 0 || enough - too_low > enough / 8 + 1) {
        double assured = 0;
        TRY(measure(t, set, facts, &assured));
        if (assured >= target || *setting >= most) {
            enough = *setting;
            recall = facts->recall;
            too_low = assured >= target ? too_low : enough;
        } else {
            too_low = *setting;
        }
        *setting = enough ? (too_low + enough) / 2 : min_size(*setting * 2, most);
    }
    *setting = enough;
    facts->recall = recall;
    return STATUS_OK;
}

status tune_index(task *t, const indexed_rows *rows, const row_mask *live, const uint32_t *queries,
                  size_t count, index_facts *facts) {
    trial_set set = {.rows = rows};
    TRY(find_truth(t, live, queries, count, &set));
    if (set.count == 0) {
        /* Nothing to measure on, so promise nothing: probe everything. */
        facts->probes = facts->lists;
        facts->rescore = GENEROUS_RESCORE;
        facts->recall = NAN;
        return STATUS_OK;
    }
    bool flat = facts->type == INDEX_IVF_FLAT;
    facts->probes = 1;
    facts->rescore = flat ? NEIGHBOURS : GENEROUS_RESCORE;
    if (flat || facts->lists > 1) {
        TRY(find_least(t, &set, facts, &facts->probes, facts->lists,
                       flat ? TARGET_RECALL : TARGET_OF_LISTS));
    }
    if (flat) {
        return STATUS_OK;
    }
    facts->rescore = 2 * NEIGHBOURS;
    return find_least(t, &set, facts, &facts->rescore, live->count, TARGET_RECALL);
}
