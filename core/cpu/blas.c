#include "core/cpu/blas.h"

#include <cblas.h>
#include <errno.h>
#include <semaphore.h>

/* OpenBLAS keeps a fixed table of work buffers, and ends the process when callers outnumber it. */
enum { MOST_CALLERS = 32 };
static sem_t free_buffers;

status blas_prepare(task *t) {
    if (openblas_get_parallel() != OPENBLAS_THREAD) {
        return fail(t, STATUS_INVALID,
                    "this OpenBLAS is not the pthread build, and gives wrong results or ignores "
                    "the thread count when called from threads: install libopenblas0-pthread");
    }
    openblas_set_num_threads(1);
    sem_init(&free_buffers, 0, MOST_CALLERS);
    return STATUS_OK;
}

const char *blas_core_name(void) {
    return openblas_get_corename();
}

static void wait_for_buffer(void) {
    while (sem_wait(&free_buffers) != 0 && errno == EINTR) {
    }
}

void blas_multiply(const blas_product *product) {
    wait_for_buffer();
    cblas_sgemm(CblasRowMajor, CblasNoTrans, product->b_transposed ? CblasTrans : CblasNoTrans,
                (blasint)product->rows, (blasint)product->columns, (blasint)product->depth, 1,
                product->a, (blasint)product->a_stride, product->b, (blasint)product->b_stride,
                product->keep, product->out, (blasint)product->out_stride);
    sem_post(&free_buffers);
}

void blas_multiply_doubles(const blas_double_product *product) {
    wait_for_buffer();
    cblas_dgemm(CblasRowMajor, CblasNoTrans, product->b_transposed ? CblasTrans : CblasNoTrans,
                (blasint)product->rows, (blasint)product->columns, (blasint)product->depth, 1,
                product->a, (blasint)product->a_stride, product->b, (blasint)product->b_stride,
                product->keep, product->out, (blasint)product->out_stride);
    sem_post(&free_buffers);
}
