/* The index loops for AVX-512. */
#include <immintrin.h>

#include "core/cpu/index/loops.h"

enum { LANES = 16, TILE_ROWS = 12, TILE_PANELS = 2 };
typedef __m512 vec;
#define vec_of _mm512_set1_ps
#define vec_fma _mm512_fmadd_ps
#define vec_min _mm512_min_ps
#define vec_max _mm512_max_ps
#define vec_least _mm512_reduce_min_ps

#include "core/cpu/index/vector_loops.h"

const index_loops index_loops_avx512 = {find_nearest, find_costs, find_code_costs, round_costs,
                                        sum_group_avx2};
