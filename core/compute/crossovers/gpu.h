#pragma once

/* Work that one core finishes sooner than this stays on the CPU. An estimate, not a measurement:
 * copy in, one kernel and copy out take 15 µs, and a search launches several kernels. */
#define GPU_FROM_CPU_SECONDS 100e-6
