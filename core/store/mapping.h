/* Maps a file so that losing it cannot kill the process. Reading a page that was cut off, or that
 * the disk cannot deliver, raises SIGBUS; the handler turns the whole mapping into zeros. */
#pragma once

#include "core/store/folder.h"

typedef struct mapping mapping;

/* `slack` readable bytes follow them. The offset is a multiple of the page size. The caller owns
 * the mapping. */
status mapping_create(task *t, file_range bytes, size_t slack, mapping **out);
void mapping_destroy(mapping *m);

const char *mapping_data(const mapping *m);
bool mapping_is_lost(const mapping *m);
size_t mapping_count(void);
