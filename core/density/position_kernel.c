#include "core/density/position_kernel.h"

#include "core/base/pool.h"
#include "core/cpu/density/loops.h"

status position_bins_cut(task *t, arena *home, position_bins *bins) {
    size_t axes = bins->axes;
    task_mark mark = task_take_mark(t);
    sample_set centers = {bins->count, axes, axes, .coordinates = (double *)bins->centers};
    uint32_t *order = NULL;
    strip *strips = NULL;
    bins->strip_count = divide_up(bins->count, STRIP_BINS);
    TRY(order_by_nearness(t, &centers, STRIP_BINS, &order));
    TRY(ARENA_NEW(t, home, strips, bins->strip_count));
    for (size_t i = 0; i < bins->strip_count * STRIP_BINS; i++) {
        strip *into = &strips[i / STRIP_BINS];
        uint32_t bin = order[min_size(i, bins->count - 1)];
        into->column[i % STRIP_BINS] = bin;
        into->bias[i % STRIP_BINS] = bins->bias[bin];
        for (size_t axis = 0; axis < axes; axis++) {
            into->coordinates[axis][i % STRIP_BINS] = bins->centers[bin * axes + axis];
        }
    }
    bins->strips = arena_block(home, strips, bins->strip_count * sizeof *strips);
    task_rewind(t, mark);
    return STATUS_OK;
}

status position_bins_copy(task *t, arena *home, const position_bins *bins, const double *bias,
                          position_bins *out) {
    double *own_bias = NULL;
    strip *strips = NULL;
    TRY(ARENA_NEW(t, home, own_bias, bins->count));
    TRY(ARENA_NEW(t, home, strips, bins->strip_count));
    memcpy(own_bias, bias, bins->count * sizeof *bias);
    memcpy(strips, bins->strips.data, bins->strips.bytes);
    for (strip *into = strips; into < strips + bins->strip_count; into++) {
        for (size_t i = 0; i < STRIP_BINS; i++) {
            into->bias[i] = bias[into->column[i]];
        }
    }
    *out = *bins;
    out->bias = own_bias;
    out->strips = arena_block(home, strips, bins->strips.bytes);
    return STATUS_OK;
}

typedef struct {
    const task *task;
    cloud_view positions;
    const strip *strips;
    size_t strip_count;
    patch *patches;
    float *values;
} kernel_parts;

/* From the nearest and farthest points of the tile's box, rounded outwards. */
static patch bound_patch(const cloud_view *positions, size_t tile, const strip *bins) {
    double most = -INFINITY;
    double least = INFINITY;
    for (size_t bin = 0; bin < STRIP_BINS; bin++) {
        double nearest = bins->bias[bin];
        double farthest = bins->bias[bin];
        for (size_t axis = 0; axis < positions->axes; axis++) {
            size_t at = axis * positions->box_stride + tile;
            double below = positions->low[at] - bins->coordinates[axis][bin];
            double above = bins->coordinates[axis][bin] - positions->high[at];
            double gap = larger(larger(below, above), 0);
            nearest -= gap * gap;
            farthest -= larger(below * below, above * above);
        }
        most = larger(most, nearest);
        least = -larger(-least, -farthest);
    }
    return (patch){.most = (float)ceil(most + fabs(most) * 0x1p-22),
                   .least = (float)(least - fabs(least) * 0x1p-22),
                   .slot = PATCH_NOT_CACHED};
}

static void bound_tile(void *context, size_t tile, size_t worker) {
    (void)worker;
    const kernel_parts *parts = context;
    patch *whole = &parts->patches[parts->positions.tiles * parts->strip_count + tile];
    whole->most = -INFINITY;
    for (size_t s = 0; s < parts->strip_count; s++) {
        patch bounds = bound_patch(&parts->positions, tile, &parts->strips[s]);
        parts->patches[tile * parts->strip_count + s] = bounds;
        whole->most = fmaxf(whole->most, bounds.most);
    }
}

static size_t count_reaching(const patch *patches, size_t count, double exponent) {
    size_t reaching = 0;
    for (size_t i = 0; i < count; i++) {
        reaching += patches[i].most >= exponent;
    }
    return reaching;
}

/* Returns the number of slots. */
static size_t assign_slots(patch *patches, size_t count, kernel_budget budget) {
    size_t most_slots = min_size(budget.bytes / (PATCH_VALUES * sizeof(float)), UINT32_MAX - 1);
    double cut = budget.least_exponent;
    while (cut < 0 && count_reaching(patches, count, cut + 1) > most_slots) {
        cut = floor(cut / 1.1) + 1;
    }
    size_t slots = 0;
    for (size_t i = 0; i < count && slots < most_slots; i++) {
        if (patches[i].most >= cut) {
            patches[i].slot = (uint32_t)slots++;
        }
    }
    return slots;
}

static void fill_tile(void *context, size_t tile, size_t worker) {
    (void)worker;
    const kernel_parts *parts = context;
    const density_loops *loops = density_loops_for(parts->task->runtime->isa);
    for (size_t s = 0; s < parts->strip_count; s++) {
        const patch *bounds = &parts->patches[tile * parts->strip_count + s];
        if (bounds->slot != PATCH_NOT_CACHED) {
            loops->fill_patch(&parts->positions, tile, &parts->strips[s], bounds->most,
                              parts->values + (size_t)bounds->slot * PATCH_VALUES);
        }
    }
}

status position_kernel_build(task *t, arena *home, const cloud *spikes, const position_bins *bins,
                             kernel_budget budget, block out[INTENSITY_BLOCKS]) {
    size_t tiles = spikes->shape.tiles;
    kernel_parts parts = {
        .task = t,
        .positions =
            cloud_view_axes(cloud_view_of(spikes->shape, spikes->block.data), 0, bins->axes),
        .strips = bins->strips.data,
        .strip_count = bins->strip_count,
    };
    size_t patches = multiply_sizes(tiles, bins->strip_count + 1);
    TRY(ARENA_NEW(t, home, parts.patches, patches));
    parallel_for(t, tiles, bound_tile, &parts);
    size_t values = assign_slots(parts.patches, patches - tiles, budget) * PATCH_VALUES;
    TRY(ARENA_NEW(t, home, parts.values, values));
    parallel_for(t, tiles, fill_tile, &parts);
    out[INTENSITY_SPIKES] = spikes->block;
    out[INTENSITY_STRIPS] = bins->strips;
    out[INTENSITY_PATCHES] = arena_block(home, parts.patches, patches * sizeof(patch));
    out[INTENSITY_VALUES] = arena_block(home, parts.values, values * sizeof(float));
    return task_check(t);
}
