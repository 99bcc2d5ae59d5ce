/* Readers of the fields that several of Qdrant's requests share. */
#pragma once

#include "core/segment/point_id.h"

/* An optional count that may not be zero. *out holds the default. */
status read_positive(task *t, const json *object, const char *key, size_t *out);

/* Like json_only_keys(), but says so where a field is one of Qdrant's that akin lacks. */
status check_fields(task *t, const json *object, const char *what, const char *known);

/* The first element of a required array, whose length is within the batch limit. */
status read_list(task *t, const json *node, const char *what, const json **first, size_t *count);
/* The same for an optional field that may also hold one element by itself. */
status read_one_or_list(task *t, const json *node, const char *what, const json **first,
                        size_t *count);
status read_ids(task *t, const json *node, const char *what, const point_id **ids, size_t *count);
status read_names(task *t, const json *node, const char *what, const char *const **names,
                  size_t *count);
/* Names that are payload keys. */
status read_path(task *t, const json *node, const char *what, const char **path);
status read_paths(task *t, const json *node, const char *what, const char *const **paths,
                  size_t *count);
