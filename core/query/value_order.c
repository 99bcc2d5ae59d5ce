/* One pass over the key's columns. Most cells fail a single comparison of their key with the run of
 * keys that could still make the list. */
#include "core/base/bitmap.h"
#include "core/filter/column_set.h"
#include "core/filter/declared_index.h"
#include "core/query/key_values.h"
#include "core/query/operators.h"
#include "core/query/shortlist.h"

enum { ITEMS_BETWEEN_CHECKS = 1 << 16 };
enum { NUMBER_TYPES = 1 << CELL_NEGATIVE | 1 << CELL_NATURAL | 1 << CELL_HUGE | 1 << CELL_FLOAT };

typedef struct {
    cell value;
    uint32_t slot;
} entry;

typedef struct {
    const snapshot *snapshot;
    const value_order_source *source;
    const uint64_t *slots;
    shortlist first;
    key_run runs[CELL_TYPES];
    bool has_values; /* at any point, chosen or not */
} ordering;

static int compare_entries(const void *a, const void *b, void *context) {
    const ordering *o = context;
    const entry *x = a;
    const entry *y = b;
    int order = compare_numbers(x->value, y->value);
    if (order == 0) {
        order = point_id_compare(snapshot_point_id(o->snapshot, x->slot),
                                 snapshot_point_id(o->snapshot, y->slot));
    }
    return o->source->is_descending ? -order : order;
}

static void narrow_runs(ordering *o) {
    bool descends = o->source->is_descending;
    const entry *bar = shortlist_bar(&o->first);
    bound ends[2] = {{.value = -INFINITY}, {.value = INFINITY}};
    if (o->source->has_start) {
        ends[descends].value = o->source->start;
    }
    if (bar) {
        ends[!descends].value = cell_number(bar->value);
    }
    runs_between(ends[0], ends[1], o->runs);
}

/* Values often rise as points are written, so a descending order starts from the newest. */
static status scan_column(task *t, ordering *o, const column *c, slot_range range) {
    for (size_t i = 0; i < range.count; i++) {
        TRY(i % ITEMS_BETWEEN_CHECKS == 0 ? task_check(t) : STATUS_OK);
        size_t item = o->source->is_descending ? range.count - 1 - i : i;
        if (!bitmap_get(o->slots, range.first + item)) {
            continue;
        }
        for (size_t at = column_start(c, item); at < column_start(c, item + 1); at++) {
            cell value = {c->types[at], column_cell_key(c, at)};
            if (value.key - o->runs[value.type].first < o->runs[value.type].count &&
                shortlist_offer(&o->first, &(entry){value, (uint32_t)(range.first + item)})) {
                narrow_runs(o);
            }
        }
    }
    return STATUS_OK;
}

static status scan_columns(task *t, ordering *o, reading how) {
    column_key key = {.path = span_of(o->source->key), .reading = how};
    size_t ranges = snapshot_range_count(o->snapshot);
    task_mark mark = task_take_mark(t);
    for (size_t i = 0; i < ranges; i++) {
        slot_range range =
            snapshot_range(o->snapshot, o->source->is_descending ? ranges - 1 - i : i);
        const column *c = NULL;
        TRY(column_open(t, o->snapshot, range, &key, &c));
        if (c->has_values && c->types_seen & NUMBER_TYPES) {
            o->has_values = true;
            TRY(scan_column(t, o, c, range));
        }
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

/* Without a declared type, a key is of numbers if any point has one there. */
static status scan_key(task *t, ordering *o) {
    const char *key = o->source->key;
    declared_index index = declared_index_at(o->snapshot, span_of(key));
    if (index.type == PAYLOAD_INTEGER || index.type == PAYLOAD_FLOAT ||
        index.type == PAYLOAD_DATETIME) {
        return scan_columns(t, o, declared_index_column(index, span_of(key)).reading);
    }
    TRY(scan_columns(t, o, READ_VALUES));
    TRY(o->has_values ? STATUS_OK : scan_columns(t, o, READ_DATETIMES));
    if (!o->has_values && snapshot_point_count(o->snapshot) > 0) {
        return fail(t, STATUS_INVALID,
                    "order_by: no point has a number or a datetime at `%s`, and the key has no "
                    "integer, float or datetime index",
                    key);
    }
    return STATUS_OK;
}

status run_value_order(task *t, query_context *run, const query_node *node, const ranking *inputs,
                       ranking *out) {
    (void)inputs;
    ordering o = {run->snapshot, .source = &node->value_order};
    size_t passing = 0;
    TRY(query_choices(t, run, node->filter, node->excluded, &o.slots, &passing));
    TRY(query_hold(t, run, min_size(node->limit, passing)));
    o.first = (shortlist){sizeof(entry), node->limit, compare_entries, .context = &o};
    TRY(shortlist_start(t, &o.first));
    narrow_runs(&o);
    TRY(scan_key(t, &o));

    void *items = NULL;
    TRY(shortlist_finish(t, &o.first, &items, &out->list.count));
    TRY(TASK_RESERVE(t, out->list.points, out->list.count));
    TRY(TASK_RESERVE(t, out->order_values, out->list.count));
    const entry *entries = items;
    for (size_t i = 0; i < out->list.count; i++) {
        out->list.points[i] = (scored_point){entries[i].slot, 1};
        out->order_values[i] = cell_number(entries[i].value);
    }
    out->prefers_low = !o.source->is_descending;
    return STATUS_OK;
}
