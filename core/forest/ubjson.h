/* Universal Binary JSON, XGBoost's default format. */
#pragma once

#include "core/base/task.h"

/* Whether the bytes begin as an object does. No JSON text begins so. */
bool ubjson_is_object(span bytes);
/* The same document as JSON text, with NaN and Infinity as XGBoost spells them there. */
status ubjson_to_json(task *t, span bytes, span *out);
