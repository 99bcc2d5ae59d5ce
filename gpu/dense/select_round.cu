/* Cuts each query's candidates back to its limit, whatever that is: a block a query. */
#include "gpu/dense/round.cuh"
#include "gpu/dense/select.cuh"

constexpr unsigned DIGITS = 256;
static_assert(DIGITS == DENSE_THREADS, "a thread looks after one digit");

/* The `rank`-th lowest key, from 1, a byte at a time from the top. */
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

/* Returns how many there are. In place: a key is only written over one that has been read. `kept`
 * is a word of shared memory that no other call uses. */
static __device__ unsigned keep_up_to(uint64_t *keys, unsigned count, uint64_t worst,
                                      unsigned *kept) {
    constexpr unsigned AT_ONCE = 4;
    if (threadIdx.x == 0) {
        *kept = 0;
    }
    for (size_t first = 0; first < count; first += AT_ONCE * DENSE_THREADS) {
        uint64_t own[AT_ONCE];
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE; i++) {
            size_t place = first + i * DENSE_THREADS + threadIdx.x;
            own[i] = place < count ? keys[place] : DENSE_NO_KEY;
        }
        __syncthreads();
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE; i++) {
            if (own[i] <= worst) {
                keys[atomicAdd(kept, 1U)] = own[i];
            }
        }
    }
    __syncthreads();
    return *kept;
}

/* Moves the `limit` lowest keys to the front, and returns the highest of them. */
static __device__ uint64_t keep_lowest(uint64_t *keys, unsigned count, unsigned limit) {
    __shared__ unsigned kept[2];
    if (count > DENSE_THREADS && limit <= DENSE_THREADS) {
        count = keep_up_to(keys, count, bound_by_minima(keys, count, limit), &kept[0]);
    }
    uint64_t worst = count <= DENSE_THREADS ? bound_by_minima(keys, count, limit)
                                            : find_by_radix(keys, count, limit);
    keep_up_to(keys, count, worst, &kept[1]);
    return worst;
}

static __global__ void __launch_bounds__(DENSE_THREADS) select_keys(dense_round round) {
    query_state &query = round.queries[blockIdx.x];
    bool overflowed = query.count > query.room;
    unsigned count = overflowed ? 0 : query.count;
    uint64_t worst = overflowed ? 0 : query.worst;
    if (count >= query.limit && count > query.kept) {
        worst = keep_lowest(query.candidates, count, query.limit);
        count = query.limit;
    }
    if (round.is_last) {
        for (size_t i = threadIdx.x; i < query.limit; i += DENSE_THREADS) {
            query.answer[i] = i < count ? query.candidates[i] : DENSE_NO_KEY;
        }
        return;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        /* A later round may hold lower rows, which win a tie. */
        float floor = dense_floor(round.rows.layout.formula, query.terms.offset, worst, 0);
        query.floor = overflowed ? INFINITY : floor;
        query.count = overflowed ? query.room + 1 : count;
        query.kept = count;
        query.worst = worst;
    }
}

status select_round(task *t, stream *s, const dense_round &round) {
    return launch(t, s, select_keys, round.query_count, DENSE_THREADS, round);
}
