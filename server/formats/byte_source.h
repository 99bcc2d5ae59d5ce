/* Bytes in memory or in a file. A file is read, never mapped, so its size costs no resident memory.
 */
#pragma once

#include "core/base/task.h"

typedef struct {
    const char *data; /* or NULL, and `file` holds them */
    int file;
    size_t size;
} byte_source;

static inline byte_source bytes_in_memory(span bytes) {
    return (byte_source){bytes.size ? bytes.data : "", -1, bytes.size};
}

/* The range must lie within the source. */
status byte_source_read(task *t, const byte_source *source, size_t offset, size_t size, void *out);

/* Refuses what begins like a .npy, an archive or another binary format, and says what it is. */
status refuse_foreign_format(task *t, const byte_source *source, const char *expected);
