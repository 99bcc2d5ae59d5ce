#pragma once

#include "core/filter/condition.h"

/* The items under test, and so what each bit of a bitmap stands for. */
typedef struct {
    const snapshot *snapshot;
    slot_range range;
    const uint32_t *items; /* from the range's first; NULL: bit i stands for item i */
    size_t count;
    bool is_nested;
} scope;

/* Clears the bits of the items that fail. Items whose bit is clear already cost next to nothing. */
status condition_narrow(task *t, const condition *c, const scope *among, uint64_t *bits);
