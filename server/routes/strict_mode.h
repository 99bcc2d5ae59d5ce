#pragma once

#include "server/routes/target.h"

/* Refuses a request to one of Qdrant's routes that goes past the collection's
 * `strict_mode_config`. It reads the body for itself, so no route need know of it. */
status strict_mode_admit(task *t, request *r, const target *aim);
