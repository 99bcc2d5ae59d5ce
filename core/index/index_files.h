/* An index's files, in its collection's directory. They follow from the rows, so none is synced, no
 * manifest names them, and a damaged one is made again. Each covers a range of ordinals. */
#pragma once

#include "core/segment/snapshot.h"

typedef struct {
    uint64_t model; /* a checksum of what the contents were derived with */
    uint64_t first_ordinal, end_ordinal;
} index_file;

/* The vector's, in rising order. */
status index_files_list(task *t, const vector_field *field, index_file **files, size_t *count);
status index_file_path(task *t, const vector_field *field, index_file file, const char **out);
/* Deletes the vector's others. */
status index_files_keep_only(task *t, const vector_field *field, const index_file *kept,
                             size_t count);
/* Deletes those of other collections that have had the name. */
status index_files_remove_foreign(task *t, const char *directory, uint64_t identity);

/* A small file, whole. What is missing of it leaves `out` as it was. */
status index_file_read(task *t, const vector_field *field, index_file name, void *out, size_t size);
/* If it is cut short, it only fails its checksum later. */
status index_file_write(task *t, const vector_field *field, index_file name, span bytes);

/* A file of sections that is in use: on the heap or in tmp/ at first, and then in its place. */
typedef struct {
    mapped_file *file;
    char *draft_path; /* its file in tmp/, if it has one */
    bool is_saved;
} index_part;

/* One thread at a time. */
status index_part_save(task *t, index_part *part, const vector_field *field, index_file name);
void index_part_close(index_part *part);
