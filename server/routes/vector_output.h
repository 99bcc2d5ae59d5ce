/* One stored vector in a reply. */
#pragma once

#include "core/segment/snapshot.h"

/* It may change the cells. */
status put_vector(task *t, json_writer *w, const vector_spec *spec, void *cells);
