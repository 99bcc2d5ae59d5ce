/* The log, for a cross build that has none of the libraries behind the real one. */
#include <stdarg.h>
#include <stdio.h>

#include "core/base/log.h"

void log_write(log_level level, const char *format, ...) {
    if (level >= LOG_WARNING) {
        va_list arguments;
        va_start(arguments, format);
        vfprintf(stderr, format, arguments);
        va_end(arguments);
        fputc('\n', stderr);
    }
}
