/* The device's description, streams (work runs as it is queued) and cuBLAS. */
#include <stdlib.h>

#include <map>
#include <mutex>

#include "cublas_v2.h"
#include "emulator.hpp"

cudaError_t cudaGetLastError() {
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error) {
    return error == cudaErrorInvalidConfiguration ? "invalid configuration" : "out of memory";
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
    const char *wanted = getenv("EMULATED_GPU_CAPABILITY");
    int capability = wanted ? atoi(wanted) : 90;
    size_t shared = capability == 75 ? 64 << 10 : emulator::MOST_SHARED_BYTES;
    *properties = {"CUDA emulated on the CPU", capability / 10, capability % 10, 3, shared};
    return cudaSuccess;
}

static std::mutex kernels_lock;

const void *emulator::register_kernel(any_function function, kernel_caller call, size_t bytes) {
    static std::map<any_function, kernel> kernels;
    std::lock_guard<std::mutex> held(kernels_lock);
    return &kernels.try_emplace(function, kernel{function, call, bytes, 48 << 10}).first->second;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *handle) {
    *attributes = {0, static_cast<const emulator::kernel *>(handle)->most_dynamic_bytes};
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *handle, cudaFuncAttribute, int value) {
    static_cast<emulator::kernel *>(const_cast<void *>(handle))->most_dynamic_bytes = value;
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *handle, dim3 grid, dim3 threads, void **arguments,
                             size_t shared_bytes, cudaStream_t) {
    const auto &code = *static_cast<const emulator::kernel *>(handle);
    unsigned count = threads.x * threads.y * threads.z;
    if (count == 0 || count > 1024 || grid.x > INT32_MAX || max(grid.y, grid.z) > 65535U ||
        shared_bytes > size_t(code.most_dynamic_bytes)) {
        return cudaErrorInvalidConfiguration;
    }
    emulator::run_grid(code, grid, threads, arguments[0], shared_bytes);
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) {
    return cudaSuccess;
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *, unsigned) {
    return cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t) {
    return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) {
    return cudaSuccess;
}
cudaError_t cudaEventQuery(cudaEvent_t) {
    return cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t) {
    return cudaSuccess;
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *, unsigned) {
    return cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t) {
    return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t) {
    return cudaSuccess;
}

const char *cublasGetStatusString(cublasStatus_t error) {
    return error == CUBLAS_STATUS_NOT_SUPPORTED ? "not supported" : "invalid value";
}

cublasStatus_t cublasCreate(cublasHandle_t *) {
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasDestroy(cublasHandle_t) {
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) {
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
        return emulator::is_device_memory(values) &&
               stride >= max(1, form == CUBLAS_OP_N ? rows : columns);
    }
};

template <typename In, typename Out>
cublasStatus_t multiply(dim3 size, Out alpha, operand<const In> a, operand<const In> b, Out beta,
                        operand<Out> c) {
    if (!a.fits(size.x, size.z) || !b.fits(size.z, size.y) || !c.fits(size.x, size.y)) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    for (size_t column = 0; column < size.y; column++) {
        for (size_t row = 0; row < size.x; row++) {
            Out sum = 0;
            for (size_t i = 0; i < size.z; i++) {
                sum += a.at(row, i) * b.at(i, column);
            }
            c.at(row, column) = alpha * sum + (beta == 0 ? 0 : beta * c.at(row, column));
        }
    }
    return CUBLAS_STATUS_SUCCESS;
}
} // namespace

cublasStatus_t cublasSgemm(cublasHandle_t, cublasOperation_t a_form, cublasOperation_t b_form,
                           int m, int n, int k, const float *alpha, const float *a, int a_stride,
                           const float *b, int b_stride, const float *beta, float *c,
                           int c_stride) {
    return multiply<float, float>(dim3(m, n, k), *alpha, {a, a_stride, a_form},
                                  {b, b_stride, b_form}, *beta, {c, c_stride, CUBLAS_OP_N});
}

cublasStatus_t cublasDgemm(cublasHandle_t, cublasOperation_t a_form, cublasOperation_t b_form,
                           int m, int n, int k, const double *alpha, const double *a, int a_stride,
                           const double *b, int b_stride, const double *beta, double *c,
                           int c_stride) {
    return multiply<double, double>(dim3(m, n, k), *alpha, {a, a_stride, a_form},
                                    {b, b_stride, b_form}, *beta, {c, c_stride, CUBLAS_OP_N});
}

/* Accepts only the integer product that every card supports: A transposed, all in fours. */
cublasStatus_t cublasGemmEx(cublasHandle_t, cublasOperation_t a_form, cublasOperation_t b_form,
                            int m, int n, int k, const void *alpha, const void *a, cudaDataType,
                            int a_stride, const void *b, cudaDataType, int b_stride,
                            const void *beta, void *c, cudaDataType, int c_stride, int, int) {
    uintptr_t low_bits = reinterpret_cast<uintptr_t>(a) | reinterpret_cast<uintptr_t>(b) |
                         a_stride | b_stride | c_stride | m | k;
    if (a_form != CUBLAS_OP_T || b_form != CUBLAS_OP_N || low_bits % 4 != 0) {
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    return multiply<int8_t, int32_t>(dim3(m, n, k), *static_cast<const int32_t *>(alpha),
                                     {static_cast<const int8_t *>(a), a_stride, a_form},
                                     {static_cast<const int8_t *>(b), b_stride, b_form},
                                     *static_cast<const int32_t *>(beta),
                                     {static_cast<int32_t *>(c), c_stride, CUBLAS_OP_N});
}
