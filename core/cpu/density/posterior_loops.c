#include "core/cpu/density/posterior_loops.h"

const posterior_loops *posterior_loops_for(instruction_set isa) {
    switch (isa) {
#if defined(__x86_64__)
    case ISA_AVX2: return &posterior_loops_avx2;
    case ISA_AVX512: return &posterior_loops_avx512;
#elif defined(__aarch64__)
    case ISA_NEON: return &posterior_loops_neon;
#endif
    default: return &posterior_loops_portable;
    }
}

#if defined(__x86_64__)
enum { FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x40 };

unsigned flush_subnormals(void) {
    unsigned mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(mode | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
    return mode;
}

void restore_subnormals(unsigned mode) {
    __builtin_ia32_ldmxcsr(mode);
}
#else
unsigned flush_subnormals(void) {
    return 0;
}

void restore_subnormals(unsigned mode) {
    (void)mode;
}
#endif
