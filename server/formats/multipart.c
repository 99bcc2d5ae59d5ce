/* Whatever comes before and after the file must each fit a window (RFC 7578, RFC 2046). */
#include "server/formats/multipart.h"

enum { WINDOW_BYTES = 64 << 10, MOST_BOUNDARY_BYTES = 70 };

/* What parts one part from the next. */
static status read_delimiter(task *t, const char *content_type, const char **out) {
    const char *boundary = strcasestr(content_type, "boundary=");
    boundary = boundary ? boundary + strlen("boundary=") : "";
    bool is_quoted = boundary[0] == '"';
    boundary += is_quoted;
    size_t size = strcspn(boundary, is_quoted ? "\"" : "; \t");
    if (size == 0 || size > MOST_BOUNDARY_BYTES) {
        return fail(t, STATUS_INVALID, "Content-Type: expected a boundary of 1 to %d characters",
                    MOST_BOUNDARY_BYTES);
    }
    *out = task_format(t, "\r\n--%.*s", (int)size, boundary);
    return *out ? STATUS_OK : STATUS_NO_MEMORY;
}

/* The window begins with a line break of ours, since the first delimiter need not have one. */
static status read_window(task *t, file_range range, span *out) {
    char *window = NULL;
    TRY(TASK_RESERVE(t, window, range.size + 2));
    window[0] = '\r';
    window[1] = '\n';
    *out = (span){window, range.size + 2};
    return file_range_read(t, range, window + 2);
}

/* Moves past the first `text`, and gives what lay before it. */
static bool take_until(span *rest, const char *text, span *before) {
    const char *found = memmem(rest->data, rest->size, text, strlen(text));
    if (!found) {
        return false;
    }
    *before = (span){rest->data, (size_t)(found - rest->data)};
    *rest = (span){found + strlen(text), rest->size - before->size - strlen(text)};
    return true;
}

static status skip_to_file(task *t, const char *delimiter, const char *field, file_range *body) {
    span rest;
    span headers;
    size_t size = min_size(body->size, WINDOW_BYTES);
    TRY(read_window(t, (file_range){body->file, body->offset, size}, &rest));
    const char *name = task_format(t, "name=\"%s\"", field);
    while (name && take_until(&rest, delimiter, &headers) &&
           take_until(&rest, "\r\n\r\n", &headers)) {
        const char *text = task_copy_text(t, headers);
        if (!text) {
            return STATUS_NO_MEMORY;
        }
        if (strcasestr(text, "filename=") || strcasestr(text, name)) {
            body->offset += size - rest.size;
            body->size -= size - rest.size;
            return STATUS_OK;
        }
    }
    return name ? fail(t, STATUS_INVALID, "the form has no file named `%s`", field)
                : STATUS_NO_MEMORY;
}

status multipart_find_file(task *t, const char *content_type, const char *field, file_range *body) {
    const char *delimiter = NULL;
    TRY(read_delimiter(t, content_type, &delimiter));
    TRY(skip_to_file(t, delimiter, field, body));

    span rest;
    span content;
    size_t size = min_size(body->size, WINDOW_BYTES);
    TRY(read_window(t, (file_range){body->file, body->offset + body->size - size, size}, &rest));
    rest = (span){rest.data + 2, size};
    if (!take_until(&rest, delimiter, &content)) {
        return fail(t, STATUS_INVALID, "the form is cut short: it has no closing boundary");
    }
    body->size -= size - content.size;
    return STATUS_OK;
}
