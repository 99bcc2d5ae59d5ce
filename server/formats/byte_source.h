/* Bytes in memory or in a file. A file is read, never mapped, so it costs no resident memory. */
#pragma once

#include "core/base/task.h"

typedef struct {
    const char *data; /* or NULL, and `file` holds them from `start` on */
    int file;
    size_t start, size;
    const char *folder; /* with a file: the data folder, for what is unpacked from it */
    bool is_partial;    /* only the first part of what the client has, and so may end anywhere */
} byte_source;

static inline byte_source bytes_in_memory(span bytes) {
    return (byte_source){.data = bytes.size ? bytes.data : "", .file = -1, .size = bytes.size};
}

/* In both, the range must lie within the source. */
status byte_source_read(task *t, const byte_source *source, size_t offset, size_t size, void *out);
byte_source byte_source_part(const byte_source *source, size_t offset, size_t size);

/* Refuses what begins like a known binary format, and says what it is and how to load it. */
status refuse_foreign_format(task *t, const byte_source *source, const char *expected);
