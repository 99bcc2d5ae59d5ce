/* The points of an upsert or a vector update, checked and prepared. */
#pragma once

#include "core/collection/edit.h"

/* These set the edit's `points`. `known` lists the fields that each point may have. */
status read_point_list(task *t, const json *list, const char *known, const snapshot *s, edit *out);
/* The same points as columns: {ids, vectors, payloads}. */
status read_point_columns(task *t, const json *batch, const snapshot *s, edit *out);

/* An absent or null payload is empty. */
status read_payload(task *t, const json *node, span *out);
