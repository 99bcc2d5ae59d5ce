/* Finds and loads the GPU module. */
#pragma once

#include "core/compute/backend.h"

/* `path` NULL looks beside the executable, then in ../lib/akin. A module stays loaded for good:
 * CUDA does not survive being unloaded. A failure says why there is no GPU. */
status module_load(task *t, const char *path, const backend **out);
