#include "server/formats/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static status fail_to_spool(task *t, int error) {
    bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
    bool passing = error == EMFILE || error == ENFILE;
    task_describe(t, "cannot write a temporary file: %s", strerror(error));
    return full ? STATUS_DISK_FULL : passing ? STATUS_BUSY : STATUS_IO;
}

status spool_open(task *t, const char *folder, int *file) {
    char *path = task_format(t, "%s/tmp/upload-XXXXXX", folder);
    if (!path) {
        return STATUS_NO_MEMORY;
    }
    *file = mkostemp(path, O_CLOEXEC);
    if (*file < 0) {
        return fail_to_spool(t, errno);
    }
    unlink(path);
    return STATUS_OK;
}

status spool_write(task *t, int file, size_t offset, span bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written =
            pwrite(file, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR) {
            return fail_to_spool(t, errno);
        }
        done += written < 0 ? 0 : (size_t)written;
    }
    return STATUS_OK;
}
