/* The k-means kernels against plain double precision. */
#include "core/base/random.h"
#include "core/compute/operations/dense_score.h"
#include "core/index/kmeans/centroids.h"
#include "core/selftest/selftest.h"
#include "core/selftest/view.h"

/* Ragged against every tile: rows, panels and depth. */
enum { ROWS = 77, PARTS = 2, SIZE = 19, CENTROIDS = 70 };

typedef struct {
    row_batch rows;
    centroid_set set;
    centroid_table table;
} sample;

static void fill_randomly(float *values, size_t count, uint64_t seed) {
    random_source random = {seed};
    for (size_t i = 0; i < count; i++) {
        values[i] = (float)(random_uniform(&random) - 0.3);
    }
}

/* With one part, which suits the tensor cores, the rows are a table's, in another order. */
static status make_rows(task *t, size_t parts, row_batch *out) {
    TRY(row_batch_create(t, ROWS, parts * SIZE, out));
    fill_randomly(out->cells, ROWS * parts * SIZE, 1);
    if (parts > 1) {
        return STATUS_OK;
    }
    vector_view *view = NULL;
    uint32_t *numbers = NULL;
    TRY(selftest_view(t, &(vector_spec){"", DISTANCE_EUCLID, .size = SIZE}, out->cells, ROWS,
                      &view));
    TRY(TASK_RESERVE(t, numbers, ROWS));
    for (uint32_t i = 0; i < ROWS; i++) {
        numbers[i] = i * 13 % ROWS;
    }
    return row_batch_of_view(t, view, numbers, ROWS, out);
}

/* Every third centroid is too close to the one before for FP16 to tell them apart. */
static status make_sample(task *t, size_t parts, sample *out) {
    TRY(make_rows(t, parts, &out->rows));
    TRY(centroid_set_create(t, parts, SIZE, CENTROIDS, &out->set));
    float *values = out->set.values;
    fill_randomly(values, parts * CENTROIDS * SIZE, 2);
    for (size_t i = 0; i < parts * CENTROIDS * SIZE; i++) {
        values[i] = i / SIZE % 3 == 2 ? values[i - SIZE] + 2e-4F * values[i] : values[i];
    }
    for (size_t part = 0; part < parts; part++) {
        out->set.counts[part] = CENTROIDS - 30 * part;
    }
    return centroid_table_create(t, &out->set, NULL, NEAR_BY_DISTANCE, &out->table);
}

static double plain_distance(const sample *s, size_t row, size_t part, size_t centroid) {
    double sum = 0;
    for (size_t at = 0; at < SIZE; at++) {
        sum += dense_term(DENSE_EUCLID, row_batch_read(&s->rows, row)[part * SIZE + at],
                          centroid_at(&s->set, part, centroid)[at]);
    }
    return sum;
}

static status check_nearest(task *t, size_t parts) {
    enum { FIRST = 2, COUNT = ROWS - FIRST };
    sample s;
    uint32_t labels[PARTS * ROWS];
    uint32_t later_labels[PARTS * COUNT];
    float distances[PARTS * ROWS];
    TRY(make_sample(t, parts, &s));
    TRY(measure_nearest_centroids(t, &s.set, NULL, &s.rows, ROWS,
                                  (nearest_centroids){labels, distances}));
    TRY(find_nearest_centroids(t, &s.table, &s.rows, FIRST, COUNT, later_labels));
    for (size_t i = 0; i < parts * ROWS; i++) {
        size_t part = i / ROWS;
        size_t row = i % ROWS;
        double least = INFINITY;
        for (size_t other = 0; other < s.set.counts[part]; other++) {
            least = fmin(least, plain_distance(&s, row, part, other));
        }
        if (labels[i] >= s.set.counts[part] ||
            !(plain_distance(&s, row, part, labels[i]) <= least + 1e-5) ||
            !(fabs(distances[i] - least) <= 2e-5) ||
            (row >= FIRST && later_labels[part * COUNT + row - FIRST] != labels[i])) {
            return fail(t, STATUS_INVALID, "row %zu: centroid %u at %g is not the nearest", row,
                        labels[i], distances[i]);
        }
    }
    return STATUS_OK;
}

status selftest_nearest_centroid(task *t) {
    TRY(check_nearest(t, PARTS));
    return check_nearest(t, 1);
}

/* Costs differ as half the squared distances do. */
status selftest_centroid_costs(task *t) {
    sample s;
    row_batch table;
    float *costs = NULL;
    float queries[ROWS][SIZE];
    TRY(make_sample(t, 1, &s));
    for (size_t row = 0; row < ROWS; row++) {
        memcpy(queries[row], row_batch_read(&s.rows, row), sizeof queries[row]);
    }
    size_t padded = s.table.shape.panels * CENTROID_PANEL;
    TRY(row_batch_create(t, 1, centroid_table_floats(s.table.shape), &table));
    memcpy(table.cells, s.table.values, table.block.bytes);
    TRY(TASK_NEW(t, costs, ROWS * padded));
    TRY(compute_run(
        t, &(kernel_call){.op = OP_CENTROID_COSTS,
                          .blocks = &table.block,
                          .block_count = 1,
                          .centroid_costs =
                              &(centroid_costs_arguments){s.table.shape, queries[0], ROWS, costs},
                          .output = costs,
                          .output_bytes = ROWS * padded * sizeof *costs}));
    for (size_t i = 0; i < ROWS * CENTROIDS; i++) {
        size_t row = i / CENTROIDS;
        double expected =
            (plain_distance(&s, row, 0, i % CENTROIDS) - plain_distance(&s, row, 0, 0)) / 2;
        double got = costs[row * padded + i % CENTROIDS] - costs[row * padded];
        if (!(fabs(got - expected) <= 1e-5)) {
            return fail(t, STATUS_INVALID, "query %zu: expected %g, got %g", row, expected, got);
        }
    }
    return STATUS_OK;
}

/* One iteration, which also counts each cluster's rows. */
static void plain_iteration(sample *s, double *members) {
    for (size_t part = 0; part < s->set.parts; part++, members += CENTROIDS) {
        double sums[CENTROIDS][SIZE] = {0};
        memset(members, 0, CENTROIDS * sizeof *members);
        for (size_t row = 0; row < ROWS; row++) {
            size_t nearest = 0;
            for (size_t other = 1; other < s->set.counts[part]; other++) {
                nearest =
                    plain_distance(s, row, part, other) < plain_distance(s, row, part, nearest)
                        ? other
                        : nearest;
            }
            members[nearest]++;
            for (size_t at = 0; at < SIZE; at++) {
                sums[nearest][at] += row_batch_read(&s->rows, row)[part * SIZE + at];
            }
        }
        for (size_t i = 0; i < s->set.counts[part] * SIZE; i++) {
            centroid_at(&s->set, part, 0)[i] =
                (float)(sums[i / SIZE][i % SIZE] / members[i / SIZE]);
        }
    }
}

/* Centroids that start as rows settle in a few iterations, and the last one queued must not run. */
static status check_lloyd(task *t, size_t parts) {
    enum { COUNT = 21, ITERATIONS = 5 };
    sample s;
    float moved[PARTS * CENTROIDS * SIZE];
    double seen[2][PARTS * CENTROIDS] = {0};
    lloyd_outcome outcome;
    TRY(make_sample(t, parts, &s));
    for (size_t part = 0; part < parts; part++) {
        s.set.counts[part] = COUNT - part;
        for (size_t index = 0; index < COUNT; index++) {
            memcpy(centroid_at(&s.set, part, index), row_batch_read(&s.rows, index) + part * SIZE,
                   sizeof(float[SIZE]));
        }
    }
    lloyd_arguments a = {.settings = {s.table.shape, CENTROIDS, ROWS, ROWS, ITERATIONS, 0, false},
                         .source = s.rows.source,
                         .counts = s.set.counts,
                         .end_iteration = ITERATIONS,
                         .before = {s.set.values, seen[0]},
                         .after = {moved, seen[1]},
                         .outcome = &outcome};
    size_t bytes = parts * sizeof(float[CENTROIDS][SIZE]);
    TRY(compute_run(t, &(kernel_call){.op = OP_LLOYD,
                                      .blocks = s.rows.blocks,
                                      .block_count = s.rows.block_count,
                                      .lloyd = &a,
                                      .output = moved,
                                      .output_bytes = bytes}));
    if (outcome.stage != LLOYD_CONVERGED || outcome.iterations >= ITERATIONS) {
        return fail(t, STATUS_INVALID, "not converged after %zu iterations", outcome.iterations);
    }
    for (size_t i = 0; i < outcome.iterations; i++) {
        plain_iteration(&s, seen[0]);
    }
    for (size_t i = 0; i < parts * CENTROIDS * SIZE; i++) {
        if (moved[i] != s.set.values[i] || seen[1][i / SIZE] != seen[0][i / SIZE]) {
            return fail(t, STATUS_INVALID, "cluster %zu: expected %g, got %g", i / SIZE,
                        s.set.values[i], moved[i]);
        }
    }
    return STATUS_OK;
}

status selftest_lloyd(task *t) {
    TRY(check_lloyd(t, PARTS));
    return check_lloyd(t, 1);
}
