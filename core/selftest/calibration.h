/* Times this machine's card against its processors, and each tensor-core kernel against its twin.
 */
#pragma once

#include "core/base/task.h"

/* In the order of the setting's words. A kernel that failed its self-test is never used. */
typedef enum { TENSOR_CORES_AUTO, TENSOR_CORES_ON, TENSOR_CORES_OFF } tensor_cores;

/* At start-up, after selftest_gpu(): sets and logs each operation's choice, in under two seconds.
 */
void calibrate_gpu(task *t, tensor_cores wanted);
