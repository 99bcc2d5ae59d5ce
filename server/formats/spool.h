/* An unlinked file in the data folder's tmp/, for bytes that need not fit in memory. */
#pragma once

#include "core/base/task.h"

/* The caller closes the file. */
status spool_open(task *t, const char *folder, int *file);
/* At an offset, so that the file's position stays at its start. */
status spool_write(task *t, int file, size_t offset, span bytes);
