/* The CPU back end. A file named *_avx2.c, *_avx512.c or *_neon.c is compiled for that instruction
 * set, on its architecture only, and is called only when the task's runtime names the set. */
#pragma once

#include "core/compute/backend.h"

#define CPU_KERNEL_DECLARATION(NAME, name) kernel cpu_##name;
OPERATIONS(CPU_KERNEL_DECLARATION)

/* Runs call->op. */
kernel cpu_run;

/* ISA_AVX2 includes FMA, F16C, BMI2 and POPCNT; ISA_AVX512 is F, BW, DQ, VL and VNNI. */
bool isa_is_usable(instruction_set isa);
instruction_set isa_best(void);
const char *isa_name(instruction_set isa);
