/* Writes a file of sections. They may grow side by side, in any order, and each holds a bounded
 * buffer however large it gets. One thread uses a writer at a time. */
#pragma once

#include "core/store/mapped_file.h"

typedef struct section_writer section_writer;

/* Its files go in the data folder's tmp/. The caller owns the writer. */
status section_writer_create(task *t, const char *folder, size_t sections, section_writer **out);
/* NULL is allowed. */
void section_writer_destroy(section_writer *w);

/* After a failure the writer can only be destroyed. */
status section_write(task *t, section_writer *w, size_t section, const void *bytes, size_t size);
size_t section_size(const section_writer *w, size_t section);
size_t section_writer_bytes(const section_writer *w);

/* Ends the file and maps it. The caller owns the mapping, and the path in tmp/, which it frees with
 * memory_free(). The file is not synced. */
status section_writer_finish(task *t, section_writer *w, size_t slack, mapped_file **out,
                             char **path);
/* The same, but small contents stay on the heap, and their path is NULL. */
status section_writer_finish_unless_small(task *t, section_writer *w, mapped_file **out,
                                          char **path);
