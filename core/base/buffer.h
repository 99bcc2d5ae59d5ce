/* Bytes that grow. A failed growth is remembered and later appends do nothing, so a writer checks
 * once, at the end. A zeroed buffer is empty and ready. */
#pragma once

#include "core/base/task.h"

typedef struct {
    char *data;
    size_t size, capacity;
    bool failed;
} buffer;

/* A buffer that is freed with the task. */
status buffer_create(task *t, buffer **out);
void buffer_free(buffer *b);

/* Room for `bytes` at the end, or NULL. The caller adds what it used to `size`. */
char *buffer_room(buffer *b, size_t bytes);
void buffer_append(buffer *b, const void *bytes, size_t size);
void buffer_append_text(buffer *b, const char *text);
void buffer_printf(buffer *b, const char *format, ...) PRINTF_LIKE(2, 3);

static inline span buffer_span(const buffer *b) {
    return (span){b->data, b->size};
}

static inline status buffer_status(task *t, const buffer *b) {
    return b->failed ? fail_memory(t) : STATUS_OK;
}
