/* Intensities as a sparse product of mark factors and position patches. Each query's sums over a
 * strip are kept relative to a base: the floor, or else a term known to be in every one of them.
 * A patch far below the base is skipped. docs/decoders.md has the bounds. */
#include "core/base/pool.h"
#include "core/compute/crossovers.h"
#include "core/cpu/cpu.h"
#include "core/cpu/density/terms.h"

enum { BLOCK_BYTES = 8 << 20, FEW_QUERIES = 4, TILES_AHEAD = 3 };

/* One worker's memory for a block of queries. */
typedef struct {
    double *peaks;     /* [query][tile]: no mark exponent in the tile is higher */
    double *exponents; /* [query][sample], where all are found beforehand */
    double *bases;     /* [query][strip] */
    double *sums;      /* [query][strip][bin]; a NaN in the first bin unsettles the strip */
    uint32_t *tiles;   /* those that some query may need */
    double lowest_base[INTENSITY_BLOCK_QUERIES];
    /* The queries that the present tile matters to. */
    size_t live_count;
    uint32_t live[INTENSITY_BLOCK_QUERIES];
    double tops[INTENSITY_BLOCK_QUERIES];
    const double *live_exponents[INTENSITY_BLOCK_QUERIES];
    _Alignas(64) double found[INTENSITY_BLOCK_QUERIES][TILE_SAMPLES]; /* where not beforehand */
    float factors[INTENSITY_BLOCK_QUERIES][TILE_SAMPLES];
    float values[PATCH_VALUES];
} workspace;

typedef struct {
    const task *task;
    const intensity_arguments *arguments;
    const density_loops *loops;
    cloud_view positions, marks;
    const strip *strips;
    const strip_box *boxes; /* if patches are to be sparse */
    const patch *patches;
    const float *values;
    double margin;
    bool clamped;
    bool eager; /* every mark exponent is needed, so boxes save nothing */
    size_t block_queries, parts;
    size_t peak_stride; /* an odd number of cache lines, so that the rows do not collide */
    workspace *workspaces;
    float *out;
} intensity_job;

/* Some queries against some strips. */
typedef struct {
    const intensity_job *job;
    workspace *work;
    const double *queries;
    size_t first_query, query_count, first_strip, end_strip;
} part;

static void find_peaks(const part *p) {
    const intensity_job *job = p->job;
    const cloud_view *marks = &job->marks;
    if (job->arguments->expand) {
        multiply_cloud(marks, p->queries, p->query_count, p->work->exponents);
    }
    for (size_t q = 0; q < p->query_count; q++) {
        const double *query = p->queries + q * marks->axes;
        double *peaks = p->work->peaks + q * job->peak_stride;
        if (!job->eager) {
            job->loops->bound_tiles(marks, query, peaks);
            continue;
        }
        double square = squared_length(query, marks->axes);
        for (size_t tile = 0; tile < marks->tiles; tile++) {
            size_t first = tile * TILE_SAMPLES;
            double *exponents = p->work->exponents + q * marks->stride + first;
            peaks[tile] = job->arguments->expand
                              ? job->loops->expand(marks->expanded_bias + first, square, exponents)
                              : job->loops->exponents(marks, tile, query, exponents);
        }
    }
}

static void find_bases(const part *p, size_t q) {
    const intensity_job *job = p->job;
    size_t strips = job->arguments->strips;
    double *bases = p->work->bases + q * strips;
    double at_floor = intensity_floor_exponent(job->arguments);
    for (size_t s = p->first_strip; s < p->end_strip; s++) {
        bases[s] = at_floor;
    }
    memset(p->work->sums + (q * strips + p->first_strip) * STRIP_BINS, 0,
           (p->end_strip - p->first_strip) * STRIP_BINS * sizeof(double));
    p->work->lowest_base[q] = at_floor;
    if (job->clamped) {
        return;
    }
    for (size_t tile = 0; tile < job->marks.tiles; tile++) {
        double peak = p->work->peaks[q * job->peak_stride + tile];
        for (size_t s = p->first_strip; s < p->end_strip; s++) {
            bases[s] = larger(bases[s], peak + job->patches[tile * strips + s].least);
        }
    }
    p->work->lowest_base[q] = INFINITY;
    for (size_t s = p->first_strip; s < p->end_strip; s++) {
        bases[s] = floor(bases[s]);
        p->work->lowest_base[q] = fmin(p->work->lowest_base[q], bases[s]);
    }
}

static size_t list_tiles(const part *p) {
    const intensity_job *job = p->job;
    const patch *wholes = job->patches + job->marks.tiles * job->arguments->strips;
    size_t count = 0;
    for (size_t tile = 0; tile < job->marks.tiles; tile++) {
        double least_rise = -job->margin - wholes[tile].most;
        bool is_needed = p->query_count > FEW_QUERIES;
        for (size_t q = 0; p->query_count <= FEW_QUERIES && q < p->query_count; q++) {
            is_needed |=
                p->work->peaks[q * job->peak_stride + tile] - p->work->lowest_base[q] >= least_rise;
        }
        p->work->tiles[count] = (uint32_t)tile;
        count += is_needed;
    }
    return count;
}

/* A few queries on many electrodes find little in the cache, and would wait for each row in turn.
 */
ALWAYS_INLINE void prefetch_tile(const part *p, size_t tile) {
    const intensity_job *job = p->job;
    const cloud_view *marks = &job->marks;
    prefetch(&job->patches[tile * job->arguments->strips + p->first_strip],
             min_size(p->end_strip - p->first_strip, 64) * sizeof(patch));
    if (job->eager) {
        return;
    }
    prefetch(marks->bias + tile * TILE_SAMPLES, TILE_SAMPLES * sizeof(double));
    for (size_t axis = 0; axis < marks->axes; axis++) {
        prefetch(marks->coordinates + axis * marks->stride + tile * TILE_SAMPLES,
                 TILE_SAMPLES * sizeof(double));
    }
    prefetch(job->positions.coordinates + tile * TILE_SAMPLES, TILE_SAMPLES * sizeof(double));
}

/* Finds the live queries and their factors. Returns the least `most` of a patch worth a look. */
static double weigh_tile(const part *p, size_t tile) {
    const intensity_job *job = p->job;
    workspace *work = p->work;
    double tile_most = job->patches[job->marks.tiles * job->arguments->strips + tile].most;
    double least_rise = -job->margin - tile_most;
    size_t count = 0;
    const double *peaks = work->peaks + tile;
    for (size_t q = 0; q < p->query_count; q++, peaks += job->peak_stride) {
        work->live[count] = (uint32_t)q;
        count += *peaks - work->lowest_base[q] >= least_rise;
    }
    double highest_rise = -INFINITY;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        size_t q = work->live[i];
        double peak = 0;
        if (job->eager) {
            work->live_exponents[kept] =
                work->exponents + q * job->marks.stride + tile * TILE_SAMPLES;
            peak = work->peaks[q * job->peak_stride + tile];
        } else {
            work->live_exponents[kept] = work->found[kept];
            peak = job->loops->exponents(&job->marks, tile, p->queries + q * job->marks.axes,
                                         work->found[kept]);
        }
        double rise = peak - work->lowest_base[q];
        highest_rise = larger(highest_rise, rise);
        work->live[kept] = (uint32_t)q;
        work->tops[kept] = peak;
        kept += rise >= least_rise;
    }
    for (size_t i = 0; i < kept; i++) {
        work->tops[i] = ceil(work->tops[i]);
        job->loops->factors(work->live_exponents[i], work->tops[i], work->factors[i]);
    }
    work->live_count = kept;
    return -job->margin - highest_rise - 1;
}

static void add_patch(const part *p, size_t tile, size_t s) {
    const intensity_job *job = p->job;
    workspace *work = p->work;
    size_t strips = job->arguments->strips;
    const patch *bounds = &job->patches[tile * strips + s];
    double most = bounds->most;
    double least_rise = -job->margin;
    double most_rise = FACTOR_RANGE - job->margin;
    bool is_sparse = job->boxes && job->boxes[s].is_narrow &&
                     job->boxes[s].top_bias - most <= SPARSE_PATCH_DEPTH;
    patch_use uses[INTENSITY_BLOCK_QUERIES];
    size_t count = 0;
    for (size_t i = 0, live = work->live_count; i < live; i++) {
        size_t at = work->live[i] * strips + s;
        double rise = work->tops[i] - work->bases[at] + most;
        if (rise > most_rise) {
            work->sums[at * STRIP_BINS] = NAN;
            continue;
        }
        uses[count] = (patch_use){work->factors[i], power_of_two(rise - 2 * FACTOR_LIFT),
                                  work->sums + at * STRIP_BINS};
        if (is_sparse && rise >= least_rise) {
            sparse_patch near = {&job->positions,         tile,
                                 &job->boxes[s],          most,
                                 work->live_exponents[i], work->bases[at] + least_rise};
            job->loops->apply_sparse_patch(&near, &uses[count]);
            continue;
        }
        count += rise >= least_rise;
    }
    if (count == 0) {
        return;
    }
    const float *values = work->values;
    if (bounds->slot == PATCH_NOT_CACHED) {
        job->loops->fill_patch(&job->positions, tile, &job->strips[s], bounds->most, work->values);
    } else {
        values = job->values + (size_t)bounds->slot * PATCH_VALUES;
    }
    job->loops->apply_patch(values, uses, count);
}

/* Exponents too large for doubles to tell apart can leave a sum short of its own base. */
static bool reaches_base(const double *sums) {
    bool reaches = true;
    for (size_t bin = 0; bin < STRIP_BINS; bin++) {
        reaches &= sums[bin] >= 0.5;
    }
    return reaches;
}

static void write_strip(const part *p, size_t q, size_t s) {
    const intensity_arguments *arguments = p->job->arguments;
    size_t at = q * arguments->strips + s;
    const double *sums = p->work->sums + at * STRIP_BINS;
    float logs[STRIP_BINS];
    if (p->job->clamped ? !isnan(sums[0]) : reaches_base(sums)) {
        p->job->loops->logarithms(sums, (float)(arguments->log_scale + p->work->bases[at] * M_LN2),
                                  (float)arguments->floor, logs);
    } else {
        __atomic_store_n(&arguments->unsettled[p->first_query + q], 1, __ATOMIC_RELAXED);
        for (size_t bin = 0; bin < STRIP_BINS; bin++) {
            logs[bin] = NAN;
        }
    }
    float *row = p->job->out + (p->first_query + q) * arguments->columns;
    const uint32_t *columns = p->job->strips[s].column;
    for (size_t bin = 0; bin < STRIP_BINS; bin++) {
        row[columns[bin]] = logs[bin];
    }
}

static void run_part(void *context, size_t index, size_t worker) {
    const intensity_job *job = context;
    if (task_is_over(job->task)) {
        return;
    }
    size_t strips = job->arguments->strips;
    size_t first_query = index / job->parts * job->block_queries;
    part p = {
        .job = job,
        .work = &job->workspaces[worker],
        .queries = job->arguments->marks + first_query * job->marks.axes,
        .first_query = first_query,
        .query_count = min_size(job->block_queries, job->arguments->query_count - first_query),
        .first_strip = index % job->parts * strips / job->parts,
        .end_strip = (index % job->parts + 1) * strips / job->parts,
    };
    find_peaks(&p);
    for (size_t q = 0; q < p.query_count; q++) {
        find_bases(&p, q);
    }
    size_t tiles = list_tiles(&p);
    for (size_t i = 0; p.query_count <= FEW_QUERIES && i < min_size(tiles, TILES_AHEAD); i++) {
        prefetch_tile(&p, p.work->tiles[i]);
    }
    for (size_t i = 0; i < tiles; i++) {
        size_t tile = p.work->tiles[i];
        if (p.query_count <= FEW_QUERIES && i + TILES_AHEAD < tiles) {
            prefetch_tile(&p, p.work->tiles[i + TILES_AHEAD]);
        }
        double least_most = weigh_tile(&p, tile);
        for (size_t s = p.first_strip; s < p.end_strip && p.work->live_count > 0; s++) {
            if (job->patches[tile * strips + s].most >= least_most) {
                add_patch(&p, tile, s);
            }
        }
    }
    for (size_t q = 0; q < p.query_count; q++) {
        for (size_t s = p.first_strip; s < p.end_strip; s++) {
            write_strip(&p, q, s);
        }
    }
}

static status make_workspaces(task *t, intensity_job *job, size_t count) {
    size_t queries = job->block_queries;
    size_t strips = job->arguments->strips;
    TRY(TASK_RESERVE(t, job->workspaces, count));
    for (workspace *work = job->workspaces; work < job->workspaces + count; work++) {
        TRY(TASK_RESERVE(t, work->peaks, queries * job->peak_stride));
        TRY(TASK_RESERVE(t, work->exponents, job->eager ? queries * job->marks.stride : 0));
        TRY(TASK_RESERVE(t, work->tiles, job->marks.tiles));
        TRY(TASK_RESERVE(t, work->bases, queries * strips));
        TRY(TASK_RESERVE(t, work->sums, queries * strips * STRIP_BINS));
    }
    return STATUS_OK;
}

static status box_strips(task *t, intensity_job *job) {
    strip_box *boxes = NULL;
    TRY(TASK_RESERVE(t, boxes, job->arguments->strips));
    for (size_t s = 0; s < job->arguments->strips; s++) {
        prefetch(job->strips[s].column, sizeof job->strips[s].column);
        job->loops->box_strip(&job->strips[s], job->positions.axes, &boxes[s]);
    }
    job->boxes = boxes;
    prefetch(job->patches + job->marks.tiles * job->arguments->strips,
             job->marks.tiles * sizeof(patch));
    return STATUS_OK;
}

/* Returns the number of steps. */
static size_t divide_work(intensity_job *job, size_t width) {
    const intensity_arguments *arguments = job->arguments;
    size_t query_doubles = job->peak_stride + arguments->strips * (STRIP_BINS + 1) +
                           (job->eager ? job->marks.stride : 0);
    size_t most =
        min_size(divide_up(BLOCK_BYTES, query_doubles * sizeof(double)), INTENSITY_BLOCK_QUERIES);
    size_t patches = job->marks.tiles * arguments->strips;
    size_t threads = patches * arguments->query_count < INTENSITY_SPLIT_PATCHES ? 1 : width;
    size_t blocks = round_up(divide_up(arguments->query_count, most), threads);
    job->block_queries = divide_up(arguments->query_count, blocks);
    blocks = divide_up(arguments->query_count, job->block_queries);
    job->parts = min_size(max_size(threads / blocks, 1), arguments->strips);
    return blocks * job->parts;
}

status cpu_intensity(task *t, const kernel_call *call) {
    const intensity_arguments *arguments = call->intensity;
    cloud_view spikes = cloud_view_of(arguments->shape, call->blocks[INTENSITY_SPIKES].data);
    size_t position_axes = arguments->position_axes;
    intensity_job job = {
        .task = t,
        .arguments = arguments,
        .loops = density_loops_for(t->runtime->isa),
        .positions = cloud_view_axes(spikes, 0, position_axes),
        .marks = cloud_view_axes(spikes, position_axes, spikes.axes - position_axes),
        .strips = call->blocks[INTENSITY_STRIPS].data,
        .patches = call->blocks[INTENSITY_PATCHES].data,
        .values = call->blocks[INTENSITY_VALUES].data,
        .margin = negligible_below(spikes.tiles, INTENSITY_BITS - arguments->spare_bits),
        .clamped = isfinite(arguments->floor),
        .eager = arguments->expand || !isfinite(arguments->floor),
        .peak_stride = spikes.box_stride + 8,
        .out = call->output,
    };
    memset(arguments->unsettled, 0, arguments->query_count);
    /* Making the part of a patch that matters is quicker than reading it all from main memory. */
    TRY(arguments->is_cold && arguments->query_count <= FEW_QUERIES ? box_strips(t, &job)
                                                                    : STATUS_OK);
    size_t steps = divide_work(&job, parallel_width(t));
    if (steps == 1) {
        TRY(make_workspaces(t, &job, 1));
        run_part(&job, 0, 0);
    } else {
        TRY(make_workspaces(t, &job, parallel_width(t)));
        parallel_for(t, steps, run_part, &job);
    }
    return task_check(t);
}
