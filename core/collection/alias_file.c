#include "core/collection/alias_file.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/base/buffer.h"
#include "core/store/database.h"
#include "core/store/small_file.h"

enum { HEADING_BYTES = sizeof "akin aliases 1 0123456789abcdef\n" - 1 };

static void make_heading(span lines, char heading[HEADING_BYTES + 1]) {
    snprintf(heading, HEADING_BYTES + 1, "akin aliases 1 %016" PRIx64 "\n",
             stored_checksum(lines, 0));
}

static status parse(task *t, char *text, size_t size, alias **aliases, size_t *count) {
    char heading[HEADING_BYTES + 1] = "";
    if (size >= HEADING_BYTES) {
        make_heading((span){text + HEADING_BYTES, size - HEADING_BYTES}, heading);
    }
    if (size < HEADING_BYTES || memcmp(text, heading, HEADING_BYTES) != 0) {
        return fail(t, STATUS_DAMAGED, "it fails its checksum");
    }
    TRY(TASK_NEW(t, *aliases, size / strlen("a\tc\n")));
    char *rest = text + HEADING_BYTES;
    for (alias next;
         (next.name = strsep(&rest, "\t")) && (next.collection = strsep(&rest, "\n"));) {
        if (*next.name && *next.collection) {
            (*aliases)[(*count)++] = next;
        }
    }
    return STATUS_OK;
}

status alias_file_read(task *t, const char *folder, alias **aliases, size_t *count) {
    span text;
    *aliases = NULL;
    *count = 0;
    TRY(small_file_read(t, folder, "aliases", &text));
    return text.data ? parse(t, (char *)text.data, text.size, aliases, count) : STATUS_OK;
}

status alias_file_write(task *t, const char *folder, const alias *aliases, size_t count) {
    char heading[HEADING_BYTES + 1] = "";
    buffer *text = NULL;
    TRY(buffer_create(t, &text));
    buffer_append(text, heading, HEADING_BYTES);
    for (size_t i = 0; i < count; i++) {
        buffer_printf(text, "%s\t%s\n", aliases[i].name, aliases[i].collection);
    }
    TRY(buffer_status(t, text));
    make_heading((span){text->data + HEADING_BYTES, text->size - HEADING_BYTES}, heading);
    memcpy(text->data, heading, HEADING_BYTES);
    return small_file_replace(t, folder, "aliases", buffer_span(text));
}
