#include "core/store/small_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/store/folder.h"

static status fail_to(task *t, const char *verb, const char *name) {
    int error = errno;
    char action[64];
    snprintf(action, sizeof action, "%s the file %s", verb, name);
    return fail_with_errno(t, error, action);
}

static status read_whole(task *t, int file, const char *name, span *out) {
    off_t end = lseek(file, 0, SEEK_END);
    char *text = NULL;
    TRY(end < 0 ? fail_to(t, "read", name) : TASK_NEW(t, text, (size_t)end + 1));
    *out = (span){text, (size_t)end};
    return file_range_read(t, (file_range){file, 0, out->size}, text);
}

status small_file_read(task *t, const char *folder, const char *name, span *out) {
    const char *path = task_format(t, "%s/%s", folder, name);
    *out = (span){NULL, 0};
    TRY(path ? STATUS_OK : STATUS_NO_MEMORY);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return errno == ENOENT ? STATUS_OK : fail_to(t, "open", name);
    }
    status result = read_whole(t, file, name, out);
    close(file);
    return result;
}

static status write_draft(task *t, const char *draft, const char *name, span contents) {
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0) {
        return fail_to(t, "write", name);
    }
    status result = file_write(t, file, contents);
    if (result == STATUS_OK && fsync(file) != 0) {
        result = fail_to(t, "write", name);
    }
    close(file);
    return result;
}

status small_file_replace(task *t, const char *folder, const char *name, span contents) {
    const char *draft = NULL;
    const char *path = task_format(t, "%s/%s", folder, name);
    TRY(path ? folder_temporary_path(t, folder, &draft) : STATUS_NO_MEMORY);
    status result = write_draft(t, draft, name, contents);
    if (result == STATUS_OK && rename(draft, path) != 0) {
        result = fail_to(t, "replace", name);
    }
    if (result != STATUS_OK) {
        unlink(draft);
        return result;
    }
    return file_sync_parent(t, path);
}
