/* The leaf loops on 128-bit vectors, which every 64-bit processor has. */
#define LEAF_VECTOR_BYTES 16
#define LEAF_LOOPS leaf_loops_portable
#include "core/cpu/leaf/loops_body.h"
