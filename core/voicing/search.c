/* The two searches. Both filter before they select, and both are exact. */
#include "core/query/search.h"

#include <stdlib.h>

#include "core/base/clock.h"
#include "core/compute/compute.h"
#include "core/voicing/ease.h"
#include "core/voicing/query.h"

/* A min-heap of cost << 32 | id. A chord has thousands of matches, and few are ever looked at. */
typedef struct {
    uint64_t *keys;
    size_t count;
} match_heap;

static void sift_down(match_heap *heap, size_t at) {
    uint64_t key = heap->keys[at];
    for (size_t child = 2 * at + 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && heap->keys[child + 1] < heap->keys[child];
        if (key <= heap->keys[child]) {
            break;
        }
        heap->keys[at] = heap->keys[child];
    }
    heap->keys[at] = key;
}

static uint64_t take_cheapest(match_heap *heap) {
    uint64_t cheapest = heap->keys[0];
    heap->keys[0] = heap->keys[--heap->count];
    sift_down(heap, 0);
    return cheapest;
}

static void add_matches(const voicing_set *set, const chord *c, pitch_set pitches,
                        match_heap *heap) {
    bool bass_matters = set->book.bass_matters;
    int omissions = omission_cost(c, pitches, bass_matters);
    for (uint32_t i = set->starts[pitches]; i < set->starts[pitches + 1]; i++) {
        set_entry e = set->entries[i];
        if (c->bass == NO_PITCH || c->bass == (int)e.bass) {
            int cost = (int)e.cost + omissions + layout_cost(c, e.bass, e.doubled, bass_matters);
            heap->keys[heap->count++] = (uint64_t)cost << 32 | e.id;
        }
    }
}

static status gather_matches(task *t, const voicing_set *set, const chord *c, match_heap *heap) {
    chord_rule rule = chord_rule_of(c, set->board.strings);
    pitch_set fitting[PITCH_SETS];
    size_t fitting_count = 0;
    size_t room = 0;
    for (pitch_set subset = rule.allowed; subset; subset = (subset - 1) & rule.allowed) {
        if (chord_rule_accepts(&rule, subset)) {
            pitch_set pitches = pitches_above(subset, (OCTAVE - c->root) % OCTAVE);
            fitting[fitting_count++] = pitches;
            room += set->starts[pitches + 1] - set->starts[pitches];
        }
    }
    TRY(TASK_RESERVE(t, heap->keys, room));
    for (size_t i = 0; i < fitting_count; i++) {
        add_matches(set, c, fitting[i], heap);
    }
    for (size_t at = heap->count / 2; at-- > 0;) {
        sift_down(heap, at);
    }
    return STATUS_OK;
}

typedef struct {
    voicing_hit *hits;
    size_t count, wanted;
} hit_list;

enum { ROUND_SIZE = 64 };

/* Looks at the next few matches, and keeps those whose points are still there and pass. */
static status take_round(task *t, const set_view *view, const filter *f, match_heap *heap,
                         hit_list *list) {
    voicing_hit round[ROUND_SIZE];
    uint32_t slots[ROUND_SIZE];
    size_t size = f ? ROUND_SIZE : min_size(ROUND_SIZE, list->wanted - list->count);
    size_t found = 0;
    while (found < size && heap->count > 0) {
        uint64_t key = take_cheapest(heap);
        uint32_t slot = snapshot_find(view->snapshot, point_id_of(key & UINT32_MAX));
        if (slot != NO_SLOT) {
            round[found] = (voicing_hit){.slot = slot, .score = ease_of_cost((int)(key >> 32))};
            slots[found++] = slot;
        }
    }
    size_t kept = found;
    TRY(f ? filter_keep(t, view->snapshot, f, slots, &kept) : STATUS_OK);
    for (size_t i = 0, next = 0; i < found && next < kept && list->count < list->wanted; i++) {
        if (round[i].slot == slots[next]) {
            bool keeps_shape = false;
            TRY(set_point_keeps_shape(t, view, slots[next++], &keeps_shape));
            list->hits[list->count] = round[i];
            list->count += keeps_shape;
        }
    }
    return STATUS_OK;
}

static status search_chord(task *t, const set_view *view, const chord *c, const filter *f,
                           hit_list *list) {
    double start = clock_seconds();
    match_heap heap = {0};
    TRY(gather_matches(t, view->set, c, &heap));
    TRY(TASK_RESERVE(t, list->hits, min_size(list->wanted, heap.count)));
    while (list->count < list->wanted && heap.count > 0) {
        task_mark mark = task_take_mark(t);
        TRY(take_round(t, view, f, &heap, list));
        task_rewind(t, mark);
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

static status rescore(task *t, const set_view *view, const shape *like, const search_query *nearest,
                      hit_list *list) {
    const voicing_set *set = view->set;
    TRY(TASK_RESERVE(t, list->hits, nearest->hit_count));
    awkwardness asked = awkwardness_of(set, like);
    list->count = 0;
    for (size_t i = 0; i < nearest->hit_count; i++) {
        hit near = nearest->hits[i];
        uint32_t slot = snapshot_slot_of_row(view->snapshot, view->field, near.row);
        point_id id = snapshot_point(view->snapshot, slot).id;
        bool is_generated = !id.is_uuid && id.low < set->count;
        if (!is_generated || !shape_equals(&set->shapes[id.low], like)) {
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
static status search_like(task *t, const set_view *view, const shape *like, const filter *f,
                          hit_list *list) {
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
        TRY(rescore(t, view, like, &nearest, list));
        if (nearest.hit_count < depth ||
            list->hits[list->count - 1].score > nearest.hits[depth - 1].score) {
            return STATUS_OK;
        }
    }
}

status voicing_search(task *t, const set_view *view, const voicing_query *query, voicing_hit **hits,
                      size_t *count) {
    const filter *f = NULL;
    const chord *c = query->by_chord ? &query->chord : NULL;
    TRY(conditions_filter(t, &query->where, c, query->filter, &f));
    size_t points = snapshot_point_count(view->snapshot);
    hit_list list = {.wanted = min_size(query->offset, points) + min_size(query->limit, points)};
    if (list.wanted == 0) {
        TRY(compute_nothing(t));
    } else {
        TRY(c ? search_chord(t, view, c, f, &list) : search_like(t, view, &query->like, f, &list));
    }
    *count = list.count - min_size(query->offset, list.count);
    *hits = *count > 0 ? list.hits + query->offset : NULL;
    return STATUS_OK;
}
