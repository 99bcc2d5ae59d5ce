/* A record is one entry of a collection's log: new rows, and changes to points that name them.
 * A live write and a restart apply the same records, so they arrive at the same order. */
#pragma once

#include "core/base/buffer.h"
#include "core/segment/layout.h"
#include "core/segment/point_id.h"

/* The numbers in this file are stored. */
typedef enum {
    CHANGE_PUT = 0,     /* makes or replaces the point */
    CHANGE_KEEP = 1,    /* the point exists, and keeps its payload */
    CHANGE_REPLACE = 2, /* the point exists, and takes this payload */
    CHANGE_MERGE = 3,   /* the point exists, and these fields join its payload */
    CHANGE_DELETE = 4
} change_kind;

/* What a change says of each vector. */
#define ROW_ABSENT UINT32_MAX
#define ROW_KEPT (UINT32_MAX - 1)
#define ROW_NEXT (UINT32_MAX - 2) /* the first of the record's rows not yet taken */

typedef struct {
    change_kind kind;
    point_id id;
    uint64_t version; /* zero takes the record's */
    span payload;
    uint32_t *rows; /* one for each vector */
} change;

typedef struct {
    uint64_t version;
    span changes;
    span payloads; /* those that are not empty, in order, each followed by a NUL */
    span *cells;   /* prepared rows, for each vector */
} record;

typedef struct {
    const layout *layout;
    buffer *changes, *payloads, **cells;
    buffer **numbers; /* of ragged rows, whose cells point at them only once they are taken */
    span *cell_spans;
} record_builder;

/* A builder is worth emptying at this size. */
enum { RECORD_BYTES = 4 << 20 };

status record_builder_start(task *t, const layout *l, record_builder *out);
void record_add_change(record_builder *b, const change *c);
/* Copies one prepared row. */
void record_add_row(record_builder *b, size_t field, const void *cells);
/* Room for `rows` more rows of a vector that is not ragged, or NULL. */
void *record_add_rows(record_builder *b, size_t field, size_t rows);
size_t record_builder_bytes(const record_builder *b);
void record_builder_clear(record_builder *b);
/* Empties the builder. The record lasts until the builder is next used. */
status record_builder_take(task *t, record_builder *b, record *out);

/* Takes the first change off the two spans. False if they are malformed. */
bool record_next_change(span *changes, span *payloads, size_t field_count, change *out);

/* A record's rows as they are stored: leaves in the narrowest type that holds them, and ragged rows
 * as their sizes and then their numbers. */
status record_pack_cells(task *t, const layout *l, const span *cells, span *out);
status record_unpack_cells(task *t, const layout *l, span packed, span **out);
/* The same for some rows of one vector. Unpacking gives their count. */
status rows_pack(task *t, const vector_spec *spec, const void *cells, size_t rows, span *out);
status rows_unpack(task *t, const vector_spec *spec, span packed, const void **cells, size_t *rows);
