#include "core/payload/selector.h"

#include <xxhash.h>

#include "core/payload/path.h"
#include "core/payload/scan.h"

enum { ROOT = 0, LOOKUPS_BETWEEN_CHECKS = 1 << 14 };

/* Where the paths that share their first steps have come to. */
typedef struct {
    path_step step; /* from the parent */
    size_t parent;
    bool is_end;
} path_node;

struct payload_selector {
    selector_mode mode;
    path_node *nodes;
    size_t *buckets; /* nodes by parent and step, or ROOT; open addressing, at most half full */
    size_t node_count, bucket_count;
};

/* The bucket that holds the child, or the empty one where it belongs. */
static size_t *bucket_for(const payload_selector *tree, size_t parent, path_step step) {
    uint64_t seed = (uint64_t)parent << 32 ^ step.index;
    for (size_t at = XXH3_64bits_withSeed(step.name.data, step.name.size, seed);; at++) {
        size_t *bucket = &tree->buckets[at & (tree->bucket_count - 1)];
        const path_node *node = &tree->nodes[*bucket];
        if (*bucket == ROOT ||
            (node->parent == parent && node->step.kind == step.kind &&
             node->step.index == step.index && span_equals(node->step.name, step.name))) {
            return bucket;
        }
    }
}

static void add_path(payload_selector *tree, span path) {
    size_t node = ROOT;
    for (path_step step; path_next(&path, &step);) {
        if (step.kind == STEP_INDEX && path.size == 0) {
            return;
        }
        size_t *child = bucket_for(tree, node, step);
        if (*child == ROOT) {
            *child = tree->node_count++;
            tree->nodes[*child] = (path_node){.step = step, .parent = node};
        }
        node = *child;
    }
    tree->nodes[node].is_end = true;
}

status payload_selector_create(task *t, selector_mode mode, const char *const *paths, size_t count,
                               const payload_selector **out) {
    size_t most_nodes = 1;
    for (size_t i = 0; i < count; i++) {
        TRY(path_check(t, span_of(paths[i])));
        most_nodes += path_step_count(span_of(paths[i]));
    }
    payload_selector *tree = NULL;
    TRY(TASK_RESERVE(t, tree, 1));
    *tree = (payload_selector){.mode = mode, .node_count = 1, .bucket_count = 8};
    while (tree->bucket_count < 2 * most_nodes) {
        tree->bucket_count *= 2;
    }
    TRY(TASK_NEW(t, tree->nodes, most_nodes));
    TRY(TASK_NEW(t, tree->buckets, tree->bucket_count));
    for (size_t i = 0; i < count; i++) {
        add_path(tree, span_of(paths[i]));
    }
    *out = tree;
    return STATUS_OK;
}

/* The nodes that lead to one value. There can be several, since a[] and a[0] both reach a[0]. */
typedef struct {
    size_t *nodes;
    size_t count;
    bool has_end;
} node_set;

typedef struct {
    task *task;
    const payload_selector *tree;
    json_writer *writer;
    buffer room; /* for a name with escapes */
    size_t lookups_before_check;
} selection;

static status follow(selection *s, const node_set *from, path_step step, node_set *to) {
    if (s->lookups_before_check < from->count) {
        s->lookups_before_check = LOOKUPS_BETWEEN_CHECKS + from->count;
        TRY(task_check(s->task));
    }
    s->lookups_before_check -= from->count;
    for (size_t i = 0; i < from->count; i++) {
        size_t child = *bucket_for(s->tree, from->nodes[i], step);
        if (child != ROOT) {
            to->nodes[to->count++] = child;
            to->has_end |= s->tree->nodes[child].is_end;
        }
    }
    return STATUS_OK;
}

/* Into a member, or into an element if `name` is empty. */
static status enter(selection *s, const node_set *from, span name, size_t index, node_set *to) {
    *to = (node_set){.nodes = to->nodes};
    if (name.size > 0) {
        return follow(s, from, (path_step){STEP_NAME, .name = scan_text(name, &s->room)}, to);
    }
    TRY(follow(s, from, (path_step){.kind = STEP_EACH}, to));
    return follow(s, from, (path_step){STEP_INDEX, .index = index}, to);
}

static status select_within(selection *s, span container, const node_set *here) {
    bool is_object = scan_is_object(container);
    if (!is_object && !scan_is_array(container)) {
        json_put_raw(s->writer, container);
        return STATUS_OK;
    }
    task_mark mark = task_take_mark(s->task);
    node_set inner = {0};
    TRY(TASK_RESERVE(s->task, inner.nodes, 2 * here->count));
    (is_object ? json_begin_object : json_begin_array)(s->writer);
    scanner children = scan_inside(container);
    span name = {0};
    span value;
    for (size_t index = 0;
         is_object ? scan_member(&children, &name, &value) : scan_element(&children, &value);
         index++) {
        TRY(enter(s, here, name, index, &inner));
        bool is_whole = inner.has_end || inner.count == 0;
        if (is_whole && inner.has_end != (s->tree->mode == SELECT_ONLY)) {
            continue;
        }
        if (is_object) {
            scan_copy_name(s->writer, name);
        }
        if (is_whole) {
            json_put_raw(s->writer, value);
        } else {
            TRY(select_within(s, value, &inner));
        }
    }
    (is_object ? json_end_object : json_end_array)(s->writer);
    task_rewind(s->task, mark);
    return STATUS_OK;
}

status payload_select(task *t, const payload_selector *selector, span payload, json_writer *w) {
    selection s = {.task = t, .tree = selector, .writer = w};
    node_set top = {.nodes = &(size_t){ROOT}, .count = 1};
    status result = select_within(&s, scan_document(payload), &top);
    if (result == STATUS_OK) {
        result = buffer_status(t, s.room.failed ? &s.room : w->out);
    }
    buffer_free(&s.room);
    return result;
}

status payload_selected(task *t, const payload_selector *selector, span payload, span *out) {
    json_writer w = {0};
    TRY(buffer_create(t, &w.out));
    TRY(payload_select(t, selector, payload, &w));
    *out = buffer_span(w.out);
    return STATUS_OK;
}
