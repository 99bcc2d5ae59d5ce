/* Records into a generation. A failure leaves it half changed: roll it back, or discard it. */
#pragma once

#include "core/collection/generation.h"

/* A RECORD_BASE or a RECORD_EDIT. */
status apply_record(task *t, generation *g, const record *r);

/* What a RECORD_SLICE leaves to be done when its import is shown. */
typedef struct hidden_slice {
    struct hidden_slice *next;
    span changes;
    span payloads; /* in the generation */
    flip rows[];   /* for each vector */
} hidden_slice;

/* Zeroed, it is empty. */
typedef struct {
    hidden_slice *first, *last;
} slice_list;

/* The caller frees the slice with memory_free(), or by adding it to a list. */
status apply_slice(task *t, generation *g, const record *r, hidden_slice **out);
status apply_show(task *t, generation *g, const slice_list *slices, uint64_t version);

void slice_list_add(slice_list *slices, hidden_slice *slice);
void slice_list_free(slice_list *slices);

status fail_missing_point(task *t, point_id id);
