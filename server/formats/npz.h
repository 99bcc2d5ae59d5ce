/* Reads NumPy's .npz: a zip archive of .npy files, stored or deflated. */
#pragma once

#include "server/formats/byte_source.h"

#define NPZ_MAGIC "PK\3\4"
#define NPZ_MEDIA_TYPE "application/x-npz"

typedef struct {
    const char *name; /* without ".npy" */
    size_t offset, packed_size, size;
    uint32_t crc;
    unsigned method;
} npz_entry;

/* In the archive's order. Refuses one that would grow past the limit on unpacking. */
status npz_list(task *t, const byte_source *source, const npz_entry **entries, size_t *count);

/* The entry's .npy file, checked against its CRC. What is unpacked lives in the task: in memory if
 * the source is, and otherwise on disk. */
status npz_open(task *t, const byte_source *source, const npz_entry *entry, byte_source *npy);
