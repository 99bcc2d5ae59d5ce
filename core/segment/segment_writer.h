/* Writes one segment after another, into the data folder's tmp/. It streams: only the ids are held
 * until a segment ends. After a failure it can only be left to its task. */
#pragma once

#include "core/segment/segment.h"

typedef struct segment_writer segment_writer;

/* It lasts as long as the task. `neighbours` has, for each vector, a part that the new rows will be
 * searched together with, or NULL. */
status segment_writer_create(task *t, const char *folder, layout *l,
                             const vector_part *const *neighbours, segment_writer **out);

/* Takes the next slot. `links` has one for each vector. */
status segment_add_point(task *t, segment_writer *w, point p, const row_link *links);
/* Takes the next slot, only to hold the id for a row whose point lies elsewhere. */
status segment_add_stub(task *t, segment_writer *w, point_id id);

typedef struct {
    size_t count;
    const void *cells; /* prepared */
    const uint64_t *ordinals;
    const uint32_t *owners;
} row_run;

status segment_add_rows(task *t, segment_writer *w, size_t field, row_run rows);

size_t segment_writer_slots(const segment_writer *w);
size_t segment_writer_rows(const segment_writer *w, size_t field);
size_t segment_writer_bytes(const segment_writer *w);
/* As many as the memory limit leaves room to sort. */
size_t segment_most_slots(void);

/* The caller holds the one reference to a draft that is synced; NULL if there were no slots. */
status segment_writer_finish(task *t, segment_writer *w, segment **out);
