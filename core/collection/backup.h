/* A collection in one file: a copy of its SQLite file, then each of its segments in order. Each
 * starts at a multiple of 64 KiB, so that it can be mapped where it lies. */
#pragma once

#include "core/collection/copy.h"

/* Of one moment, while reads and writes go on. The file is not synced. */
status backup_write(task *t, collection *c, const char *path);
/* Takes the database, which is the start of the file at `path`. The task holds the draft. */
status backup_read(task *t, collection_host *host, const char *name, const char *path, database *db,
                   collection **out);
