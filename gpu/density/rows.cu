/* Kernels between queries and dense rows. A run of rows is placed as a cloud in scratch, which
 * groups of queries then share. */
#include "gpu/blocks.cuh"
#include "gpu/density/terms.cuh"

#define DENSE_SHARED static inline __host__ __device__
#include "core/compute/operations/dense_cells.h"

namespace {

constexpr unsigned THREADS = 128;
constexpr size_t SEGMENT_SAMPLES = 1024; /* what one warp sums */
constexpr size_t MOST_QUERIES = 1024;

struct rows_round {
    const void *const *chunks;
    size_t chunk_shift;
    datatype type;
    const double *origin, *scale;
    double log_height, longest;
    /* The run. */
    const uint32_t *rows;
    const double *bias;
    size_t first, count, segments;
    cloud_view run;
    /* The group of queries. */
    const double *queries;
    size_t query_count;
    double *products; /* [query][sample]; null for the direct loop */
    double *partial;  /* [query][segment] */
    double *totals;   /* for each query, over the runs so far */
    float *logarithms;
};

__global__ void place_run(rows_round r) {
    size_t i = static_cast<size_t>(blockIdx.x) * THREADS + threadIdx.x;
    if (i >= r.run.stride) {
        return;
    }
    size_t index = i < r.count ? i : r.count - 1;
    size_t row = r.rows ? r.rows[index] : r.first + index;
    const void *cells = dense_row_in(r.chunks[row >> r.chunk_shift], r.chunk_shift,
                                     dense_row_bytes(r.type, r.run.axes), row);
    double square = 0;
    for (size_t axis = 0; axis < r.run.axes; axis++) {
        double value = (dense_cell(r.type, cells, axis) - r.origin[axis]) * r.scale[axis];
        const_cast<double *>(r.run.coordinates)[axis * r.run.stride + i] = value;
        square = fma(value, value, square);
    }
    double bias = r.bias ? r.bias[index] : 0;
    const_cast<double *>(r.run.bias)[i] = bias;
    const_cast<double *>(r.run.expanded_bias)[i] = bias - square;
}

__device__ double exponent_of(const rows_round &r, size_t q, double query_square, size_t sample) {
    if (r.products && r.run.bias[sample] - r.run.expanded_bias[sample] <= r.longest) {
        return expanded_exponent(r.run, sample, query_square,
                                 r.products[q * r.run.stride + sample]);
    }
    return sample_exponent(r.run, sample, r.queries + q * r.run.axes);
}

/* A warp takes one segment for one query. */
__global__ void weigh_segments(rows_round r) {
    size_t segment = static_cast<size_t>(blockIdx.x) * (THREADS / WARP) + threadIdx.x / WARP;
    if (segment >= r.segments) {
        return;
    }
    size_t q = blockIdx.y;
    double square = r.products ? squared_length(r.queries + q * r.run.axes, r.run.axes) : 0;
    size_t first = segment * SEGMENT_SAMPLES;
    running_sum sum;
    for (size_t i = first + threadIdx.x % WARP; i < first + SEGMENT_SAMPLES && i < r.count;
         i += WARP) {
        double exponent = exponent_of(r, q, square, i);
        if (r.logarithms) {
            r.logarithms[q * r.count + i] = static_cast<float>(r.log_height + exponent * M_LN2);
        } else {
            sum.add(exponent);
        }
    }
    if (!r.logarithms) {
        double total = sum.merge_warp();
        if (threadIdx.x % WARP == 0) {
            r.partial[q * r.segments + segment] = total;
        }
    }
}

__global__ void add_segments(rows_round r) {
    size_t q = static_cast<size_t>(blockIdx.x) * THREADS + threadIdx.x;
    if (q >= r.query_count) {
        return;
    }
    const double *partial = r.partial + q * r.segments;
    double earlier = r.first > 0 ? r.totals[q] : -INFINITY;
    double top = earlier;
    for (size_t segment = 0; segment < r.segments; segment++) {
        top = fmax(top, partial[segment]);
    }
    double sum = exp2(earlier - top);
    for (size_t segment = 0; segment < r.segments; segment++) {
        sum += exp2(partial[segment] - top);
    }
    r.totals[q] = top + log2(sum);
}

template <typename T>
status upload_if_given(task *t, stream *s, const T *values, size_t first, size_t count,
                       const T **out) {
    T *copy = nullptr;
    if (values) {
        TRY(stream_upload(t, s, values + first, count, &copy));
    }
    *out = copy;
    return STATUS_OK;
}

status download_logarithms(task *t, const kernel_call *call, const rows_round &r,
                           size_t first_query) {
    size_t columns = call->row_kernels->row_count;
    float *out = static_cast<float *>(call->output) + first_query * columns + r.first;
    size_t rows_at_once = r.count == columns ? r.query_count : 1;
    for (size_t q = 0; q < r.query_count; q += rows_at_once) {
        TRY(stream_download(t, call->stream, out + q * columns, r.logarithms + q * r.count,
                            rows_at_once * r.count * sizeof(float)));
    }
    return STATUS_OK;
}

status weigh_group(task *t, const kernel_call *call, rows_round r, size_t first_query) {
    const row_kernels_arguments &arguments = *call->row_kernels;
    stream *s = call->stream;
    TRY(upload_if_given(t, s, arguments.queries, first_query * r.run.axes,
                        r.query_count * r.run.axes, &r.queries));
    if (arguments.expand) {
        TRY(stream_scratch(t, s, r.query_count * r.run.stride, &r.products));
        TRY(multiply_cloud(t, s, r.run, r.queries, r.query_count, r.products));
    }
    TRY(arguments.summed ? stream_scratch(t, s, r.query_count * r.segments, &r.partial)
                         : stream_scratch(t, s, r.query_count * r.count, &r.logarithms));
    TRY(launch(t, s, weigh_segments, dim3(divide_up(r.segments, THREADS / WARP), r.query_count),
               dim3(THREADS), r));
    if (!arguments.summed) {
        return download_logarithms(t, call, r, first_query);
    }
    r.totals += first_query;
    return launch(t, s, add_segments, dim3(divide_up(r.query_count, THREADS)), dim3(THREADS), r);
}

status weigh_run(task *t, const kernel_call *call, rows_round r) {
    const row_kernels_arguments &arguments = *call->row_kernels;
    stream *s = call->stream;
    cloud_shape shape = {divide_up(r.count, TILE_SAMPLES), arguments.axes};
    double *cloud = nullptr;
    TRY(stream_scratch(t, s, cloud_doubles(shape), &cloud));
    r.run = cloud_view_of(shape, cloud);
    r.segments = divide_up(r.count, SEGMENT_SAMPLES);
    TRY(upload_if_given(t, s, arguments.rows, r.first, r.count, &r.rows));
    TRY(upload_if_given(t, s, arguments.bias, r.first, r.count, &r.bias));
    TRY(launch(t, s, place_run, dim3(divide_up(r.run.stride, THREADS)), dim3(THREADS), r));

    size_t query_bytes = (arguments.axes + r.segments) * sizeof(double) +
                         (arguments.expand ? r.run.stride * sizeof(double) : 0) +
                         (arguments.summed ? 0 : r.count * sizeof(float));
    size_t most = min_size(max_size(stream_room(s) / 8 * 7 / query_bytes, 1), MOST_QUERIES);
    size_t mark = s->scratch_used;
    for (size_t first = 0; first < arguments.query_count; first += most) {
        TRY(task_check(t));
        s->scratch_used = mark;
        r.query_count = min_size(most, arguments.query_count - first);
        TRY(weigh_group(t, call, r, first));
    }
    return STATUS_OK;
}

} // namespace

status gpu_row_kernels(task *t, const kernel_call *call) {
    const row_kernels_arguments &arguments = *call->row_kernels;
    stream *s = call->stream;
    rows_round r = {};
    r.chunk_shift = arguments.chunk_shift;
    r.type = arguments.datatype;
    r.log_height = arguments.log_height;
    r.longest = longest_to_expand(arguments.axes);
    TRY(upload_addresses(t, s, call->blocks, call->block_count, &r.chunks));
    TRY(upload_if_given(t, s, arguments.origin, 0, arguments.axes, &r.origin));
    TRY(upload_if_given(t, s, arguments.scale, 0, arguments.axes, &r.scale));
    TRY(stream_scratch(t, s, arguments.query_count, &r.totals));

    size_t most = divide_up(stream_room(s) / 4, (arguments.axes + 4) * sizeof(double));
    size_t mark = s->scratch_used;
    for (r.first = 0; r.first < arguments.row_count; r.first += most) {
        s->scratch_used = mark;
        r.count = min_size(most, arguments.row_count - r.first);
        TRY(weigh_run(t, call, r));
    }
    return arguments.summed ? stream_download(t, s, call->output, r.totals,
                                              arguments.query_count * sizeof(double))
                            : STATUS_OK;
}
