/* What the machine, or the container, lets this process have. */
#pragma once

#include <stddef.h>

size_t machine_processors(void);
size_t machine_memory(void);
/* Of this process, without the pages of files, which the kernel takes back when it needs them. */
size_t machine_resident_bytes(void);
/* Raises the limit on open files as far as it may go, and returns it. */
size_t machine_claim_descriptors(void);
