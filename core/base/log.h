/* One line an event on standard error. Control characters are escaped, so users' text is safe. */
#pragma once

#include "core/base/common.h"

typedef enum { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR } log_level;
typedef enum { LOG_AS_TEXT, LOG_AS_JSON } log_format;

/* Before any thread starts. */
void log_configure(log_level least, log_format format);
void log_write(log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
