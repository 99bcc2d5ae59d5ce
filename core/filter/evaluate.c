#include "core/filter/evaluate.h"

#include <stdlib.h>

#include "core/base/bitmap.h"
#include "core/filter/binding.h"
#include "core/filter/column_set.h"
#include "core/filter/sweep.h"

/* With fewer than one item in this many left, visiting each beats sweeping all of the cells. */
enum { SPARSE_ONE_IN = 8 };

#define EACH_SET_BIT(at, bits, count)                                                              \
    for (size_t at = bitmap_next(bits, count, 0); (at) < (count);                                  \
         (at) = bitmap_next(bits, count, (at) + 1))

static uint32_t item_at(const scope *among, size_t position) {
    return among->items ? among->items[position] : (uint32_t)position;
}

static uint32_t slot_at(const scope *among, size_t position) {
    return (uint32_t)among->range.first + item_at(among, position);
}

static status new_bitmap(task *t, size_t count, uint64_t **out) {
    return TASK_NEW(t, *out, bitmap_words(count) + SWEEP_SPARE_WORDS);
}

static status narrow_by_column(task *t, const condition *c, const scope *among, uint64_t *bits) {
    condition test;
    const column *values = NULL;
    matcher *m = NULL;
    TRY(condition_bind(t, c, among->snapshot, &test));
    TRY(column_open(t, among->snapshot, among->range, &test.key, &values));
    const column *cells = values->has_values ? values : column_of_nothing(test.key.reading);
    TRY(matcher_create(t, &test, cells, &m));
    if (!values->has_values) {
        memset(bits, 0, matcher_accepts_item(m, 0) ? 0 : bitmap_words(among->count) * sizeof *bits);
        return STATUS_OK;
    }
    if (!among->items && matcher_is_per_cell(m) &&
        bitmap_count(bits, among->count) >= among->count / SPARSE_ONE_IN) {
        return sweep_column(t, m, values, among->count, bits);
    }
    size_t visited = 0;
    EACH_SET_BIT(at, bits, among->count) {
        if (++visited % 1024 == 0) {
            TRY(task_check(t));
        }
        if (!matcher_accepts_item(m, item_at(among, at))) {
            bitmap_clear(bits, at);
        }
    }
    return STATUS_OK;
}

static status narrow_by_all(task *t, const condition *c, const scope *among, uint64_t *bits) {
    for (const condition *child = c->first_child; child; child = child->next) {
        TRY(condition_narrow(t, child, among, bits));
    }
    return STATUS_OK;
}

/* Clears the bits of the items that meet `least` of the children, and so tests them no further. */
static status drop_those_meeting(task *t, const condition *c, size_t least, const scope *among,
                                 uint64_t *bits) {
    size_t words = bitmap_words(among->count);
    uint64_t *met = NULL;
    uint32_t *tally = NULL;
    TRY(TASK_RESERVE(t, met, words));
    if (least > 1) {
        TRY(TASK_NEW(t, tally, among->count));
    }
    for (const condition *child = c->first_child; child; child = child->next) {
        memcpy(met, bits, words * sizeof *met);
        TRY(condition_narrow(t, child, among, met));
        for (size_t word = 0; word < words; word++) {
            for (uint64_t rest = tally ? met[word] : 0; rest != 0; rest &= rest - 1) {
                int bit = __builtin_ctzll(rest);
                met[word] ^= (uint64_t)(++tally[word * 64 + bit] < least) << bit;
            }
            bits[word] &= ~met[word];
        }
    }
    return STATUS_OK;
}

static status narrow_by_at_least(task *t, const condition *c, const scope *among, uint64_t *bits) {
    size_t words = bitmap_words(among->count);
    uint64_t *failing = NULL;
    TRY(TASK_RESERVE(t, failing, words));
    memcpy(failing, bits, words * sizeof *bits);
    TRY(drop_those_meeting(t, c, c->count, among, failing));
    for (size_t word = 0; word < words; word++) {
        bits[word] &= ~failing[word];
    }
    return STATUS_OK;
}

/* Numbers the nested objects of the items in order, and tells the column's own number for each
 * item's first. It copies, because the column must be closed before the children open theirs. */
static status locate_objects(task *t, const condition *c, const scope *among, uint32_t *starts,
                             uint32_t *firsts) {
    task_mark mark = task_take_mark(t);
    const column *objects = NULL;
    TRY(column_open(t, among->snapshot, among->range, &c->key, &objects));
    starts[0] = 0;
    for (size_t at = 0; at < among->count; at++) {
        size_t item = item_at(among, at);
        firsts[at] = objects->has_values ? (uint32_t)column_start(objects, item) : 0;
        uint32_t end = objects->has_values ? (uint32_t)column_start(objects, item + 1) : 0;
        starts[at + 1] = starts[at] + end - firsts[at];
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

static status narrow_by_nested(task *t, const condition *c, const scope *among, uint64_t *bits) {
    uint32_t *starts = NULL;
    uint32_t *firsts = NULL;
    TRY(TASK_RESERVE(t, starts, among->count + 1));
    TRY(TASK_RESERVE(t, firsts, among->count));
    TRY(locate_objects(t, c, among, starts, firsts));
    scope inner = {among->snapshot, among->range, .count = starts[among->count], .is_nested = true};
    uint64_t *object_bits = NULL;
    uint32_t *objects = NULL;
    TRY(new_bitmap(t, inner.count, &object_bits));
    if (among->items) {
        TRY(TASK_NEW(t, objects, inner.count));
        inner.items = objects;
    }
    EACH_SET_BIT(at, bits, among->count) {
        for (uint32_t object = starts[at]; object < starts[at + 1]; object++) {
            bitmap_set(object_bits, object);
            if (objects) {
                objects[object] = firsts[at] + (object - starts[at]);
            }
        }
    }
    TRY(narrow_by_all(t, c, &inner, object_bits));
    keep_owners(t, object_bits, starts, among->count, bits);
    return STATUS_OK;
}

static status narrow_by_id(task *t, const condition *c, const scope *among, uint64_t *bits) {
    uint64_t *named = NULL;
    TRY(new_bitmap(t, among->count, &named));
    bool reads_ids = among->items || among->count < c->count;
    for (size_t at = 0; reads_ids && !among->is_nested && at < among->count; at++) {
        point_id id = snapshot_point_id(among->snapshot, slot_at(among, at));
        if (bsearch(&id, c->ids, c->count, sizeof id, compare_point_ids)) {
            bitmap_set(named, at);
        }
    }
    for (size_t i = 0; !reads_ids && !among->is_nested && i < c->count; i++) {
        uint32_t slot = snapshot_find_in(among->snapshot, among->range, c->ids[i]);
        if (slot != NO_SLOT) {
            bitmap_set(named, slot - among->range.first);
        }
    }
    for (size_t word = 0; word < bitmap_words(among->count); word++) {
        bits[word] &= named[word];
    }
    return STATUS_OK;
}

static status narrow_by_vector(const condition *c, const scope *among, uint64_t *bits) {
    const snapshot *s = among->snapshot;
    const vector_field *field = NULL;
    for (size_t i = 0; i < snapshot_field_count(s) && !among->is_nested; i++) {
        if (strcmp(snapshot_field_at(s, i)->spec.name, c->vector_name) == 0) {
            field = snapshot_field_at(s, i);
        }
    }
    EACH_SET_BIT(at, bits, among->count) {
        if (!field || snapshot_row_of_slot(s, field, slot_at(among, at)) == NO_ROW) {
            bitmap_clear(bits, at);
        }
    }
    return STATUS_OK;
}

static status narrow_by_slice(const condition *c, const scope *among, uint64_t *bits) {
    EACH_SET_BIT(at, bits, among->count) {
        if (among->is_nested ||
            !slice_contains(c->slice, snapshot_point_id(among->snapshot, slot_at(among, at)))) {
            bitmap_clear(bits, at);
        }
    }
    return STATUS_OK;
}

static status narrow_by_kind(task *t, const condition *c, const scope *among, uint64_t *bits) {
    switch (c->kind) {
    case CONDITION_ALL: return narrow_by_all(t, c, among, bits);
    case CONDITION_NONE: return drop_those_meeting(t, c, 1, among, bits);
    case CONDITION_AT_LEAST: return narrow_by_at_least(t, c, among, bits);
    case CONDITION_NESTED: return narrow_by_nested(t, c, among, bits);
    case CONDITION_HAS_ID: return narrow_by_id(t, c, among, bits);
    case CONDITION_HAS_VECTOR: return narrow_by_vector(c, among, bits);
    case CONDITION_IN_SLICE: return narrow_by_slice(c, among, bits);
    default: return narrow_by_column(t, c, among, bits);
    }
}

status condition_narrow(task *t, const condition *c, const scope *among, uint64_t *bits) {
    if (bitmap_next(bits, among->count, 0) == among->count) {
        return STATUS_OK;
    }
    TRY(task_check(t));
    task_mark mark = task_take_mark(t);
    status result = narrow_by_kind(t, c, among, bits);
    task_rewind(t, mark);
    return result;
}
