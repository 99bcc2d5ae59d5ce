/* A request whose fields are mostly arrays: JSON, or .npz with names such as `electrodes.0.marks`.
 * Both are read as one JSON object. From an .npz, that holds the arrays of rank 0 as plain values,
 * and only references to the others, which array_body_numbers() follows. */
#pragma once

#include "server/formats/npy.h"
#include "server/http/request.h"

typedef struct {
    const json *root;
    const npy_matrix *arrays; /* NULL for JSON */
} array_body;

status array_body_open(task *t, request *r, array_body *out);
/* A member of any object in the body: an array, or one number as a list of one. An absent member
 * has no rows. */
status array_body_numbers(task *t, const array_body *body, const json *object, const char *key,
                          number_kind kind, matrix *out);
