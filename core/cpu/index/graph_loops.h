/* The inner loops of the graph index, a table for each instruction set.
 *
 * The cost of a point o for a query q is bias(o) - q.o, and lower is better. A node c holds its own
 * point as int8, and one bit a dimension for each neighbour o: the signs s of the part of o that is
 * perpendicular to c. As in RaBitQ (arXiv:2405.12497), q.s estimates q's product with that part, so
 *
 *     q.o ~ along * q.c + across * q.s
 *
 * and one read of a node gives its own cost and estimates for all its neighbours, as in SymphonyQG
 * (arXiv:2411.12229). That codes o - c, which is longer, and so leaves more error. */
#pragma once

#include "core/base/runtime.h"

enum {
    GRAPH_DEGREE = 16,
    GRAPH_SIZE_STEP = 64, /* `size` is always a multiple of it */
    GRAPH_LINE = 64,
    GRAPH_SLOT_MASK = GRAPH_DEGREE - 1
};
#define GRAPH_NO_NODE UINT32_MAX

/* Stored as it is. The cells are followed by the signs, a byte for each slot and two quads. Quad g
 * is dimensions g + j * size / 4, as bits j of a half byte. The first half of the quads take the
 * low half bytes, and the rest the high. */
typedef struct {
    float scale; /* what a cell of 1 stands for */
    float bias;
    float square; /* of the point's length */
    uint32_t level;
    uint8_t ranks[GRAPH_DEGREE]; /* which edge to give up first: see edges.c */
    uint8_t padding[32];
    uint32_t neighbors[GRAPH_DEGREE];
    float along[GRAPH_DEGREE], across[GRAPH_DEGREE], biases[GRAPH_DEGREE];
    int8_t cells[];
} graph_node;

static inline size_t graph_node_bytes(size_t size) {
    return sizeof(graph_node) + size + size * GRAPH_DEGREE / 8;
}

typedef struct {
    size_t size;
    int16_t *cells; /* size */
    uint8_t *table; /* 16 sums for each quad */
    float scale, square;
    float step, least; /* q.s is least + step * the sum of the table's entries */
} graph_query;

/* Unsigned integers in the order of the costs. An estimate's low bits are replaced by its slot. */
static inline uint32_t graph_key(float cost) {
    uint32_t bits = 0;
    memcpy(&bits, &cost, sizeof bits);
    return bits ^ ((uint32_t)((int32_t)bits >> 31) | 0x80000000U);
}

typedef struct {
    /* An orthogonal map that spreads every value over all: three rounds of `signs` (3 x size). */
    void (*rotate)(const float *signs, size_t size, float *values);
    /* Fills in the query, whose size and arrays are set. */
    void (*prepare)(const float *values, graph_query *query);
    /* Sets a slot's signs and factors, and nothing else. */
    void (*encode)(graph_node *node, size_t slot, const graph_node *neighbor, size_t size);
    /* The sum must fit. */
    int32_t (*product)(const int16_t *wide, const int8_t *cells, size_t size);
    /* Returns q.c, and gives a key for each slot. Meanwhile `upcoming` is fetched from memory. */
    float (*visit)(const graph_query *query, const graph_node *node, const graph_node *upcoming,
                   uint32_t keys[GRAPH_DEGREE]);
    /* The lowest key from `least` on; if there is none, one that is lower than `least`. */
    uint32_t (*next_key)(const uint32_t keys[GRAPH_DEGREE], uint32_t least);
} graph_loops;

extern const graph_loops graph_loops_portable, graph_loops_avx2, graph_loops_avx512,
    graph_loops_neon;

static inline const graph_loops *graph_loops_for(instruction_set isa) {
    static const graph_loops *const tables[ISA_COUNT] = {
        [ISA_PORTABLE] = &graph_loops_portable,
#if defined(__x86_64__)
        [ISA_AVX2] = &graph_loops_avx2,
        [ISA_AVX512] = &graph_loops_avx512,
#elif defined(__aarch64__)
        [ISA_NEON] = &graph_loops_neon,
#endif
    };
    return tables[isa];
}
