#pragma once

#include "core/base/task.h"

/* Fails for one of Qdrant's routes that akin lacks, whose 404 a client would take for a missing
 * collection. */
status refuse_unsupported_route(task *t, const char *method, const char *path);
