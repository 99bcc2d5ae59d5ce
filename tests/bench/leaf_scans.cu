/* The peers of leaf search on a GPU, which CuPy compiles. Leaves are stored tree after tree, and
 * each kernel fills queries x rows counts. */

extern "C" __global__ void scan_int32(const int *by_tree, long long rows, const int *queries,
                                      int trees, int *counts) {
    extern __shared__ int query[];
    for (int tree = threadIdx.x; tree < trees; tree += blockDim.x) {
        query[tree] = queries[(long long)blockIdx.x * trees + tree];
    }
    __syncthreads();
    for (long long row = threadIdx.x; row < rows; row += blockDim.x) {
        int count = 0;
#pragma unroll 8
        for (int tree = 0; tree < trees; tree++) {
            count += by_tree[tree * rows + row] == query[tree];
        }
        counts[blockIdx.x * rows + row] = count;
    }
}

/* Counts of this many trees fit a byte. It divides the number of trees. */
constexpr int RUN = 128;

/* A thread compares a word, which is four rows, with each of the block's queries. */
template <int QUERIES>
__device__ void scan_bytes(const unsigned *by_tree, long long words, const unsigned char *queries,
                           int trees, short *counts) {
    __shared__ unsigned asked[RUN][QUERIES];
    long long word = (long long)blockIdx.y * blockDim.x + threadIdx.x;
    long long first_query = (long long)blockIdx.x * QUERIES;
    unsigned even[QUERIES] = {}, odd[QUERIES] = {};
    for (int first = 0; first < trees; first += RUN) {
        __syncthreads();
        for (int i = threadIdx.x; i < RUN * QUERIES; i += blockDim.x) {
            asked[i % RUN][i / RUN] =
                0x01010101U * queries[(first_query + i / RUN) * trees + first + i % RUN];
        }
        __syncthreads();
        unsigned run[QUERIES] = {};
#pragma unroll 8
        for (int tree = 0; tree < RUN; tree++) {
            unsigned leaves = word < words ? by_tree[(first + tree) * words + word] : 0;
#pragma unroll
            for (int q = 0; q < QUERIES; q++) {
                run[q] += __vseteq4(leaves, asked[tree][q]);
            }
        }
#pragma unroll
        for (int q = 0; q < QUERIES; q++) {
            even[q] += run[q] & 0x00ff00ffU;
            odd[q] += run[q] >> 8 & 0x00ff00ffU;
        }
    }
#pragma unroll
    for (int q = 0; q < QUERIES; q++) {
        if (word < words) {
            reinterpret_cast<uint2 *>(counts)[(first_query + q) * words + word] =
                make_uint2((even[q] & 0xffff) | odd[q] << 16, even[q] >> 16 | (odd[q] & ~0xffffU));
        }
    }
}

extern "C" __global__ void scan_bytes_1(const unsigned *by_tree, long long words,
                                        const unsigned char *queries, int trees, short *counts) {
    scan_bytes<1>(by_tree, words, queries, trees, counts);
}

extern "C" __global__ void scan_bytes_16(const unsigned *by_tree, long long words,
                                         const unsigned char *queries, int trees, short *counts) {
    scan_bytes<16>(by_tree, words, queries, trees, counts);
}
