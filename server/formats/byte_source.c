#include "server/formats/byte_source.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "core/json/text.h"

status byte_source_read(task *t, const byte_source *source, size_t offset, size_t size, void *out) {
    if (source->data) {
        memcpy(out, source->data + offset, size);
        return STATUS_OK;
    }
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(source->file, (char *)out + done, size - done,
                              (off_t)(source->start + offset + done));
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0 || errno != EINTR) {
            return fail(t, STATUS_IO, "cannot read the upload back: %s",
                        count == 0 ? "it ends early" : strerror(errno));
        }
    }
    return STATUS_OK;
}

byte_source byte_source_part(const byte_source *source, size_t offset, size_t size) {
    byte_source part = *source;
    part.data = source->data ? source->data + offset : NULL;
    part.start += offset;
    part.size = size;
    return part;
}

#define USE_MODEL ": store it with PUT /collections/{name}/model"
#define USE_AKIN_LOAD ": load it with `akin-load FILE COLLECTION`, from akin's Python package"

status refuse_foreign_format(task *t, const byte_source *source, const char *expected) {
    static const struct {
        const char *magic, *description;
    } formats[] = {
        {"\x93NUMPY", "a .npy file: import it as application/x-npy"},
        {"PK\x03\x04", "a zip archive: import an .npz as application/x-npz, save an .xlsx sheet as "
                       "CSV, or a PyTorch tensor as .npy"},
        {"\x1f\x8b\x08", "a gzip file: add the header `Content-Encoding: gzip`"},
        {"\x28\xb5\x2f\xfd", "a Zstandard file: unpack it, or pack it with gzip"},
        {"\xfd\x37zXZ", "an xz file: unpack it, or pack it with gzip"},
        {"BZh9", "a bzip2 file: unpack it, or pack it with gzip"},
        {"PAR1", "a Parquet file" USE_AKIN_LOAD},
        {"ARROW1", "an Arrow (Feather) file" USE_AKIN_LOAD},
        {"\xff\xff\xff\xff", "an Arrow stream" USE_AKIN_LOAD},
        {"\x89HDF", "an HDF5 file" USE_AKIN_LOAD},
        {"{L", "an XGBoost model (UBJSON)" USE_MODEL},
        {"binf", "an XGBoost model in its old binary format: save it as JSON for PUT "
                 "/collections/{name}/model"},
        {"\x80\x04\x95", "a Python pickle: save the array with numpy.save"},
        {"\x80\x05\x95", "a Python pickle: save the array with numpy.save"},
        {"SQLite format 3", "an SQLite file: export the table as CSV; a snapshot goes to "
                            "snapshots/upload"},
        {"\xd0\xcf\x11\xe0", "an .xls workbook: save the sheet as CSV"}};
    char start[16];
    span text = {start, min_size(source->size, sizeof start)};
    TRY(byte_source_read(t, source, 0, text.size, start));
    if (span_starts_with(text, "tree\nversion=") || span_starts_with(text, "tree\r\nversion=")) {
        return fail(t, STATUS_INVALID, "expected %s, got a LightGBM model" USE_MODEL, expected);
    }
    /* A table's first column may be named PAR1 or ARROW1. */
    bool is_binary = false;
    for (size_t i = 0; i < text.size; i++) {
        is_binary |= !isprint((unsigned char)start[i]) && !isspace((unsigned char)start[i]);
    }
    for (size_t i = 0; is_binary && i < COUNT_OF(formats); i++) {
        if (span_starts_with(text, formats[i].magic)) {
            return fail(t, STATUS_INVALID, "expected %s, got %s", expected, formats[i].description);
        }
    }
    return STATUS_OK;
}
