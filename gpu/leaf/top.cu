/* Selects each query's best rows from its bit-sliced counts. A histogram of one bit at a time, from
 * the highest, finds the last count that gets in, at a cost that does not depend on the limit. A
 * block takes a query, and each warp a run of chunks, so hits come out in the order of the rows. */
#include "gpu/leaf/counts.cuh"

constexpr unsigned MOST_WARPS = 32;

/* The planes after each chunk's counts: rows that are still tied, and rows that are surely in. */
enum { TIED, CHOSEN, SPARE_PLANES };

struct selection {
    leaf_tile tile;
    leaf_hit *hits;
};

/* One thread's word in each chunk of its warp's run. */
struct share {
    uint64_t *words;
    size_t stride;
    unsigned first, end, bits;
};

__device__ static inline uint64_t &word_at(const share &s, unsigned chunk, unsigned plane) {
    return s.words[chunk * s.stride + plane * LEAF_PLANE_WORDS];
}

/* The sum over the warp's threads up to and including this one. */
__device__ static inline uint32_t running_sum(uint32_t value) {
    for (unsigned apart = 1; apart < WARP; apart *= 2) {
        uint32_t earlier = __shfl_up_sync(WHOLE_WARP, value, apart);
        value += threadIdx.x % WARP >= apart ? earlier : 0;
    }
    return value;
}

/* The sum over the block's first `warps` warps. Every thread calls. */
__device__ static inline uint32_t sum_of_warps(uint32_t value, unsigned warps) {
    __shared__ uint32_t by_warp[MOST_WARPS];
    value = running_sum(value);
    if (threadIdx.x % WARP == WARP - 1) {
        by_warp[threadIdx.x / WARP] = value;
    }
    __syncthreads();
    uint32_t sum = 0;
    for (unsigned warp = 0; warp < warps; warp++) {
        sum += by_warp[warp];
    }
    __syncthreads();
    return sum;
}

__device__ static inline void start_with_passing_rows(const share &s, const leaf_tile &tile) {
    for (unsigned chunk = s.first; chunk < s.end; chunk++) {
        word_at(s, chunk, s.bits + TIED) =
            passing_rows(tile, blockIdx.x, chunk, threadIdx.x % WARP);
        word_at(s, chunk, s.bits + CHOSEN) = 0;
    }
}

/* Returns how many of the rows that end up tied are wanted. */
__device__ static inline uint32_t narrow(const share &s, uint32_t wanted) {
    for (unsigned bit = s.bits; bit-- > 0;) {
        uint32_t higher = 0;
#pragma unroll 4
        for (unsigned chunk = s.first; chunk < s.end; chunk++) {
            higher += __popcll(word_at(s, chunk, s.bits + TIED) & word_at(s, chunk, bit));
        }
        higher = sum_of_warps(higher, blockDim.x / WARP);
        for (unsigned chunk = s.first; chunk < s.end && higher > 0; chunk++) {
            uint64_t tied = word_at(s, chunk, s.bits + TIED);
            uint64_t with_bit = tied ? tied & word_at(s, chunk, bit) : 0;
            uint64_t staying = higher >= wanted ? with_bit : tied & ~with_bit;
            if (staying != tied) {
                word_at(s, chunk, s.bits + TIED) = staying;
            }
            if (higher < wanted && with_bit != 0) {
                word_at(s, chunk, s.bits + CHOSEN) |= with_bit;
            }
        }
        wanted -= higher < wanted ? higher : 0;
    }
    return wanted;
}

/* How many rows the warps before this one have set in a plane. */
__device__ static inline uint32_t set_earlier(const share &s, unsigned plane) {
    uint32_t own = 0;
    for (unsigned chunk = s.first; chunk < s.end; chunk++) {
        own += __popcll(word_at(s, chunk, plane));
    }
    return sum_of_warps(own, threadIdx.x / WARP);
}

/* Where this thread's rows fall among the warp's, counting on from `next`, which moves past all. */
__device__ static inline uint32_t take_places(uint64_t rows, uint32_t &next) {
    uint32_t own = __popcll(rows);
    uint32_t through = running_sum(own);
    uint32_t place = next + through - own;
    next += __shfl_sync(WHOLE_WARP, through, WARP - 1);
    return place;
}

/* Left to aim for two blocks a multiprocessor, the assembler spills registers. */
__global__ static void __launch_bounds__(MOST_WARPS *WARP, 1) select_rows(selection job) {
    const leaf_tile &tile = job.tile;
    const leaf_wish wish = tile.wishes[blockIdx.x];
    size_t warps = blockDim.x / WARP, warp = threadIdx.x / WARP;
    share s = {counts_of(tile, blockIdx.x, 0)->words + threadIdx.x % WARP,
               (size_t)tile.stride * LEAF_PLANE_WORDS, (unsigned)(warp * tile.chunks / warps),
               (unsigned)((warp + 1) * tile.chunks / warps), tile.bits};
    start_with_passing_rows(s, tile);
    uint32_t wanted_ties = narrow(s, wish.limit);

    uint32_t next_tie = set_earlier(s, s.bits + TIED);
    uint32_t next_hit =
        set_earlier(s, s.bits + CHOSEN) + (next_tie < wanted_ties ? next_tie : wanted_ties);
    leaf_hit *hits = job.hits + wish.first_hit;
    for (unsigned chunk = s.first; chunk < s.end; chunk++) {
        uint64_t ties = word_at(s, chunk, s.bits + TIED);
        uint64_t rows = word_at(s, chunk, s.bits + CHOSEN);
        for (uint32_t tie = take_places(ties, next_tie); ties && tie < wanted_ties; tie++) {
            rows |= ties & -ties;
            ties &= ties - 1;
        }
        for (uint32_t place = take_places(rows, next_hit); rows != 0; rows &= rows - 1) {
            unsigned row = threadIdx.x % WARP * 64 + __ffsll(rows) - 1;
            hits[place++] = {chunk * LEAF_CHUNK_ROWS + row,
                             count_at(counts_of(tile, blockIdx.x, chunk), s.bits, row)};
        }
    }
}

status gpu_leaf_top(task *t, const kernel_call *call) {
    stream *s = call->stream;
    const leaf_scan *scan = &call->leaf_top->scan;
    leaf_hit *hits = nullptr;
    TRY(stream_scratch(t, s, call->output_bytes / sizeof *hits, &hits));
    leaf_tile tile;
    TRY(leaf_tile_prepare(t, call, scan, SPARE_PLANES, 0, &tile));
    unsigned threads = min_size(tile.chunks, MOST_WARPS) * WARP;
    for (size_t first = 0; first < scan->query_count; first += tile.queries) {
        TRY(leaf_tile_count(t, call, scan, call->leaf_top->wishes, first, &tile));
        selection job = {tile, hits};
        TRY(launch(t, s, select_rows, tile.queries, threads, job));
    }
    return stream_download(t, s, call->output, hits, call->output_bytes);
}
