/* A change to a collection's points, as plain data: the writer applies edits in one order. */
#pragma once

#include "core/filter/filter.h"
#include "core/payload/selector.h"
#include "core/segment/point_id.h"

typedef struct {
    point_id id;
    span payload;               /* a JSON object; empty for none */
    const void *const *vectors; /* prepared cells for each of the collection's vectors, or NULL */
} point_input;

typedef enum {
    EDIT_UPSERT,            /* points; of two with one id, the later wins */
    EDIT_UPDATE_VECTORS,    /* points, which must exist; they keep whatever is not given */
    EDIT_DELETE,            /* targets */
    EDIT_DELETE_VECTORS,    /* targets, names */
    EDIT_SET_PAYLOAD,       /* targets, payload, key */
    EDIT_OVERWRITE_PAYLOAD, /* targets, payload (empty clears it) */
    EDIT_DELETE_PAYLOAD     /* targets, selector */
} edit_kind;

typedef enum { UPSERT_ALWAYS, UPSERT_INSERT_ONLY, UPSERT_UPDATE_ONLY } upsert_mode;

typedef struct {
    edit_kind kind;
    const point_input *points;
    size_t point_count;
    upsert_mode mode;
    /* Targets are `ids`, which must exist except in EDIT_DELETE, or whatever passes `filter`. With
     * `points`, an existing point is changed only if it passes. */
    const point_id *ids;
    size_t id_count;
    const filter *filter;
    span payload;
    const char *key; /* the path at which to set the payload; NULL for the top */
    const char *const *names;
    size_t name_count;
    const payload_selector *selector;
} edit;
