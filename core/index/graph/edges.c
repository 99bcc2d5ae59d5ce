/* An edge u-v is occluded if u has a shorter edge, itself clear, to a point w that is nearer to v
 * than u is: a walk can go by w. Clear edges are kept, the shortest first. Since all the slots are
 * scanned whatever they hold, the rest are filled with the edges that are least occluded. */
#include "core/index/graph/edges.h"

#include <math.h>

/* Ranks above RANK_CLEAR tell how much of the way is saved by going to w first. */
enum { RANK_PINNED, RANK_CLEAR, RANK_COPY, RANK_WORST = UINT8_MAX };

/* A node's point, ready to be compared with many. */
typedef struct {
    const graph_space *space;
    const graph_node *node;
    const int16_t *wide;
} probe;

static probe probe_of(const graph_space *space, const graph_node *node, int16_t *restrict wide) {
    const int8_t *restrict cells = node->cells;
    for (size_t first = 0; first < space->size; first += GRAPH_SIZE_STEP) {
        for (size_t at = 0; at < GRAPH_SIZE_STEP; at++) {
            wide[first + at] = (int16_t)cells[first + at];
        }
    }
    return (probe){space, node, wide};
}

/* The same from either end. */
static float cost_to(probe p, const graph_node *other) {
    float product = (float)p.space->loops->product(p.wide, other->cells, p.space->size);
    return p.node->bias + other->bias - product * (p.node->scale * other->scale);
}

static uint8_t rank_of(const graph_node *u, const graph_node *v, float direct, float from_w) {
    float distance = direct - u->bias - v->bias + (u->square + v->square) / 2;
    /* One edge to a copy of u leads to the others, and more would shut the way out. */
    if (distance <= u->square * 0x1p-20F) {
        return RANK_COPY;
    }
    float saved = (direct - from_w) / distance;
    return saved > 0 ? (uint8_t)fminf(RANK_COPY + 1 + saved * RANK_WORST, RANK_WORST) : RANK_CLEAR;
}

static void fetch_point(const graph_node *node, size_t size) {
    __builtin_prefetch(node);
    for (size_t at = 0; at < size; at += GRAPH_LINE) {
        __builtin_prefetch(node->cells + at);
    }
}

static size_t first_slot(const graph_node *node) {
    return node->level > 0 ? TWIN_SLOT + 1 : 0;
}

static size_t worst_of(const edge_choice *choice) {
    size_t worst = 0;
    for (size_t i = 1; i < choice->count; i++) {
        worst = choice->ranks[i] >= choice->ranks[worst] ? i : worst;
    }
    return worst;
}

void edges_choose(const graph_nodes *nodes, uint32_t number, const walk_find *candidates,
                  size_t count, int16_t *wide, edge_choice *out) {
    const graph_node *u = node_at(nodes, number);
    const graph_node *clear[GRAPH_DEGREE];
    size_t clear_count = 0;
    size_t ties = 0;
    size_t room = GRAPH_DEGREE - first_slot(u);
    out->count = 0;
    for (size_t i = 0; i < count && clear_count < room; i++) {
        size_t worst = out->count == room ? worst_of(out) : room;
        unsigned too_high = worst < room ? out->ranks[worst] : RANK_WORST + 1;
        probe v = probe_of(nodes->space, node_at(nodes, candidates[i].node), wide);
        float direct = candidates[i].cost + u->bias;
        float nearest = INFINITY;
        uint8_t rank = RANK_CLEAR;
        for (size_t w = 0; w < clear_count && rank < too_high; w++) {
            float cost = cost_to(v, clear[w]);
            if (cost < nearest) {
                nearest = cost;
                rank = rank_of(u, v.node, direct, cost);
            }
        }
        if (rank >= too_high) {
            continue;
        }
        if (worst < room) {
            size_t after = --out->count - worst;
            memmove(out->nodes + worst, out->nodes + worst + 1, after * sizeof *out->nodes);
            memmove(out->ranks + worst, out->ranks + worst + 1, after);
        }
        out->nodes[out->count] = candidates[i].node;
        out->ranks[out->count++] = rank;
        if (rank == RANK_CLEAR) {
            clear[clear_count++] = v.node;
        }
        ties += candidates[i].cost == candidates[0].cost;
    }
    /* Copies of one point share out their pins, so that all of them can be reached. */
    out->pinning = number % max_size(min_size(ties, out->count), 1);
}

static void set_edge(const graph_nodes *nodes, graph_node *u, size_t slot, uint32_t v) {
    if (u->neighbors[slot] != v) {
        u->neighbors[slot] = v;
        nodes->space->loops->encode(u, slot, node_at(nodes, v), nodes->space->size);
    }
}

void edges_set(const graph_nodes *nodes, uint32_t number, const edge_choice *choice) {
    graph_node *u = nodes->table[number];
    if (u->level > 0) {
        set_edge(nodes, u, TWIN_SLOT, number - 1);
    }
    for (size_t i = 0; i < choice->count; i++) {
        set_edge(nodes, u, first_slot(u) + i, choice->nodes[i]);
        u->ranks[first_slot(u) + i] = choice->ranks[i];
    }
}

static bool can_pin(const graph_node *u, size_t most) {
    size_t pinned = 0;
    for (size_t slot = first_slot(u); slot < GRAPH_DEGREE; slot++) {
        pinned += u->neighbors[slot] != GRAPH_NO_NODE && u->ranks[slot] == RANK_PINNED;
    }
    return pinned < most;
}

void edges_offer(const graph_nodes *nodes, uint32_t number, uint32_t offered, size_t most_pinned,
                 int16_t *wide) {
    graph_node *u = nodes->table[number];
    const graph_node *others[GRAPH_DEGREE];
    size_t first = first_slot(u);
    size_t end = first;
    for (; end < GRAPH_DEGREE && u->neighbors[end] < nodes->count; end++) {
        if (u->neighbors[end] == offered) {
            u->ranks[end] = can_pin(u, most_pinned) ? RANK_PINNED : u->ranks[end];
            return;
        }
        others[end] = node_at(nodes, u->neighbors[end]);
        fetch_point(others[end], nodes->space->size);
    }
    float costs[GRAPH_DEGREE];
    const graph_node *v = node_at(nodes, offered);
    probe from = probe_of(nodes->space, u, wide);
    float direct = cost_to(from, v);
    for (size_t slot = first; slot < end; slot++) {
        costs[slot] = cost_to(from, others[slot]);
    }
    from = probe_of(nodes->space, v, wide);
    uint8_t rank = RANK_CLEAR;
    for (size_t slot = first; slot < end; slot++) {
        if (costs[slot] <= direct && u->ranks[slot] <= RANK_CLEAR) {
            rank = (uint8_t)max_size(rank, rank_of(u, v, direct, cost_to(from, others[slot])));
        }
    }
    size_t worst = first;
    for (size_t slot = first; slot < end; slot++) {
        if (rank == RANK_CLEAR && costs[slot] > direct && u->ranks[slot] != RANK_PINNED) {
            uint8_t now = rank_of(u, others[slot], costs[slot], cost_to(from, others[slot]));
            u->ranks[slot] = (uint8_t)max_size(u->ranks[slot], now);
        }
        if (u->ranks[slot] > u->ranks[worst] ||
            (u->ranks[slot] == u->ranks[worst] && costs[slot] > costs[worst])) {
            worst = slot;
        }
    }
    rank = can_pin(u, most_pinned) ? RANK_PINNED : rank;
    if (end < GRAPH_DEGREE || rank < u->ranks[worst] ||
        (rank == u->ranks[worst] && direct < costs[worst])) {
        size_t slot = end < GRAPH_DEGREE ? end : worst;
        set_edge(nodes, u, slot, offered);
        u->ranks[slot] = rank;
    }
}
