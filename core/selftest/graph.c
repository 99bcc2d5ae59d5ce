/* The graph's loops against plain double precision. */
#include "core/selftest/graph.h"

#include "core/base/random.h"
#include "core/cpu/index/graph_loops.h"

/* Neither a power of two nor an even number of steps. */
enum { SIZE = 3 * GRAPH_SIZE_STEP };

static double plain_product(const float *a, const float *b) {
    double sum = 0;
    for (size_t at = 0; at < SIZE; at++) {
        sum += (double)a[at] * b[at];
    }
    return sum;
}

/* Stored nodes were rotated, so every instruction set must give the same bits. */
static bool rotates_rightly(const graph_loops *loops, random_source *random, float *values) {
    float signs[3 * SIZE];
    float plain[SIZE];
    for (size_t at = 0; at < COUNT_OF(signs); at++) {
        signs[at] = random_bits(random) & 1 ? 1 : -1;
        plain[at % SIZE] = values[at % SIZE] = (float)random_normal(random);
    }
    double square = plain_product(values, values);
    loops->rotate(signs, SIZE, values);
    graph_loops_portable.rotate(signs, SIZE, plain);
    bool is_right = fabs(plain_product(values, values) - square) <= 1e-5 * square;
    for (size_t at = 0; at < SIZE; at++) {
        is_right &= values[at] == plain[at];
    }
    return is_right;
}

static status make_node(task *t, random_source *random, float *point, graph_node **out) {
    graph_node *node = *out = task_allocate_zeroed(t, graph_node_bytes(SIZE), 1);
    TRY(node ? STATUS_OK : STATUS_NO_MEMORY);
    node->scale = (float)(1 + random_uniform(random)) / 100;
    node->bias = (float)random_normal(random);
    for (size_t at = 0; at < SIZE; at++) {
        node->cells[at] = (int8_t)((int)random_below(random, 255) - 127);
        point[at] = (float)node->cells[at] * node->scale;
    }
    return STATUS_OK;
}

static double plain_estimate(const float *query, const float *own, const float *neighbor) {
    double share = plain_product(neighbor, own) / plain_product(own, own);
    double query_share = plain_product(query, own) / plain_product(own, own);
    double square = 0;
    double length = 0;
    double signed_sum = 0;
    for (size_t at = 0; at < SIZE; at++) {
        double rest = neighbor[at] - share * own[at];
        square += rest * rest;
        length += fabs(rest);
        signed_sum += copysign(1, rest) * (query[at] - query_share * own[at]);
    }
    return share * plain_product(query, own) + square / length * signed_sum;
}

static bool lists_in_order(const graph_loops *loops, const uint32_t *keys) {
    uint32_t slots = 0;
    uint32_t least = 0;
    for (size_t rank = 0; rank < GRAPH_DEGREE; rank++) {
        uint32_t key = loops->next_key(keys, least);
        slots |= (uint32_t)(key >= least && key == keys[key & GRAPH_SLOT_MASK])
                 << (key & GRAPH_SLOT_MASK);
        least = key + 1;
    }
    return slots == (1U << GRAPH_DEGREE) - 1 && loops->next_key(keys, least) < least;
}

status selftest_graph(task *t) {
    /* Estimates spread over about 20, and the table's rounding moves one by about 0.3. */
    static const double tolerance = 1.2;
    const graph_loops *loops = graph_loops_for(t->runtime->isa);
    random_source random = {1};
    float values[SIZE];
    float own[SIZE];
    int16_t cells[SIZE];
    uint8_t table[4 * SIZE];
    graph_query query = {SIZE, cells, .table = table};
    graph_node *node = NULL;
    double expected[GRAPH_DEGREE];
    if (!rotates_rightly(loops, &random, values)) {
        return fail(t, STATUS_INVALID, "a wrong rotation");
    }
    TRY(make_node(t, &random, own, &node));
    for (size_t i = 0; i < 2 * GRAPH_DEGREE; i++) {
        size_t slot = i * 7 % GRAPH_DEGREE;
        float point[SIZE];
        graph_node *neighbor = NULL;
        TRY(make_node(t, &random, point, &neighbor));
        loops->encode(node, slot, neighbor, SIZE);
        expected[slot] = neighbor->bias - plain_estimate(values, own, point);
    }
    uint32_t keys[GRAPH_DEGREE];
    loops->prepare(values, &query);
    bool is_right =
        fabs(loops->visit(&query, node, node, keys) - plain_product(values, own)) <= 0.01;
    for (size_t slot = 0; slot < GRAPH_DEGREE; slot++) {
        is_right &= keys[slot] >= graph_key((float)(expected[slot] - tolerance)) &&
                    keys[slot] <= graph_key((float)(expected[slot] + tolerance));
    }
    return is_right && lists_in_order(loops, keys) ? STATUS_OK
                                                   : fail(t, STATUS_INVALID, "wrong estimates");
}
