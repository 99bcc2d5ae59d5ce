/* Cuts each query's candidates back to its limit, whatever that is: a block a query. */
#include "gpu/dense/round.cuh"

constexpr unsigned DIGITS = 256;
static_assert(DIGITS == DENSE_THREADS, "a thread looks after one digit");

/* The `rank`-th lowest key, from 1, by asking each thread how many lie below its own. */
static __device__ uint64_t find_by_counting(const uint64_t *keys, unsigned count, unsigned rank) {
    __shared__ uint64_t held[DENSE_THREADS];
    __shared__ uint64_t found;
    uint64_t own = threadIdx.x < count ? keys[threadIdx.x] : DENSE_NO_KEY;
    held[threadIdx.x] = own;
    __syncthreads();
    unsigned below = 0;
    for (unsigned i = 0; i < count; i++) {
        below += held[i] < own;
    }
    if (threadIdx.x < count && below + 1 == rank) {
        found = own;
    }
    __syncthreads();
    return found;
}

/* The same for any count, a byte at a time from the top. */
static __device__ uint64_t find_by_radix(const uint64_t *keys, unsigned count, unsigned rank) {
    __shared__ unsigned tally[DIGITS];
    __shared__ unsigned found_digit;
    __shared__ unsigned found_below;
    uint64_t prefix = 0;
    for (int shift = 56; shift >= 0; shift -= 8) {
        tally[threadIdx.x] = 0;
        __syncthreads();
        for (size_t i = threadIdx.x; i < count; i += DENSE_THREADS) {
            uint64_t head = keys[i] >> shift;
            if (head / DIGITS == prefix) {
                atomicAdd(&tally[head % DIGITS], 1U);
            }
        }
        __syncthreads();
        unsigned below = 0;
        for (unsigned digit = 0; digit < threadIdx.x; digit++) {
            below += tally[digit];
        }
        if (below < rank && rank <= below + tally[threadIdx.x]) {
            found_digit = threadIdx.x;
            found_below = below;
        }
        __syncthreads();
        prefix = prefix * DIGITS + found_digit;
        rank -= found_below;
    }
    return prefix;
}

/* In place: a key is only written over one that has been read. */
static __device__ void keep_up_to(uint64_t *keys, unsigned count, uint64_t worst) {
    __shared__ unsigned kept;
    if (threadIdx.x == 0) {
        kept = 0;
    }
    for (size_t first = 0; first < count; first += DENSE_THREADS) {
        uint64_t key = first + threadIdx.x < count ? keys[first + threadIdx.x] : DENSE_NO_KEY;
        __syncthreads();
        if (key <= worst) {
            keys[atomicAdd(&kept, 1U)] = key;
        }
    }
    __syncthreads();
}

static __global__ void select_keys(dense_round round) {
    query_state &query = round.queries[blockIdx.x];
    unsigned count = query.count;
    uint64_t worst = query.worst;
    if (count > query.limit || (count == query.limit && worst == DENSE_NO_KEY)) {
        worst = count <= DENSE_THREADS ? find_by_counting(query.candidates, count, query.limit)
                                       : find_by_radix(query.candidates, count, query.limit);
        keep_up_to(query.candidates, count, worst);
        count = query.limit;
    }
    if (round.end_row == round.rows.layout.rows) {
        for (size_t i = threadIdx.x; i < count; i += DENSE_THREADS) {
            query.answer[i] = query.candidates[i];
        }
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        query.count = count;
        query.worst = worst;
        query.floor =
            dense_floor(round.rows.layout.formula, query.terms.offset, worst, round.end_row);
    }
}

status select_round(task *t, stream *s, const dense_round &round) {
    return launch(t, s, select_keys, round.query_count, DENSE_THREADS, round);
}
