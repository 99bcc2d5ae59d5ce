/* Reading and rewriting payload text. Untouched values keep their digits. Empty text is {}. */
#pragma once

#include "core/base/task.h"

/* Whether the text is empty, or one object in strict JSON and UTF-8. It takes any depth that a
 * write could have stored, whatever the nesting limit. The other functions take only such text. */
bool payload_is_valid(span text);

/* Adds the members of `fields` at the path `key` (NULL: the top), replacing those of one name. As
 * in Qdrant, a null removes its member. The key and the fields together must keep to the nesting
 * limit; without a key, no limit applies. */
status payload_set(task *t, span payload, span fields, const char *key, span *out);
/* The JSON text of the first value at a path; empty if there is none. */
status payload_value(task *t, span payload, const char *path, span *out);
