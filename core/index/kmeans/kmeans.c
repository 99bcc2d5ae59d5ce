#include "core/index/kmeans/kmeans.h"

#include <math.h>

#include "core/compute/crossovers.h"
#include "core/index/kmeans/seeding.h"

/* Seeds drawn from more rows than this for each centroid are no better. */
enum { SEEDING_ROWS_A_CENTROID = 32, LEAST_SEEDING_ROWS = 2048 };
/* A call runs several iterations, so that a GPU seldom waits, but not so many that progress stalls.
 */
static const double CALL_SECONDS = 4;
enum { MOST_CALL_ITERATIONS = 8 };

static void drop_empty_clusters(centroid_set *set, double *seen) {
    for (size_t part = 0; part < set->parts; part++, seen += set->room) {
        for (size_t index = set->counts[part]; index-- > 0;) {
            if (seen[index] == 0) {
                size_t last = --set->counts[part];
                memmove(centroid_at(set, part, index), centroid_at(set, part, last),
                        set->size * sizeof(float));
                seen[index] = seen[last];
                seen[last] = 0;
            }
        }
    }
}

static bool is_full(const centroid_set *set) {
    size_t part = 0;
    while (part < set->parts && set->counts[part] == set->room) {
        part++;
    }
    return part == set->parts;
}

static status seed(task *t, const row_batch *batch, random_source *random, centroid_set *set) {
    size_t rows = max_size(LEAST_SEEDING_ROWS, SEEDING_ROWS_A_CENTROID * set->room);
    if (rows < batch->rows) {
        TRY(seed_centroids(t, batch, rows, random, set));
    }
    return is_full(set) ? STATUS_OK : seed_centroids(t, batch, batch->rows, random, set);
}

/* Goes on from a->outcome, and leaves the new state in a->before. */
static status iterate(task *t, const row_batch *batch, lloyd_arguments *a) {
    const lloyd_settings *s = &a->settings;
    size_t clusters = s->shape.parts * s->room;
    double seconds =
        (double)s->window * ((double)centroid_table_floats(s->shape) * SECONDS_A_CENTROID_PRODUCT +
                             (double)batch->width * SECONDS_A_SUMMED_CELL);
    size_t most = (size_t)fmin(fmax(CALL_SECONDS / seconds, 1), MOST_CALL_ITERATIONS);
    a->first_iteration = a->outcome->iterations;
    a->end_iteration = min_size(a->first_iteration + most, s->iterations);
    kernel_call call = {.op = OP_LLOYD,
                        .blocks = batch->blocks,
                        .block_count = batch->block_count,
                        .lloyd = a,
                        .output = a->after.centroids,
                        .output_bytes = clusters * s->shape.size * sizeof(float),
                        .cpu_seconds = seconds * (double)(a->end_iteration - a->first_iteration)};
    TRY(compute_run(t, &call));
    memcpy(a->before.centroids, a->after.centroids, call.output_bytes);
    memcpy(a->before.seen, a->after.seen, clusters * sizeof(double));
    return STATUS_OK;
}

status kmeans(task *t, const row_batch *batch, const kmeans_options *options, centroid_set *out,
              size_t *iterations) {
    size_t room = min_size(options->k, batch->rows);
    size_t clusters = options->parts * room;
    random_source random = {options->seed};
    TRY(centroid_set_create(t, options->parts, batch->width / options->parts, room, out));
    TRY(seed(t, batch, &random, out));

    task_mark mark = task_take_mark(t);
    lloyd_outcome outcome = {0, LLOYD_GOING};
    lloyd_arguments a = {
        .settings = {.shape = {out->parts, out->size, divide_up(room, CENTROID_PANEL)},
                     .room = room,
                     .rows = batch->rows,
                     .window = options->batch_size ? min_size(options->batch_size, batch->rows)
                                                   : batch->rows,
                     .iterations = options->iterations,
                     .overshoot = options->overshoot,
                     .spherical = options->spherical},
        .source = batch->source,
        .counts = out->counts,
        .before.centroids = out->values,
        .outcome = &outcome};
    TRY(TASK_NEW(t, a.before.seen, clusters));
    TRY(TASK_RESERVE(t, a.after.seen, clusters));
    TRY(TASK_RESERVE(t, a.after.centroids, clusters * out->size));
    while (outcome.iterations < options->iterations && outcome.stage != LLOYD_CONVERGED) {
        TRY(iterate(t, batch, &a));
        if (outcome.stage == LLOYD_HAS_EMPTY) {
            drop_empty_clusters(out, a.before.seen);
            TRY(seed(t, batch, &random, out));
        }
        progress_report(options->progress, outcome.iterations, options->iterations);
    }
    *iterations = outcome.iterations;
    task_rewind(t, mark);
    return STATUS_OK;
}
