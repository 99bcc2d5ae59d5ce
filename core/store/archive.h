/* Snapshot files, called archives here to tell them from a collection's snapshots in memory.
 * An archive is a copy of a database, any segments, and a trailer with its SHA-256. They are kept
 * in snapshots/KIND/NAME/ of the data folder, and outlast a drop. Any thread may call. */
#pragma once

#include <time.h>

#include "core/store/folder.h"

enum { ARCHIVE_CHECKSUM_BYTES = 65 };

/* Whose archives. The name has passed check_stored_name(), or is NULL for the whole server, whose
 * archives lie in snapshots/ itself. */
typedef struct {
    const char *folder;
    stored_kind kind;
    const char *name;
} archive_owner;

typedef struct {
    const char *name;
    size_t size;
    time_t created;
    char checksum[ARCHIVE_CHECKSUM_BYTES]; /* of the whole file, in hex; empty if unknown */
} archive_entry;

/* A path in tmp/ to write an archive's contents to. What is still there when the task ends is
 * deleted. */
status archive_draft(task *t, const archive_owner *owner, const char **path);
status archive_keep(task *t, const archive_owner *owner, const char *draft, archive_entry *out);
/* By name, and so by age. */
status archive_list(task *t, const archive_owner *owner, archive_entry **entries, size_t *count);
/* The caller closes the file. */
status archive_open(task *t, const archive_owner *owner, const char *name, int *file);
status archive_delete(task *t, const archive_owner *owner, const char *name);

/* Verifies an archive, against `checksum` too unless that is NULL, and copies its database to a
 * path in tmp/. Whatever is still at that path when the task ends is deleted. */
status archive_unpack(task *t, const archive_owner *owner, file_range archive, const char *checksum,
                      const char **path);
