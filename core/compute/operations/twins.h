/* Some operations have two GPU kernels with the same answers: one written for the tensor cores,
 * and a twin in plain CUDA or cuBLAS. The launcher runs the one that kernel_call.twin names. */
#pragma once

typedef enum { TWIN_PLAIN, TWIN_TENSOR, TWIN_COUNT } twin;

/* X(DENSE_TOP) says that OP_DENSE_TOP has both. */
#define TWINNED_OPERATIONS(X) X(DENSE_TOP) X(NEAREST_CENTROID) X(LLOYD)
