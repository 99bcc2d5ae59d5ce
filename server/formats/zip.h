/* An uncompressed zip64 archive, written in one pass: checksums and sizes follow their data. */
#pragma once

#include "core/base/buffer.h"

typedef struct zip_writer zip_writer;

/* The caller may drain `out` between calls, and checks it for failure. */
status zip_create(task *t, buffer *out, zip_writer **zip);
/* The name must last until zip_end_entry(). */
void zip_begin_entry(zip_writer *zip, const char *name);
void zip_append(zip_writer *zip, span bytes);
void zip_end_entry(zip_writer *zip);
status zip_finish(task *t, zip_writer *zip);
