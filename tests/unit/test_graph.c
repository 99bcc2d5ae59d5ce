/* A graph's file may pass its checksums and still hold anything. */
#include "core/base/random.h"
#include "core/index/graph/linking.h"
#include "core/index/graph/walk.h"
#include "tests/unit/unit.h"

enum { SIZE = 10, STORED = 200, ADDED = 60, ROOM = STORED + 8 * ADDED };

static graph_node *random_node(random_source *random, size_t bytes) {
    graph_node *node = task_allocate(t, bytes, 1);
    for (size_t at = 0; at < bytes; at++) {
        ((uint8_t *)node)[at] = (uint8_t)random_bits(random);
    }
    /* Some of the edges and levels are possible, so that walks get somewhere. */
    node->level = (uint32_t)random_below(random, 2) * node->level;
    for (size_t slot = 0; slot < GRAPH_DEGREE; slot += 2) {
        node->neighbors[slot] = (uint32_t)random_below(random, STORED);
    }
    return node;
}

START_TEST(nodes_of_random_bytes_can_be_walked_and_extended) {
    static const float centre[SIZE];
    random_source random = {(uint64_t)_i};
    graph_space space;
    assert_ok(space_start(t, DISTANCE_EUCLID, SIZE, 0, &space));
    space.centre = centre;
    space.unit = 1;
    graph_node *table[ROOM];
    graph_draft draft = {{&space, STORED, graph_node_bytes(space.size), 0, .table = table},
                         .shared_count = STORED};
    for (size_t number = 0; number < STORED; number++) {
        table[number] = random_node(&random, draft.nodes.node_bytes);
    }
    const graph_node *shared = table[0];
    const char *before = task_copy_text(t, (span){(const char *)shared, draft.nodes.node_bytes});

    float values[ADDED][SIZE];
    const void *cells[ADDED];
    uint64_t ordinals[ADDED];
    for (size_t row = 0; row < ADDED; row++) {
        for (size_t at = 0; at < SIZE; at++) {
            values[row][at] = (float)random_normal(&random);
        }
        cells[row] = values[row];
        ordinals[row] = row;
    }
    assert_ok(link_rows(t, &draft, &(new_rows){cells, ordinals, ADDED, 0, DATATYPE_FLOAT32},
                        (progress){0}));
    ck_assert_mem_eq(shared, before, draft.nodes.node_bytes);

    walk *w = NULL;
    walk_plan plan = {.breadth = 50, .most_visits = 100};
    assert_ok(walks_create(t, &draft.nodes, &plan, 1, &w));
    walk_to_node(w, table[STORED], &plan);
    ck_assert_uint_gt(w->found_count, 0);
    for (size_t rank = 0; rank < w->found_count; rank++) {
        ck_assert_uint_lt(w->found[rank].node, draft.nodes.count);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, nodes_of_random_bytes_can_be_walked_and_extended, 0, 4);
}
