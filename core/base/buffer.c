#include "core/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/base/memory.h"

static void release_buffer(void *b) {
    buffer_free(b);
}

status buffer_create(task *t, buffer **out) {
    TRY(TASK_NEW(t, *out, 1));
    return task_defer(t, release_buffer, *out);
}

void buffer_free(buffer *b) {
    memory_free(b->data);
    *b = (buffer){0};
}

char *buffer_room(buffer *b, size_t bytes) {
    if (!b->failed && (!b->data || bytes > b->capacity - b->size)) {
        size_t needed = b->size + min_size(bytes, SIZE_MAX / 2);
        size_t capacity = max_size(needed, max_size(b->capacity + b->capacity / 2, 512));
        char *data = memory_resize(b->data, capacity, 1);
        if (data) {
            b->data = data;
            b->capacity = capacity;
        }
        b->failed = !data;
    }
    return b->failed ? NULL : b->data + b->size;
}

void buffer_append(buffer *b, const void *bytes, size_t size) {
    char *room = size ? buffer_room(b, size) : NULL;
    if (room) {
        memcpy(room, bytes, size);
        b->size += size;
    }
}

void buffer_append_text(buffer *b, const char *text) {
    buffer_append(b, text, strlen(text));
}

void buffer_printf(buffer *b, const char *format, ...) {
    size_t wanted = 128;
    for (char *room; (room = buffer_room(b, wanted));) {
        va_list arguments;
        va_start(arguments, format);
        size_t length = (size_t)vsnprintf(room, wanted, format, arguments);
        va_end(arguments);
        if (length < wanted) {
            b->size += length;
            return;
        }
        wanted = length + 1;
    }
}
