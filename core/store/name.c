/* Which names a collection or a decoder may have. A name becomes a file's name. */
#include "core/base/utf8.h"
#include "core/store/registry.h"

/* File systems allow 255 bytes, and SQLite adds suffixes of its own to ours. */
enum { MOST_NAME_BYTES = 240 };

status check_stored_name(task *t, const char *name) {
    span rest = span_of(name);
    if (rest.size == 0 || rest.size > MOST_NAME_BYTES) {
        return fail(t, STATUS_INVALID, "name: expected 1 to %d bytes, received %zu",
                    MOST_NAME_BYTES, rest.size);
    }
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) {
        return fail(t, STATUS_INVALID, "name: \"%s\" is not allowed", name);
    }
    while (rest.size > 0) {
        size_t length = utf8_sequence_length(rest);
        unsigned char first = (unsigned char)rest.data[0];
        if (length == 0 || first < ' ' || first == 0x7f) {
            return fail(t, STATUS_INVALID, "name: expected printable UTF-8, received byte 0x%02x",
                        first);
        }
        if (strchr("<>:\"/\\|?*", first)) {
            return fail(t, STATUS_INVALID, "name: \"%s\" may not contain %c", name, first);
        }
        rest = (span){rest.data + length, rest.size - length};
    }
    return STATUS_OK;
}
