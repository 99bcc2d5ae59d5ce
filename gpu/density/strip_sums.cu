/* The sums of an intensity. A warp takes one strip, one group of queries and a slice of the tiles.
 * It tests 32 patches at a time against the whole group, and multiplies those that are left from
 * shared memory, in floats. A thread holds four queries' sums for four bins. */
#include "gpu/density/intensity.cuh"

namespace {

constexpr unsigned SQUARE = 4;
constexpr unsigned QUERY_STRIDE = GROUP_QUERIES / SQUARE; /* between a thread's queries */
constexpr unsigned TILE_FOURS = TILE_SAMPLES / 4, STRIP_FOURS = STRIP_BINS / 4;

/* A slice is every so many tiles, since those that matter come in runs. */
struct assignment {
    unsigned part, slice, slices, group, strip;
};

/* Blocks that run together share a strip, and so its patches in the second cache. */
__device__ inline assignment own_assignment(const intensity_round &r) {
    unsigned part = blockIdx.x / r.groups % r.parts;
    return {part, part * PART_WARPS + threadIdx.x / WARP, r.parts * PART_WARPS,
            blockIdx.x % r.groups, blockIdx.x / r.groups / r.parts};
}

__device__ inline const patch &patch_at(const intensity_round &r, size_t tile, unsigned strip) {
    return r.patches[tile * r.strip_count + strip];
}

__device__ inline int own_peak(const intensity_round &r, unsigned group, size_t tile) {
    return r.peaks[(group * r.marks.tiles + tile) * GROUP_QUERIES + threadIdx.x % WARP];
}

/* With no floor, a sum's base is the highest term known to be in it. */
__global__ void __launch_bounds__(PART_WARPS *WARP) find_bases(intensity_round r) {
    assignment own = own_assignment(r);
    int base = -FARTHEST_EXPONENT;
#pragma unroll 4
    for (size_t tile = own.slice; tile < r.marks.tiles; tile += own.slices) {
        int least = clamp_exponent(floorf(patch_at(r, tile, own.strip).least));
        base = max(base, own_peak(r, own.group, tile) - 1 + least);
    }
    unsigned query = own.group * GROUP_QUERIES + threadIdx.x % WARP;
    atomicMax(&r.bases[base_place(r, query, own.strip)], base);
}

/* A row of factors is padded, so that a warp's eight queries lie in different banks. */
struct staged_patch {
    float4 values[TILE_SAMPLES * STRIP_FOURS];
    float4 factors[GROUP_QUERIES][TILE_FOURS + 1];
};

__device__ inline float compute_patch_value(const intensity_round &r, size_t sample, float most,
                                            const strip &bins, unsigned bin) {
    double exponent = bins.bias[bin] - most;
#pragma unroll 1
    for (size_t axis = 0; axis < r.positions.axes; axis++) {
        double gap = bins.coordinates[axis][bin] -
                     r.positions.coordinates[axis * r.positions.stride + sample];
        exponent = fma(-gap, gap, exponent);
    }
    return LIFT * term_of(exponent);
}

__device__ inline void stage_values(const intensity_round &r, size_t tile, unsigned strip,
                                    staged_patch &staged) {
    const patch &bounds = patch_at(r, tile, strip);
    if (bounds.slot == PATCH_NOT_CACHED) {
#pragma unroll 1
        for (unsigned i = threadIdx.x % WARP; i < PATCH_VALUES; i += WARP) {
            reinterpret_cast<float *>(staged.values)[i] =
                compute_patch_value(r, tile * TILE_SAMPLES + i / STRIP_BINS, bounds.most,
                                    r.strips[strip], i % STRIP_BINS);
        }
        return;
    }
    const auto *cached =
        reinterpret_cast<const float4 *>(r.values + size_t{bounds.slot} * PATCH_VALUES);
#pragma unroll
    for (unsigned i = 0; i < PATCH_VALUES / 4; i += WARP) {
        staged.values[i + threadIdx.x % WARP] = __ldg(cached + i + threadIdx.x % WARP);
    }
}

/* `wanted` has a bit for each query to which the patch matters. */
__device__ inline void stage_factors(const intensity_round &r, size_t tile, unsigned group,
                                     unsigned wanted, staged_patch &staged) {
    unsigned four = threadIdx.x % TILE_FOURS;
#pragma unroll
    for (unsigned i = 0; i < GROUP_QUERIES; i += WARP / TILE_FOURS) {
        unsigned query = i + threadIdx.x % WARP / TILE_FOURS;
        const float *factors =
            r.factors + (group * GROUP_QUERIES + query) * r.marks.stride + tile * TILE_SAMPLES;
        staged.factors[query][four] = wanted >> query & 1
                                          ? __ldg(reinterpret_cast<const float4 *>(factors) + four)
                                          : float4{};
    }
}

/* Compensated, since thousands of patches may each add less than a float resolves. */
struct compensated_sum {
    float value = 0, excess = 0;

    __device__ void add(float factor, float scale) {
        float term = fmaf(factor, scale, -excess);
        float total = value + term;
        excess = (total - value) - term;
        value = total;
    }
};

__device__ inline void add_products(float (&dots)[SQUARE], float factor, float4 values) {
    dots[0] = fmaf(factor, values.x, dots[0]);
    dots[1] = fmaf(factor, values.y, dots[1]);
    dots[2] = fmaf(factor, values.z, dots[2]);
    dots[3] = fmaf(factor, values.w, dots[3]);
}

/* `scale` is that of the query with this thread's number. */
__device__ inline void multiply(const staged_patch &staged, float scale,
                                compensated_sum (&sums)[SQUARE][SQUARE]) {
    unsigned first_query = threadIdx.x % WARP / STRIP_FOURS;
    float dots[SQUARE][SQUARE] = {};
#pragma unroll 1
    for (unsigned four = 0; four < TILE_FOURS; four++) {
        const float4 *values = staged.values + 4 * four * STRIP_FOURS + threadIdx.x % STRIP_FOURS;
        const float4 lines[4] = {values[0], values[STRIP_FOURS], values[2 * STRIP_FOURS],
                                 values[3 * STRIP_FOURS]};
#pragma unroll
        for (unsigned i = 0; i < SQUARE; i++) {
            float4 factors = staged.factors[first_query + i * QUERY_STRIDE][four];
            add_products(dots[i], factors.x, lines[0]);
            add_products(dots[i], factors.y, lines[1]);
            add_products(dots[i], factors.z, lines[2]);
            add_products(dots[i], factors.w, lines[3]);
        }
    }
#pragma unroll
    for (unsigned i = 0; i < SQUARE; i++) {
        float query_scale = __shfl_sync(WHOLE_WARP, scale, first_query + i * QUERY_STRIDE);
#pragma unroll
        for (unsigned bin = 0; bin < SQUARE && query_scale != 0; bin++) {
            sums[i][bin].add(dots[i][bin] * (1 / LIFT / LIFT), query_scale);
        }
    }
}

/* A patch so high that it could lift a clamped peak counts as higher still, and so overflows. */
__device__ inline int height_of(const patch &bounds) {
    return bounds.most > FARTHEST_BASE ? FARTHEST_EXPONENT + 2 * FARTHEST_BASE
                                       : clamp_exponent(bounds.most);
}

/* 2^rise; zero if the patch does not matter, and NaN if floats cannot hold the sum. */
__device__ inline float scale_of(const intensity_round &r, int rise) {
    if (rise > r.most_rise) {
        return NAN;
    }
    return rise < r.least_rise ? 0 : __int_as_float((rise + 127) << 23);
}

/* Each warp has left its sums, [query][bin], in place of its patch. */
__device__ inline void save_part(const intensity_round &r, const assignment &own,
                                 const staged_patch *staging) {
    static_assert(PART_WARPS * WARP == GROUP_QUERIES * STRIP_FOURS, "a thread adds up four bins");
    unsigned query = own.group * GROUP_QUERIES + threadIdx.x / STRIP_FOURS;
    float totals[SQUARE] = {};
#pragma unroll
    for (unsigned warp = 0; warp < PART_WARPS; warp++) {
        add_products(totals, 1, staging[warp].values[threadIdx.x]);
    }
    if (query < r.query_count) {
        auto *out = reinterpret_cast<float4 *>(sums_of(r, own.part, query));
        out[own.strip * STRIP_FOURS + threadIdx.x % STRIP_FOURS] = {totals[0], totals[1], totals[2],
                                                                    totals[3]};
    }
}

__global__ void __launch_bounds__(PART_WARPS *WARP, 4) sum_strips(intensity_round r) {
    __shared__ staged_patch staging[PART_WARPS];
    staged_patch &staged = staging[threadIdx.x / WARP];
    assignment own = own_assignment(r);
    unsigned lane = threadIdx.x % WARP, query = own.group * GROUP_QUERIES + lane;
    int base = query < r.query_count ? base_of(r, query, own.strip) : FARTHEST_EXPONENT;
    base = base < -FARTHEST_BASE ? FARTHEST_EXPONENT : base;
    int lowest_base = -warp_highest(-base);
    compensated_sum sums[SQUARE][SQUARE];
    for (unsigned first = own.slice; first < r.marks.tiles; first += WARP * own.slices) {
        unsigned tested = first + lane * own.slices;
        int most = 0;
        bool matters = false;
        if (tested < r.marks.tiles) {
            most = height_of(patch_at(r, tested, own.strip));
            matters = r.top_peaks[own.group * r.marks.tiles + tested] + most - lowest_base >=
                      r.least_rise;
        }
        for (unsigned list = __ballot_sync(WHOLE_WARP, matters); list != 0; list &= list - 1) {
            int tester = __ffs((int)list) - 1;
            unsigned tile = first + tester * own.slices;
            float scale = scale_of(r, own_peak(r, own.group, tile) +
                                          __shfl_sync(WHOLE_WARP, most, tester) - base);
            unsigned wanted = __ballot_sync(WHOLE_WARP, scale != 0);
            if (wanted != 0) {
                stage_values(r, tile, own.strip, staged);
                stage_factors(r, tile, own.group, wanted, staged);
                __syncwarp();
                multiply(staged, scale, sums);
                __syncwarp();
            }
        }
    }
#pragma unroll
    for (unsigned i = 0; i < SQUARE; i++) {
        staged.values[i * WARP + lane] = {sums[i][0].value, sums[i][1].value, sums[i][2].value,
                                          sums[i][3].value};
    }
    __syncthreads();
    save_part(r, own, staging);
}

} // namespace

status queue_strip_sums(task *t, stream *s, const intensity_round &r) {
    size_t pairs = size_t{r.groups} * r.strip_count;
    if (r.bases) {
        constexpr int VERY_NEGATIVE_BYTE = 0x80;
        TRY(stream_fill(t, s, r.bases, VERY_NEGATIVE_BYTE, pairs * GROUP_QUERIES * sizeof(int)));
        TRY(launch(t, s, find_bases, pairs * r.parts, PART_WARPS * WARP, r));
    }
    return launch(t, s, sum_strips, pairs * r.parts, PART_WARPS * WARP, r);
}
