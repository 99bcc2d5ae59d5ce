/* The header of NumPy's .npy format, versions 1 to 3. */
#pragma once

#include "core/base/buffer.h"
#include "server/formats/byte_source.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MEDIA_TYPE "application/x-npy"

enum { NPY_MOST_AXES = 64 };

typedef struct {
    char type; /* NumPy's letter: b, i, u or f; for text U (UTF-32) or S (bytes) */
    size_t item_bytes;
    bool is_swapped; /* not in this machine's byte order */
    bool is_fortran;
    size_t rank, shape[NPY_MOST_AXES];
    size_t data_offset;
} npy_header;

/* Also checks that exactly the promised data follows. */
status npy_read_header(task *t, const byte_source *source, npy_header *out);
/* As NumPy writes it in a dtype. */
char npy_byte_order(const npy_header *header);
/* For data in C order and this machine's byte order. */
void npy_write_header(buffer *out, const npy_header *header);
