/* zlib's streams, with their memory counted and owned by a task. */
#pragma once

#include "core/base/buffer.h"

typedef struct inflater inflater;
typedef struct deflater deflater;

typedef enum { PACKED_AS_GZIP, PACKED_AS_DEFLATE /* bare, as in a zip archive */ } packing;

/* Takes what comes out, a piece at a time. */
typedef status byte_sink(task *t, void *context, span bytes);

status inflater_create(task *t, packing form, byte_sink *sink, void *context, inflater **out);
/* Several gzip members in a row, as `cat` and bgzip make them, are one stream. */
status inflater_feed(task *t, inflater *z, span packed);
/* Whether the bytes so far end where a stream does, with the right checksum. */
bool inflater_is_whole(const inflater *z);

/* The stated limit on what compressed bytes may grow to: STATUS_TOO_LARGE past it. */
status check_unpacked_size(task *t, size_t packed, size_t unpacked, bool is_on_disk);

status deflater_create(task *t, deflater **out);
/* Appends gzip to `out`, which remembers a failure. */
void deflater_feed(deflater *z, span bytes, bool is_last, buffer *out);
