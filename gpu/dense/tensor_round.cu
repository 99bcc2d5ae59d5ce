/* The screen for a batch, on the tensor cores. A word of a fragment is a quad of a panel, so rows
 * go from memory to the product as they are stored, and no product is ever written out. A warp
 * takes 64 queries through strips of 32 rows; their codes stay in the first cache. */
#include "gpu/dense/round.cuh"
#include "gpu/mma.cuh"

constexpr unsigned WARPS = DENSE_THREADS / WARP;
constexpr unsigned STRIPS_A_TILE = TILE_ROWS / MMA_ROWS;
/* Longer blocks fetch the queries less often; this many still share the device out evenly. */
constexpr unsigned BLOCKS_A_MULTIPROCESSOR = 32;

struct screen_job {
    dense_round round;
    unsigned steps;
    unsigned groups_a_block; /* of 64 queries */
};

static unsigned steps_of(const dense_round &round) {
    return divide_up(round.rows.layout.quads, STEP_WORDS);
}

static __global__ void pack_codes(screen_job job) {
    const dense_round &round = job.round;
    unsigned query = blockIdx.x;
    const auto *quads = reinterpret_cast<const uint32_t *>(round.codes);
    size_t stride = round.code_stride / QUAD;
    for (unsigned quad = threadIdx.x; quad < job.steps * STEP_WORDS; quad += WARP) {
        bool present = query < round.query_count && quad < round.rows.layout.quads;
        round.packed_codes[packed_place(query, quad, job.steps)] =
            present ? quads[query * stride + quad] : 0;
    }
}

status pack_queries(task *t, stream *s, dense_round *round) {
    unsigned steps = steps_of(*round);
    TRY(stream_scratch(t, s, packed_words(round->query_count, steps), &round->packed_codes));
    return launch(t, s, pack_codes, round_up(round->query_count, MMA_COLUMNS), WARP,
                  screen_job{*round, steps, 0});
}

/* Whether any of the warp's queries lets a row of the strip pass. */
static __device__ bool is_wanted(const dense_round &round, unsigned first_query, size_t first_row) {
    bool wanted = false;
    unsigned end = min(first_query + MMA_COLUMNS, round.query_count);
    for (unsigned query = first_query + threadIdx.x % WARP; query < end; query += WARP) {
        const uint64_t *mask = round.queries[query].mask;
        wanted |= !mask || (uint32_t)(mask[first_row / 64] >> first_row % 64) != 0;
    }
    return __any_sync(WHOLE_WARP, wanted);
}

/* A thread's four rows are neighbours, so one load fetches a quad of each. Past the last quad the
 * queries are zero, and any codes will do. */
static __device__ row_fragment load_step(const uint4 *quads, unsigned step, unsigned last_quad) {
    constexpr unsigned STRIDE = PANEL_QUAD_BYTES / sizeof(uint4);
    unsigned quad = step * STEP_WORDS + threadIdx.x % 4;
    uint4 low = __ldg(quads + min(quad, last_quad) * STRIDE);
    uint4 high = __ldg(quads + min(quad + 4, last_quad) * STRIDE);
    return {{low.x, low.y, low.z, low.w}, {high.x, high.y, high.z, high.w}};
}

/* Each step's rows are on their way while the step before is multiplied. */
static __device__ void multiply_strip(const screen_job &job, unsigned first_query, size_t row,
                                      warp_product<int> &product) {
    const dense_layout &layout = job.round.rows.layout;
    size_t coded = min(row, layout.coded_rows - THREAD_ROWS);
    const uint4 *quads = reinterpret_cast<const uint4 *>(panel_of(job.round.rows, coded) + 1) +
                         coded % PANEL_ROWS / THREAD_ROWS;
    const uint4 *queries = packed_start(job.round.packed_codes, first_query, job.steps);
    unsigned last_quad = (unsigned)layout.quads - 1;
    row_fragment next = load_step(quads, 0, last_quad);
#pragma unroll 1
    for (unsigned step = 0; step < job.steps; step++, queries += PACKED_STEP) {
        row_fragment codes;
#pragma unroll
        for (unsigned i = 0; i < THREAD_ROWS; i++) {
            codes.low[i] = next.low[i] ^ QUAD_OFFSETS;
            codes.high[i] = next.high[i] ^ QUAD_OFFSETS;
        }
        next = load_step(quads, step + 1, last_quad);
        product.add_step(codes, queries);
    }
}

/* A bit for each of the thread's pairs, by column and then row. */
static __device__ uint64_t sift_strip(const dense_round &round, unsigned first_query, size_t row,
                                      const warp_product<int> &product) {
    row_terms terms[THREAD_ROWS];
#pragma unroll
    for (unsigned i = 0; i < THREAD_ROWS; i++) {
        terms[i] = terms_of(round.rows, row + i);
    }
    uint64_t survived = 0;
#pragma unroll
    for (unsigned j = 0; j < THREAD_COLUMNS; j++) {
        unsigned query = first_query + thread_column(j);
        if (query < round.query_count) {
#pragma unroll
            for (unsigned i = 0; i < THREAD_ROWS; i++) {
                if (survives(round.queries[query], terms[i], product.at(i, j))) {
                    survived |= uint64_t{1} << (j * THREAD_ROWS + i);
                }
            }
        }
    }
    return survived;
}

static __device__ void screen_strip(const screen_job &job, unsigned first_query, size_t first_row) {
    const dense_round &round = job.round;
    size_t own_row = first_row + threadIdx.x % WARP / 4 * THREAD_ROWS;
    warp_product<int> product;
    multiply_strip(job, first_query, own_row, product);
    uint64_t survived = sift_strip(round, first_query, own_row, product);
    for (; survived != 0; survived &= survived - 1) {
        unsigned pair = __ffsll(survived) - 1;
        query_state &query = round.queries[first_query + thread_column(pair / THREAD_ROWS)];
        size_t row = own_row + pair % THREAD_ROWS;
        if (row < round.rows.layout.rows && passes(query, row)) {
            add_candidate(query, row);
        }
    }
}

static __global__ void __launch_bounds__(DENSE_THREADS, 2) screen_tiles(screen_job job) {
    const dense_round &round = job.round;
    unsigned warp = threadIdx.x / WARP;
    unsigned group = blockIdx.x * job.groups_a_block + warp % job.groups_a_block;
    unsigned first_query = group * MMA_COLUMNS;
    for (unsigned tile = blockIdx.y; tile < round.tiles; tile += gridDim.y) {
        uint32_t start = tile_start(round, tile);
        for (unsigned strip = warp / job.groups_a_block; strip < STRIPS_A_TILE;
             strip += WARPS / job.groups_a_block) {
            uint32_t row = start + strip * MMA_ROWS;
            if (row < round.rows.layout.rows && is_wanted(round, first_query, row)) {
                screen_strip(job, first_query, row);
            }
        }
    }
}

status tensor_round(task *t, stream *s, const dense_round &round) {
    size_t groups = divide_up(round.query_count, MMA_COLUMNS);
    screen_job job = {round, steps_of(round), (unsigned)min_size(groups, 2)};
    size_t across = divide_up(groups, job.groups_a_block);
    size_t down = divide_up(s->multiprocessors * BLOCKS_A_MULTIPROCESSOR, across);
    return launch(t, s, screen_tiles, dim3(across, min_size(down, round.tiles)), DENSE_THREADS,
                  job);
}
