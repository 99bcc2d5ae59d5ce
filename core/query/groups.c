/* Runs the query in rounds, each among the points that could still join a group, and each for twice
 * as many points as the last. Where a point's score does not depend on the other points, that gives
 * the groups of the whole ranking, usually in one or two rounds. */
#include "core/query/groups.h"

#include <stdlib.h>

#include "core/base/bitmap.h"
#include "core/base/limit.h"
#include "core/payload/scan.h"

/* Prefetches bound what a round can find, so such a query gives up, as it does in Qdrant. */
enum { MOST_ROUNDS_OF_PREFETCHES = 10, POINTS_BETWEEN_CHECKS = 1024 };

typedef struct {
    size_t size;
    uint32_t last_slot;
    size_t place; /* in the answer, counting from 1 */
} group;

typedef struct {
    uint32_t group;
    scored_point point;
    long double merit; /* its order value, or else its score */
    size_t arrival;
} member;

typedef struct {
    const snapshot *snapshot;
    grouping asked;
    value_set *values; /* numbers the groups */
    buffer *groups, *members, *found_values, *text;
    size_t group_count, full_count;
    uint64_t *unseen, *wanted; /* slots */
    bool has_order_values, prefers_low;
} grouper;

static group *group_at(const grouper *g, uint32_t number) {
    return (group *)g->groups->data + number;
}

static bool is_group_id(cell_type type) {
    return type == CELL_TEXT || cell_is_integer((cell){type, 0});
}

static key_value value_of_text(grouper *g, span value) {
    return scan_is_string(value) ? (key_value){{CELL_TEXT, 0}, scan_text(value, g->text)}
                                 : (key_value){.cell = cell_of_value(value)};
}

static status join_group(task *t, grouper *g, key_value value, member joining) {
    bool may_open = g->group_count < g->asked.limit;
    joining.group = (may_open ? value_set_add : value_set_find)(g->values, value);
    if (joining.group == NO_CODE) {
        return value_set_status(t, g->values);
    }
    if (joining.group == g->group_count) {
        buffer_append(g->groups, &(group){.last_slot = NO_SLOT}, sizeof(group));
        TRY(buffer_status(t, g->groups));
        g->group_count++;
    }
    group *joined = group_at(g, joining.group);
    if (joined->size == g->asked.size || joined->last_slot == joining.point.slot) {
        return STATUS_OK;
    }
    joined->last_slot = joining.point.slot;
    g->full_count += ++joined->size == g->asked.size;
    joining.arrival = g->members->size / sizeof joining;
    buffer_append(g->members, &joining, sizeof joining);
    TRY(buffer_status(t, g->members));
    return limit_check(t, LIMIT_RESULTS, joining.arrival + 1);
}

static status add_point(task *t, grouper *g, member joining) {
    const span *values = NULL;
    size_t count = 0;
    span payload = snapshot_point(g->snapshot, joining.point.slot).payload;
    TRY(key_values_of(t, payload, g->asked.key, g->found_values, &values, &count));
    for (size_t i = 0; i < count; i++) {
        if (!is_group_id(value_of_text(g, values[i]).cell.type)) {
            return STATUS_OK;
        }
    }
    for (size_t i = 0; i < count; i++) {
        TRY(join_group(t, g, value_of_text(g, values[i]), joining));
    }
    return buffer_status(t, g->text);
}

static bool is_complete(const grouper *g) {
    return g->full_count == g->asked.limit;
}

static status add_points(task *t, grouper *g, const ranking *found) {
    g->has_order_values = found->order_values != NULL;
    g->prefers_low = found->prefers_low;
    for (size_t i = 0; i < found->list.count && !is_complete(g); i++) {
        TRY(i % POINTS_BETWEEN_CHECKS == 0 ? task_check(t) : STATUS_OK);
        member joining = {.point = found->list.points[i]};
        joining.merit = found->order_values ? found->order_values[i] : joining.point.score;
        if (bitmap_get(g->unseen, joining.point.slot)) {
            bitmap_clear(g->unseen, joining.point.slot);
            TRY(add_point(t, g, joining));
        }
    }
    return STATUS_OK;
}

static uint32_t classify_as_wanted(void *context, key_value value) {
    grouper *g = context;
    if (!is_group_id(value.cell.type)) {
        return NO_CODE;
    }
    uint32_t number = value_set_find(g->values, value);
    bool has_room = number == NO_CODE ? g->group_count < g->asked.limit
                                      : group_at(g, number)->size < g->asked.size;
    return has_room ? 0 : NO_CODE;
}

static void want_point(void *context, uint32_t slot, uint32_t class) {
    (void)class;
    bitmap_set(((grouper *)context)->wanted, slot);
}

static status find_wanted(task *t, grouper *g, bool *is_any) {
    size_t slots = snapshot_slot_count(g->snapshot);
    TRY(TASK_NEW(t, g->wanted, bitmap_words(slots)));
    column_key key = {.path = span_of(g->asked.key), .reading = READ_VALUES};
    TRY(key_values_scan(t, g->snapshot, &key, g->unseen,
                        &(value_scan){classify_as_wanted, want_point, g}));
    *is_any = bitmap_next(g->wanted, slots, 0) < slots;
    return value_set_status(t, g->values);
}

static status run_rounds(task *t, grouper *g, query_node *tree) {
    query_node *root = tree->kind == QUERY_THRESHOLD ? tree->inputs : tree;
    bool is_bounded = root->input_count > 0;
    bool takes_all = is_bounded && root->kind != QUERY_DIVERSIFY;
    root->limit = takes_all ? SIZE_MAX : multiply_sizes(g->asked.limit, g->asked.size);
    task_mark mark = task_take_mark(t);
    for (size_t round = 0; !is_complete(g); round++) {
        /* Points without the key would use up a prefetch. Otherwise they are simply passed over, so
         * that a query which needs one round needs no column. */
        bool is_any = true;
        g->wanted = NULL;
        TRY(round > 0 || is_bounded ? find_wanted(t, g, &is_any) : STATUS_OK);
        if (round > 0 && !is_any) {
            break;
        }
        ranking *found = NULL;
        TRY(query_rank(t, g->snapshot, tree, 1, g->wanted, &found));
        TRY(add_points(t, g, found));
        if (is_bounded ? found->list.count == 0 || round + 1 == MOST_ROUNDS_OF_PREFETCHES
                       : found->list.count < root->limit) {
            break;
        }
        root->limit = multiply_sizes(root->limit, 2);
        task_rewind(t, mark);
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

/* A later round of prefetches can find a better point than an earlier one. */
static int compare_members(const void *a, const void *b, void *context) {
    const member *x = a;
    const member *y = b;
    if (x->merit != y->merit) {
        return (x->merit < y->merit) == ((const grouper *)context)->prefers_low ? -1 : 1;
    }
    return (x->arrival > y->arrival) - (x->arrival < y->arrival);
}

static status arrange(task *t, grouper *g, point_group *out) {
    member *members = (member *)g->members->data;
    size_t count = g->members->size / sizeof *members;
    scored_point *points = NULL;
    long double *values = NULL;
    TRY(TASK_RESERVE(t, points, count));
    TRY(TASK_RESERVE(t, values, count));
    if (count > 1) {
        qsort_r(members, count, sizeof *members, compare_members, g);
    }
    for (size_t i = 0, placed = 0, used = 0; i < count; i++) {
        group *own = group_at(g, members[i].group);
        if (own->place == 0) {
            out[placed].value = value_set_at(g->values, members[i].group);
            out[placed].hits.list.points = points + used;
            out[placed].hits.order_values = g->has_order_values ? values + used : NULL;
            own->place = ++placed;
            used += own->size;
        }
        point_list *hits = &out[own->place - 1].hits.list;
        values[hits->points - points + hits->count] = members[i].merit;
        hits->points[hits->count++] = members[i].point;
    }
    return STATUS_OK;
}

status groups_find(task *t, const snapshot *s, query_node *tree, const grouping *asked,
                   point_group **out, size_t *count) {
    grouper g = {s, .asked = *asked};
    const uint64_t *live = NULL;
    size_t words = bitmap_words(snapshot_slot_count(s));
    TRY(snapshot_live_slots(t, s, &live));
    TRY(TASK_RESERVE(t, g.unseen, words));
    for (size_t word = 0; word < words; word++) {
        g.unseen[word] = live[word];
    }
    TRY(value_set_create(t, &g.values));
    buffer **buffers[] = {&g.groups, &g.members, &g.found_values, &g.text};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        TRY(buffer_create(t, buffers[i]));
    }
    TRY(run_rounds(t, &g, tree));
    *count = g.group_count;
    TRY(TASK_NEW(t, *out, *count));
    return arrange(t, &g, *out);
}
