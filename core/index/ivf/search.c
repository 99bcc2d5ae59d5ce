/* Decides which queries the lists answer, and with how many probes and candidates.
 *
 * A filtered search must reach as far as an unfiltered one whose limit is the rank of its last hit
 * among all rows: its depth. That is the limit over the share that passes, unless the filter leaves
 * out the rows around the query. Those beyond may lie in any list, so a short unfiltered search,
 * the scout, looks for that case, which is then left to an exact scan. */
#include "core/index/ivf/search.h"

#include "core/base/bitmap.h"
#include "core/index/ivf/probing.h"
#include "core/index/tuning.h"

/* A scout is long enough to expect so many rows that pass, or half the limit. Under this share of
 * them comes by chance once in a hundred times at most. */
enum { SCOUT_EXPECTS = 12, SCOUTS_AT_ONCE = 256 };
static const double SCOUT_NEEDS = 0.4;

typedef struct {
    const index_cover *cover;
    const index_batch *batch;
    const index_model *model;
    row_mask live; /* of the covered rows */
    double points; /* that the efforts are right for */
} planner;

bool ivf_is_steered(const search_params *params) {
    return params->probes > 0;
}

static const index_model *model_of(const index_cover *cover) {
    return &((const ivf_index *)cover->index)->model;
}

static indexed_rows rows_of(const index_cover *cover) {
    return (indexed_rows){(const ivf_index *)cover->index, cover->contents, cover->field->view,
                          cover->rows};
}

void ivf_effort_range(const index_cover *cover, size_t limit, index_effort *least,
                      index_effort *most) {
    const index_model *model = model_of(cover);
    *least = (index_effort){1, 2 * limit};
    *most = (index_effort){model->facts.lists, model->shape.parts ? cover->field->live_rows : 0};
}

/* So few rows pass that reading them all is less than reading the lists. */
static bool is_cheaper_exact(const planner *p, const top_query *query, index_effort effort) {
    size_t lists = p->model->facts.lists;
    size_t passing = query->mask.count;
    size_t row_bytes = p->model->shape.size * sizeof(float);
    size_t listed_bytes = p->model->shape.parts
                              ? p->live.count * effort.breadth / lists * code_bytes(p->model->shape)
                              : passing * effort.breadth / lists * row_bytes;
    return passing * row_bytes <= listed_bytes + min_size(effort.rescore, passing) * row_bytes;
}

static index_effort effort_at(const planner *p, const top_query *query, double depth) {
    const search_params *params = p->batch->params;
    double limit = (double)query->limit;
    index_effort deep = tuning_effort(p->batch->tuning, depth);
    /* Of the rows that the codes confuse with the last hit, only those that pass compete. */
    double rivals = ((double)deep.rescore - depth) * (double)query->mask.count / p->points;
    double rescore = fmax((double)tuning_effort(p->batch->tuning, limit).rescore, limit + rivals);
    if (deep.breadth == 0) {
        rescore = fmax((double)p->model->facts.rescore, 10) * fmax(limit / 10, 1);
    }
    rescore = params->rescore ? (double)params->rescore : rescore;
    rescore = fmax(rescore, fmax((double)params->breadth, limit * params->oversampling));
    index_effort effort = {
        min_size(params->probes ? params->probes : deep.breadth, p->model->facts.lists),
        p->model->shape.parts ? (size_t)fmin(fmax(rescore, limit), UINT32_MAX) : query->limit};
    effort.breadth *= !is_cheaper_exact(p, query, effort);
    return effort;
}

static size_t count_passing(const top_query *scout, const row_mask *mask) {
    size_t passing = 0;
    for (size_t rank = 0; rank < scout->limit; rank++) {
        passing += bitmap_get(mask->bits, scout->hits[rank].row);
    }
    return passing;
}

static status scout(task *t, const planner *p, index_search *const *searches, size_t count) {
    list_search *scouts = NULL;
    top_query *asked = NULL;
    TRY(TASK_RESERVE(t, scouts, count));
    TRY(TASK_RESERVE(t, asked, count));
    for (size_t i = 0; i < count; i++) {
        const top_query *query = &searches[i]->asked;
        size_t expected = max_size(SCOUT_EXPECTS, query->limit / 2);
        size_t length = min_size(expected * p->live.count / query->mask.count, p->live.count);
        asked[i] = (top_query){query->cells, p->live, length, NULL};
        TRY(TASK_RESERVE(t, asked[i].hits, length));
        scouts[i] = (list_search){asked[i], searches[i]->effort.breadth / 4 + 1, length, 0};
    }
    indexed_rows rows = rows_of(p->cover);
    TRY(search_lists(t, &rows, scouts, count));
    for (size_t i = 0; i < count; i++) {
        const row_mask *mask = &searches[i]->asked.mask;
        double expected = (double)(asked[i].limit * mask->count) / (double)p->live.count;
        searches[i]->effort.breadth *=
            (double)count_passing(&asked[i], mask) >= SCOUT_NEEDS * expected;
    }
    return STATUS_OK;
}

status ivf_choose_efforts(task *t, const index_cover *cover, const index_batch *batch) {
    const vector_field *field = cover->field;
    planner p = {cover, batch, .model = model_of(cover)};
    TRY(snapshot_live_rows(t, field->snapshot, field, &p.live));
    p.live.count -= mask_count_from(&p.live, cover->rows, field->view->rows);
    p.points = (double)max_size(p.live.count, batch->tuning->tuned_points);
    index_search **open = NULL;
    size_t open_count = 0;
    TRY(TASK_RESERVE(t, open, batch->count));
    for (index_search *s = batch->searches; s < batch->searches + batch->count; s++) {
        size_t left_out = p.live.count - s->asked.mask.count;
        double depth = (double)s->asked.limit * p.points / (double)s->asked.mask.count;
        bool are_few = left_out <= s->asked.limit;
        s->effort = effort_at(&p, &s->asked, depth + (are_few ? (double)left_out : 0));
        if (s->effort.breadth > 0 && !are_few && !ivf_is_steered(batch->params)) {
            open[open_count++] = s;
        }
    }
    task_mark mark = task_take_mark(t);
    for (size_t first = 0; first < open_count; first += SCOUTS_AT_ONCE) {
        TRY(scout(t, &p, open + first, min_size(SCOUTS_AT_ONCE, open_count - first)));
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

status ivf_search(task *t, const index_cover *cover, index_search *searches, size_t count) {
    const index_model *model = model_of(cover);
    list_search *listed = NULL;
    size_t listed_count = 0;
    TRY(TASK_RESERVE(t, listed, count));
    for (index_search *s = searches; s < searches + count; s++) {
        size_t candidates = model->shape.parts ? s->effort.rescore + s->copies : 0;
        s->is_answered = s->effort.breadth > 0;
        if (s->is_answered) {
            listed[listed_count++] = (list_search){
                s->asked, min_size(s->effort.breadth, model->facts.lists),
                min_size(max_size(candidates, s->asked.limit), s->asked.mask.count), 0};
        }
    }
    indexed_rows rows = rows_of(cover);
    return search_lists(t, &rows, listed, listed_count);
}
