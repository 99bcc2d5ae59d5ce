/* Walks JSON text that is known to be valid, without allocating: stored payloads are read a million
 * at a time, which is too many to build a tree for each. A value is the span of its own text. */
#pragma once

#include "core/json/writer.h"

/* What is left of an object or an array. */
typedef struct {
    const char *at, *end;
} scanner;

static inline bool scan_is_object(span value) {
    return value.size > 0 && value.data[0] == '{';
}

static inline bool scan_is_array(span value) {
    return value.size > 0 && value.data[0] == '[';
}

static inline bool scan_is_string(span value) {
    return value.size > 0 && value.data[0] == '"';
}

static inline bool scan_is_null(span value) {
    return value.size > 0 && value.data[0] == 'n';
}

static inline bool scan_is_number(span value) {
    return value.size > 0 && (value.data[0] == '-' || (unsigned)(value.data[0] - '0') < 10);
}

/* A whole payload as a value: without leading space, and {} if it is empty. */
span scan_document(span text);

static inline scanner scan_inside(span container) {
    return (scanner){container.data + 1, container.data + container.size};
}

bool scan_element(scanner *array, span *value);
/* The name is a string value, quotes and all. */
bool scan_member(scanner *object, span *name, span *value);
/* The last member of that name; empty if there is none, or `object` is not an object. */
span scan_find(span object, span name);
size_t scan_count(span array);
/* Levels of nesting: 0 for a number, 1 for a flat object. */
size_t scan_depth(span value);
/* Like json_name(), for a name that is still in its quotes. */
json_writer *scan_copy_name(json_writer *w, span name);

bool scan_string_equals(span string, span text);
/* The text of a string value. It lies in `room` if it had escapes, until `room` is next used. */
span scan_text(span string, buffer *room);
