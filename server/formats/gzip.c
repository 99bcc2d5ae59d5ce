#include "server/formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "core/base/limit.h"
#include "core/base/memory.h"

enum {
    PIECE_BYTES = 64 << 10,
    GZIP_WINDOW = MAX_WBITS + 16, /* how zlib is asked for gzip's header and trailer */
    MEMORY_LEVEL = 8,
    MOST_GROWTH = 100,
    MEMORY_SHARE = 4
};

struct inflater {
    z_stream stream;
    byte_sink *sink;
    void *context;
    bool is_whole;
    Bytef piece[PIECE_BYTES];
};

struct deflater {
    z_stream stream;
};

static void *allocate(void *context, uInt count, uInt size) {
    (void)context;
    return memory_allocate(count, size);
}

static void release(void *context, void *memory) {
    (void)context;
    memory_free(memory);
}

static void end_inflating(void *stream) {
    inflateEnd(stream);
}

static void end_deflating(void *stream) {
    deflateEnd(stream);
}

status inflater_create(task *t, packing form, byte_sink *sink, void *context, inflater **out) {
    inflater *z = NULL;
    TRY(TASK_NEW(t, z, 1));
    z->stream = (z_stream){.zalloc = allocate, .zfree = release};
    z->sink = sink;
    z->context = context;
    if (inflateInit2(&z->stream, form == PACKED_AS_GZIP ? GZIP_WINDOW : -MAX_WBITS) != Z_OK) {
        return fail_memory(t);
    }
    *out = z;
    return task_defer(t, end_inflating, &z->stream);
}

status inflater_feed(task *t, inflater *z, span packed) {
    z_stream *stream = &z->stream;
    stream->next_in = (const Bytef *)packed.data;
    stream->avail_in = (uInt)packed.size;
    while (stream->avail_in > 0 || (stream->avail_out == 0 && !z->is_whole)) {
        if (z->is_whole) {
            inflateReset(stream);
        }
        stream->next_out = z->piece;
        stream->avail_out = PIECE_BYTES;
        int outcome = inflate(stream, Z_NO_FLUSH);
        if (outcome == Z_MEM_ERROR) {
            return fail_memory(t);
        }
        if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR) {
            return fail(t, STATUS_INVALID, "cannot unpack the compressed data: %s",
                        stream->msg ? stream->msg : zError(outcome));
        }
        z->is_whole = outcome == Z_STREAM_END;
        TRY(z->sink(t, z->context, (span){(char *)z->piece, PIECE_BYTES - stream->avail_out}));
    }
    return STATUS_OK;
}

bool inflater_is_whole(const inflater *z) {
    return z->is_whole;
}

status check_unpacked_size(task *t, size_t packed, size_t unpacked, bool is_on_disk) {
    if (is_on_disk && unpacked <= multiply_sizes(packed, MOST_GROWTH)) {
        return STATUS_OK;
    }
    if (limit_check(t, LIMIT_BODY, unpacked) != STATUS_OK) {
        return is_on_disk ? fail_within(t, STATUS_TOO_LARGE, "unpacked to over %d times its size",
                                        MOST_GROWTH)
                          : fail_within(t, STATUS_TOO_LARGE, "unpacked");
    }
    size_t share = memory_limit() / MEMORY_SHARE;
    if (!is_on_disk && share != 0 && unpacked > share) {
        return fail(t, STATUS_TOO_LARGE,
                    "a compressed body may grow to %zu bytes, a quarter of the setting max-memory",
                    share);
    }
    return STATUS_OK;
}

status deflater_create(task *t, deflater **out) {
    deflater *z = NULL;
    TRY(TASK_NEW(t, z, 1));
    z->stream = (z_stream){.zalloc = allocate, .zfree = release};
    if (deflateInit2(&z->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        return fail_memory(t);
    }
    TRY(task_defer(t, end_deflating, &z->stream));
    *out = z;
    return STATUS_OK;
}

static void deflate_piece(z_stream *stream, span piece, int flush, buffer *out) {
    stream->next_in = (const Bytef *)piece.data;
    stream->avail_in = (uInt)piece.size;
    while ((stream->next_out = (Bytef *)buffer_room(out, PIECE_BYTES))) {
        stream->avail_out = PIECE_BYTES;
        deflate(stream, flush);
        out->size += PIECE_BYTES - stream->avail_out;
        if (stream->avail_out > 0) {
            return;
        }
    }
}

void deflater_feed(deflater *z, span bytes, bool is_last, buffer *out) {
    /* In pieces, because zlib counts in 32 bits. */
    for (size_t done = 0; done < bytes.size; done += PIECE_BYTES) {
        span piece = {bytes.data + done, min_size(bytes.size - done, PIECE_BYTES)};
        deflate_piece(&z->stream, piece, Z_NO_FLUSH, out);
    }
    if (is_last) {
        deflate_piece(&z->stream, span_of(""), Z_FINISH, out);
    }
}
