/* Small documents that hold no vectors, ids or payloads, built and printed by cJSON. Its memory
 * counts against the limit. A failed allocation is remembered, so a builder checks once, at the
 * end, and may pass a NULL parent meanwhile. */
#pragma once

#include <cJSON.h>

#include "core/json/writer.h"

typedef struct {
    cJSON *root; /* an object */
    bool failed;
} document;

/* The document lives in the task. */
status document_create(task *t, document **out);

/* Each adds a member to an object, or with a NULL name an item to an array. */
cJSON *document_object(document *d, cJSON *parent, const char *name);
cJSON *document_array(document *d, cJSON *parent, const char *name);
void document_bool(document *d, cJSON *parent, const char *name, bool value);
/* With every digit, which cJSON's own numbers do not keep. */
void document_u64(document *d, cJSON *parent, const char *name, uint64_t value);
/* Null if it is not finite. */
void document_float(document *d, cJSON *parent, const char *name, float value);
void document_double(document *d, cJSON *parent, const char *name, double value);
/* Bytes that are not UTF-8 become U+FFFD. A NULL string is null. */
void document_string(document *d, cJSON *parent, const char *name, const char *text);
/* A value that is JSON already. */
void document_raw(document *d, cJSON *parent, const char *name, const char *json_text);

/* Writes the document as the writer's next value. */
status document_print(task *t, const document *d, json_writer *w);
/* The same, but leaves the object open, for members that are too many to hold as nodes. */
status document_print_open(task *t, const document *d, json_writer *w);
