/* `akin selftest` without the server, for builds whose instructions this machine lacks. */
#include <stdlib.h>

#include "core/base/pool.h"
#include "core/compute/compute.h"
#include "core/cpu/blas.h"
#include "core/selftest/selftest.h"

int main(void) {
    runtime shared = {0};
    task t;
    task_start(&t, &shared);
    if (blas_prepare(&t) != STATUS_OK || pool_create(&t, 2, &shared.pool) != STATUS_OK ||
        compute_open(&t, &(compute_options){.backend = BACKEND_CPU}, &shared.compute) !=
            STATUS_OK) {
        fprintf(stderr, "%s\n", t.message);
        return EXIT_FAILURE;
    }
    return selftest_all(&t, stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
