/* The file of aliases: a line with the checksum of the rest, and then a line for each, with a tab
 * between its name and its collection's. No name holds a control character. */
#pragma once

#include "core/collection/aliases.h"

/* A missing file has none. */
status alias_file_read(task *t, const char *folder, alias **aliases, size_t *count);
/* A crash leaves the old file or the new. After a failure it may be either. */
status alias_file_write(task *t, const char *folder, const alias *aliases, size_t count);
