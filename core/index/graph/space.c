#include "core/index/graph/space.h"

#include "core/base/random.h"

/* Far outliers are drawn in, so that no square overflows. */
static const float FARTHEST = 1e12F;

status space_start(task *t, distance d, size_t row_size, uint64_t seed, graph_space *out) {
    float *signs = NULL;
    size_t size = round_up(row_size, GRAPH_SIZE_STEP);
    TRY(TASK_RESERVE(t, signs, 3 * size));
    random_source random = {seed};
    for (size_t at = 0; at < 3 * size; at++) {
        signs[at] = random_bits(&random) & 1 ? 1 : -1;
    }
    *out = (graph_space){graph_loops_for(t->runtime->isa), metric_of(d), row_size, size,
                         .signs = signs};
    return STATUS_OK;
}

static void place(const graph_space *s, const float *row, double stretch, float *values) {
    for (size_t at = 0; at < s->row_size; at++) {
        float value = (float)((row[at] * stretch - s->centre[at]) * s->unit);
        value = value < FARTHEST ? value : FARTHEST;
        values[at] = value > -FARTHEST ? value : -FARTHEST;
    }
    memset(values + s->row_size, 0, (s->size - s->row_size) * sizeof *values);
    s->loops->rotate(s->signs, s->size, values);
}

static double square_of(const float *row, size_t size) {
    double square = 0;
    for (size_t at = 0; at < size; at++) {
        square += (double)row[at] * row[at];
    }
    return square;
}

static float bias_of(const graph_space *s, const float *row, const graph_node *node) {
    if (s->metric->formula != DENSE_PRODUCT) {
        return node->square / 2;
    }
    /* Between rows of length one a distance gives the order, and rounding harms it less. */
    if (s->metric->is_normalised && square_of(row, s->row_size) > 0) {
        return node->square / 2;
    }
    double bias = s->metric->is_normalised ? (1 - square_of(s->centre, s->row_size)) / 2 : 0;
    for (size_t at = 0; at < s->row_size; at++) {
        bias -= s->centre[at] * ((double)row[at] - s->centre[at]);
    }
    return (float)fmin(fmax(bias * s->unit * s->unit, -1e30), 1e30);
}

void space_place_row(const graph_space *s, const float *row, float *spare, graph_node *node) {
    place(s, row, 1, spare);
    memset(node, 0, graph_node_bytes(s->size));
    float widest = 1e-12F;
    for (size_t at = 0; at < s->size; at++) {
        widest = fabsf(spare[at]) > widest ? fabsf(spare[at]) : widest;
    }
    node->scale = widest / INT8_MAX;
    int32_t square = 0;
    for (size_t at = 0; at < s->size; at++) {
        int cell = (int)(spare[at] / node->scale + copysignf(0.5F, spare[at]));
        node->cells[at] = (int8_t)cell;
        square += cell * cell;
    }
    node->square = (float)square * (node->scale * node->scale);
    node->bias = bias_of(s, row, node);
    for (size_t slot = 0; slot < GRAPH_DEGREE; slot++) {
        node->neighbors[slot] = GRAPH_NO_NODE;
        node->biases[slot] = INFINITY;
    }
}

/* A query's length does not change the order of products, so it is made like the rows'. */
void space_place_query(const graph_space *s, const float *row, float *spare, graph_query *query) {
    double square = space_is_of_products(s) ? square_of(row, s->row_size) : 0;
    place(s, row, square > 0 ? s->row_length / sqrt(square) : 1, spare);
    s->loops->prepare(spare, query);
}
