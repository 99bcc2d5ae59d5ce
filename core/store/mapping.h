/* Maps a file so that losing it cannot kill the process. Reading a page that was cut off, or that
 * the disk cannot deliver, raises SIGBUS; the handler turns the whole mapping into zeros.
 *
 * A write by another program would change bytes that were verified already, so inotify watches for
 * those, as far as the kernel's limit on watches allows. */
#pragma once

#include "core/store/folder.h"

typedef struct mapping mapping;

/* The bytes are of the file at `path`, from a multiple of the page size. `slack` readable bytes
 * follow them. The caller owns the mapping. */
status mapping_create(task *t, const char *path, file_range bytes, size_t slack, mapping **out);
void mapping_destroy(mapping *m);

const char *mapping_data(const mapping *m);
bool mapping_is_lost(const mapping *m);
/* As of the last mapping_notice_writes(). */
bool mapping_was_written(const mapping *m);
/* Any thread. One system call, for all mappings. */
void mapping_notice_writes(void);
size_t mapping_count(void);
