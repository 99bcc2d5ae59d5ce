/* The records are those of PKWARE's APPNOTE, section 4.3. */
#include "server/formats/zip.h"

#include "core/json/digits.h"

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
    uint32_t crc_tables[8][256]; /* of a byte with 0 to 7 more after it */
};

static void put(buffer *out, uint64_t value, size_t bytes) {
    uint64_t little = htole64(value);
    buffer_append(out, &little, bytes);
}

static void fill_crc_tables(uint32_t tables[8][256]) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
        }
        tables[0][byte] = crc;
    }
    for (size_t later = 1; later < 8; later++) {
        for (size_t byte = 0; byte < 256; byte++) {
            uint32_t crc = tables[later - 1][byte];
            tables[later][byte] = crc >> 8 ^ tables[0][crc & 0xff];
        }
    }
}

static uint32_t extend_crc(const zip_writer *zip, span bytes) {
    uint32_t crc = ~zip->crc;
    const char *at = bytes.data;
    const char *end = at + bytes.size;
    for (; end - at >= 8; at += 8) {
        uint64_t word = load_word(at, end) ^ crc;
        crc = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            crc ^= zip->crc_tables[i][(word >> (56 - 8 * i)) & 0xff];
        }
    }
    for (; at < end; at++) {
        crc = crc >> 8 ^ zip->crc_tables[0][(crc ^ (unsigned char)*at) & 0xff];
    }
    return ~crc;
}

status zip_create(task *t, buffer *out, zip_writer **zip) {
    TRY(TASK_NEW(t, *zip, 1));
    (*zip)->out = out;
    fill_crc_tables((*zip)->crc_tables);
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
    zip->crc = extend_crc(zip, bytes);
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
