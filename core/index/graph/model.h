/* What a graph index keeps in its collection's log: the space. Its nodes follow from the rows. */
#pragma once

#include "core/index/graph/space.h"
#include "core/segment/snapshot.h"

enum { GRAPH_MODEL_LAYOUT = 3, GRAPH_MOST_SIZE = 1 << 16 };

/* Stored as it is, and followed by the centre as float32. */
typedef struct {
    uint64_t layout; /* of the stored form */
    uint64_t size, seed, trained_points;
    double unit, row_length;
    double training_seconds;
} graph_facts;

typedef struct {
    graph_facts facts;
    graph_space space;
    uint64_t checksum; /* of all that the nodes depend on */
} graph_model;

/* From live rows in random order, of which it reads the first few thousand. */
status graph_model_learn(task *t, const vector_field *field, const uint32_t *rows, uint64_t seed,
                         span *stored);
status graph_model_write(task *t, const graph_facts *facts, const float *centre, span *stored);
status graph_model_read(task *t, const vector_spec *spec, span stored, graph_model *out);
