/* Every kernel against a plain double-precision reference, at awkward sizes. */
#pragma once

#include <stdio.h>

#include "core/compute/backend.h"

/* Each runs its operation through compute_run(), on the back end and instruction set that the task
 * names. It trusts nothing that the kernel wrote, and takes milliseconds. */
#define SELFTEST_DECLARATION(NAME, name) status selftest_##name(task *t);
OPERATIONS(SELFTEST_DECLARATION)
status selftest_operation(task *t, operation op);

/* At start-up: keeps each operation that the GPU gets wrong on the CPU, and chooses each
 * tensor-core kernel that it gets right. */
void selftest_gpu(task *t);

/* Every usable back end and instruction set, a line each. True if all passed. */
bool selftest_all(task *t, FILE *report);
