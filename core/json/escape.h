/* The backslash escapes of JSON strings. */
#pragma once

#include "core/base/common.h"

/* Writes the escape at `at` as UTF-8, which is never longer, and advances *out. Returns the end of
 * the escape, or NULL if it is malformed or half of a surrogate pair. */
const char *json_unescape(const char *at, const char *end, char **out);
