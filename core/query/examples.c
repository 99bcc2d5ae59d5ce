/* Recommendation, discovery, context search and relevance feedback, by Qdrant's formulas. The
 * kernels score the examples against a tile of rows at a time, and only the best rows are kept. */
#include "core/base/clock.h"
#include "core/compute/compute.h"
#include "core/query/gather.h"
#include "core/query/operators.h"
#include "core/query/proximity.h"
#include "core/query/search.h"
#include "core/query/shortlist.h"
#include "core/segment/shards.h"

enum { SCORES_A_TILE = 1 << 20, NUMBERS_TO_GATHER = 1 << 20, RAGGED_ROWS_TO_GATHER = 64 };
/* Below this share of the rows, copying those that pass is cheaper than scoring the rest. */
enum { ROWS_FOR_EACH_GATHERED = 16 };

/* One row's column of a tile. */
typedef struct {
    const metric *metric;
    const float *scores;
    size_t stride;
} similarities;

static double to_example(similarities s, size_t example) {
    return similarity(s.metric, s.scores[example * s.stride]);
}

static double squash(double x) {
    return x / (1 + fabs(x));
}

static double squash_to_unit(double x) {
    return (squash(x) + 1) / 2;
}

static double weighted_sum(const examples_source *source, similarities s) {
    double sum = 0;
    for (size_t i = 0; i < source->vectors.rows; i++) {
        sum += source->weights[i] * to_example(s, i);
    }
    return sum;
}

/* From 0 to 1 if the nearest example is a positive, and from -1 to 0 if not. */
static double best_score(const examples_source *source, similarities s) {
    double best[2] = {-INFINITY, -INFINITY};
    for (size_t i = 0; i < source->vectors.rows; i++) {
        double next = to_example(s, i);
        double *side = &best[i >= source->positives];
        *side = next > *side ? next : *side;
    }
    return best[0] > best[1] ? squash_to_unit(best[0]) : -squash_to_unit(best[1]);
}

/* Each pair adds or takes a whole point, and nearness to the target settles the rest. */
static double discover(const examples_source *source, similarities s) {
    double score = squash_to_unit(to_example(s, 0));
    for (size_t i = 1; i < source->vectors.rows; i += 2) {
        double lead = to_example(s, i) - to_example(s, i + 1);
        score += (lead > 0) - (lead < 0);
    }
    return score;
}

/* Zero on the positive side of every pair. */
static double context(const examples_source *source, similarities s) {
    double score = 0;
    for (size_t i = 0; i < source->vectors.rows; i += 2) {
        double lead = to_example(s, i) - to_example(s, i + 1) - FLT_EPSILON;
        score += lead < 0 ? squash(lead) : 0;
    }
    return score;
}

static double (*const rules[])(const examples_source *,
                               similarities) = {[RULE_WEIGHTED_SUM] = weighted_sum,
                                                [RULE_BEST_SCORE] = best_score,
                                                [RULE_DISCOVER] = discover,
                                                [RULE_CONTEXT] = context};

typedef struct {
    const examples_source *source;
    const vector_field *field;
    const vector_view *view;
    row_mask mask;
    size_t tile_rows;
    float *tile;
    shortlist best;
} scoring;

static size_t next_row(const scoring *s, size_t from) {
    return mask_next(s->mask, s->view->rows, from);
}

static status score_tile(task *t, scoring *s, const vector_view *view, size_t first, size_t count) {
    const matrix *examples = &s->source->vectors;
    score_request request = {examples->data, examples->rows, first, count, s->tile};
    TRY(task_check(t));
    return examples->rows > 0 ? view->kind->scores(t, view, &request) : compute_nothing(t);
}

static void offer_row(scoring *s, size_t row, size_t column, size_t columns) {
    similarities own = {metric_of(s->field->spec.distance), s->tile + column, columns};
    hit next = {(uint32_t)row, finite_score(rules[s->source->rule](s->source, own))};
    const hit *bar = shortlist_bar(&s->best);
    if (!bar || next.score > bar->score) {
        shortlist_offer(&s->best, &next);
    }
}

static status score_in_place(task *t, scoring *s) {
    for (size_t row = next_row(s, 0); row < s->view->rows;) {
        size_t first = row;
        size_t count = min_size(s->tile_rows, s->view->rows - first);
        TRY(score_tile(t, s, s->view, first, count));
        for (; row < first + count; row = next_row(s, row + 1)) {
            offer_row(s, row, row - first, count);
        }
    }
    return STATUS_OK;
}

static status score_gathered(task *t, scoring *s) {
    const vector_spec *spec = &s->field->spec;
    size_t most =
        spec_is_ragged(spec) ? RAGGED_ROWS_TO_GATHER : divide_up(NUMBERS_TO_GATHER, spec->size);
    most = min_size(most, s->tile_rows);
    point_list some = {0};
    TRY(TASK_RESERVE(t, some.points, min_size(most, s->mask.count)));
    task_mark mark = task_take_mark(t);
    for (size_t row = next_row(s, 0); row < s->view->rows;) {
        size_t first = row;
        for (some.count = 0; some.count < most && row < s->view->rows; row = next_row(s, row + 1)) {
            some.points[some.count++].slot =
                snapshot_slot_of_row(s->field->snapshot, s->field, (uint32_t)row);
        }
        matrix vectors;
        const vector_view *table = NULL;
        TRY(gather_vectors(t, s->field->snapshot, s->field, some, &vectors));
        TRY(gather_table(t, s->field, &vectors, &table));
        TRY(score_tile(t, s, table, 0, some.count));
        for (size_t i = 0, own = first; i < some.count; i++, own = next_row(s, own + 1)) {
            offer_row(s, own, i, some.count);
        }
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

static status score_rows(task *t, scoring *s) {
    if (s->mask.count == 0) {
        return compute_nothing(t);
    }
    size_t examples = max_size(s->source->vectors.rows, 1);
    s->tile_rows = min_size(divide_up(SCORES_A_TILE, examples), s->view->rows);
    TRY(TASK_RESERVE(t, s->tile, s->tile_rows * examples));
    bool gathers =
        s->view == s->field->view && s->mask.count < s->view->rows / ROWS_FOR_EACH_GATHERED;
    return gathers ? score_gathered(t, s) : score_in_place(t, s);
}

status search_by_examples(task *t, const vector_field *field, const examples_source *source,
                          search_query *query) {
    scoring s = {source, field, .mask = query->mask,
                 .best = {sizeof(hit), query->limit, .compare = compare_hits}};
    TRY(proximity_view(t, field, source->params.proximity, &s.view));
    if (field->shards) {
        query->hit_count = min_size(query->limit, query->mask.count);
        TRY(TASK_RESERVE(t, query->hits, query->hit_count));
        return field->shards->top_by_examples(t, field, source, query);
    }
    void *hits = NULL;
    TRY(shortlist_start(t, &s.best));
    TRY(score_rows(t, &s));
    TRY(shortlist_finish(t, &s.best, &hits, &query->hit_count));
    query->hits = hits;
    return STATUS_OK;
}

status run_examples(task *t, query_context *run, const query_node *node, const ranking *inputs,
                    ranking *out) {
    (void)inputs;
    const vector_field *field = snapshot_field_at(run->snapshot, node->examples.field);
    search_query query = {.limit = node->limit};
    TRY(query_choice_rows(t, run, field, node->filter, node->excluded, &query.mask));
    TRY(query_hold(t, run, min_size(node->limit, query.mask.count)));
    double start = clock_seconds();
    TRY(search_by_examples(t, field, &node->examples, &query));
    t->engine_seconds += clock_seconds() - start;
    *out = (ranking){.list.count = query.hit_count, .is_scored = true};
    TRY(TASK_RESERVE(t, out->list.points, query.hit_count));
    for (size_t i = 0; i < query.hit_count; i++) {
        hit found = query.hits[i];
        out->list.points[i] =
            (scored_point){snapshot_slot_of_row(run->snapshot, field, found.row), found.score};
    }
    return STATUS_OK;
}
