/* Frees GPU memory on a thread of its own. A free may wait for all the work on the device, which
 * a write that replaces a block must not. Any thread may call. */
#pragma once

#include "core/compute/backend.h"

typedef struct reclaimer reclaimer;

/* A record from memory_allocate() begins with this, and is freed with the GPU memory. */
typedef struct garbage {
    struct garbage *next;
    char *memory; /* may be NULL */
} garbage;

/* The caller owns the result. */
status reclaimer_start(task *t, const backend *device, reclaimer **out);
/* Frees what is left first. */
void reclaimer_stop(reclaimer *r);

/* Never waits for the device. */
void reclaimer_add(reclaimer *r, garbage *record);
/* Frees what is queued on the calling thread, for one that needs the memory now. */
void reclaimer_drain(reclaimer *r);
