/* Numbers to text. Each function returns the end of what it wrote, and does not terminate it. */
#pragma once

#include "core/base/common.h"

/* The room that each function needs; it may scribble on all of it. */
enum { NUMBER_TEXT_BYTES = 48 };

char *format_u64(char *out, uint64_t value);
/* The fewest digits that read back as the same value, which must be finite. */
char *format_float(char *out, float value);
char *format_double(char *out, double value);
