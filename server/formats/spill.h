/* Bytes that a reply needs again later: in memory if they are few, and else in an unlinked file. */
#pragma once

#include "core/base/task.h"

typedef struct spill spill;

/* Room for `bytes`, for as long as the task lasts. `folder` is the data folder. */
status spill_create(task *t, const char *folder, size_t bytes, spill **out);
status spill_write(task *t, spill *s, size_t offset, const void *data, size_t bytes);
status spill_read(task *t, const spill *s, size_t offset, void *data, size_t bytes);
