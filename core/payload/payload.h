/* Reading and rewriting payload text. Untouched values keep their digits. Empty text is {}. */
#pragma once

#include "core/base/task.h"

/* Adds the members of `fields` at the path `key` (NULL: the top), replacing those of one name. As
 * in Qdrant, a null removes its member. */
status payload_set(task *t, span payload, span fields, const char *key, span *out);
status payload_without(task *t, span payload, const char *const *paths, size_t count, span *out);
status payload_only(task *t, span payload, const char *const *paths, size_t count, span *out);
/* The JSON text of the first value at a path; empty if there is none. */
status payload_value(task *t, span payload, const char *path, span *out);
