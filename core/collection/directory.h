/* The files in a collection's directory. A segment is synced and moved in before the manifest that
 * names it is committed, and deleted only after one that does not. */
#pragma once

#include "core/segment/manifest.h"
#include "core/store/database.h"

/* A segment_finder, whose context is the directory's path. */
segment_finder directory_find_segment;

/* Moves in the segments that are still in tmp/. They stay drafts. */
status directory_take_in(task *t, const char *directory, const manifest *m);
/* Once the manifest is, or may be, on disk: its files now outlast their segments. */
void directory_keep(const manifest *m);
/* Deletes the files of the segments that only `before` has. Their readers are not disturbed. */
void directory_drop_replaced(const manifest *before, const manifest *after);
/* Deletes what a crash or a replaced collection has left: segments that the manifest does not name,
 * and index files of another identity. The database holds the manifest. */
status directory_sweep(task *t, const char *directory, const manifest *m, const database *db);

typedef struct {
    char text[32];
} file_name;

file_name segment_file_name(uint64_t name);
