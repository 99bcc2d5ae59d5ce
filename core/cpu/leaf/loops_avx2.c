/* The leaf loops on AVX2. */
#define LEAF_VECTOR_BYTES 32
#define LEAF_LOOPS leaf_loops_avx2
#include "core/cpu/leaf/loops_body.h"
