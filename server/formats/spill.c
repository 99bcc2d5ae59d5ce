#include "server/formats/spill.h"

#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/store/folder.h"
#include "server/formats/spool.h"

enum { MOST_BYTES_IN_MEMORY = 4 << 20 };

struct spill {
    char *memory; /* or NULL, and the bytes are in the file */
    int file;
};

static void close_file(void *s) {
    close(((spill *)s)->file);
}

/* A read must not fill the disk that writes depend on. */
static status check_room(task *t, int file, size_t bytes) {
    struct statvfs disk;
    if (fstatvfs(file, &disk) != 0) {
        return fail_with_errno(t, errno, "measure the free disk space");
    }
    size_t free_bytes = multiply_sizes(disk.f_bavail, disk.f_frsize);
    if (bytes > free_bytes / 2) {
        return fail(t, STATUS_DISK_FULL,
                    "the reply needs %zu bytes of temporary disk space, which is more than half "
                    "of the %zu that are free",
                    bytes, free_bytes);
    }
    return STATUS_OK;
}

status spill_create(task *t, const char *folder, size_t bytes, spill **out) {
    TRY(TASK_NEW(t, *out, 1));
    spill *s = *out;
    if (bytes <= MOST_BYTES_IN_MEMORY) {
        return TASK_RESERVE(t, s->memory, bytes);
    }
    TRY(spool_open(t, folder, &s->file));
    TRY(task_defer(t, close_file, s));
    return check_room(t, s->file, bytes);
}

status spill_write(task *t, spill *s, size_t offset, const void *data, size_t bytes) {
    if (s->memory) {
        memcpy(s->memory + offset, data, bytes);
        return STATUS_OK;
    }
    return spool_write(t, s->file, offset, (span){data, bytes});
}

status spill_read(task *t, const spill *s, size_t offset, void *data, size_t bytes) {
    if (s->memory) {
        memcpy(data, s->memory + offset, bytes);
        return STATUS_OK;
    }
    for (size_t done = 0; done < bytes;) {
        ssize_t moved = pread(s->file, (char *)data + done, bytes - done, (off_t)(offset + done));
        if (moved <= 0) {
            return fail_with_errno(t, moved < 0 ? errno : EIO, "read the reply back from disk");
        }
        done += (size_t)moved;
    }
    return STATUS_OK;
}
