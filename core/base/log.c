#include "core/base/log.h"

#include <cJSON.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "core/base/utf8.h"

enum { MESSAGE_BYTES = 2048, ESCAPE_BYTES = 6 };

static log_level least_level = LOG_INFO;
static log_format line_format = LOG_AS_TEXT;

void log_configure(log_level least, log_format format) {
    least_level = least;
    line_format = format;
}

/* cJSON escapes control characters itself, but passes on bytes that are not UTF-8. */
static void make_printable(char *out, span text) {
    for (size_t at = 0; at < text.size;) {
        unsigned char byte = (unsigned char)text.data[at];
        size_t length = utf8_sequence_length((span){text.data + at, text.size - at});
        if (length == 0) {
            out = stpcpy(out, "\xef\xbf\xbd");
        } else if (line_format == LOG_AS_TEXT && (byte < ' ' || byte == 0x7f)) {
            out += sprintf(out, "\\u%04x", byte);
        } else {
            out = mempcpy(out, text.data + at, length);
        }
        at += max_size(length, 1);
    }
    *out = '\0';
}

/* The tree is on the stack, so that a lack of memory can be logged. */
static void write_json_line(char *now, const char *level, char *text) {
    cJSON message = {.type = cJSON_String, .string = "message", .valuestring = text};
    cJSON severity = {
        .type = cJSON_String, .string = "level", .valuestring = (char *)level, .next = &message};
    cJSON time = {.type = cJSON_String, .string = "time", .valuestring = now, .next = &severity};
    cJSON root = {.type = cJSON_Object, .child = &time};
    char line[MESSAGE_BYTES * ESCAPE_BYTES + 128];
    if (cJSON_PrintPreallocated(&root, line, sizeof line, false)) {
        fprintf(stderr, "%s\n", line);
    }
}

static void format_now(char *out, size_t size) {
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(out, size, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    snprintf(out + length, size - length, ".%03dZ", (int)(now.tv_nsec / 1000000));
}

void log_write(log_level level, const char *format, ...) {
    static const char *const names[] = {"debug", "info", "warning", "error"};
    if (level < least_level) {
        return;
    }
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char escaped[MESSAGE_BYTES * ESCAPE_BYTES];
    char now[48];
    make_printable(escaped, span_of(message));
    format_now(now, sizeof now);
    if (line_format == LOG_AS_JSON) {
        write_json_line(now, names[level], escaped);
    } else {
        fprintf(stderr, "%s %-7s %s\n", now, names[level], escaped);
    }
}
