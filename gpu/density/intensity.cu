/* Sorts an intensity's queries, and takes them through rounds whose factors fit the scratch. Each
 * round's rows come back while the next is computed. */
#include <algorithm>
#include <numeric>

#include "gpu/density/intensity.cuh"

namespace {

constexpr unsigned THREADS = 128;
constexpr size_t MOST_QUERIES = 32768; /* within a grid's height */
/* Strips differ widely in their work, so a lone query has twice as many blocks as can run. */
constexpr size_t BLOCKS_A_MULTIPROCESSOR = 8;

/* A warp takes a tile and a group. A thread first bounds the tile for one query; then, for each
 * query that is left, it takes one sample. */
__global__ void __launch_bounds__(THREADS) weigh_tiles(intensity_round r) {
    size_t tile = size_t{blockIdx.x} * (THREADS / WARP) + threadIdx.x / WARP;
    if (tile >= r.marks.tiles) {
        return;
    }
    unsigned lane = threadIdx.x % WARP;
    size_t first_query = size_t{blockIdx.y} * GROUP_QUERIES;
    bool matters = first_query + lane < r.query_count;
    if (matters && tile == 0) {
        r.unsettled[first_query + lane] = 0;
    }
    if (matters && !r.bases) {
        double most = r.patches[r.marks.tiles * r.strip_count + tile].most;
        matters = tile_bound(r.marks, tile, r.queries + (first_query + lane) * r.marks.axes) >=
                  r.floor_exponent + r.least_rise - most;
    }
    size_t sample = tile * TILE_SAMPLES + lane;
    int own_peak = -FARTHEST_EXPONENT, top_peak = -FARTHEST_EXPONENT;
    for (unsigned left = __ballot_sync(WHOLE_WARP, matters); left != 0; left &= left - 1) {
        unsigned member = __ffs((int)left) - 1;
        const double *query = r.queries + (first_query + member) * r.marks.axes;
        size_t at = (first_query + member) * r.marks.stride + sample;
        double exponent =
            r.products ? expanded_exponent(r.marks, sample, squared_length(query, r.marks.axes),
                                           r.products[at])
                       : sample_exponent(r.marks, sample, query);
        int peak = warp_highest(clamp_exponent(ceil(exponent)));
        r.factors[at] = LIFT * term_of(exponent - peak);
        own_peak = member == lane ? peak : own_peak;
        top_peak = max(top_peak, peak);
    }
    size_t place = blockIdx.y * r.marks.tiles + tile;
    r.peaks[place * GROUP_QUERIES + lane] = own_peak;
    if (lane == 0) {
        r.top_peaks[place] = top_peak;
    }
}

/* A thread takes one bin of one query. Bins that pad a strip repeat the one before. */
__global__ void __launch_bounds__(THREADS) take_logarithms(intensity_round r) {
    unsigned place = blockIdx.x * THREADS + threadIdx.x, query = blockIdx.y;
    unsigned strip = place / STRIP_BINS, bin = place % STRIP_BINS;
    if (strip >= r.strip_count) {
        return;
    }
    const uint32_t *columns = r.strips[strip].column;
    if (bin > 0 && columns[bin] == columns[bin - 1]) {
        return;
    }
    double sum = 0;
#pragma unroll 4
    for (unsigned part = 0; part < r.parts; part++) {
        sum += __ldg(sums_of(r, part, query) + place);
    }
    int base = base_of(r, query, strip);
    bool settled = sum >= (r.bases ? 0.5 : 0) && sum < INFINITY && abs(base) <= FARTHEST_BASE;
    double value = fmax(r.floor, r.log_scale + base * M_LN2 + log(sum));
    r.out[size_t{query} * r.columns + columns[bin]] = settled ? static_cast<float>(value) : NAN;
    if (!settled) {
        atomicOr(&r.unsettled[query], 1U);
    }
}

/* Halves the queries along their widest axis, between two groups, and then each half again. */
void sort_by_mark(const double *marks, size_t axes, uint32_t *order, size_t count) {
    while (count > GROUP_QUERIES && axes > 0) {
        size_t widest = 0;
        double widest_span = 0;
        for (size_t axis = 0; axis < axes; axis++) {
            double low = INFINITY, high = -INFINITY;
            for (size_t i = 0; i < count; i += count / GROUP_QUERIES) {
                low = std::min(low, marks[order[i] * axes + axis]);
                high = std::max(high, marks[order[i] * axes + axis]);
            }
            widest = high - low > widest_span ? axis : widest;
            widest_span = std::max(widest_span, high - low);
        }
        size_t half = round_up(count / 2, GROUP_QUERIES);
        std::nth_element(order, order + half, order + count, [&](size_t a, size_t b) {
            return marks[a * axes + widest] < marks[b * axes + widest];
        });
        sort_by_mark(marks, axes, order + half, count - half);
        count = half;
    }
}

intensity_round describe(const kernel_call *call) {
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
    /* The order of a sum must not depend on how many queries there are. */
    r.parts =
        min_size(divide_up(call->stream->multiprocessors * BLOCKS_A_MULTIPROCESSOR, r.strip_count),
                 divide_up(spikes.tiles, PART_WARPS * WARP));
    double margin = fmax(negligible_below(spikes.tiles, INTENSITY_BITS - arguments.spare_bits), 0);
    r.least_rise = -static_cast<int>(ceil(margin));
    r.most_rise = static_cast<int>(floor(FACTOR_RANGE - margin));
    r.log_scale = arguments.log_scale;
    r.floor = arguments.floor;
    r.floor_exponent = clamp_exponent(intensity_floor_exponent(&arguments));
    return r;
}

/* Whole groups if one fits, and rows that can all be on their way back at once. */
size_t queries_a_round(const stream *s, const intensity_round &r, bool expands) {
    size_t fixed = (r.marks.tiles + r.strip_count) * sizeof(int) * (GROUP_QUERIES + 1);
    size_t query_bytes = (r.marks.axes + (expands ? r.marks.stride : 0)) * sizeof(double) +
                         (r.marks.stride + r.columns) * sizeof(float) +
                         (2 * r.marks.tiles + r.strip_count) * sizeof(int) +
                         size_t{r.parts} * r.strip_count * STRIP_BINS * sizeof(float);
    size_t fit = (stream_room(s) - min_size(fixed, stream_room(s))) / query_bytes;
    fit = min_size(fit, DOWNLOAD_SLOTS / 2 * DOWNLOAD_SLOT_BYTES / (r.columns * sizeof(float)));
    return fit < GROUP_QUERIES ? max_size(fit, 1)
                               : min_size(fit - fit % GROUP_QUERIES, MOST_QUERIES);
}

status queue_round(task *t, const kernel_call *call, intensity_round r, const double *marks,
                   const uint32_t *order) {
    stream *s = call->stream;
    r.groups = divide_up(r.query_count, GROUP_QUERIES);
    double *queries = nullptr;
    TRY(stream_upload(t, s, marks, r.query_count * r.marks.axes, &queries));
    r.queries = queries;
    if (call->intensity->expand) {
        double *products = nullptr;
        TRY(stream_scratch(t, s, r.query_count * r.marks.stride, &products));
        TRY(multiply_cloud(t, s, r.marks, queries, r.query_count, products));
        r.products = products;
    }
    if (r.floor == -INFINITY) {
        TRY(stream_scratch(t, s, size_t{r.groups} * r.strip_count * GROUP_QUERIES, &r.bases));
    }
    size_t bins = size_t{r.strip_count} * STRIP_BINS;
    TRY(stream_scratch(t, s, r.groups * r.marks.tiles * GROUP_QUERIES, &r.peaks));
    TRY(stream_scratch(t, s, r.groups * r.marks.tiles, &r.top_peaks));
    TRY(stream_scratch(t, s, r.query_count * r.marks.stride, &r.factors));
    TRY(stream_scratch(t, s, bins * r.parts * r.query_count, &r.sums));
    TRY(stream_scratch(t, s, size_t{r.query_count} * r.columns, &r.out));
    TRY(launch(t, s, weigh_tiles, dim3(divide_up(r.marks.tiles, THREADS / WARP), r.groups), THREADS,
               r));
    TRY(queue_strip_sums(t, s, r));
    TRY(launch(t, s, take_logarithms, dim3(divide_up(bins, THREADS), r.query_count), THREADS, r));
    return stream_start_scatter(t, s, {call->output, r.columns * sizeof(float), order}, r.out,
                                r.query_count);
}

} // namespace

status gpu_intensity(task *t, const kernel_call *call) {
    const intensity_arguments &arguments = *call->intensity;
    stream *s = call->stream;
    intensity_round r = describe(call);
    size_t count = arguments.query_count, axes = r.marks.axes;
    auto *order = static_cast<uint32_t *>(task_allocate(t, count, sizeof(uint32_t)));
    auto *marks = static_cast<double *>(task_allocate(t, count * axes, sizeof(double)));
    auto *unsettled = static_cast<unsigned *>(task_allocate(t, count, sizeof(unsigned)));
    if (!order || !marks || !unsettled) {
        return STATUS_NO_MEMORY;
    }
    std::iota(order, order + count, 0);
    sort_by_mark(arguments.marks, axes, order, count);
    for (size_t i = 0; i < count; i++) {
        std::copy_n(arguments.marks + order[i] * axes, axes, marks + i * axes);
    }

    unsigned *flags = nullptr;
    TRY(stream_scratch(t, s, count, &flags));
    size_t most = queries_a_round(s, r, arguments.expand);
    size_t scratch_kept = s->scratch_used;
    for (size_t first = 0; first < count; first += most) {
        TRY(task_check(t));
        s->scratch_used = scratch_kept;
        r.query_count = min_size(most, count - first);
        r.unsettled = flags + first;
        TRY(queue_round(t, call, r, marks + first * axes, order + first));
    }
    TRY(stream_download(t, s, unsettled, flags, count * sizeof *flags));
    for (size_t i = 0; i < count; i++) {
        arguments.unsettled[order[i]] = unsettled[i];
    }
    return STATUS_OK;
}
