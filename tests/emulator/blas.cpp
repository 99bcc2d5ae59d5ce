/* The products that akin asks of cuBLAS. */
#include "cublas_v2.h"
#include "emulator.hpp"

struct emulated_blas {
    cudaStream_t stream;
};

const char *cublasGetStatusString(cublasStatus_t error) {
    return error == CUBLAS_STATUS_NOT_SUPPORTED ? "not supported" : "invalid value";
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    *handle = new emulated_blas();
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetMathMode(cublasHandle_t, int) {
    return CUBLAS_STATUS_SUCCESS;
}

namespace {
template <typename T> struct operand {
    T *values;
    int stride;
    cublasOperation_t form;

    T &at(size_t row, size_t column) const {
        return form == CUBLAS_OP_N ? values[row + column * stride] : values[column + row * stride];
    }
    bool fits(int rows, int columns) const {
        return emulator::device_memory.holds(values) &&
               stride >= max(1, form == CUBLAS_OP_N ? rows : columns);
    }
    size_t checked_bytes(size_t rows, size_t columns) const {
        if (rows > 0 && columns > 0) {
            emulator::check_span(values, (&at(rows - 1, columns - 1) + 1 - values) * sizeof(T));
        }
        return rows * columns * sizeof(T);
    }
};

template <typename In, typename Out>
void compute(dim3 size, Out alpha, operand<const In> a, operand<const In> b, Out beta,
             operand<Out> c) {
    emulator::trace("product %zu %zu",
                    a.checked_bytes(size.x, size.z) + b.checked_bytes(size.z, size.y),
                    c.checked_bytes(size.x, size.y));
    for (size_t column = 0; column < size.y; column++) {
        for (size_t row = 0; row < size.x; row++) {
            Out sum = 0;
            for (size_t i = 0; i < size.z; i++) {
                sum += a.at(row, i) * b.at(i, column);
            }
            c.at(row, column) = alpha * sum + (beta == 0 ? 0 : beta * c.at(row, column));
        }
    }
}

template <typename In, typename Out>
cublasStatus_t multiply(cublasHandle_t handle, dim3 size, Out alpha, operand<const In> a,
                        operand<const In> b, Out beta, operand<Out> c) {
    if (!a.fits(size.x, size.z) || !b.fits(size.z, size.y) || !c.fits(size.x, size.y)) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    emulator::enqueue(handle->stream, [=] { compute(size, alpha, a, b, beta, c); });
    return CUBLAS_STATUS_SUCCESS;
}
} // namespace

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t a_form,
                           cublasOperation_t b_form, int m, int n, int k, const float *alpha,
                           const float *a, int a_stride, const float *b, int b_stride,
                           const float *beta, float *c, int c_stride) {
    return multiply<float, float>(handle, dim3(m, n, k), *alpha, {a, a_stride, a_form},
                                  {b, b_stride, b_form}, *beta, {c, c_stride, CUBLAS_OP_N});
}

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t a_form,
                           cublasOperation_t b_form, int m, int n, int k, const double *alpha,
                           const double *a, int a_stride, const double *b, int b_stride,
                           const double *beta, double *c, int c_stride) {
    return multiply<double, double>(handle, dim3(m, n, k), *alpha, {a, a_stride, a_form},
                                    {b, b_stride, b_form}, *beta, {c, c_stride, CUBLAS_OP_N});
}

/* Accepts only the integer product that every card supports: A transposed, all in fours. */
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_form,
                            cublasOperation_t b_form, int m, int n, int k, const void *alpha,
                            const void *a, cudaDataType, int a_stride, const void *b, cudaDataType,
                            int b_stride, const void *beta, void *c, cudaDataType, int c_stride,
                            int, int) {
    uintptr_t low_bits = reinterpret_cast<uintptr_t>(a) | reinterpret_cast<uintptr_t>(b) |
                         a_stride | b_stride | c_stride | m | k;
    if (a_form != CUBLAS_OP_T || b_form != CUBLAS_OP_N || low_bits % 4 != 0) {
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    return multiply<int8_t, int32_t>(handle, dim3(m, n, k), *static_cast<const int32_t *>(alpha),
                                     {static_cast<const int8_t *>(a), a_stride, a_form},
                                     {static_cast<const int8_t *>(b), b_stride, b_form},
                                     *static_cast<const int32_t *>(beta),
                                     {static_cast<int32_t *>(c), c_stride, CUBLAS_OP_N});
}
