/* What a snapshot takes in memory and on disk. */
#pragma once

#include "core/base/buffer.h"
#include "core/collection/options.h"
#include "core/segment/snapshot.h"

typedef struct {
    const char *vector, *type;
} index_summary;

typedef struct {
    size_t points, dead_rows, held_snapshots, importing_rows, segments;
    /* On the heap. */
    size_t vector_bytes, point_bytes, payload_bytes, column_bytes, attachment_bytes;
    size_t mapped_bytes, gpu_bytes, disk_bytes;
    size_t written_bytes; /* to the log and to segments, since the start */
    const char *damage;   /* NULL if none has been met */
    index_summary *indexes;
    size_t index_count;
    bool has_attachment[ATTACHMENT_COUNT]; /* on any of its vectors */
} collection_usage;

/* Without filter columns, which are given up by themselves when memory is short. */
size_t usage_heap_bytes(const snapshot *s, const attachment_types types);
/* All that the snapshot knows. `indexes` gets each one's vector and type, terminated. */
void usage_of_snapshot(const snapshot *s, const attachment_types types, collection_usage *out,
                       buffer *indexes);
/* What stays true once nothing is in memory. False if there is none for `indexes`. */
bool usage_when_unloaded(const snapshot *s, collection_usage *out, buffer *indexes);
/* Sets the usage's indexes from such a list. */
status usage_list_indexes(task *t, span indexes, collection_usage *out);
