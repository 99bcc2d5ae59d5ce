#include "server/formats/byte_source.h"

#include <errno.h>
#include <unistd.h>

#include "core/json/text.h"

status byte_source_read(task *t, const byte_source *source, size_t offset, size_t size, void *out) {
    if (source->data) {
        memcpy(out, source->data + offset, size);
        return STATUS_OK;
    }
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(source->file, (char *)out + done, size - done, (off_t)(offset + done));
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0 || errno != EINTR) {
            return fail(t, STATUS_IO, "cannot read the upload back: %s",
                        count == 0 ? "it ends early" : strerror(errno));
        }
    }
    return STATUS_OK;
}

status refuse_foreign_format(task *t, const byte_source *source, const char *expected) {
    static const struct {
        const char *magic, *description;
    } formats[] = {
        {"\x93NUMPY", "a .npy file: send it as application/x-npy"},
        {"PK\x03\x04", "a zip archive, such as .npz or .xlsx: send one array or sheet from it"},
        {"\x1f\x8b\x08", "a gzip file: unpack it first"},
        {"PAR1\x15", "a Parquet file: save it as CSV, JSON Lines or .npy"},
        {"\x89HDF", "an HDF5 file: save the array as .npy"},
        {"\xd0\xcf\x11\xe0", "an .xls workbook: save the sheet as CSV"}};
    char start[8];
    span text = {start, min_size(source->size, sizeof start)};
    TRY(byte_source_read(t, source, 0, text.size, start));
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (span_starts_with(text, formats[i].magic)) {
            return fail(t, STATUS_INVALID, "expected %s, got %s", expected, formats[i].description);
        }
    }
    return STATUS_OK;
}
