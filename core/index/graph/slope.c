#include "core/index/graph/slope.h"

#include <math.h>
#include <stdlib.h>

#include "core/index/graph/walk.h"

enum { SAMPLES = 101, NEAR_RANK = 10, FAR_RANK = 40 };

static int compare_floats(const void *a, const void *b) {
    float left = *(const float *)a;
    float right = *(const float *)b;
    return (left > right) - (left < right);
}

status graph_slope(task *t, const graph_nodes *nodes, double *out) {
    walk_plan plan = {.breadth = 3 * FAR_RANK / 2, .most_visits = 10 * FAR_RANK};
    walk *w = NULL;
    float slopes[SAMPLES];
    size_t count = 0;
    TRY(walks_create(t, nodes, &plan, 1, &w));
    for (size_t i = 0; i < SAMPLES && nodes->count > FAR_RANK; i++) {
        walk_to_node(w, node_at(nodes, (uint32_t)(i * nodes->count / SAMPLES)), &plan);
        if (w->found_count > FAR_RANK) {
            const walk_find *near = &w->found[NEAR_RANK];
            slopes[count] = (w->found[FAR_RANK].cost - near->cost) / near->distance;
            count += slopes[count] > 0 && slopes[count] < 100;
        }
    }
    qsort(slopes, count, sizeof *slopes, compare_floats);
    /* Without one, every walk goes to its least breadth, and tuning makes that enough. */
    *out = count > 0 ? slopes[count / 2] / log((double)FAR_RANK / NEAR_RANK) : 0;
    return STATUS_OK;
}
