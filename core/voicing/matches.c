/* The voicings of a chord, from the cheapest. The set's own index finds and ranks the shapes, and
 * only then are their points looked up, by id. */
#include "core/base/bitmap.h"
#include "core/voicing/jazz.h"
#include "core/voicing/placement.h"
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

typedef struct {
    const voicing_set *set;
    const chord *chord;
    voicing_style style;
    pitch_set tensions;
    pitch_set basses;
    const uint64_t *shortlist;
} ranking;

static ranking ranking_of(const voicing_set *set, const chord *c, voicing_style style) {
    return (ranking){.set = set, .chord = c, .style = style, .tensions = jazz_tensions(c)};
}

static int cost_of_pitches(const ranking *r, pitch_set pitches) {
    bool bass_matters = r->set->book.bass_matters;
    return r->style == STYLE_JAZZ ? jazz_omission_cost(r->chord, pitches, bass_matters)
                                  : omission_cost(r->chord, pitches, bass_matters);
}

static int cost_of_entry(const ranking *r, const set_entry *e) {
    bool bass_matters = r->set->book.bass_matters;
    return r->style == STYLE_JAZZ
               ? e->jazz_cost + jazz_layout_cost(r->chord, r->tensions, e->notes, bass_matters)
               : e->open_cost + layout_cost(r->chord, e->notes, bass_matters);
}

int voicing_cost(const voicing_set *set, const chord *c, voicing_style style, const shape *s) {
    ranking r = ranking_of(set, c, style);
    grip g = shape_grip(&set->board, s);
    sound heard = shape_sound(&set->board, s);
    set_entry entry = set_entry_of(&set->board, s, &g, &heard);
    return cost_of_pitches(&r, heard.pitches) + cost_of_entry(&r, &entry);
}

static void add_matches(const ranking *r, const placement *place, pitch_set pitches,
                        match_heap *heap) {
    const voicing_set *set = r->set;
    const chord *c = r->chord;
    int shared_cost = cost_of_pitches(r, pitches);
    bool is_free = placement_is_free(place);
    for (uint32_t i = set->starts[pitches]; i < set->starts[pitches + 1]; i++) {
        const set_entry *e = &set->entries[i];
        if ((r->basses >> e->notes.bass & 1) &&
            (!r->shortlist || bitmap_get(r->shortlist, e->id)) &&
            (is_free || placement_admits(place, &set->shapes[e->id], c->root))) {
            heap->keys[heap->count++] = (uint64_t)(shared_cost + cost_of_entry(r, e)) << 32 | e->id;
        }
    }
}

static status choose_rule(task *t, const chord *c, const placement *place, chord_rule *out) {
    if (place->root != ROOT_ABSENT) {
        *out = chord_rule_of(c, place->board->strings);
        return STATUS_OK;
    }
    *out = chord_rule_without_root(c, place->board->strings);
    char symbol[SYMBOL_BYTES];
    return __builtin_popcount(c->degrees) >= 4
               ? STATUS_OK
               : fail(t, STATUS_INVALID,
                      "rootless: expected a chord of four or more tones, such as a seventh, got %s",
                      chord_format(c, symbol));
}

static status gather_matches(task *t, const ranking *r, const placement *place, match_heap *heap) {
    const voicing_set *set = r->set;
    chord_rule rule;
    TRY(choose_rule(t, r->chord, place, &rule));
    pitch_set fitting[PITCH_SETS];
    size_t fitting_count = 0;
    size_t room = 0;
    for (pitch_set subset = rule.allowed; subset; subset = (subset - 1) & rule.allowed) {
        if (chord_rule_accepts(&rule, subset)) {
            pitch_set pitches = pitches_above(subset, (OCTAVE - r->chord->root) % OCTAVE);
            fitting[fitting_count++] = pitches;
            room += set->starts[pitches + 1] - set->starts[pitches];
        }
    }
    TRY(TASK_RESERVE(t, heap->keys, room));
    for (size_t i = 0; i < fitting_count; i++) {
        add_matches(r, place, fitting[i], heap);
    }
    for (size_t at = heap->count / 2; at-- > 0;) {
        sift_down(heap, at);
    }
    return STATUS_OK;
}

typedef struct {
    chord_match *matches;
    size_t count, wanted;
} match_list;

enum { ROUND_SIZE = 64 };

/* Looks at the next few matches, and keeps those whose points are still there and pass. */
static status take_round(task *t, const set_view *view, const filter *f, match_heap *heap,
                         match_list *list) {
    chord_match round[ROUND_SIZE];
    uint32_t slots[ROUND_SIZE];
    size_t size = f ? ROUND_SIZE : min_size(ROUND_SIZE, list->wanted - list->count);
    size_t found = 0;
    while (found < size && heap->count > 0) {
        uint64_t key = take_cheapest(heap);
        uint32_t id = (uint32_t)key;
        uint32_t slot = snapshot_find(view->snapshot, point_id_of(id));
        if (slot != NO_SLOT) {
            round[found] = (chord_match){id, slot, (int)(key >> 32)};
            slots[found++] = slot;
        }
    }
    size_t kept = found;
    TRY(filter_keep(t, view->snapshot, f, slots, &kept));
    for (size_t i = 0, next = 0; i < found && next < kept && list->count < list->wanted; i++) {
        if (round[i].slot == slots[next]) {
            bool keeps_shape = false;
            TRY(set_point_keeps_shape(t, view, slots[next++], &keeps_shape));
            list->matches[list->count] = round[i];
            list->count += keeps_shape;
        }
    }
    return STATUS_OK;
}

status chord_matches(task *t, const set_view *view, const voicing_query *query, const chord *c,
                     size_t wanted, chord_match **matches, size_t *count) {
    const filter *f = NULL;
    TRY(conditions_filter(t, &query->where, true, query->filter, &f));
    placement place;
    TRY(placement_of(t, &view->set->board, &query->where, c, &place));
    ranking r = ranking_of(view->set, c, query->style);
    r.basses = conditions_basses(&query->where, c);
    r.shortlist = query->shortlist;
    match_heap heap = {0};
    TRY(gather_matches(t, &r, &place, &heap));
    match_list list = {.wanted = wanted};
    TRY(TASK_RESERVE(t, list.matches, min_size(wanted, heap.count)));
    while (list.count < wanted && heap.count > 0) {
        task_mark mark = task_take_mark(t);
        TRY(take_round(t, view, f, &heap, &list));
        task_rewind(t, mark);
    }
    *matches = list.matches;
    *count = list.count;
    return STATUS_OK;
}

status chord_shortlist(task *t, const set_view *view, voicing_query *query) {
    const filter *f = NULL;
    TRY(conditions_filter(t, &query->where, true, query->filter, &f));
    if (!f) {
        return STATUS_OK;
    }
    const uint64_t *passing = NULL;
    size_t count = 0;
    TRY(filter_slots(t, view->snapshot, f, &passing, &count));
    if (count > view->set->count / 4) {
        return STATUS_OK;
    }
    uint64_t *ids = NULL;
    TRY(TASK_NEW(t, ids, bitmap_words(view->set->count)));
    size_t slots = snapshot_slot_count(view->snapshot);
    for (size_t slot = bitmap_next(passing, slots, 0); slot < slots;
         slot = bitmap_next(passing, slots, slot + 1)) {
        point_id id = snapshot_point_id(view->snapshot, (uint32_t)slot);
        if (!id.is_uuid && id.low < view->set->count) {
            bitmap_set(ids, id.low);
        }
    }
    query->shortlist = ids;
    return STATUS_OK;
}
