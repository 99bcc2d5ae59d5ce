/* A file at the top of the data folder that each change replaces whole. */
#pragma once

#include "core/base/task.h"

/* Followed by a NUL. It has no data if there is no such file. */
status small_file_read(task *t, const char *folder, const char *name, span *out);
/* On disk when it returns. A crash leaves the old contents or the new. */
status small_file_replace(task *t, const char *folder, const char *name, span contents);
