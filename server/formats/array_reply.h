/* A reply made of arrays, as JSON, .npy or .npz by the Accept header, in bounded memory. */
#pragma once

#include "server/http/request.h"

typedef enum {
    ARRAY_FLOAT,
    ARRAY_DOUBLE,
    ARRAY_U32,
    ARRAY_U64,
    ARRAY_POINT_ID, /* point_id; in .npy uint64, or text if any is a UUID */
    ARRAY_JSON      /* span of JSON text; in .npy int64, float64 or text, as the values allow */
} array_type;

/* Writes rows [first, first + count) to `out`. Rows are asked for once each, in order; ids may be
 * gone through twice. ARRAY_JSON has no filler. */
typedef status array_filler(task *t, void *context, size_t first, size_t count, void *out);

typedef struct {
    const char *name;
    array_type type;
    size_t rank; /* 0 is one value, 1 is `rows` values, 2 is rows x columns */
    size_t rows, columns;
    const void *data; /* or NULL, and `fill` gives the numbers */
    array_filler *fill;
    void *context;
    size_t slice_rows; /* optional: fill no more than so many at a time */
    bool is_main;      /* what a .npy reply holds unless ?field= names another */
    bool is_byproduct; /* `data` is complete only once the arrays before it have been filled */
} reply_array;

/* The first slice is filled before anything is sent, so that an early failure is a proper error and
 * the back end's header is known. The route lists `field` among its parameters. */
status reply_arrays(task *t, request *r, const reply_array *arrays, size_t count);
