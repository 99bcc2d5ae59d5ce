/* What `akin serve --demo` offers. Each function creates its data unless it is there already, and
 * prints on standard output a line that says what it is and a curl line that queries it. */
#pragma once

#include "core/base/task.h"
#include "server/services.h"

/* `url` is like "http://127.0.0.1:6333". */
typedef status demo(task *t, const services *served, const char *url);

demo demo_voicings;
demo demo_leaves;
demo demo_decoder;
