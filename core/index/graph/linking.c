/* Nodes are linked in batches, as in ParlayANN (arXiv:2305.04359). Each walks the graph as it was
 * before the batch and chooses its edges, and then the reverse edges are offered. */
#include "core/index/graph/linking.h"

#include <stdlib.h>

#include "core/base/bitmap.h"
#include "core/base/pool.h"
#include "core/base/random.h"
#include "core/compute/operations/dense_cells.h"
#include "core/index/graph/edges.h"
#include "core/store/database.h"

enum {
    LEVEL_BITS = 4,
    /* A batch's nodes do not see each other, so it is a small share of those linked before it. */
    BATCH_SHARE = 24,
    MOST_BATCH = 2048,
    STEP_ROWS = 64,
    STEP_OFFERS = 64,
    SLAB_BYTES = 8 << 20,
    BREADTH = 160,
    MOST_PINNED = 4
};

typedef struct {
    graph_draft *draft;
    const new_rows *rows;
    uint32_t *firsts; /* each row's lowest node */
    walk *walks;      /* by worker */
    float *floats;    /* a row for each worker */
    uint64_t *copied; /* a bit for each shared node */
    char *slab;
    size_t slab_nodes, nodes_to_come; /* at most */

    uint32_t *batch;
    edge_choice *choices;
    size_t batch_count;
    uint64_t *offers; /* the receiver, then the place among the choices' edges */
    size_t offer_count;
} linker;

uint32_t linking_level(uint64_t seed, uint64_t ordinal) {
    random_source random = {mix_bits(seed) + ordinal};
    return (uint32_t)__builtin_ctzll(random_bits(&random) | UINT64_C(1) << 31) / LEVEL_BITS;
}

static uint32_t top_level(const linker *l, size_t row) {
    return linking_level(l->rows->seed, l->rows->ordinals[row]);
}

static status take_node(task *t, linker *l, graph_node **out) {
    size_t bytes = l->draft->nodes.node_bytes;
    if (l->slab_nodes == 0) {
        size_t count = min_size(l->nodes_to_come, divide_up(SLAB_BYTES, bytes));
        TRY(TASK_RESERVE(t, l->slab, count * bytes));
        l->slab_nodes = count;
    }
    *out = (graph_node *)l->slab;
    l->slab += bytes;
    l->slab_nodes--;
    l->nodes_to_come--;
    l->draft->changed_count++;
    return STATUS_OK;
}

static void place_step(void *context, size_t index, size_t worker) {
    const linker *l = context;
    const graph_nodes *nodes = &l->draft->nodes;
    size_t size = nodes->space->row_size;
    float *floats = l->floats + worker * size;
    for (size_t row = index * STEP_ROWS; row < min_size((index + 1) * STEP_ROWS, l->rows->count);
         row++) {
        graph_node **own = nodes->table + l->firsts[row];
        dense_widen(l->rows->datatype, l->rows->cells[row], size, floats);
        space_place_row(nodes->space, floats, l->walks[worker].spare, own[0]);
        for (uint32_t level = top_level(l, row); level > 0; level--) {
            memcpy(own[level], own[0], nodes->node_bytes);
            own[level]->level = level;
        }
    }
}

static status place_rows(task *t, linker *l) {
    graph_nodes *nodes = &l->draft->nodes;
    size_t first = nodes->count;
    for (size_t row = 0; row < l->rows->count; row++) {
        l->firsts[row] = (uint32_t)nodes->count;
        nodes->count += top_level(l, row) + 1;
    }
    size_t added = nodes->count - first;
    l->nodes_to_come = added + min_size(l->draft->shared_count, added * GRAPH_DEGREE);
    for (size_t number = first; number < nodes->count; number++) {
        TRY(take_node(t, l, &nodes->table[number]));
    }
    parallel_for(t, divide_up(l->rows->count, STEP_ROWS), place_step, l);
    return STATUS_OK;
}

static walk_plan plan_for(uint32_t level) {
    return (walk_plan){.breadth = BREADTH, .most_visits = 8 * BREADTH, .level = level};
}

static void choose_step(void *context, size_t index, size_t worker) {
    const linker *l = context;
    const graph_nodes *nodes = &l->draft->nodes;
    const graph_node *node = node_at(nodes, l->batch[index]);
    walk *w = &l->walks[worker];
    w->found_count = 0;
    if (nodes->entry != GRAPH_NO_NODE && node_at(nodes, nodes->entry)->level >= node->level) {
        walk_plan plan = plan_for(node->level);
        walk_to_node(w, node, &plan);
    }
    /* No edge leads to this node yet, so nothing else reads it. */
    edges_choose(nodes, l->batch[index], w->found, w->found_count, w->query.cells,
                 &l->choices[index]);
    edges_set(nodes, l->batch[index], &l->choices[index]);
}

static uint32_t receiver_at(const linker *l, size_t at) {
    return (uint32_t)(l->offers[at] >> 32);
}

/* A step takes all the offers to each receiver whose first offer is among its own. */
static size_t step_start(const linker *l, size_t index) {
    size_t at = min_size(index * STEP_OFFERS, l->offer_count);
    while (at > 0 && at < l->offer_count && receiver_at(l, at) == receiver_at(l, at - 1)) {
        at++;
    }
    return at;
}

static void offer_step(void *context, size_t index, size_t worker) {
    const linker *l = context;
    for (size_t at = step_start(l, index), end = step_start(l, index + 1); at < end; at++) {
        uint32_t place = (uint32_t)l->offers[at];
        edges_offer(&l->draft->nodes, receiver_at(l, at), l->batch[place / GRAPH_DEGREE],
                    place % GRAPH_DEGREE == l->choices[place / GRAPH_DEGREE].pinning ? MOST_PINNED
                                                                                     : 0,
                    l->walks[worker].query.cells);
    }
}

static int compare_words(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static status make_writable(task *t, linker *l, uint32_t number) {
    graph_nodes *nodes = &l->draft->nodes;
    if (number < l->draft->shared_count && !bitmap_get(l->copied, number)) {
        graph_node *copy = NULL;
        TRY(take_node(t, l, &copy));
        nodes->table[number] = memcpy(copy, nodes->table[number], nodes->node_bytes);
        bitmap_set(l->copied, number);
    }
    return STATUS_OK;
}

static status link_batch(task *t, linker *l) {
    graph_nodes *nodes = &l->draft->nodes;
    TRY(task_check(t));
    parallel_for(t, l->batch_count, choose_step, l);
    l->offer_count = 0;
    for (size_t i = 0; i < l->batch_count; i++) {
        for (size_t edge = 0; edge < l->choices[i].count; edge++) {
            uint32_t receiver = l->choices[i].nodes[edge];
            TRY(make_writable(t, l, receiver));
            l->offers[l->offer_count++] = (uint64_t)receiver << 32 | (i * GRAPH_DEGREE + edge);
        }
        if (nodes->entry == GRAPH_NO_NODE ||
            node_at(nodes, l->batch[i])->level > node_at(nodes, nodes->entry)->level) {
            nodes->entry = l->batch[i];
        }
    }
    qsort(l->offers, l->offer_count, sizeof *l->offers, compare_words);
    parallel_for(t, divide_up(l->offer_count, STEP_OFFERS), offer_step, l);
    return STATUS_OK;
}

/* The highest levels first, so that the first row is the only one that can raise the entry. Within
 * a level the order is random, since rows often come sorted by what they mean. */
static status order_rows(task *t, const linker *l, uint64_t **out) {
    TRY(TASK_RESERVE(t, *out, l->rows->count));
    random_source random = {l->rows->seed};
    for (size_t row = 0; row < l->rows->count; row++) {
        uint64_t turn = (uint64_t)(7 - top_level(l, row)) << 29 | random_bits(&random) >> 35;
        (*out)[row] = turn << 32 | row;
    }
    qsort(*out, l->rows->count, sizeof **out, compare_words);
    return STATUS_OK;
}

/* Copies of a point are equally near to everything, so a walk finds only some, and one batch's do
 * not see each other. Each is tied to the one before. Sorting by checksum brings them together. */
static void chain_copies(const linker *l, uint64_t *keys) {
    const graph_nodes *nodes = &l->draft->nodes;
    size_t size = nodes->space->size;
    for (size_t row = 0; row < l->rows->count; row++) {
        span cells = {(const char *)node_at(nodes, l->firsts[row])->cells, size};
        keys[row] = stored_checksum(cells, 0) << 32 | l->firsts[row];
    }
    qsort(keys, l->rows->count, sizeof *keys, compare_words);
    for (size_t i = 1; i < l->rows->count; i++) {
        uint32_t one = (uint32_t)keys[i - 1];
        uint32_t other = (uint32_t)keys[i];
        const graph_node *a = node_at(nodes, one);
        const graph_node *b = node_at(nodes, other);
        if (keys[i - 1] >> 32 == keys[i] >> 32 && a->scale == b->scale &&
            memcmp(a->cells, b->cells, size) == 0) {
            edges_offer(nodes, one, other, MOST_PINNED + 2, l->walks->query.cells);
            edges_offer(nodes, other, one, MOST_PINNED + 2, l->walks->query.cells);
        }
    }
}

status link_rows(task *t, graph_draft *draft, const new_rows *rows, progress stage) {
    linker l = {.draft = draft, .rows = rows};
    walk_plan plan = plan_for(0);
    size_t room = min_size(rows->count / BATCH_SHARE, MOST_BATCH) + 8;
    uint64_t *order = NULL;
    TRY(TASK_RESERVE(t, l.firsts, rows->count));
    TRY(walks_create(t, &draft->nodes, &plan, parallel_width(t), &l.walks));
    TRY(TASK_RESERVE(t, l.floats, parallel_width(t) * draft->nodes.space->row_size));
    TRY(TASK_NEW(t, l.copied, bitmap_words(draft->shared_count)));
    TRY(TASK_RESERVE(t, l.batch, room));
    TRY(TASK_RESERVE(t, l.choices, room));
    TRY(TASK_RESERVE(t, l.offers, room * GRAPH_DEGREE));
    TRY(order_rows(t, &l, &order));
    TRY(place_rows(t, &l));
    for (size_t done = 0; done < rows->count;) {
        size_t enough = min_size(done / BATCH_SHARE, MOST_BATCH);
        for (l.batch_count = 0; done < rows->count && l.batch_count <= enough; done++) {
            size_t row = (uint32_t)order[done];
            for (uint32_t level = 0; level <= top_level(&l, row); level++) {
                l.batch[l.batch_count++] = l.firsts[row] + level;
            }
        }
        TRY(link_batch(t, &l));
        progress_report(stage, done, rows->count);
    }
    chain_copies(&l, order);
    return STATUS_OK;
}
