/* The data folder: collections/ and decoders/ hold NAME.akin, and tmp/ what a restart may lose. */
#pragma once

#include "core/store/database.h"

/* Creates the folder, locks it against other daemons and empties tmp/. Closing *lock unlocks. */
status folder_claim(task *t, const char *folder, int *lock);

/* "collections" or "decoders". */
const char *stored_kind_folder(stored_kind kind);
status folder_path_of(task *t, const char *folder, stored_kind kind, const char *name,
                      const char **out);
/* The directory of a collection's segments and index files. */
status folder_segments_of(task *t, const char *folder, const char *name, const char **out);
/* A crash in a drop or a restore leaves such a directory without its collection's file. So does
 * someone who moves the file, and so a directory is deleted for it only if it bears this mark. */
status directory_mark_disposable(task *t, const char *path);
void directory_unmark(const char *path);
/* Deletes those that bear it, and logs the others. */
status folder_remove_orphans(task *t, const char *folder);
/* The names that are stored, sorted. */
status folder_list(task *t, const char *folder, stored_kind kind, const char ***names,
                   size_t *count);
/* A path in tmp/ that no other call returns. */
status folder_temporary_path(task *t, const char *folder, const char **out);

/* The names in a directory that end in `suffix`, sorted. A missing directory has none. */
status directory_list(task *t, const char *path, const char *suffix, const char ***names,
                      size_t *count);
/* Creates what is missing of the path, durably. */
status directory_create(task *t, const char *path);
/* Deletes a directory's files, and then the directory. What cannot be deleted stays. */
void directory_remove(const char *path);

typedef struct {
    int file;
    size_t offset, size;
} file_range;

status file_range_read(task *t, file_range range, void *out);
status file_write(task *t, int file, span bytes);
status file_sync(task *t, const char *path);
/* Makes a creation, renaming or removal of `path` durable. */
status file_sync_parent(task *t, const char *path);

/* Words errno as "could not ACTION: reason". A full disk is STATUS_DISK_FULL. */
status fail_with_errno(task *t, int error, const char *action);
