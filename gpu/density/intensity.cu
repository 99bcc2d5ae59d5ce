/* Intensities as a sparse product of mark factors and position patches, with the bounds that
 * core/cpu/density/intensity.c uses. One pass weighs the tiles for each query; in the next, a block
 * sums one strip for a few queries. */
#include "gpu/density/terms.cuh"

namespace {

constexpr unsigned WEIGH_THREADS = 128;
constexpr unsigned GROUP_QUERIES = 8;
constexpr unsigned TILE_LANES = 16; /* tiles that a block works on at once */
constexpr size_t MOST_QUERIES = 32768;
constexpr float LIFT = static_cast<float>(1ULL << FACTOR_LIFT);

struct intensity_round {
    cloud_view positions, marks;
    const strip *strips;
    const patch *patches;
    const float *values;
    size_t strip_count, columns, query_count;
    double margin, log_scale, floor, floor_exponent;
    const double *queries;
    const double *products; /* [query][sample]; null for the direct loop */
    double *peaks;          /* [query][tile]; minus infinity where the tile cannot matter */
    float *factors;         /* [query][sample], relative to the peak rounded up */
    float *out;
    uint8_t *unsettled;
};

__global__ void weigh_tiles(intensity_round r) {
    size_t tile = static_cast<size_t>(blockIdx.x) * (WEIGH_THREADS / WARP) + threadIdx.x / WARP;
    if (tile >= r.marks.tiles) {
        return;
    }
    size_t q = blockIdx.y;
    const double *query = r.queries + q * r.marks.axes;
    size_t sample = tile * TILE_SAMPLES + threadIdx.x % WARP;
    double least =
        r.floor_exponent - r.margin - r.patches[r.marks.tiles * r.strip_count + tile].most;
    double peak = -INFINITY;
    if (tile_bound(r.marks, tile, query) >= least) {
        size_t at = q * r.marks.stride + sample;
        double exponent =
            r.products ? expanded_exponent(r.marks, sample, squared_length(query, r.marks.axes),
                                           r.products[at])
                       : sample_exponent(r.marks, sample, query);
        peak = warp_highest(exponent);
        r.factors[at] = LIFT * term_of(exponent - ceil(peak));
    }
    if (threadIdx.x % WARP == 0) {
        r.peaks[q * r.marks.tiles + tile] = peak;
    }
}

/* The floor, or else the highest term known to be in each of the strip's sums. */
__device__ double find_base(const intensity_round &r, size_t q, size_t s) {
    double base = r.floor_exponent;
    if (base > -INFINITY) {
        return base;
    }
    for (size_t tile = threadIdx.x % WARP; tile < r.marks.tiles; tile += WARP) {
        base = fmax(base,
                    r.peaks[q * r.marks.tiles + tile] + r.patches[tile * r.strip_count + s].least);
    }
    return floor(warp_highest(base));
}

__device__ float compute_patch_value(const intensity_round &r, size_t sample, const patch &bounds,
                                     const strip &bins, unsigned bin) {
    double exponent = bins.bias[bin] - bounds.most;
#pragma unroll 1
    for (size_t axis = 0; axis < r.positions.axes; axis++) {
        double gap = bins.coordinates[axis][bin] -
                     r.positions.coordinates[axis * r.positions.stride + sample];
        exponent = fma(-gap, gap, exponent);
    }
    return LIFT * term_of(exponent);
}

__device__ void read_patch_column(const intensity_round &r, size_t tile, const patch &bounds,
                                  const strip &bins, unsigned bin, float (&column)[TILE_SAMPLES]) {
    if (bounds.slot == PATCH_NOT_CACHED) {
#pragma unroll
        for (unsigned i = 0; i < TILE_SAMPLES; i++) {
            column[i] = compute_patch_value(r, tile * TILE_SAMPLES + i, bounds, bins, bin);
        }
        return;
    }
    const float *values = r.values + static_cast<size_t>(bounds.slot) * PATCH_VALUES + bin;
#pragma unroll
    for (unsigned i = 0; i < TILE_SAMPLES; i++) {
        column[i] = values[i * STRIP_BINS];
    }
}

__device__ float dot_tile(const float *factors, const float (&column)[TILE_SAMPLES]) {
    float even = 0;
    float odd = 0;
#pragma unroll
    for (unsigned i = 0; i < TILE_SAMPLES; i += 4) {
        float4 four = *reinterpret_cast<const float4 *>(factors + i);
        even = fmaf(four.z, column[i + 2], fmaf(four.x, column[i], even));
        odd = fmaf(four.w, column[i + 3], fmaf(four.y, column[i + 1], odd));
    }
    return even + odd;
}

/* A sum that floats cannot hold becomes NaN. */
__device__ void add_patch(const intensity_round &r, size_t tile, const double *bases,
                          double (&sums)[GROUP_QUERIES]) {
    size_t s = blockIdx.x;
    size_t first_query = static_cast<size_t>(blockIdx.y) * GROUP_QUERIES;
    patch bounds = r.patches[tile * r.strip_count + s];
    int shifts[GROUP_QUERIES] = {};
    unsigned wanted = 0; /* a bit for each query to which the patch matters */
#pragma unroll
    for (unsigned i = 0; i < GROUP_QUERIES; i++) {
        size_t q = first_query + i;
        if (q >= r.query_count) {
            continue;
        }
        double rise = ceil(r.peaks[q * r.marks.tiles + tile]) - bases[i] + bounds.most;
        if (rise > FACTOR_RANGE - r.margin) {
            sums[i] = NAN;
        } else if (rise >= -r.margin) {
            shifts[i] = static_cast<int>(rise) - 2 * FACTOR_LIFT;
            wanted |= 1U << i;
        }
    }
    if (wanted == 0) {
        return;
    }
    float column[TILE_SAMPLES];
    read_patch_column(r, tile, bounds, r.strips[s], threadIdx.x % STRIP_BINS, column);
    const float *factors = r.factors + first_query * r.marks.stride + tile * TILE_SAMPLES;
#pragma unroll
    for (unsigned i = 0; i < GROUP_QUERIES; i++) {
        if (wanted >> i & 1) {
            float dot = dot_tile(factors + i * r.marks.stride, column);
            sums[i] += ldexp(static_cast<double>(dot), shifts[i]);
        }
    }
}

/* Held to the registers that let two blocks share a multiprocessor. */
__global__ void __launch_bounds__(TILE_LANES *STRIP_BINS, 2) sum_strips(intensity_round r) {
    static_assert(TILE_LANES * STRIP_BINS == GROUP_QUERIES * WARP, "a warp finds a query's base");
    __shared__ double bases[GROUP_QUERIES];
    __shared__ double partial[TILE_LANES][GROUP_QUERIES][STRIP_BINS];
    size_t s = blockIdx.x;
    size_t first_query = static_cast<size_t>(blockIdx.y) * GROUP_QUERIES;
    unsigned warp = threadIdx.x / WARP;
    if (first_query + warp < r.query_count) {
        double base = find_base(r, first_query + warp, s);
        if (threadIdx.x % WARP == 0) {
            bases[warp] = base;
        }
    }
    __syncthreads();

    unsigned bin = threadIdx.x % STRIP_BINS;
    unsigned row = threadIdx.x / STRIP_BINS;
    double sums[GROUP_QUERIES] = {};
    for (size_t tile = row; tile < r.marks.tiles; tile += TILE_LANES) {
        add_patch(r, tile, bases, sums);
    }
#pragma unroll
    for (unsigned i = 0; i < GROUP_QUERIES; i++) {
        partial[row][i][bin] = sums[i];
    }
    __syncthreads();

    size_t q = first_query + row;
    if (row >= GROUP_QUERIES || q >= r.query_count) {
        return;
    }
    double sum = 0;
    for (unsigned i = 0; i < TILE_LANES; i++) {
        sum += partial[i][row][bin];
    }
    bool settled = sum >= (r.floor > -INFINITY ? 0 : 0.5);
    double value = fmax(r.floor, r.log_scale + bases[row] * M_LN2 + log(sum));
    r.out[q * r.columns + r.strips[s].column[bin]] = settled ? static_cast<float>(value) : NAN;
    if (!settled) {
        r.unsettled[q] = 1;
    }
}

status run_round(task *t, const kernel_call *call, intensity_round r, size_t first) {
    const intensity_arguments &arguments = *call->intensity;
    stream *s = call->stream;
    double *queries = nullptr;
    TRY(stream_upload(t, s, arguments.marks + first * r.marks.axes, r.query_count * r.marks.axes,
                      &queries));
    r.queries = queries;
    if (arguments.expand) {
        double *products = nullptr;
        TRY(stream_scratch(t, s, r.query_count * r.marks.stride, &products));
        TRY(multiply_cloud(t, s, r.marks, queries, r.query_count, products));
        r.products = products;
    }
    size_t out_bytes = r.query_count * r.columns * sizeof(float);
    TRY(stream_scratch(t, s, r.query_count * r.marks.tiles, &r.peaks));
    TRY(stream_scratch(t, s, r.query_count * r.marks.stride, &r.factors));
    TRY(stream_scratch(t, s, r.query_count * r.columns, &r.out));
    TRY(stream_scratch(t, s, r.query_count, &r.unsettled));
    TRY(stream_fill(t, s, r.out, 0, out_bytes));
    TRY(stream_fill(t, s, r.unsettled, 0, r.query_count));
    TRY(launch(t, s, weigh_tiles,
               dim3(divide_up(r.marks.tiles, WEIGH_THREADS / WARP), r.query_count),
               dim3(WEIGH_THREADS), r));
    TRY(launch(t, s, sum_strips, dim3(r.strip_count, divide_up(r.query_count, GROUP_QUERIES)),
               dim3(TILE_LANES * STRIP_BINS), r));
    TRY(stream_download(t, s, static_cast<float *>(call->output) + first * r.columns, r.out,
                        out_bytes));
    return stream_download(t, s, arguments.unsettled + first, r.unsettled, r.query_count);
}

} // namespace

status gpu_intensity(task *t, const kernel_call *call) {
    const intensity_arguments &arguments = *call->intensity;
    cloud_view spikes = cloud_view_of(arguments.shape, call->blocks[INTENSITY_SPIKES].data);
    intensity_round r = {};
    r.positions = cloud_view_axes(spikes, 0, arguments.position_axes);
    r.marks =
        cloud_view_axes(spikes, arguments.position_axes, spikes.axes - arguments.position_axes);
    r.strips = static_cast<const strip *>(call->blocks[INTENSITY_STRIPS].data);
    r.patches = static_cast<const patch *>(call->blocks[INTENSITY_PATCHES].data);
    r.values = static_cast<const float *>(call->blocks[INTENSITY_VALUES].data);
    r.strip_count = arguments.strips;
    r.columns = arguments.columns;
    r.margin = negligible_below(spikes.tiles, INTENSITY_BITS);
    r.log_scale = arguments.log_scale;
    r.floor = arguments.floor;
    r.floor_exponent = intensity_floor_exponent(&arguments);

    size_t query_bytes = (r.marks.axes + spikes.tiles + 1) * sizeof(double) +
                         (spikes.stride + r.columns) * sizeof(float) +
                         (arguments.expand ? spikes.stride * sizeof(double) : 0);
    size_t most =
        min_size(max_size(stream_room(call->stream) / 8 * 7 / query_bytes, 1), MOST_QUERIES);
    size_t mark = call->stream->scratch_used;
    for (size_t first = 0; first < arguments.query_count; first += most) {
        TRY(task_check(t));
        call->stream->scratch_used = mark;
        r.query_count = min_size(most, arguments.query_count - first);
        TRY(run_round(t, call, r, first));
    }
    return STATUS_OK;
}
