/* From a file to points in a collection: all of them or none. */
#pragma once

#include "core/collection/collection.h"
#include "server/formats/import/reader.h"

typedef struct {
    size_t rows;
    bool has_first_id; /* false if the rows brought their own ids */
    uint64_t first_id;
    size_t vector_size; /* these two only in a dry run: zero for none, and a JSON array of points */
    span preview;
} import_outcome;

typedef struct {
    const import_format *format;
    byte_source source;
    file_options options;
    import_mode mode;
    const char *vector_name; /* NULL for the only one, or for none in a merge of payloads */
    bool holds_features;     /* which the vector's model turns into leaves */
    bool is_dry_run;         /* everything is read and checked, and nothing stored */
    bool has_first_id;
    uint64_t first_id;
    document *read_as; /* gains how the file was read */
    /* Prepares a sparse vector or a multivector, as an upsert would. */
    status (*read_ragged)(task *t, const json *node, const vector_field *field, const void **cells);
    /* Called once all has been read, before anything shows. Its failure undoes the import. */
    status (*report)(task *t, void *context, const import_outcome *outcome);
    void *context;
} import_request;

/* Without a collection it is a dry run, against whatever vector size the file has. */
status import_file(task *t, collection *c, const import_request *asked);
