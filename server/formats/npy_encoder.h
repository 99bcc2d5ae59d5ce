/* The values of a reply's array as .npy items. */
#pragma once

#include "server/formats/array_reply.h"
#include "server/formats/npy_header.h"

/* Chooses the dtype. For ids and JSON that takes a look at every value. */
status npy_describe(task *t, const reply_array *array, npy_header *out);
/* `out` may borrow `values`. */
status npy_encode(task *t, array_type type, const npy_header *header, const void *values,
                  size_t count, span *out);
