/* The records are those of PKWARE's APPNOTE, section 4.3. */
#include "server/formats/zip.h"

#include <endian.h>
#include <zlib.h>

enum {
    ZIP64_VERSION = 45,
    SIZES_FOLLOW = 1 << 3,
    FIRST_DATE = 0x21, /* 1 January 1980 */
    ZIP64_EXTRA = 1,
    LOCAL_EXTRA_BYTES = 16,
    CENTRAL_EXTRA_BYTES = 24,
    ZIP64_END_BYTES = 44
};

struct zip_writer {
    buffer *out, *directory;
    uint64_t offset, entries;
    const char *name; /* these four describe the open entry */
    uint64_t entry_offset, entry_size;
    uint32_t crc;
};

static void put(buffer *out, uint64_t value, size_t bytes) {
    uint64_t little = htole64(value);
    buffer_append(out, &little, bytes);
}

status zip_create(task *t, buffer *out, zip_writer **zip) {
    TRY(TASK_NEW(t, *zip, 1));
    (*zip)->out = out;
    return buffer_create(t, &(*zip)->directory);
}

/* The fields that an entry's header and its line in the directory share. */
static void put_description(buffer *out, const zip_writer *zip, size_t extra_bytes) {
    put(out, ZIP64_VERSION, 2);
    put(out, SIZES_FOLLOW, 2);
    put(out, 0, 4); /* stored, at midnight */
    put(out, FIRST_DATE, 2);
    put(out, zip->crc, 4);
    put(out, UINT64_MAX, 8); /* both sizes are in the extra field */
    put(out, strlen(zip->name), 2);
    put(out, 4 + extra_bytes, 2);
}

static void put_name_and_sizes(buffer *out, const zip_writer *zip, size_t extra_bytes) {
    buffer_append_text(out, zip->name);
    put(out, ZIP64_EXTRA, 2);
    put(out, extra_bytes, 2);
    put(out, zip->entry_size, 8);
    put(out, zip->entry_size, 8);
}

void zip_begin_entry(zip_writer *zip, const char *name) {
    size_t before = zip->out->size;
    zip->name = name;
    zip->entry_offset = zip->offset;
    zip->entry_size = 0;
    zip->crc = 0;
    buffer_append_text(zip->out, "PK\3\4");
    put_description(zip->out, zip, LOCAL_EXTRA_BYTES);
    put_name_and_sizes(zip->out, zip, LOCAL_EXTRA_BYTES);
    zip->offset += zip->out->size - before;
}

void zip_append(zip_writer *zip, span bytes) {
    /* zlib starts again when it is given a null pointer, which an empty span may hold. */
    if (bytes.size > 0) {
        zip->crc = (uint32_t)crc32_z(zip->crc, (const Bytef *)bytes.data, bytes.size);
    }
    zip->entry_size += bytes.size;
    zip->offset += bytes.size;
    buffer_append(zip->out, bytes.data, bytes.size);
}

void zip_end_entry(zip_writer *zip) {
    size_t before = zip->out->size;
    buffer_append_text(zip->out, "PK\7\10");
    put(zip->out, zip->crc, 4);
    put(zip->out, zip->entry_size, 8);
    put(zip->out, zip->entry_size, 8);
    zip->offset += zip->out->size - before;

    buffer *line = zip->directory;
    buffer_append_text(line, "PK\1\2");
    put(line, ZIP64_VERSION, 2);
    put_description(line, zip, CENTRAL_EXTRA_BYTES);
    put(line, 0, 4);          /* no comment, first disk */
    put(line, 0, 6);          /* no attributes */
    put(line, UINT32_MAX, 4); /* the offset is in the extra field */
    put_name_and_sizes(line, zip, CENTRAL_EXTRA_BYTES);
    put(line, zip->entry_offset, 8);
    zip->entries++;
}

status zip_finish(task *t, zip_writer *zip) {
    TRY(buffer_status(t, zip->directory));
    buffer *out = zip->out;
    size_t directory_bytes = zip->directory->size;
    buffer_append(out, zip->directory->data, directory_bytes);

    buffer_append_text(out, "PK\6\6");
    put(out, ZIP64_END_BYTES, 8);
    put(out, ZIP64_VERSION, 2);
    put(out, ZIP64_VERSION, 2);
    put(out, 0, 8); /* disk numbers */
    put(out, zip->entries, 8);
    put(out, zip->entries, 8);
    put(out, directory_bytes, 8);
    put(out, zip->offset, 8);

    buffer_append_text(out, "PK\6\7");
    put(out, 0, 4);
    put(out, zip->offset + directory_bytes, 8);
    put(out, 1, 4); /* disks in all */

    buffer_append_text(out, "PK\5\6");
    put(out, 0, 4);
    put(out, zip->entries, 2);
    put(out, zip->entries, 2);
    put(out, directory_bytes, 4);
    put(out, min_size(zip->offset, UINT32_MAX), 4);
    put(out, 0, 2); /* no comment */
    return buffer_status(t, out);
}
