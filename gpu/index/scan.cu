/* The scan of inverted lists. A block takes a run of up to 1,024 rows of one list for one query,
 * and adds the few keys that may be among the best to the query's candidates. The dense search's
 * selection then finishes. */
#include "gpu/dense/round.cuh"
#include "gpu/dense/select.cuh"

constexpr unsigned ROWS_A_THREAD = 4, RUN_ROWS = ROWS_A_THREAD * DENSE_THREADS;
constexpr unsigned RUN_GROUPS = RUN_ROWS / GROUP_ROWS;
constexpr unsigned TABLE_FLOATS = 4096;

struct list_run {
    unsigned query, places;
    const float *centroid;
    const uint32_t *rows;
    const uint8_t *codes;
};

struct scan_job {
    dense_round round;
    code_shape shape;
    const float *codebooks;
    const list_run *runs;
};

static __device__ uint32_t visible_row(const scan_job &job, const list_run &run, unsigned place) {
    uint32_t row = place < run.places ? run.rows[place] : LIST_NO_ROW;
    return row < job.round.rows.layout.rows && passes(job.round.queries[run.query], row)
               ? row
               : LIST_NO_ROW;
}

/* A product's entries take in the centroid too, so that a row's cost is just their sum. */
static __device__ float code_cost(const scan_job &job, const list_run &run, size_t part,
                                  unsigned code) {
    const code_shape &shape = job.shape;
    const float *query = job.round.cells + run.query * shape.size;
    const float *word = job.codebooks + (part * shape.part_size << shape.bits) + code;
    size_t end = (part + 1) * shape.size / shape.parts;
    float cost = 0;
    for (size_t at = part * shape.size / shape.parts; at < end; at++, word += 1U << shape.bits) {
        float gap = query[at] - run.centroid[at] - *word;
        cost = shape.by_product ? fmaf(-query[at], run.centroid[at] + *word, cost)
                                : fmaf(gap, gap, cost);
    }
    return cost;
}

static __device__ unsigned code_of(const code_shape &shape, const list_run &run, unsigned place,
                                   size_t part) {
    size_t bytes = (shape.parts * shape.bits + 7) / 8, bit = part * shape.bits;
    uint8_t byte =
        run.codes[(place / GROUP_ROWS * bytes + bit / 8) * GROUP_ROWS + place % GROUP_ROWS];
    return byte >> bit % 8 & ((1U << shape.bits) - 1);
}

/* Offers those of the thread's keys that may be among the run's best. At most `limit` threads have
 * any. */
static __device__ void offer_best(query_state &query, const uint64_t (&keys)[ROWS_A_THREAD]) {
    uint64_t lowest = DENSE_NO_KEY;
#pragma unroll
    for (unsigned i = 0; i < ROWS_A_THREAD; i++) {
        lowest = min(lowest, keys[i]);
    }
    uint64_t bound = find_by_counting(lowest, DENSE_THREADS, query.limit);
#pragma unroll
    for (unsigned i = 0; i < ROWS_A_THREAD; i++) {
        if (keys[i] <= bound && keys[i] != DENSE_NO_KEY) {
            add_candidate(query, keys[i]);
        }
    }
}

static __global__ void __launch_bounds__(DENSE_THREADS) scan_codes(scan_job job) {
    __shared__ float table[TABLE_FLOATS];
    const list_run run = job.runs[blockIdx.x];
    unsigned bits = job.shape.bits;
    float costs[ROWS_A_THREAD] = {};
    for (size_t first = 0; first < job.shape.parts; first += TABLE_FLOATS >> bits) {
        unsigned parts = min(job.shape.parts - first, size_t{TABLE_FLOATS >> bits});
        __syncthreads();
        for (unsigned i = threadIdx.x; i < parts << bits; i += DENSE_THREADS) {
            table[i] = code_cost(job, run, first + (i >> bits), i % (1U << bits));
        }
        __syncthreads();
#pragma unroll
        for (unsigned i = 0; i < ROWS_A_THREAD; i++) {
            unsigned place = i * DENSE_THREADS + threadIdx.x;
            for (unsigned part = 0; part < parts && place < run.places; part++) {
                costs[i] += table[(part << bits) + code_of(job.shape, run, place, first + part)];
            }
        }
    }
    uint64_t keys[ROWS_A_THREAD];
#pragma unroll
    for (unsigned i = 0; i < ROWS_A_THREAD; i++) {
        uint32_t row = visible_row(job, run, i * DENSE_THREADS + threadIdx.x);
        keys[i] = row == LIST_NO_ROW ? DENSE_NO_KEY : dense_key(DENSE_COST, costs[i] + 0.0F, row);
    }
    offer_best(job.round.queries[run.query], keys);
}

/* A team scores a row at a time, and its members take turns to keep the key. A run is whole groups,
 * so every team of a warp makes the same number of steps. */
static __global__ void __launch_bounds__(DENSE_THREADS) scan_floats(scan_job job) {
    const list_run run = job.runs[blockIdx.x];
    uint64_t keys[ROWS_A_THREAD];
#pragma unroll
    for (unsigned i = 0; i < ROWS_A_THREAD; i++) {
        keys[i] = DENSE_NO_KEY;
        unsigned place = i * DENSE_THREADS + threadIdx.x / DENSE_LANES;
#pragma unroll 1
        for (unsigned member = 0; member < DENSE_LANES && place < run.places;
             member++, place += DENSE_THREADS / DENSE_LANES) {
            uint32_t row = visible_row(job, run, place);
            uint64_t key = team_key(job.round, row != LIST_NO_ROW, run.query, row);
            keys[i] = member == threadIdx.x % DENSE_LANES ? key : keys[i];
        }
    }
    offer_best(job.round.queries[run.query], keys);
}

/* Counts a query's runs and the most keys that they offer, and writes the runs if there is
 * somewhere to. */
struct run_tally {
    size_t runs, places;
};

static run_tally list_runs(const kernel_call *call, const list_query &query, unsigned index,
                           list_run *out) {
    const list_scan_arguments *a = call->list_scan;
    run_tally tally = {};
    for (size_t i = 0; i < query.list_count * a->segment_count; i++) {
        size_t list = query.lists[i / a->segment_count], segment = i % a->segment_count;
        const block *pair = call->blocks + LIST_BLOCK_SEGMENTS + 2 * segment;
        size_t end = a->starts[segment][list + 1];
        for (size_t group = a->starts[segment][list]; group < end;
             group += RUN_GROUPS, tally.runs++) {
            unsigned places = min_size(RUN_GROUPS, end - group) * GROUP_ROWS;
            tally.places += min_size(places, ROWS_A_THREAD * query.wanted);
            if (out) {
                out[tally.runs] = {
                    index, places,
                    static_cast<const float *>(call->blocks[LIST_BLOCK_CENTROIDS].data) +
                        list * a->shape.size,
                    static_cast<const uint32_t *>(pair[0].data) + group * GROUP_ROWS,
                    static_cast<const uint8_t *>(pair[1].data) +
                        group * GROUP_ROWS * code_bytes(a->shape)};
            }
        }
    }
    return tally;
}

/* As many queries from `first` as have room for all their candidates; at least one. */
static size_t queries_that_fit(const kernel_call *call, size_t first, run_tally *total) {
    const list_scan_arguments *a = call->list_scan;
    size_t count = 0;
    for (size_t bytes = 0; first + count < a->query_count; count++) {
        run_tally tally = list_runs(call, a->queries[first + count], 0, nullptr);
        bytes += tally.places * sizeof(uint64_t) + tally.runs * sizeof(list_run) +
                 sizeof(query_state) + a->shape.size * sizeof(float);
        if (count > 0 && bytes > stream_room(call->stream) / 2) {
            break;
        }
        *total = {total->runs + tally.runs, total->places + tally.places};
    }
    return count;
}

static status scan_queries(task *t, const kernel_call *call, scan_job job, size_t first,
                           run_tally total, uint64_t *answers) {
    const list_scan_arguments *a = call->list_scan;
    stream *s = call->stream;
    size_t count = job.round.query_count, size = a->shape.size;
    auto *runs = static_cast<list_run *>(task_allocate(t, total.runs, sizeof(list_run)));
    auto *states = static_cast<query_state *>(task_allocate_zeroed(t, count, sizeof(query_state)));
    auto *cells = static_cast<float *>(task_allocate(t, count * size, sizeof(float)));
    if (!runs || !states || !cells) {
        return STATUS_NO_MEMORY;
    }
    uint64_t *candidates = nullptr;
    TRY(stream_scratch(t, s, total.places, &candidates));
    for (size_t i = 0, written = 0; i < count; i++) {
        const list_query &query = a->queries[first + i];
        run_tally tally = list_runs(call, query, i, runs + written);
        states[i].limit = query.wanted;
        states[i].room = tally.places;
        states[i].worst = DENSE_NO_KEY;
        states[i].mask = static_cast<const uint64_t *>(
            query.mask_block == LIST_NO_MASK ? nullptr : call->blocks[query.mask_block].data);
        states[i].candidates = candidates;
        states[i].answer = answers + query.first_key;
        memcpy(cells + i * size, query.cells, size * sizeof(float));
        candidates += tally.places;
        written += tally.runs;
    }
    TRY(upload_addresses(t, s, call->blocks + a->first_chunk_block,
                         call->block_count - a->first_chunk_block, &job.round.rows.chunks));
    TRY(stream_upload(t, s, runs, total.runs, &runs));
    TRY(stream_upload(t, s, cells, count * size, &cells));
    TRY(stream_upload(t, s, states, count, &job.round.queries));
    job.runs = runs;
    job.round.cells = cells;
    TRY(launch(t, s, a->shape.parts > 0 ? scan_codes : scan_floats, total.runs, DENSE_THREADS,
               job));
    return select_round(t, s, job.round);
}

status gpu_list_scan(task *t, const kernel_call *call) {
    const list_scan_arguments *a = call->list_scan;
    stream *s = call->stream;
    dense_layout layout = {};
    layout.formula = a->shape.by_product ? DENSE_PRODUCT : DENSE_EUCLID;
    layout.size = a->shape.size;
    layout.rows = a->rows;
    layout.chunk_shift = a->chunk_shift;
    layout.datatype = a->datatype;
    scan_job job = {};
    job.round.rows.layout = layout;
    job.round.is_last = true;
    job.shape = a->shape;
    job.codebooks = static_cast<const float *>(call->blocks[LIST_BLOCK_CODEBOOKS].data);

    uint64_t *answers = nullptr;
    TRY(stream_scratch(t, s, call->output_bytes / sizeof *answers, &answers));
    size_t scratch_before = s->scratch_used;
    for (size_t first = 0; first < a->query_count; first += job.round.query_count) {
        run_tally total = {};
        s->scratch_used = scratch_before;
        job.round.query_count = queries_that_fit(call, first, &total);
        TRY(scan_queries(t, call, job, first, total, answers));
    }
    return stream_download(t, s, a->keys, answers, call->output_bytes);
}
