/* The payload indexes that a collection's users have declared. No filter needs one, but as in
 * Qdrant an index gives its key a type, and that changes what some conditions pass. */
#pragma once

#include "core/filter/column.h"
#include "core/payload/analyzer.h"

typedef enum {
    PAYLOAD_KEYWORD,
    PAYLOAD_INTEGER,
    PAYLOAD_FLOAT,
    PAYLOAD_GEO,
    PAYLOAD_TEXT,
    PAYLOAD_BOOL,
    PAYLOAD_DATETIME,
    PAYLOAD_UUID,
    PAYLOAD_UNDECLARED
} payload_type;

#define PAYLOAD_TYPE_NAMES "keyword integer float geo text bool datetime uuid"

typedef struct {
    payload_type type;
    span type_name; /* a JSON string */
    span params;    /* a JSON object; empty if only the type was given */
} declared_index;

/* A schema is the JSON text of a type's name, or of an object that has that under `type`. */
declared_index declared_index_of_schema(span schema);
declared_index declared_index_at(const snapshot *s, span path);
bool declared_index_flag(declared_index index, const char *name, bool preset);

/* The column that holds the values of the index's type. */
column_key declared_index_column(declared_index index, span path);
/* Builds that column, and counts the points that have such a value. */
status declared_index_build(task *t, const snapshot *s, declared_index index, span path,
                            size_t *points);

/* What makes the tokens of a READ_WORDS column. */
status column_key_analyzer(task *t, const column_key *key, analyzer **out);
