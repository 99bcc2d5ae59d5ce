/* The leaf loops on AVX-512. */
#define LEAF_VECTOR_BYTES 64
#define LEAF_LOOPS leaf_loops_avx512
#include "core/cpu/leaf/loops_body.h"
