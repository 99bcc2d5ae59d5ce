#include "core/cpu/cpu.h"

status cpu_run(task *t, const kernel_call *call) {
#define CPU_KERNEL_ENTRY(NAME, name) [OP_##NAME] = cpu_##name,
    static kernel *const kernels[OP_COUNT] = {OPERATIONS(CPU_KERNEL_ENTRY)};
    return kernels[call->op](t, call);
}

bool isa_is_usable(instruction_set isa) {
#if defined(__x86_64__)
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi2");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512vnni");
#ifdef AKIN_EMULATED_AVX512
    avx512 = avx2;
#endif
    return isa == ISA_PORTABLE || (isa == ISA_AVX2 && avx2) || (isa == ISA_AVX512 && avx512);
#elif defined(__aarch64__)
    return isa == ISA_PORTABLE || isa == ISA_NEON;
#else
    return isa == ISA_PORTABLE;
#endif
}

instruction_set isa_best(void) {
    instruction_set isa = ISA_COUNT - 1;
    while (!isa_is_usable(isa)) {
        isa--;
    }
    return isa;
}

const char *isa_name(instruction_set isa) {
    static const char *const names[ISA_COUNT] = {"portable", "avx2", "avx512", "neon"};
    return names[isa];
}
