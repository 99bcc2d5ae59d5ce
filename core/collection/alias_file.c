#include "core/collection/alias_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/buffer.h"
#include "core/store/folder.h"

enum { HEADING_BYTES = sizeof "akin aliases 1 0123456789abcdef\n" - 1 };

static void make_heading(span lines, char heading[HEADING_BYTES + 1]) {
    snprintf(heading, HEADING_BYTES + 1, "akin aliases 1 %016" PRIx64 "\n",
             stored_checksum(lines, 0));
}

static status path_in(task *t, const char *folder, const char **out) {
    *out = task_format(t, "%s/aliases", folder);
    return *out ? STATUS_OK : STATUS_NO_MEMORY;
}

static status read_whole(task *t, int file, char **text, size_t *size) {
    off_t end = lseek(file, 0, SEEK_END);
    if (end < 0) {
        return fail_with_errno(t, errno, "read the aliases");
    }
    *size = (size_t)end;
    TRY(TASK_NEW(t, *text, *size + 1));
    return file_range_read(t, (file_range){file, 0, *size}, *text);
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
    const char *path = NULL;
    char *text = NULL;
    size_t size = 0;
    *aliases = NULL;
    *count = 0;
    TRY(path_in(t, folder, &path));
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return errno == ENOENT ? STATUS_OK : fail_with_errno(t, errno, "open the aliases");
    }
    status result = read_whole(t, file, &text, &size);
    close(file);
    TRY(result);
    return parse(t, text, size, aliases, count);
}

static status write_draft(task *t, const char *draft, span lines) {
    char heading[HEADING_BYTES + 1];
    make_heading(lines, heading);
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0) {
        return fail_with_errno(t, errno, "write the aliases");
    }
    status result = file_write(t, file, span_of(heading));
    if (result == STATUS_OK) {
        result = file_write(t, file, lines);
    }
    if (result == STATUS_OK && fsync(file) != 0) {
        result = fail_with_errno(t, errno, "write the aliases");
    }
    close(file);
    return result;
}

status alias_file_write(task *t, const char *folder, const alias *aliases, size_t count) {
    const char *path = NULL;
    const char *draft = NULL;
    buffer *lines = NULL;
    TRY(path_in(t, folder, &path));
    TRY(folder_temporary_path(t, folder, &draft));
    TRY(buffer_create(t, &lines));
    for (size_t i = 0; i < count; i++) {
        buffer_printf(lines, "%s\t%s\n", aliases[i].name, aliases[i].collection);
    }
    TRY(buffer_status(t, lines));
    status result = write_draft(t, draft, buffer_span(lines));
    if (result == STATUS_OK && rename(draft, path) != 0) {
        result = fail_with_errno(t, errno, "move the aliases into place");
    }
    if (result != STATUS_OK) {
        unlink(draft);
        return result;
    }
    return file_sync_parent(t, path);
}
