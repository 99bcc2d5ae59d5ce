#include "core/payload/scan.h"

#include "core/json/escape.h"

static bool is_gap(char c) {
    return (unsigned char)c <= ' ' || c == ',' || c == ':';
}

static void skip_gap(scanner *s) {
    while (s->at < s->end && is_gap(*s->at)) {
        s->at++;
    }
}

static const char *string_end(const char *at, const char *end) {
    for (at++; at < end && *at != '"'; at++) {
        at += *at == '\\';
    }
    return at < end ? at + 1 : end;
}

static const char *container_end(const char *at, const char *end) {
    size_t depth = 0;
    do {
        depth += *at == '{' || *at == '[';
        depth -= *at == '}' || *at == ']';
        at = *at == '"' ? string_end(at, end) : at + 1;
    } while (depth > 0 && at < end);
    return at;
}

static const char *value_end(const char *at, const char *end) {
    if (*at == '"') {
        return string_end(at, end);
    }
    if (*at == '{' || *at == '[') {
        return container_end(at, end);
    }
    while (at < end && !is_gap(*at) && *at != '}' && *at != ']') {
        at++;
    }
    return at;
}

span scan_document(span text) {
    while (text.size > 0 && is_gap(text.data[0])) {
        text = (span){text.data + 1, text.size - 1};
    }
    return text.size > 0 ? text : span_of("{}");
}

bool scan_element(scanner *array, span *value) {
    skip_gap(array);
    if (array->at == array->end || *array->at == ']' || *array->at == '}') {
        return false;
    }
    const char *start = array->at;
    array->at = value_end(start, array->end);
    *value = (span){start, (size_t)(array->at - start)};
    return true;
}

bool scan_member(scanner *object, span *name, span *value) {
    return scan_element(object, name) && scan_element(object, value);
}

span scan_find(span object, span name) {
    span found = {0};
    if (scan_is_object(object)) {
        scanner members = scan_inside(object);
        for (span key, value; scan_member(&members, &key, &value);) {
            found = scan_string_equals(key, name) ? value : found;
        }
    }
    return found;
}

size_t scan_count(span array) {
    size_t count = 0;
    scanner elements = scan_inside(array);
    for (span value; scan_element(&elements, &value);) {
        count++;
    }
    return count;
}

size_t scan_depth(span value) {
    size_t depth = 0;
    size_t deepest = 0;
    const char *end = value.data + value.size;
    for (const char *at = value.data; at < end; at = *at == '"' ? string_end(at, end) : at + 1) {
        depth += *at == '{' || *at == '[';
        depth -= *at == '}' || *at == ']';
        deepest = max_size(deepest, depth);
    }
    return deepest;
}

json_writer *scan_copy_name(json_writer *w, span name) {
    json_put_raw(w, name);
    buffer_append_text(w->out, ":");
    w->needs_comma = false;
    return w;
}

/* Writes the next byte, or what the next escape stands for, and returns the end of that. */
static char *unescape_next(scanner *s, char *out) {
    const char *after = *s->at == '\\' ? json_unescape(s->at, s->end, &out) : NULL;
    if (after) {
        s->at = after;
    } else {
        *out++ = *s->at++;
    }
    return out;
}

static scanner inside_quotes(span string) {
    return (scanner){string.data + 1, string.data + string.size - 1};
}

bool scan_string_equals(span string, span text) {
    scanner s = inside_quotes(string);
    size_t matched = 0;
    while (s.at < s.end) {
        char bytes[4];
        size_t length = (size_t)(unescape_next(&s, bytes) - bytes);
        for (size_t i = 0; i < length; i++) {
            if (matched == text.size || bytes[i] != text.data[matched++]) {
                return false;
            }
        }
    }
    return matched == text.size;
}

span scan_text(span string, buffer *room) {
    scanner s = inside_quotes(string);
    if (!memchr(s.at, '\\', string.size - 2)) {
        return (span){s.at, string.size - 2};
    }
    room->size = 0;
    char *text = buffer_room(room, string.size);
    if (!text) {
        return span_of("");
    }
    while (s.at < s.end) {
        room->size = (size_t)(unescape_next(&s, text + room->size) - text);
    }
    return buffer_span(room);
}
