/* The records are those of PKWARE's APPNOTE, section 4.3. Only the directory at the end is trusted
 * for sizes, since a streaming writer leaves them out of an entry's own header. */
#include "server/formats/npz.h"

#include <endian.h>
#include <unistd.h>
#include <zlib.h>

#include "core/json/text.h"
#include "server/formats/gzip.h"
#include "server/formats/spool.h"

enum {
    END_BYTES = 22,
    LONGEST_COMMENT = 65535,
    LOCATOR_BYTES = 20,
    ZIP64_END_BYTES = 56,
    LINE_BYTES = 46,
    HEADER_BYTES = 30,
    ZIP64_EXTRA = 1,
    STORED = 0,
    LARGEST_DIRECTORY = 16 << 20,
    READ_BYTES = 256 << 10
};

typedef struct {
    const npz_entry *entry;
    byte_source *out; /* NULL where the bytes are only checked */
    char *memory;
    size_t done;
    uLong crc;
} unpacking;

static size_t little(const char *at, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, at, bytes);
    return le64toh(value);
}

static status refuse(task *t, const char *why) {
    return fail(t, STATUS_INVALID, "invalid .npz: %s", why);
}

static status check_range(task *t, const byte_source *source, size_t offset, size_t size) {
    return offset <= source->size && size <= source->size - offset
               ? STATUS_OK
               : refuse(t, "it refers to bytes past its end");
}

static status read_range(task *t, const byte_source *source, size_t offset, size_t size,
                         char **out) {
    TRY(check_range(t, source, offset, size));
    TRY(TASK_RESERVE(t, *out, size));
    return byte_source_read(t, source, offset, size, *out);
}

static status read_directory(task *t, const byte_source *source, span *out) {
    size_t size = min_size(source->size, LOCATOR_BYTES + END_BYTES + LONGEST_COMMENT);
    char *tail = NULL;
    TRY(read_range(t, source, source->size - size, size, &tail));
    size_t back = END_BYTES;
    while (back <= size && memcmp(tail + size - back, "PK\5\6", 4) != 0) {
        back++;
    }
    if (back > size) {
        return refuse(t, "it has no directory at its end: it is cut short, or not a zip archive");
    }
    const char *end = tail + size - back;
    size_t bytes = little(end + 12, 4);
    size_t offset = little(end + 16, 4);
    if (end - tail >= LOCATOR_BYTES && memcmp(end - LOCATOR_BYTES, "PK\6\7", 4) == 0) {
        char *wide = NULL;
        TRY(read_range(t, source, little(end - LOCATOR_BYTES + 8, 8), ZIP64_END_BYTES, &wide));
        bytes = little(wide + 40, 8);
        offset = little(wide + 48, 8);
    }
    if (bytes > LARGEST_DIRECTORY) {
        return refuse(t, "its directory is over 16 MiB");
    }
    char *directory = NULL;
    TRY(read_range(t, source, offset, bytes, &directory));
    *out = (span){directory, bytes};
    return STATUS_OK;
}

/* The fields that did not fit in 32 bits follow in this order, in the zip64 extra field. */
static void read_wide_fields(span extra, npz_entry *entry) {
    while (extra.size >= 4 && little(extra.data, 2) != ZIP64_EXTRA) {
        extra = span_after(extra, min_size(4 + little(extra.data + 2, 2), extra.size));
    }
    size_t *fields[] = {&entry->size, &entry->packed_size, &entry->offset};
    for (size_t i = 0, at = 4; i < COUNT_OF(fields) && at + 8 <= extra.size; i++) {
        if (*fields[i] == UINT32_MAX) {
            *fields[i] = little(extra.data + at, 8);
            at += 8;
        }
    }
}

static status read_line(task *t, span *directory, npz_entry *out) {
    const char *line = directory->data;
    if (directory->size < LINE_BYTES || memcmp(line, "PK\1\2", 4) != 0) {
        return refuse(t, "its directory is damaged");
    }
    span name = {line + LINE_BYTES, little(line + 28, 2)};
    size_t extra_bytes = little(line + 30, 2);
    size_t bytes = LINE_BYTES + name.size + extra_bytes + little(line + 32, 2);
    if (bytes > directory->size) {
        return refuse(t, "its directory is damaged");
    }
    *directory = span_after(*directory, bytes);
    *out = (npz_entry){.method = (unsigned)little(line + 10, 2),
                       .crc = (uint32_t)little(line + 16, 4),
                       .packed_size = little(line + 20, 4),
                       .size = little(line + 24, 4),
                       .offset = little(line + 42, 4)};
    read_wide_fields((span){name.data + name.size, extra_bytes}, out);
    if (name.size < 4 || !span_starts_with(span_after(name, name.size - 4), ".npy")) {
        return fail(t, STATUS_INVALID, "expected an .npz, got a zip archive that holds `%s`",
                    excerpt_of(name).text);
    }
    if ((little(line + 8, 2) & 1) || (out->method != STORED && out->method != Z_DEFLATED)) {
        return refuse(t, "its arrays must be stored or deflated, and not encrypted");
    }
    out->name = task_copy_text(t, (span){name.data, name.size - 4});
    return out->name ? STATUS_OK : STATUS_NO_MEMORY;
}

status npz_list(task *t, const byte_source *source, const npz_entry **entries, size_t *count) {
    char start[4] = {0};
    TRY(byte_source_read(t, source, 0, min_size(source->size, sizeof start), start));
    if (memcmp(start, NPZ_MAGIC, sizeof start) != 0) {
        TRY(refuse_foreign_format(t, source, "an .npz"));
    }
    span directory;
    npz_entry *found = NULL;
    TRY(read_directory(t, source, &directory));
    TRY(TASK_RESERVE(t, found, directory.size / LINE_BYTES + 1));
    *entries = found;
    size_t total = 0;
    for (*count = 0; directory.size > 0; ++*count) {
        TRY(read_line(t, &directory, &found[*count]));
        total += min_size(found[*count].size, SIZE_MAX - total);
    }
    return total > source->size ? check_unpacked_size(t, source->size, total, !source->data)
                                : STATUS_OK;
}

static status take_bytes(task *t, void *context, span bytes) {
    unpacking *u = context;
    if (bytes.size > u->entry->size - u->done) {
        return refuse(t, "an array is longer than the directory says");
    }
    if (u->memory) {
        memcpy(u->memory + u->done, bytes.data, bytes.size);
    } else if (u->out) {
        TRY(spool_write(t, u->out->file, u->done, bytes));
    }
    u->crc = crc32_z(u->crc, (const Bytef *)bytes.data, bytes.size);
    u->done += bytes.size;
    return STATUS_OK;
}

static void close_file(void *file) {
    close(*(int *)file);
}

static status make_room(task *t, const byte_source *source, unpacking *u) {
    size_t size = u->entry->size;
    if (source->data) {
        TRY(TASK_RESERVE(t, u->memory, size));
        *u->out = bytes_in_memory((span){u->memory, size});
        return STATUS_OK;
    }
    int *file = NULL;
    TRY(TASK_NEW(t, file, 1));
    TRY(spool_open(t, source->folder, file));
    *u->out = (byte_source){.file = *file, .size = size, .folder = source->folder};
    return task_defer(t, close_file, file);
}

static status pass_through(task *t, const byte_source *packed, unpacking *u) {
    task_mark mark = task_take_mark(t);
    char *piece = NULL;
    inflater *z = NULL;
    TRY(TASK_RESERVE(t, piece, min_size(packed->size, READ_BYTES)));
    TRY(u->out ? inflater_create(t, PACKED_AS_DEFLATE, take_bytes, u, &z) : STATUS_OK);
    for (size_t at = 0; at < packed->size; at += READ_BYTES) {
        span bytes = {piece, min_size(packed->size - at, READ_BYTES)};
        TRY(task_check(t));
        TRY(byte_source_read(t, packed, at, bytes.size, piece));
        TRY(z ? inflater_feed(t, z, bytes) : take_bytes(t, u, bytes));
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status npz_open(task *t, const byte_source *source, const npz_entry *entry, byte_source *npy) {
    char *header = NULL;
    TRY(read_range(t, source, entry->offset, HEADER_BYTES, &header));
    size_t start = entry->offset + HEADER_BYTES + little(header + 26, 2) + little(header + 28, 2);
    TRY(check_range(t, source, start, entry->packed_size));
    byte_source packed = byte_source_part(source, start, entry->packed_size);
    unpacking u = {.entry = entry, .out = entry->method == STORED ? NULL : npy};
    *npy = packed;
    TRY(u.out ? make_room(t, source, &u) : STATUS_OK);
    TRY(pass_through(t, &packed, &u));
    if (u.done != entry->size || u.crc != entry->crc) {
        return fail(t, STATUS_INVALID, "invalid .npz: `%s` does not match its checksum",
                    excerpt_of(span_of(entry->name)).text);
    }
    return STATUS_OK;
}
