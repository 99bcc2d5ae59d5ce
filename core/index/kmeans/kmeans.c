#include "core/index/kmeans/kmeans.h"

#include "core/compute/crossovers.h"
#include "core/index/kmeans/seeding.h"

/* Seeds drawn from more rows than this for each centroid are no better. */
enum { SEEDING_ROWS_A_CENTROID = 32, LEAST_SEEDING_ROWS = 2048 };
/* Converged: an iteration took less than this share off the inertia. */
static const double LEAST_GAIN = 1e-4;

typedef struct {
    const row_batch *batch;
    const kmeans_options *options;
    centroid_set *set;
    size_t window; /* rows in an iteration */
    uint32_t *labels, *members, *starts;
    double *sums;
    double *seen; /* by cluster: the rows that its centroid is the mean of */
} lloyd;

/* A counting sort of the window's rows, by part and then cluster. */
static void sort_members(const lloyd *l, size_t first_row) {
    size_t room = l->set->room;
    size_t clusters = l->set->parts * room;
    memset(l->starts, 0, (clusters + 2) * sizeof *l->starts);
    for (size_t part = 0; part < l->set->parts; part++) {
        for (size_t row = 0; row < l->window; row++) {
            l->starts[part * room + l->labels[part * l->window + row] + 2]++;
        }
    }
    for (size_t cluster = 0; cluster < clusters; cluster++) {
        l->starts[cluster + 2] += l->starts[cluster + 1];
    }
    for (size_t part = 0; part < l->set->parts; part++) {
        for (size_t row = 0; row < l->window; row++) {
            l->members[l->starts[part * room + l->labels[part * l->window + row] + 1]++] =
                (uint32_t)(first_row + row);
        }
    }
}

static status assign_and_sum(task *t, const lloyd *l, size_t first_row) {
    task_mark mark = task_take_mark(t);
    centroid_table table;
    TRY(centroid_table_create(t, l->set, NULL, NEAR_BY_DISTANCE, &table));
    TRY(find_nearest_centroids(t, &table, l->batch, first_row, l->window, l->labels));
    task_rewind(t, mark);
    sort_members(l, first_row);
    cluster_sums_arguments a = {l->set->parts, l->set->size, l->set->room,
                                l->members,    l->starts,    l->sums};
    return compute_run(
        t, &(kernel_call){.op = OP_CLUSTER_SUMS,
                          .blocks = &l->batch->block,
                          .block_count = 1,
                          .cluster_sums = &a,
                          .output = a.sums,
                          .output_bytes = a.parts * a.clusters * a.size * sizeof *a.sums,
                          .cpu_seconds =
                              (double)(l->window * l->batch->width) * SECONDS_A_SUMMED_CELL});
}

static bool uses_mini_batches(const lloyd *l) {
    return l->window < l->batch->rows;
}

/* Moves a centroid to its rows' mean and a share of that step beyond, and returns what the mean
 * would take off the inertia. With mini-batches it takes in the rows of earlier iterations. */
static double move_centroid(const lloyd *l, size_t cluster, double overshoot) {
    size_t size = l->set->size;
    float *centroid = l->set->values + cluster * size;
    double *mean = l->sums + cluster * size;
    double members = l->starts[cluster + 1] - l->starts[cluster];
    double earlier = uses_mini_batches(l) ? l->seen[cluster] : 0;
    l->seen[cluster] = earlier + members;
    if (members == 0) {
        return 0;
    }
    double squared_length = 0;
    for (size_t at = 0; at < size; at++) {
        mean[at] = (mean[at] + earlier * centroid[at]) / l->seen[cluster];
        squared_length += mean[at] * mean[at];
    }
    double scale = l->options->spherical && squared_length > 0 ? 1 / sqrt(squared_length) : 1;
    double moved = 0;
    for (size_t at = 0; at < size; at++) {
        float value = (float)(mean[at] * scale);
        double step = (double)value - centroid[at];
        moved += step * step;
        centroid[at] = (float)(value + overshoot * step);
    }
    return moved * members / scale;
}

/* True if there were any. */
static bool drop_empty_clusters(const lloyd *l) {
    bool dropped = false;
    centroid_set *set = l->set;
    for (size_t part = 0; part < set->parts; part++) {
        double *seen = l->seen + part * set->room;
        for (size_t index = set->counts[part]; index-- > 0;) {
            if (seen[index] == 0) {
                size_t last = --set->counts[part];
                memmove(centroid_at(set, part, index), centroid_at(set, part, last),
                        set->size * sizeof(float));
                seen[index] = seen[last];
                seen[last] = 0;
                dropped = true;
            }
        }
    }
    return dropped;
}

/* The inertia of the present labels, from the first rows of the window. */
static double estimate_inertia(const lloyd *l) {
    size_t rows = min_size(l->window, LEAST_SEEDING_ROWS);
    double total = 0;
    for (size_t part = 0; part < l->set->parts; part++) {
        for (size_t row = 0; row < rows; row++) {
            total += squared_distance(row_batch_at(l->batch, row) + part * l->set->size,
                                      centroid_at(l->set, part, l->labels[part * l->window + row]),
                                      l->set->size);
        }
    }
    return total * (double)l->window / (double)rows;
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

static status iterate(task *t, const lloyd *l, size_t iteration, random_source *random,
                      bool *converged) {
    size_t rows = l->batch->rows;
    size_t windows = divide_up(rows, l->window);
    TRY(assign_and_sum(t, l, min_size(iteration % windows * l->window, rows - l->window)));
    double inertia = uses_mini_batches(l) ? -1 : estimate_inertia(l);
    double overshoot = iteration + 1 < l->options->iterations ? l->options->overshoot : 0;
    double gain = 0;
    for (size_t cluster = 0; cluster < l->set->parts * l->set->room; cluster++) {
        gain += move_centroid(l, cluster, overshoot);
    }
    *converged = gain <= LEAST_GAIN * inertia;
    /* A cluster is known to be empty only once every row has had its turn. */
    if ((iteration + 1) % windows == 0 && drop_empty_clusters(l)) {
        *converged = false;
        return seed(t, l->batch, random, l->set);
    }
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
    lloyd l = {.batch = batch,
               .options = options,
               .set = out,
               .window =
                   options->batch_size ? min_size(options->batch_size, batch->rows) : batch->rows};
    TRY(TASK_RESERVE(t, l.labels, options->parts * l.window));
    TRY(TASK_RESERVE(t, l.members, options->parts * l.window));
    TRY(TASK_RESERVE(t, l.starts, clusters + 2));
    TRY(TASK_RESERVE(t, l.sums, clusters * out->size));
    TRY(TASK_NEW(t, l.seen, clusters));
    bool converged = false;
    for (*iterations = 0; *iterations < options->iterations && !converged; ++*iterations) {
        TRY(iterate(t, &l, *iterations, &random, &converged));
        progress_report(options->progress, *iterations + 1, options->iterations);
    }
    task_rewind(t, mark);
    return STATUS_OK;
}
