/* Points in replies, with the payload and vectors that the request chose. */
#pragma once

#include "core/payload/selector.h"
#include "server/routes/target.h"

typedef struct {
    bool with_score; /* and the version, as a hit has */
    bool with_payload;
    const payload_selector *selector; /* NULL shows all of it */
    bool with_vectors;
    bool *chosen_vectors; /* one for each of the collection's; NULL chooses all */
} point_form;

#define POINT_FORM_FIELDS "with_payload with_vector with_vectors"

/* *form holds the defaults. */
status read_point_form(task *t, const json *body, const snapshot *s, point_form *form);

/* Only `with_payload`. */
status read_payload_form(task *t, const json *body, point_form *form);

status put_point(task *t, json_writer *w, const snapshot *s, scored_point shown,
                 const point_form *form);

/* Points whose vectors have been read together, since they may come from other nodes. */
typedef struct {
    const snapshot *snapshot;
    point_list points;
    const point_form *form;
    void **vectors; /* points x vectors; NULL where none is shown */
} point_block;

/* How many of the first make one, in little memory. */
size_t points_a_block(const snapshot *s, point_list points, const point_form *form);
status point_block_read(task *t, const snapshot *s, point_list points, const point_form *form,
                        point_block *out);
/* As put_point() without the braces, for a caller that has more to say. Once for each point. */
status put_point_members(task *t, json_writer *w, const point_block *block, size_t index);

/* The answer to a write. */
void put_update_result(json_writer *w, uint64_t version);
