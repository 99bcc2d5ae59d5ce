/* The density kernels against sums of every term in doubles. */
#include "core/base/random.h"
#include "core/density/position_kernel.h"
#include "core/selftest/selftest.h"

enum { SAMPLES = 171, POSITION_AXES = 2, MARK_AXES = 3, AXES = 5, QUERIES = 11, BINS = 37 };

typedef struct {
    arena memory;
    double coordinates[SAMPLES][AXES], weights[SAMPLES];
    double bias[SAMPLES];
    double targets[QUERIES][AXES];
    cloud cloud;
} scene;

static void release_scene(void *s) {
    arena_finish(&((scene *)s)->memory);
}

/* The last target is far from all. */
static status make_scene(task *t, scene **out) {
    scene *s = NULL;
    TRY(TASK_NEW(t, s, 1));
    arena_start(&s->memory, t);
    TRY(task_defer(t, release_scene, s));
    random_source source = {8};
    for (size_t i = 0; i < SAMPLES; i++) {
        for (size_t axis = 0; axis < AXES; axis++) {
            s->coordinates[i][axis] = random_normal(&source) + (double)(i % 3 * axis);
            s->targets[i % QUERIES][axis] = s->coordinates[i][axis] + random_normal(&source);
        }
        s->weights[i] = i == 0 ? 1 : 1 - random_uniform(&source);
        s->bias[i] = log2(s->weights[i]);
    }
    s->targets[QUERIES - 1][AXES - 1] = 300;
    *out = s;
    sample_set samples = {SAMPLES, AXES, POSITION_AXES, s->coordinates[0], s->weights};
    return cloud_build(t, &s->memory, &samples, &s->cloud);
}

static double plain_exponent(const scene *s, size_t sample, const double *target) {
    double exponent = s->bias[sample];
    for (size_t axis = 0; axis < AXES; axis++) {
        double gap = target[axis] - s->coordinates[sample][axis];
        exponent -= gap * gap;
    }
    return exponent;
}

static double plain_log2_sum(const scene *s, const double *target) {
    double top = -INFINITY;
    for (size_t i = 0; i < SAMPLES; i++) {
        top = fmax(top, plain_exponent(s, i, target));
    }
    double sum = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        sum += exp2(plain_exponent(s, i, target) - top);
    }
    return top + log2(sum);
}

static status expect_near(task *t, double found, double expected, size_t query) {
    if (fabs(found - expected) <= 3e-5 + 3e-7 * fabs(expected)) {
        return STATUS_OK;
    }
    return fail(t, STATUS_INVALID, "query %zu: expected %.9g, got %.9g", query, expected, found);
}

status selftest_kernel_sum(task *t) {
    scene *s = NULL;
    double sums[QUERIES];
    TRY(make_scene(t, &s));
    TRY(cloud_sum(t, &s->cloud, AXES, s->targets[0], QUERIES, sums));
    for (size_t q = 0; q < QUERIES; q++) {
        TRY(expect_near(t, sums[q], plain_log2_sum(s, s->targets[q]), q));
    }
    return STATUS_OK;
}

static status check_intensities(task *t, const scene *s, const position_bins *bins,
                                const block *blocks, intensity_arguments how) {
    double marks[QUERIES][MARK_AXES];
    for (size_t q = 0; q < QUERIES; q++) {
        memcpy(marks[q], s->targets[q] + POSITION_AXES, sizeof marks[q]);
    }
    float out[QUERIES][BINS];
    uint8_t unsettled[QUERIES];
    intensity_arguments arguments = {
        .shape = s->cloud.shape,
        .position_axes = POSITION_AXES,
        .strips = bins->strip_count,
        .columns = BINS,
        .marks = marks[0],
        .query_count = how.query_count,
        .expand = how.expand,
        .log_scale = -3,
        .floor = how.floor,
        .is_cold = how.is_cold,
        .unsettled = unsettled,
    };
    TRY(compute_run(t, &(kernel_call){.op = OP_INTENSITY,
                                      .blocks = blocks,
                                      .block_count = INTENSITY_BLOCKS,
                                      .intensity = &arguments,
                                      .output = out,
                                      .output_bytes = how.query_count * sizeof *out}));
    for (size_t q = 0; q < how.query_count; q++) {
        TRY(expect_near(t, unsettled[q], 0, q));
        double target[AXES];
        memcpy(target + POSITION_AXES, marks[q], sizeof marks[q]);
        for (size_t bin = 0; bin < BINS; bin++) {
            memcpy(target, bins->centers + bin * POSITION_AXES, POSITION_AXES * sizeof target[0]);
            double expected = -3 + (plain_log2_sum(s, target) + bins->bias[bin]) * M_LN2;
            TRY(expect_near(t, out[q][bin], fmax(expected, how.floor), q));
        }
    }
    return STATUS_OK;
}

status selftest_intensity(task *t) {
    scene *s = NULL;
    TRY(make_scene(t, &s));
    double centers[BINS][POSITION_AXES];
    double bias[BINS];
    random_source source = {9};
    for (size_t bin = 0; bin < BINS; bin++) {
        centers[bin][0] = 4 * random_uniform(&source) - 2;
        centers[bin][1] = 4 * random_uniform(&source) - 1;
        bias[bin] = 5 * random_uniform(&source);
    }
    position_bins bins = {BINS, POSITION_AXES, centers[0], .bias = bias};
    block blocks[INTENSITY_BLOCKS];
    kernel_budget half = {-100, sizeof(float[9][PATCH_VALUES])};
    TRY(position_bins_cut(t, &s->memory, &bins));
    TRY(position_kernel_build(t, &s->memory, &s->cloud, &bins, half, blocks));
    const intensity_arguments ways[] = {
        {.query_count = QUERIES, .floor = -9},
        {.query_count = 2, .floor = -30, .is_cold = true},
        {.query_count = QUERIES, .floor = -INFINITY, .expand = true}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        TRY(check_intensities(t, s, &bins, blocks, ways[i]));
    }
    return STATUS_OK;
}

status selftest_row_kernels(task *t) {
    enum { CHUNK_SHIFT = 7, CHUNK_ROWS = 1 << CHUNK_SHIFT };
    scene *s = NULL;
    TRY(make_scene(t, &s));
    static const double origin[AXES] = {1, -2, 3, 0, 5};
    static const double scale[AXES] = {1, 2, 0.5, 4, 1};
    float cells[SAMPLES][AXES];
    uint32_t rows[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++) {
        rows[i] = (uint32_t)(i * 7 % SAMPLES);
        for (size_t axis = 0; axis < AXES; axis++) {
            cells[rows[i]][axis] = (float)(s->coordinates[i][axis] / scale[axis] + origin[axis]);
            s->coordinates[i][axis] = (cells[rows[i]][axis] - origin[axis]) * scale[axis];
        }
    }
    block blocks[] = {
        arena_block(&s->memory, cells, CHUNK_ROWS * sizeof cells[0]),
        arena_block(&s->memory, cells[CHUNK_ROWS], (SAMPLES - CHUNK_ROWS) * sizeof cells[0])};
    row_kernels_arguments arguments = {
        .axes = AXES,
        .chunk_shift = CHUNK_SHIFT,
        .rows = rows,
        .bias = s->bias,
        .row_count = SAMPLES,
        .origin = origin,
        .scale = scale,
        .queries = s->targets[0],
        .query_count = QUERIES,
        .summed = true,
        .log_height = -2,
    };
    double sums[QUERIES];
    float kernels[QUERIES][SAMPLES];
    kernel_call call = {.op = OP_ROW_KERNELS,
                        .blocks = blocks,
                        .block_count = COUNT_OF(blocks),
                        .row_kernels = &arguments,
                        .output = sums,
                        .output_bytes = sizeof sums};
    TRY(compute_run(t, &call));
    arguments.summed = false;
    arguments.expand = true;
    call.output = kernels;
    call.output_bytes = sizeof kernels;
    TRY(compute_run(t, &call));
    for (size_t q = 0; q < QUERIES; q++) {
        TRY(expect_near(t, sums[q], plain_log2_sum(s, s->targets[q]), q));
        for (size_t i = 0; i < SAMPLES; i++) {
            TRY(expect_near(t, kernels[q][i], plain_exponent(s, i, s->targets[q]) * M_LN2 - 2, q));
        }
    }
    return STATUS_OK;
}
