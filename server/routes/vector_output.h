/* One stored vector in a reply. */
#pragma once

#include "core/segment/snapshot.h"

status put_vector(task *t, json_writer *w, const vector_field *field, uint32_t row);
