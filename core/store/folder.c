/* The layout of the data folder, and the file operations that keep it durable. */
#include "core/store/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/buffer.h"
#include "core/base/log.h"

#define STORED_SUFFIX ".akin"
#define SEGMENTS_SUFFIX ".segments"
#define DISPOSABLE_MARK "disposable"

status fail_with_errno(task *t, int error, const char *action) {
    char text[128];
    const char *reason = strerror_r(error, text, sizeof text);
    if (error == ENOSPC || error == EDQUOT || error == EFBIG) {
        return fail(t, STATUS_DISK_FULL, "the disk is full: could not %s (%s)", action, reason);
    }
    return fail(t, error == ENOMEM ? STATUS_NO_MEMORY : STATUS_IO, "could not %s: %s", action,
                reason);
}

status file_range_read(task *t, file_range range, void *out) {
    for (size_t done = 0; done < range.size;) {
        ssize_t got =
            pread(range.file, (char *)out + done, range.size - done, (off_t)(range.offset + done));
        if (got <= 0) {
            return fail_with_errno(t, got < 0 ? errno : EIO, "read a file");
        }
        done += (size_t)got;
    }
    return STATUS_OK;
}

status file_write(task *t, int file, span bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(file, bytes.data + done, bytes.size - done);
        if (written <= 0) {
            return fail_with_errno(t, written < 0 ? errno : EIO, "write a file");
        }
        done += (size_t)written;
    }
    return STATUS_OK;
}

status file_sync(task *t, const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return fail_with_errno(t, errno, "open a file to sync it");
    }
    int error = fsync(file) == 0 ? 0 : errno;
    close(file);
    return error ? fail_with_errno(t, error, "sync a file") : STATUS_OK;
}

static void parent_of(const char *path, char parent[PATH_MAX]) {
    const char *slash = strrchr(path, '/');
    int length = slash && slash != path ? (int)(slash - path) : 1;
    snprintf(parent, PATH_MAX, "%.*s", length, slash ? path : ".");
}

status file_sync_parent(task *t, const char *path) {
    char parent[PATH_MAX];
    parent_of(path, parent);
    return file_sync(t, parent);
}

status directory_create(task *t, const char *path) {
    char *part = task_copy_text(t, span_of(path));
    if (!part) {
        return STATUS_NO_MEMORY;
    }
    for (size_t end = 1; end <= strlen(path); end++) {
        if (path[end] != '/' && path[end] != '\0') {
            continue;
        }
        part[end] = '\0';
        if (mkdir(part, 0777) == 0) {
            TRY(file_sync_parent(t, part));
        } else if (errno != EEXIST) {
            status failure = fail_with_errno(t, errno, "create the folder");
            return fail_within(t, failure, "%s", part);
        }
        part[end] = path[end];
    }
    return STATUS_OK;
}

static void close_directory(void *directory) {
    closedir(directory);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static status list_entries(task *t, DIR *directory, const char *suffix, buffer *found) {
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry) {
            return errno ? fail_with_errno(t, errno, "list a folder") : buffer_status(t, found);
        }
        span name = span_of(entry->d_name);
        if (name.size > strlen(suffix) &&
            strcmp(name.data + name.size - strlen(suffix), suffix) == 0) {
            const char *copy = task_copy_text(t, name);
            if (!copy) {
                return STATUS_NO_MEMORY;
            }
            buffer_append(found, &copy, sizeof copy);
        }
    }
}

status directory_list(task *t, const char *path, const char *suffix, const char ***names,
                      size_t *count) {
    *names = NULL;
    *count = 0;
    DIR *directory = opendir(path);
    if (!directory) {
        return errno == ENOENT ? STATUS_OK : fail_with_errno(t, errno, "list a folder");
    }
    TRY(task_defer(t, close_directory, directory));
    buffer *found = NULL;
    TRY(buffer_create(t, &found));
    TRY(list_entries(t, directory, suffix, found));
    *names = (const char **)found->data;
    *count = found->size / sizeof **names;
    if (*count > 0) {
        qsort(*names, *count, sizeof **names, compare_names);
    }
    return STATUS_OK;
}

const char *stored_kind_folder(stored_kind kind) {
    return kind == STORED_COLLECTION ? "collections" : "decoders";
}

status folder_path_of(task *t, const char *folder, stored_kind kind, const char *name,
                      const char **out) {
    *out = task_format(t, "%s/%s/%s" STORED_SUFFIX, folder, stored_kind_folder(kind), name);
    return *out ? STATUS_OK : STATUS_NO_MEMORY;
}

status folder_segments_of(task *t, const char *folder, const char *name, const char **out) {
    *out = task_format(t, "%s/collections/%s" SEGMENTS_SUFFIX, folder, name);
    return *out ? STATUS_OK : STATUS_NO_MEMORY;
}

static const char *mark_path(const char *directory, char text[PATH_MAX]) {
    snprintf(text, PATH_MAX, "%s/" DISPOSABLE_MARK, directory);
    return text;
}

status directory_mark_disposable(task *t, const char *path) {
    char mark[PATH_MAX];
    int file = open(mark_path(path, mark), O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0) {
        return errno == ENOENT ? STATUS_OK : fail_with_errno(t, errno, "create a file");
    }
    close(file);
    return file_sync(t, path);
}

void directory_unmark(const char *path) {
    char mark[PATH_MAX];
    unlink(mark_path(path, mark));
}

static void remove_orphan(task *t, const char *directory, const char *name) {
    char mark[PATH_MAX];
    if (access(mark_path(directory, mark), F_OK) == 0) {
        /* A power cut must not bring the file back without its segments. */
        if (file_sync_parent(t, directory) == STATUS_OK) {
            directory_remove(directory);
        }
    } else if (rmdir(directory) != 0) {
        log_write(LOG_WARNING, "%s is left as it is, but unused: there is no %s" STORED_SUFFIX,
                  directory, name);
    }
}

status folder_remove_orphans(task *t, const char *folder) {
    const char **names = NULL;
    size_t count = 0;
    const char *path = task_format(t, "%s/collections", folder);
    TRY(path ? directory_list(t, path, SEGMENTS_SUFFIX, &names, &count) : STATUS_NO_MEMORY);
    for (size_t i = 0; i < count; i++) {
        ((char *)names[i])[strlen(names[i]) - strlen(SEGMENTS_SUFFIX)] = '\0';
        TRY(folder_path_of(t, folder, STORED_COLLECTION, names[i], &path));
        if (access(path, F_OK) != 0 && errno == ENOENT) {
            TRY(folder_segments_of(t, folder, names[i], &path));
            remove_orphan(t, path, names[i]);
        }
    }
    return STATUS_OK;
}

status folder_list(task *t, const char *folder, stored_kind kind, const char ***names,
                   size_t *count) {
    const char *path = task_format(t, "%s/%s", folder, stored_kind_folder(kind));
    if (!path) {
        return STATUS_NO_MEMORY;
    }
    TRY(directory_list(t, path, STORED_SUFFIX, names, count));
    for (size_t i = 0; i < *count; i++) {
        char *name = (char *)(*names)[i];
        name[strlen(name) - strlen(STORED_SUFFIX)] = '\0';
    }
    if (*count > 0) {
        qsort(*names, *count, sizeof **names, compare_names);
    }
    return STATUS_OK;
}

status folder_temporary_path(task *t, const char *folder, const char **out) {
    static _Atomic uint64_t issued;
    *out = task_format(t, "%s/tmp/draft-%" PRIu64, folder, atomic_fetch_add(&issued, 1));
    return *out ? STATUS_OK : STATUS_NO_MEMORY;
}

static int remove_below_top(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type;
    return walk->level == 0 ? 0 : remove(path);
}

static int remove_unless_mark(const char *path, const struct stat *info, int type,
                              struct FTW *walk) {
    return strcmp(path + walk->base, DISPOSABLE_MARK) == 0
               ? 0
               : remove_below_top(path, info, type, walk);
}

/* The mark goes last, so that the next start finishes what a crash has interrupted. */
void directory_remove(const char *path) {
    if (nftw(path, remove_unless_mark, 8, FTW_DEPTH | FTW_PHYS) == 0) {
        directory_unmark(path);
    }
    rmdir(path);
}

static status lay_out(task *t, const char *folder) {
    /* The dot follows a tmp/ that is a link to a folder. */
    static const char *const parts[] = {"collections", "decoders", "tmp/."};
    const char *path = NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        path = task_format(t, "%s/%s", folder, parts[i]);
        TRY(path ? directory_create(t, path) : STATUS_NO_MEMORY);
    }
    if (nftw(path, remove_below_top, 8, FTW_DEPTH | FTW_PHYS) != 0) {
        return fail_with_errno(t, errno, "empty the data folder's tmp/");
    }
    return STATUS_OK;
}

status folder_claim(task *t, const char *folder, int *lock) {
    TRY(directory_create(t, folder));
    int directory = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        status failure = fail_with_errno(t, errno, "open the data folder");
        return fail_within(t, failure, "%s", folder);
    }
    status result = STATUS_OK;
    if (flock(directory, LOCK_EX | LOCK_NB) == 0) {
        result = lay_out(t, folder);
    } else if (errno == EWOULDBLOCK) {
        result = fail(t, STATUS_BUSY, "the data folder %s is in use by another akin", folder);
    } else {
        result = fail_with_errno(t, errno, "lock the data folder");
    }
    if (result == STATUS_OK) {
        *lock = directory;
    } else {
        close(directory);
    }
    return result;
}
