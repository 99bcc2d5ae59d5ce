/* Counts matches in sealed chunks for a batch. A block takes half a chunk and 64 queries through
 * the trees, eight at a time. It stages their planes in shared memory, with the places that each
 * query reads, while the next eight are on their way. A thread counts 128 rows of one query. */
#include "gpu/leaf/adders.cuh"

namespace {

constexpr unsigned PIECES = 8; /* threads that span half a plane */
constexpr unsigned THREADS = LEAF_BLOCK_QUERIES * PIECES;
constexpr unsigned PLANE_PIECES = LEAF_PLANE_BYTES / sizeof(uint4);
constexpr unsigned HALVES = PLANE_PIECES / PIECES;
static_assert(PIECES == GROUP_TREES, "a query's threads look up a tree each");

/* Each thread stages up to this many planes of one tree, a stride apart. */
constexpr unsigned PLANE_STRIDE = LEAF_BLOCK_QUERIES / GROUP_TREES;
constexpr unsigned THREAD_PLANES = LEAF_MOST_PLANES / PLANE_STRIDE;
constexpr unsigned EMPTY_SLOT = GROUP_TREES * LEAF_MOST_PLANES;

/* Counts of this many bits fit in registers. Longer forests take several passes. */
constexpr unsigned PASS_BITS = 12;
constexpr unsigned PASS_TREES = (1U << PASS_BITS) - GROUP_TREES;

/* What a query reads of a tree: three slots, a byte each, and a bit for each further plane. */
struct __align__(8) plane_choice {
    uint32_t slots, rest;
};

struct staged_group {
    uint4 planes[EMPTY_SLOT + 1][PIECES];
    plane_choice choices[LEAF_BLOCK_QUERIES][GROUP_TREES];
};

/* What a thread brings to a group. */
struct delivery {
    uint4 planes[THREAD_PLANES];
    uint32_t pattern, plane_count; /* of the tree that it looks up */
};

struct source {
    const leaf_column *columns;
    const uint4 *pieces;      /* the thread's piece of plane 0 */
    const uint32_t *patterns; /* null without a query */
};

__device__ inline delivery fetch(const source &from, unsigned first, unsigned end) {
    delivery d = {};
    unsigned looked_up = first + threadIdx.x % PIECES;
    if (from.patterns && looked_up < end) {
        d.pattern = __ldg(from.patterns + __ldg(&from.columns[looked_up].dictionary));
        d.plane_count = __ldg(&from.columns[looked_up].plane_count);
    }
    unsigned staged = first + threadIdx.x / (PIECES * PLANE_STRIDE);
    if (staged < end) {
        size_t first_plane = __ldg(&from.columns[staged].first_plane);
        unsigned plane_count = __ldg(&from.columns[staged].plane_count);
#pragma unroll
        for (unsigned i = 0; i < THREAD_PLANES; i++) {
            unsigned plane = i * PLANE_STRIDE + threadIdx.x / PIECES % PLANE_STRIDE;
            if (plane < plane_count) {
                d.planes[i] = __ldg(from.pieces + (first_plane + plane) * PLANE_PIECES);
            }
        }
    }
    return d;
}

/* A pattern with fewer than three planes repeats its last. */
__device__ inline plane_choice choose_planes(const delivery &d, unsigned tree) {
    plane_choice choice = {0, d.pattern >> d.plane_count == 0 ? d.pattern : 0};
    unsigned slot = EMPTY_SLOT;
#pragma unroll
    for (unsigned i = 0; i < 3; i++) {
        slot = choice.rest ? tree * LEAF_MOST_PLANES + __ffs(choice.rest) - 1 : slot;
        choice.slots |= slot << 8 * i;
        choice.rest &= choice.rest - 1;
    }
    return choice;
}

__device__ inline void stage(staged_group &group, const delivery &d) {
    unsigned team = threadIdx.x / PIECES, piece = threadIdx.x % PIECES;
    unsigned slot = team / PLANE_STRIDE * LEAF_MOST_PLANES + team % PLANE_STRIDE;
#pragma unroll
    for (unsigned i = 0; i < THREAD_PLANES; i++) {
        group.planes[slot + i * PLANE_STRIDE][piece] = d.planes[i];
    }
    group.choices[team][piece] = choose_planes(d, piece);
}

__device__ inline uint4 match_tree(const staged_group &group, unsigned tree) {
    unsigned piece = threadIdx.x % PIECES;
    plane_choice choice = group.choices[threadIdx.x / PIECES][tree];
    unsigned second = choice.slots >> 8 & 0xff, third = choice.slots >> 16;
    uint4 rows = group.planes[choice.slots & 0xff][piece] & group.planes[second][piece];
    if (third != second) {
        rows = rows & group.planes[third][piece];
    }
#pragma unroll 1
    for (uint32_t rest = choice.rest; rest != 0; rest &= rest - 1) {
        rows = rows & group.planes[tree * LEAF_MOST_PLANES + __ffs(rest) - 1][piece];
    }
    return rows;
}

/* Adds a pass's counts to those of the passes before. */
__device__ inline void save(const leaf_tile &tile, uint4 *counts, const uint4 (&sums)[PASS_BITS],
                            bool is_first) {
    uint4 carry = {};
#pragma unroll
    for (unsigned bit = 0; bit < LEAF_MOST_COUNT_BITS; bit++) {
        if (bit < tile.bits) {
            uint4 sum = is_first ? uint4{} : counts[bit * PLANE_PIECES];
            carry = carry_save(sum, carry, bit < PASS_BITS ? sums[bit % PASS_BITS] : uint4{});
            counts[bit * PLANE_PIECES] = sum;
        }
    }
}

__global__ void __launch_bounds__(THREADS) count_batch(leaf_tile tile) {
    __shared__ staged_group group;
    unsigned blocks_a_half = (tile.queries + LEAF_BLOCK_QUERIES - 1) / LEAF_BLOCK_QUERIES;
    unsigned half = blockIdx.x / blocks_a_half, chunk = half / HALVES;
    unsigned query = blockIdx.x % blocks_a_half * LEAF_BLOCK_QUERIES + threadIdx.x / PIECES;
    unsigned piece = half % HALVES * PIECES + threadIdx.x % PIECES;
    bool present = query < tile.queries;
    if (!__syncthreads_or(present && (passing_rows(tile, query, chunk, 2 * piece) |
                                      passing_rows(tile, query, chunk, 2 * piece + 1)))) {
        return;
    }
    if (threadIdx.x < PIECES) {
        group.planes[EMPTY_SLOT][threadIdx.x] = {};
    }
    source from = {static_cast<const leaf_column *>(tile.blocks[chunk]),
                   static_cast<const uint4 *>(tile.blocks[chunk]) + piece,
                   present ? patterns_of(tile, query, chunk) : nullptr};
    for (unsigned pass = 0; pass < tile.trees; pass += PASS_TREES) {
        unsigned end = min(pass + PASS_TREES, (unsigned)tile.trees);
        uint4 sums[PASS_BITS] = {};
        delivery next = fetch(from, pass, end);
        for (unsigned first = pass; first < end; first += GROUP_TREES) {
            stage(group, next);
            __syncthreads();
            next = fetch(from, first + GROUP_TREES, end);
            if (present) {
                add_group(sums, [&](unsigned tree) { return match_tree(group, tree); });
            }
            __syncthreads();
        }
        if (present) {
            save(tile, reinterpret_cast<uint4 *>(counts_of(tile, query, chunk)) + piece, sums,
                 pass == 0);
        }
    }
}

} // namespace

status queue_leaf_batch_counts(task *t, stream *s, const leaf_tile &tile) {
    size_t blocks = tile.sealed_chunks * HALVES * divide_up(tile.queries, LEAF_BLOCK_QUERIES);
    return launch(t, s, count_batch, blocks, THREADS, tile);
}
