/* The values of a reply's array as .npy items. */
#pragma once

#include "core/segment/point_id.h"
#include "server/formats/array_reply.h"
#include "server/formats/npy_header.h"

/* Chooses the dtype. For ids and JSON that takes a look at every value. */
void npy_describe(const reply_array *array, npy_header *out);
/* Widens the dtype for ids that are not in the array's `data`. */
void npy_admit_ids(npy_header *header, const point_id *ids, size_t count);
/* `out` may borrow `values`. */
status npy_encode(task *t, array_type type, const npy_header *header, const void *values,
                  size_t count, span *out);
