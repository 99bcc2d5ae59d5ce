#include "core/index/graph/walk.h"

#include <math.h>

#include "core/base/bitmap.h"

/* The estimates stay where they were made, and only the best of each visit is in the frontier. So a
 * neighbour costs nothing more unless its turn comes. */
struct walk_visit {
    uint32_t keys[GRAPH_DEGREE];
    const uint32_t *neighbors;
};

static unsigned seen_bits_for(size_t visits) {
    return 65 - (unsigned)__builtin_clzll(visits);
}

status walks_create(task *t, const graph_nodes *nodes, const walk_plan *largest, size_t count,
                    walk **out) {
    size_t size = nodes->space->size;
    TRY(TASK_NEW(t, *out, max_size(count, 2))); /* enough bytes to be aligned */
    for (walk *w = *out; w < *out + count; w++) {
        w->nodes = nodes;
        w->query.size = size;
        w->next = GRAPH_NO_NODE;
        TRY(TASK_RESERVE(t, w->query.cells, size));
        TRY(TASK_RESERVE(t, w->query.table, 4 * size));
        TRY(TASK_RESERVE(t, w->spare, size));
        TRY(TASK_RESERVE(t, w->found, largest->breadth + 1));
        TRY(TASK_RESERVE(t, w->visits, largest->most_visits));
        TRY(TASK_RESERVE(t, w->frontier, largest->most_visits + 1));
        TRY(TASK_RESERVE(t, w->seen, (size_t)1 << seen_bits_for(largest->most_visits)));
    }
    return STATUS_OK;
}

/* Where the node is, or would be put. */
static inline uint32_t *seen_place(const walk *w, uint32_t node) {
    uint32_t at = node * 0x9e3779b1U >> (32 - w->seen_bits);
    while (w->seen[at] != node && w->seen[at] != GRAPH_NO_NODE) {
        at = (at + 1) & ((1U << w->seen_bits) - 1);
    }
    return &w->seen[at];
}

void walk_start(walk *w, const walk_plan *plan) {
    w->plan = *plan;
    w->found_count = w->visit_count = w->frontier_count = 0;
    w->has_given_up = false;
    w->seen_bits = seen_bits_for(plan->most_visits);
    memset(w->seen, 0xff, sizeof *w->seen << w->seen_bits);
    w->next = w->nodes->entry;
    *seen_place(w, w->next) = w->next;
}

static void push(walk *w, uint64_t item) {
    size_t at = w->frontier_count++;
    for (; at > 0 && w->frontier[(at - 1) / 2] > item; at = (at - 1) / 2) {
        w->frontier[at] = w->frontier[(at - 1) / 2];
    }
    w->frontier[at] = item;
}

static void replace_top(walk *w, uint64_t item) {
    uint64_t *heap = w->frontier;
    size_t count = w->frontier_count;
    size_t at = 0;
    heap[count] = UINT64_MAX;
    for (size_t child = 1; child < count; at = child, child = 2 * child + 1) {
        child += heap[child + 1] < heap[child];
        if (heap[child] >= item) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = item;
}

static inline uint32_t neighbor_of(const walk *w, uint64_t item) {
    return w->visits[(uint32_t)item].neighbors[item >> 32 & GRAPH_SLOT_MASK];
}

/* The visit's best neighbour that is unseen, with a key from `least` to below `bound`; or 0. */
static inline uint64_t next_item(const walk *w, uint32_t visit, uint32_t least, uint32_t bound) {
    const walk_visit *v = &w->visits[visit];
    for (;;) {
        uint32_t key = w->nodes->space->loops->next_key(v->keys, least);
        if (key < least || key >= bound) {
            return 0;
        }
        uint32_t node = v->neighbors[key & GRAPH_SLOT_MASK];
        if (node < w->nodes->count && *seen_place(w, node) != node) {
            return (uint64_t)key << 32 | visit;
        }
        least = key + 1;
    }
}

/* Leaves an unseen node below the bound on top, and returns it; or GRAPH_NO_NODE. */
static uint32_t peek(walk *w, uint32_t bound) {
    while (w->frontier_count > 0 && w->frontier[0] >> 32 < bound) {
        uint64_t top = w->frontier[0];
        uint32_t node = neighbor_of(w, top);
        if (node < w->nodes->count && *seen_place(w, node) != node) {
            return node;
        }
        uint64_t item = next_item(w, (uint32_t)top, (uint32_t)(top >> 32) + 1, bound);
        replace_top(w, item ? item : w->frontier[--w->frontier_count]);
    }
    return GRAPH_NO_NODE;
}

static bool passes(const walk_plan *plan, const graph_node *node, uint32_t number) {
    if (!plan->rows) {
        return node->level == plan->level;
    }
    uint32_t row = plan->rows[number];
    return row < plan->row_count && (!plan->mask || bitmap_get(plan->mask, row));
}

static void keep(walk *w, walk_find find) {
    size_t at = w->found_count;
    for (; at > 0 && w->found[at - 1].cost > find.cost; at--) {
        w->found[at] = w->found[at - 1];
    }
    w->found[at] = find;
    w->found_count += w->found_count < w->plan.breadth;
}

static uint32_t bound_of(const walk *w) {
    float cost = w->found_count == w->plan.breadth ? w->found[w->found_count - 1].cost : INFINITY;
    if (w->plan.limit > 0 && w->found_count >= w->plan.least_breadth) {
        const walk_find *last = &w->found[w->plan.limit - 1];
        float loose = last->cost + w->plan.slack * last->distance;
        float least = w->found[w->plan.least_breadth - 1].cost;
        loose = loose > least ? loose : least;
        cost = loose < cost ? loose : cost;
    }
    return graph_key(cost) & ~(uint32_t)GRAPH_SLOT_MASK;
}

static bool is_hidden(const walk *w, const graph_node *node) {
    return w->plan.hidden && node->level == 0 &&
           memcmp(node->cells, w->plan.hidden->cells, w->query.size) == 0;
}

void walk_step(walk *w, const walk *other) {
    const graph_nodes *nodes = w->nodes;
    const graph_node *node = node_at(nodes, w->next);
    uint32_t upcoming = other && !walk_is_over(other) ? other->next : peek(w, bound_of(w));
    uint32_t visit = (uint32_t)w->visit_count++;
    walk_visit *v = &w->visits[visit];
    v->neighbors = node->neighbors;
    if (w->plan.rows) {
        __builtin_prefetch(&w->plan.rows[w->next]);
    }
    float product = nodes->space->loops->visit(
        &w->query, node, upcoming == GRAPH_NO_NODE ? node : node_at(nodes, upcoming), v->keys);
    if (passes(&w->plan, node, w->next)) {
        float distance = (w->query.square + node->square) / 2 - product;
        keep(w, (walk_find){node->bias - product, distance, w->next});
    }
    if (w->plan.level > 0 && node->level == w->plan.level) {
        v->keys[TWIN_SLOT] = UINT32_MAX;
    }
    uint32_t bound = bound_of(w);
    uint64_t item = is_hidden(w, node) ? 0 : next_item(w, visit, 0, bound);
    if (item) {
        push(w, item);
    }
    w->next = peek(w, bound);
    if (!walk_is_over(w) && w->visit_count == w->plan.most_visits) {
        w->has_given_up = true;
        w->next = GRAPH_NO_NODE;
    } else if (!walk_is_over(w)) {
        *seen_place(w, w->next) = w->next;
    }
}

void walk_to_node(walk *w, const graph_node *node, const walk_plan *plan) {
    for (size_t at = 0; at < w->query.size; at++) {
        w->spare[at] = (float)node->cells[at] * node->scale;
    }
    w->nodes->space->loops->prepare(w->spare, &w->query);
    for (walk_start(w, plan); !walk_is_over(w);) {
        walk_step(w, NULL);
    }
}
