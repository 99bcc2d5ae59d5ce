/* Writing, keeping and verifying archives. Beside each lies NAME.checksum, for the listing. */
#include "core/store/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/store/folder.h"

#define ARCHIVE_SUFFIX ".snapshot"
#define CHECKSUM_SUFFIX ".checksum"
#define TRAILER_MARK "akin snapshot 1"

enum { CHUNK_BYTES = 1 << 20, MOST_PREFIX_BYTES = 128, MOST_FILE_NAME_BYTES = 240 };

typedef struct {
    char mark[16];
    uint8_t digest[SHA256_DIGEST_SIZE]; /* of the database */
} trailer;

static void close_deferred(void *file) {
    close(*(int *)file);
}

/* The file is closed with the task. */
static status open_to_append(task *t, const char *path, int *out) {
    int *file = NULL;
    TRY(TASK_NEW(t, file, 1));
    *out = *file = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    return *file < 0 ? fail_with_errno(t, errno, "write the snapshot")
                     : task_defer(t, close_deferred, file);
}

static void unlink_deferred(void *path) {
    unlink(path);
}

status archive_draft(task *t, const archive_owner *owner, const char **path) {
    TRY(folder_temporary_path(t, owner->folder, path));
    const char *wal = task_format(t, "%s-wal", *path);
    TRY(wal ? task_defer(t, unlink_deferred, (void *)wal) : STATUS_NO_MEMORY);
    return task_defer(t, unlink_deferred, (void *)*path);
}

/* Reads a database once: for its trailer, the checksum of both together, and a copy if `copy` is
 * a file. */
static status digest(task *t, file_range database_bytes, int copy, trailer *end, char *checksum) {
    struct sha256_ctx hash;
    uint8_t *chunk = NULL;
    TRY(TASK_RESERVE(t, chunk, CHUNK_BYTES));
    sha256_init(&hash);
    for (size_t done = 0; done < database_bytes.size; done += CHUNK_BYTES) {
        size_t size = min_size(CHUNK_BYTES, database_bytes.size - done);
        TRY(task_check(t));
        TRY(file_range_read(
            t, (file_range){database_bytes.file, database_bytes.offset + done, size}, chunk));
        sha256_update(&hash, size, chunk);
        TRY(copy >= 0 ? file_write(t, copy, (span){(const char *)chunk, size}) : STATUS_OK);
    }
    struct sha256_ctx whole = hash;
    *end = (trailer){.mark = TRAILER_MARK};
    sha256_digest(&hash, sizeof end->digest, end->digest);
    sha256_update(&whole, sizeof *end, (const uint8_t *)end);
    sha256_digest(&whole, SHA256_DIGEST_SIZE, chunk);
    for (size_t i = 0; i < SHA256_DIGEST_SIZE; i++) {
        snprintf(checksum + 2 * i, 3, "%02x", chunk[i]);
    }
    return STATUS_OK;
}

static status path_of(task *t, const archive_owner *owner, const char *name, const char *suffix,
                      const char **out) {
    *out = owner->name ? task_format(t, "%s/snapshots/%s/%s/%s%s", owner->folder,
                                     stored_kind_folder(owner->kind), owner->name, name, suffix)
                       : task_format(t, "%s/snapshots/%s%s", owner->folder, name, suffix);
    return *out ? STATUS_OK : STATUS_NO_MEMORY;
}

static status fail_missing(task *t, const char *name) {
    return fail(t, STATUS_NOT_FOUND, "there is no snapshot named \"%s\"", name);
}

/* For a name that a client gave. */
static status checked_path_of(task *t, const archive_owner *owner, const char *name,
                              const char **out) {
    const char *suffix = strrchr(name, '.');
    if (!suffix || strcmp(suffix, ARCHIVE_SUFFIX) != 0 || strchr(name, '/') ||
        strlen(name) > MOST_FILE_NAME_BYTES) {
        return fail_missing(t, name);
    }
    return path_of(t, owner, name, "", out);
}

static status choose_name(task *t, const archive_owner *owner, archive_entry *out) {
    struct timespec now;
    struct tm calendar;
    char date[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%Y-%m-%d-%H-%M-%S", gmtime_r(&now.tv_sec, &calendar));
    const char *prefix = owner->name ? owner->name : "full-snapshot";
    prefix = strlen(prefix) <= MOST_PREFIX_BYTES ? prefix : "akin";
    out->name = task_format(t, "%s-%s-%09ld" ARCHIVE_SUFFIX, prefix, date, now.tv_nsec);
    return out->name ? STATUS_OK : STATUS_NO_MEMORY;
}

static status seal(task *t, const char *path, archive_entry *out) {
    int file = -1;
    struct stat info;
    trailer end;
    TRY(open_to_append(t, path, &file));
    if (fstat(file, &info) != 0) {
        return fail_with_errno(t, errno, "read the snapshot");
    }
    TRY(digest(t, (file_range){file, 0, (size_t)info.st_size}, -1, &end, out->checksum));
    TRY(file_write(t, file, (span){(const char *)&end, sizeof end}));
    if (fsync(file) != 0 || fstat(file, &info) != 0) {
        return fail_with_errno(t, errno, "write the snapshot");
    }
    out->size = (size_t)info.st_size;
    out->created = info.st_mtime;
    return STATUS_OK;
}

static status move_in(task *t, const char *draft, const char *path, const char *note,
                      const char *checksum) {
    int file = -1;
    TRY(open_to_append(t, note, &file));
    TRY(file_write(t, file, span_of(checksum)));
    TRY(file_sync(t, note));
    if (rename(draft, path) != 0) {
        return fail_with_errno(t, errno, "move the snapshot into place");
    }
    return file_sync_parent(t, path);
}

status archive_keep(task *t, const archive_owner *owner, const char *draft, archive_entry *out) {
    const char *directory = NULL;
    const char *path = NULL;
    const char *note = NULL;
    TRY(seal(t, draft, out));
    TRY(choose_name(t, owner, out));
    TRY(path_of(t, owner, "", "", &directory));
    TRY(path_of(t, owner, out->name, "", &path));
    TRY(path_of(t, owner, out->name, CHECKSUM_SUFFIX, &note));
    TRY(directory_create(t, directory));
    status result = move_in(t, draft, path, note, out->checksum);
    if (result != STATUS_OK) {
        unlink(path);
        unlink(note);
    }
    return result;
}

static void read_note(const char *path, char checksum[ARCHIVE_CHECKSUM_BYTES]) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if (read(file, checksum, ARCHIVE_CHECKSUM_BYTES - 1) != ARCHIVE_CHECKSUM_BYTES - 1) {
            checksum[0] = '\0';
        }
        close(file);
    }
}

status archive_list(task *t, const archive_owner *owner, archive_entry **entries, size_t *count) {
    const char *path = NULL;
    const char **names = NULL;
    size_t name_count = 0;
    TRY(path_of(t, owner, "", "", &path));
    TRY(directory_list(t, path, ARCHIVE_SUFFIX, &names, &name_count));
    TRY(TASK_NEW(t, *entries, name_count));
    *count = 0;
    for (size_t i = 0; i < name_count; i++) {
        struct stat info;
        TRY(path_of(t, owner, names[i], "", &path));
        if (stat(path, &info) == 0) {
            archive_entry *entry = &(*entries)[(*count)++];
            *entry = (archive_entry){names[i], (size_t)info.st_size, info.st_mtime, ""};
            TRY(path_of(t, owner, names[i], CHECKSUM_SUFFIX, &path));
            read_note(path, entry->checksum);
        }
    }
    return STATUS_OK;
}

status archive_open(task *t, const archive_owner *owner, const char *name, int *file) {
    const char *path = NULL;
    TRY(checked_path_of(t, owner, name, &path));
    *file = open(path, O_RDONLY | O_CLOEXEC);
    if (*file < 0) {
        return errno == ENOENT ? fail_missing(t, name)
                               : fail_with_errno(t, errno, "open the snapshot");
    }
    return STATUS_OK;
}

status archive_delete(task *t, const archive_owner *owner, const char *name) {
    const char *path = NULL;
    const char *note = NULL;
    TRY(checked_path_of(t, owner, name, &path));
    TRY(path_of(t, owner, name, CHECKSUM_SUFFIX, &note));
    if (unlink(path) != 0) {
        return errno == ENOENT ? fail_missing(t, name)
                               : fail_with_errno(t, errno, "delete the snapshot");
    }
    unlink(note);
    return STATUS_OK;
}

static status read_trailer(task *t, file_range archive, trailer *out) {
    *out = (trailer){0};
    if (archive.size > sizeof *out) {
        size_t offset = archive.offset + archive.size - sizeof *out;
        TRY(file_range_read(t, (file_range){archive.file, offset, sizeof *out}, out));
    }
    if (memcmp(out->mark, TRAILER_MARK, sizeof out->mark) != 0) {
        return fail(t, STATUS_DAMAGED, "its %zu bytes are not an akin snapshot, or are cut short",
                    archive.size);
    }
    return STATUS_OK;
}

static status copy_and_verify(task *t, file_range archive, const char *checksum, const char *path) {
    trailer stored;
    trailer computed;
    char actual[ARCHIVE_CHECKSUM_BYTES];
    int copy = -1;
    TRY(read_trailer(t, archive, &stored));
    TRY(open_to_append(t, path, &copy));
    archive.size -= sizeof stored;
    TRY(digest(t, archive, copy, &computed, actual));
    if (memcmp(stored.digest, computed.digest, sizeof stored.digest) != 0) {
        return fail(t, STATUS_DAMAGED, "it is damaged: it fails its checksum");
    }
    if (checksum && strcasecmp(checksum, actual) != 0) {
        return fail(t, STATUS_DAMAGED, "checksum: expected %.80s, but the file's SHA-256 is %s",
                    checksum, actual);
    }
    return STATUS_OK;
}

status archive_unpack(task *t, const archive_owner *owner, file_range archive, const char *checksum,
                      const char **path) {
    TRY(archive_draft(t, owner, path));
    task_mark mark = task_take_mark(t);
    status result = copy_and_verify(t, archive, checksum, *path);
    task_rewind(t, mark);
    return result;
}
