/* From a file to points in a collection: all of them or none. */
#pragma once

#include "core/collection/collection.h"
#include "server/formats/import/reader.h"

typedef struct {
    const import_format *format;
    byte_source source;
    text_options text;
    import_mode mode;
    const char *vector_name; /* NULL for the only one, or for none in a merge of payloads */
    bool holds_features;     /* which the vector's model turns into leaves */
    bool has_first_id;
    uint64_t first_id;
} import_request;

typedef struct {
    size_t rows;
    bool has_first_id; /* false if the rows brought their own ids */
    uint64_t first_id;
} import_outcome;

status import_file(task *t, collection *c, const import_request *asked, import_outcome *out);
