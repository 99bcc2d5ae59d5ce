/* The two searches. Both filter before they select, and both are exact. */
#include "core/query/search.h"

#include <stdlib.h>

#include "core/base/clock.h"
#include "core/compute/compute.h"
#include "core/voicing/ease.h"
#include "core/voicing/placement.h"
#include "core/voicing/query.h"

typedef struct {
    voicing_hit *hits;
    size_t count, wanted;
} hit_list;

static status search_chord(task *t, const set_view *view, const voicing_query *query,
                           hit_list *list) {
    double start = clock_seconds();
    chord_match *matches = NULL;
    TRY(chord_matches(t, view, query, &query->chord, list->wanted, &matches, &list->count));
    TRY(TASK_RESERVE(t, list->hits, list->count));
    for (size_t i = 0; i < list->count; i++) {
        list->hits[i] =
            (voicing_hit){.slot = matches[i].slot, .score = ease_of_cost(matches[i].cost)};
    }
    t->engine_seconds += clock_seconds() - start;
    return compute_nothing(t);
}

static int compare_hits(const void *left, const void *right) {
    const voicing_hit *a = left;
    const voicing_hit *b = right;
    if (a->score != b->score) {
        return a->score > b->score ? -1 : 1;
    }
    return (a->slot > b->slot) - (a->slot < b->slot);
}

/* Without a chord to search for, a shape's root is that of its plainest name. */
static status is_placed(task *t, const set_view *view, const placement *place, uint32_t slot,
                        bool *out) {
    *out = true;
    if (placement_is_free(place)) {
        return STATUS_OK;
    }
    shape s;
    task_mark mark = task_take_mark(t);
    TRY(set_point_shape(t, view, slot, &s, out));
    task_rewind(t, mark);
    int root = NO_PITCH;
    if (*out && placement_needs_root(place)) {
        voicing v;
        voicing_study(place->board, &view->set->book, &s, &v);
        root = v.has_chord ? v.chord.root : NO_PITCH;
    }
    *out = *out && placement_admits(place, &s, root);
    return STATUS_OK;
}

static status rescore(task *t, const set_view *view, const shape *like, const placement *place,
                      const search_query *nearest, hit_list *list) {
    const voicing_set *set = view->set;
    TRY(TASK_RESERVE(t, list->hits, nearest->hit_count));
    awkwardness asked = awkwardness_of(set, like);
    list->count = 0;
    for (size_t i = 0; i < nearest->hit_count; i++) {
        hit near = nearest->hits[i];
        uint32_t slot = snapshot_slot_of_row(view->snapshot, view->field, near.row);
        point_id id = snapshot_point_id(view->snapshot, slot);
        bool is_generated = !id.is_uuid && id.low < set->count;
        bool passes = false;
        TRY(is_placed(t, view, place, slot, &passes));
        if (passes && (!is_generated || !shape_equals(&set->shapes[id.low], like))) {
            float penalty = is_generated ? likeness_penalty(asked, set->awkwardness[id.low]) : 0;
            list->hits[list->count++] = (voicing_hit){slot, near.score - penalty, near.score};
        }
    }
    qsort(list->hits, list->count, sizeof *list->hits, compare_hits);
    list->count = min_size(list->count, list->wanted);
    return STATUS_OK;
}

/* A penalty only lowers a score, so the answer is settled once the last of it beats the lowest
 * cosine fetched. */
static status search_like(task *t, const set_view *view, const voicing_query *query,
                          hit_list *list) {
    const filter *f = NULL;
    TRY(conditions_filter(t, &query->where, false, query->filter, &f));
    placement place;
    TRY(placement_of(t, &view->set->board, &query->where, NULL, &place));
    if (list->wanted == 0) {
        return compute_nothing(t);
    }
    const shape *like = &query->like;
    const vector_field *field = view->field;
    float *cells = NULL;
    TRY(TASK_RESERVE(t, cells, field->spec.size));
    embed_shape(&view->set->tables, &view->set->board, like, cells);
    matrix row = {.kind = NUMBERS_FLOAT, .rows = 1, .columns = field->spec.size, .data = cells};
    size_t bad_row = 0;
    TRY(dense_vectors.prepare(t, &field->spec, &row, &bad_row));

    search_query nearest = {.cells = cells};
    TRY(filter_rows(t, view->snapshot, field, f, &nearest.mask));
    for (size_t depth = 8 * (list->wanted + 16);; depth *= 8) {
        nearest.limit = depth;
        TRY(search_top(t, field, &(search_params){.exact = true}, &nearest, 1));
        TRY(rescore(t, view, like, &place, &nearest, list));
        if (nearest.hit_count < depth ||
            (list->count == list->wanted &&
             list->hits[list->count - 1].score > nearest.hits[depth - 1].score)) {
            return STATUS_OK;
        }
    }
}

status voicing_search(task *t, const set_view *view, const voicing_query *query, voicing_hit **hits,
                      size_t *count) {
    size_t points = snapshot_point_count(view->snapshot);
    hit_list list = {.wanted = min_size(query->offset, points) + min_size(query->limit, points)};
    TRY(query->by_chord ? search_chord(t, view, query, &list) : search_like(t, view, query, &list));
    *count = list.count - min_size(query->offset, list.count);
    *hits = *count > 0 ? list.hits + query->offset : NULL;
    return STATUS_OK;
}
