/* The screen for a batch, on the tensor cores. A thread's two words of a fragment are a line of
 * a panel, so rows go straight from memory to the product, and no product is ever written out. A
 * warp takes 64 queries through strips of 32 rows; their codes stay in the first cache. */
#include "gpu/dense/round.cuh"
#include "gpu/mma.cuh"

constexpr unsigned WARPS = DENSE_THREADS / WARP;
constexpr unsigned STEP_LINES = STEP_WORDS / 2;
constexpr unsigned STRIPS_A_TILE = TILE_ROWS / MMA_ROWS;
/* Longer blocks fetch the queries less often; this many still share the device out evenly. */
constexpr unsigned BLOCKS_A_MULTIPROCESSOR = 32;

struct screen_job {
    dense_round round;
    unsigned steps;
    unsigned groups_a_block; /* of 64 queries */
};

static unsigned steps_of(const dense_round &round) {
    return divide_up(round.rows.layout.lines, STEP_LINES);
}

static __global__ void pack_codes(screen_job job) {
    const dense_round &round = job.round;
    unsigned query = blockIdx.x;
    const auto *quads = reinterpret_cast<const uint32_t *>(round.codes);
    size_t stride = round.code_stride / QUAD;
    for (unsigned quad = threadIdx.x; quad < job.steps * STEP_WORDS; quad += WARP) {
        bool present = query < round.query_count && quad / 2 < round.rows.layout.lines;
        unsigned word = quad - quad % STEP_WORDS + quad % 2 * STEP_LINES + quad / 2 % STEP_LINES;
        round.packed_codes[packed_place(query, word, job.steps)] =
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

struct step_halves {
    uint32_t high[THREAD_ROWS], low[THREAD_ROWS];
};

/* A thread's four rows are neighbours, so one load fetches a plane's word of each. Past the last
 * line the queries are zero, and any codes will do. */
static __device__ step_halves load_step(panel_pair panel, unsigned place, unsigned step,
                                        unsigned last_line) {
    constexpr unsigned STRIDE = PANEL_LINE_BYTES / sizeof(uint4);
    unsigned at = min(step * STEP_LINES + threadIdx.x % STEP_LINES, last_line) * STRIDE + place;
    uint4 high = __ldg(reinterpret_cast<const uint4 *>(panel.high + 1) + at);
    uint4 low = __ldg(reinterpret_cast<const uint4 *>(panel.low + 1) + at);
    return {{high.x, high.y, high.z, high.w}, {low.x, low.y, low.z, low.w}};
}

/* Each step's rows are on their way while the step before is multiplied. */
static __device__ void multiply_strip(const screen_job &job, unsigned first_query, size_t row,
                                      warp_product<int> &product) {
    const dense_layout &layout = job.round.rows.layout;
    size_t coded = min(row, layout.coded_rows - THREAD_ROWS);
    panel_pair panel = panel_of(job.round.rows, coded);
    unsigned place = coded % PANEL_ROWS / THREAD_ROWS;
    const uint4 *queries = packed_start(job.round.packed_codes, first_query, job.steps);
    unsigned last_line = (unsigned)layout.lines - 1;
    step_halves next = load_step(panel, place, 0, last_line);
#pragma unroll 1
    for (unsigned step = 0; step < job.steps; step++, queries += PACKED_STEP) {
        row_fragment codes;
#pragma unroll
        for (unsigned i = 0; i < THREAD_ROWS; i++) {
            octet whole = join_halves(next.high[i], next.low[i]);
            codes.low[i] = whole.first;
            codes.high[i] = whole.second;
        }
        next = load_step(panel, place, step + 1, last_line);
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
