#include "core/density/cloud.h"

#include "core/density/select.h"

enum { SPREAD_SAMPLES = 64, MEANS_ROUNDS = 3, SUM_CALL_TILES = 1 << 26 };

static double coordinate(const sample_set *samples, size_t sample, size_t axis) {
    return samples->coordinates[sample * samples->axes + axis];
}

static size_t widest_axis(const sample_set *samples, const keyed *items, size_t count) {
    size_t step = divide_up(count, SPREAD_SAMPLES);
    double widest = 0;
    size_t best = 0;
    for (size_t axis = 0; axis < samples->axes; axis++) {
        double first = coordinate(samples, items[0].index, axis);
        double sum = 0;
        double squares = 0;
        double seen = 0;
        for (size_t i = 0; i < count; i += step) {
            double offset = coordinate(samples, items[i].index, axis) - first;
            sum += offset;
            squares += offset * offset;
            seen++;
        }
        double spread = squares - sum * sum / seen;
        if (spread > widest) {
            widest = spread;
            best = axis;
        }
    }
    return best;
}

/* How many keys lie below the point between their two means. Splitting there, not at the median,
 * keeps clusters whole and so boxes small. */
static size_t count_lower_cluster(const keyed *items, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += items[i].key;
    }
    double middle = total / (double)count;
    size_t lower = 0;
    for (size_t round = 0; round < MEANS_ROUNDS; round++) {
        double sum = 0;
        lower = 0;
        for (size_t i = 0; i < count; i++) {
            bool is_lower = items[i].key < middle;
            lower += is_lower;
            sum += is_lower * items[i].key;
        }
        if (lower == 0 || lower == count) {
            return count / 2;
        }
        middle = (sum / (double)lower + (total - sum) / (double)(count - lower)) / 2;
    }
    return lower;
}

static void split_into_runs(const sample_set *samples, keyed *items, size_t count, size_t run) {
    if (count <= run) {
        return;
    }
    size_t axis = widest_axis(samples, items, count);
    for (size_t i = 0; i < count; i++) {
        items[i].key = coordinate(samples, items[i].index, axis);
    }
    size_t runs = divide_up(count, run);
    size_t lower = runs / 2;
    /* Positions alone have no clusters. Each side keeps an eighth, which bounds the depth. */
    if (samples->axes > samples->position_axes) {
        lower = (count_lower_cluster(items, count) + run / 2) / run;
        lower = min_size(max_size(lower, divide_up(runs, 8)), runs - divide_up(runs, 8));
    }
    lower *= run;
    select_rank(items, count, lower);
    split_into_runs(samples, items, lower, run);
    split_into_runs(samples, items + lower, count - lower, run);
}

status order_by_nearness(task *t, const sample_set *samples, size_t run, uint32_t **order) {
    TRY(TASK_RESERVE(t, *order, samples->count));
    task_mark mark = task_take_mark(t);
    keyed *items = NULL;
    TRY(TASK_RESERVE(t, items, samples->count));
    for (size_t i = 0; i < samples->count; i++) {
        items[i].index = (uint32_t)i;
    }
    split_into_runs(samples, items, samples->count, run);
    for (size_t i = 0; i < samples->count; i++) {
        (*order)[i] = items[i].index;
    }
    task_rewind(t, mark);
    return task_check(t);
}

static void fill_samples(const sample_set *samples, const uint32_t *order, const cloud_view *view,
                         cloud *out) {
    double heaviest = 0;
    for (size_t i = 0; i < samples->count; i++) {
        heaviest = fmax(heaviest, samples->weights[i]);
    }
    out->log2_unit = log2(heaviest);
    for (size_t i = 0; i < view->stride; i++) {
        size_t sample = order[min_size(i, samples->count - 1)];
        double square = 0;
        for (size_t axis = 0; axis < samples->axes; axis++) {
            double value = coordinate(samples, sample, axis);
            ((double *)view->coordinates)[axis * view->stride + i] = value;
            square += axis < samples->position_axes ? 0 : value * value;
        }
        double weight = i < samples->count ? samples->weights[sample] : 0;
        double bias = weight == heaviest ? 0 : log2(weight) - out->log2_unit;
        ((double *)view->bias)[i] = bias;
        ((double *)view->expanded_bias)[i] = bias - square;
        out->weight += weight / heaviest;
        out->longest_mark = fmax(out->longest_mark, square);
    }
}

/* The highest of a tile's values, or with a sign of -1 the lowest. */
static double extreme(const double *values, double sign) {
    double found = values[0];
    for (size_t i = 1; i < TILE_SAMPLES; i++) {
        found = sign * values[i] > sign * found ? values[i] : found;
    }
    return found;
}

static void fill_boxes(const cloud_view *view) {
    for (size_t tile = 0; tile < view->tiles; tile++) {
        ((double *)view->top_bias)[tile] = extreme(view->bias + tile * TILE_SAMPLES, 1);
        for (size_t axis = 0; axis < view->axes; axis++) {
            const double *values = view->coordinates + axis * view->stride + tile * TILE_SAMPLES;
            ((double *)view->low)[axis * view->box_stride + tile] = extreme(values, -1);
            ((double *)view->high)[axis * view->box_stride + tile] = extreme(values, 1);
        }
    }
}

status cloud_build(task *t, arena *home, const sample_set *samples, cloud *out) {
    *out = (cloud){.count = samples->count,
                   .shape = {divide_up(samples->count, TILE_SAMPLES), samples->axes}};
    if (samples->count == 0) {
        return STATUS_OK;
    }
    task_mark mark = task_take_mark(t);
    uint32_t *order = NULL;
    double *data = NULL;
    TRY(order_by_nearness(t, samples, TILE_SAMPLES, &order));
    TRY(ARENA_NEW(t, home, data, cloud_doubles(out->shape)));
    cloud_view view = cloud_view_of(out->shape, data);
    fill_samples(samples, order, &view, out);
    fill_boxes(&view);
    out->block = arena_block(home, data, cloud_doubles(out->shape) * sizeof *data);
    task_rewind(t, mark);
    return STATUS_OK;
}

status cloud_sum(task *t, const cloud *c, size_t axes, const double *targets, size_t count,
                 double *out) {
    size_t most = divide_up(SUM_CALL_TILES, c->shape.tiles);
    for (size_t first = 0; first < count; first += most) {
        size_t here = min_size(most, count - first);
        kernel_sum_arguments arguments = {c->shape, axes, targets + first * axes, here};
        TRY(compute_run(t, &(kernel_call){
                               .op = OP_KERNEL_SUM,
                               .blocks = &c->block,
                               .block_count = 1,
                               .kernel_sum = &arguments,
                               .output = out + first,
                               .output_bytes = here * sizeof *out,
                               .queries = here,
                               .cpu_seconds = 1e-9 * (double)(here * c->shape.tiles * (axes + 1)),
                           }));
    }
    return STATUS_OK;
}
