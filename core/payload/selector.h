/* Keeps or drops what some paths name in a payload. The paths are parsed once, into a tree, so
 * each payload costs its own length however many paths there are. */
#pragma once

#include "core/json/writer.h"

typedef struct payload_selector payload_selector;

typedef enum { SELECT_ONLY, SELECT_WITHOUT } selector_mode;

/* Borrows the paths. As in Qdrant, one that ends in an index names nothing: deleting by position
 * could not be repeated safely. */
status payload_selector_create(task *t, selector_mode mode, const char *const *paths, size_t count,
                               const payload_selector **out);

/* Writes what is left of the payload, as one value. */
status payload_select(task *t, const payload_selector *selector, span payload, json_writer *w);
/* The same, as text in the task. */
status payload_selected(task *t, const payload_selector *selector, span payload, span *out);
