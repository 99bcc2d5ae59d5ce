/* Strict JSON in. cJSON holds the structure; numbers are read from the source text by our own
 * scanner, because cJSON is slow on vectors and damages large integers. A document lives in its
 * task and borrows its text. Wherever a function takes a node, NULL stands for an absent one. */
#pragma once

#include "core/base/matrix.h"
#include "core/base/task.h"

typedef struct json json;

typedef enum {
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
} json_type;

/* Refuses bad UTF-8, trailing text and nesting past the limit. A bare NaN or Infinity, as Python
 * and XGBoost write them, is a number that only the kinds with gaps accept. */
status json_parse(task *t, span text, const json **out);

json_type json_type_of(const json *node);
/* "a number", "an object" and so on, for messages. */
const char *json_type_name(const json *node);
/* The text that the node arrived as. */
span json_source(const json *node);
/* A member's name, or a string's value: unescaped, terminated, and whole even with a NUL inside. */
span json_key(const json *member);
span json_text(const json *node);
/* Whether there is a bare NaN or Infinity in the node, which makes its text unfit to send back. */
bool json_holds_non_finite(const json *node);

/* NULL if the member is absent or null, or `object` is not an object. */
const json *json_get(const json *object, const char *key);
/* Like json_get(), but a null member is found. Of two with one name, the later wins. */
const json *json_member(const json *object, span key);
size_t json_count(const json *container);

/* An array of numbers has no nodes until it is iterated, so starting may allocate:
 *     const json *first = NULL;
 *     TRY(json_children(t, array, &first));
 *     JSON_EACH (item, first) { ... } */
status json_children(task *t, const json *container, const json **first);
const json *json_next(const json *node);
#define JSON_EACH(item, first) for (const json *(item) = (first); (item); (item) = json_next(item))

/* Messages name `what`, the expected and the received value. An absent node is "required". */
status json_refuse(task *t, const json *node, const char *what, const char *expected);
status json_expect(task *t, const json *node, const char *what, json_type type);
status json_as_bool(task *t, const json *node, const char *what, bool *out);
status json_as_u64(task *t, const json *node, const char *what, uint64_t *out);
status json_as_double(task *t, const json *node, const char *what, double *out);
/* Refuses a string with a NUL inside. */
status json_as_string(task *t, const json *node, const char *what, const char **out);

/* Optional members: an absent or null one leaves *out at its default. */
status json_option_bool(task *t, const json *object, const char *key, bool *out);
status json_option_size(task *t, const json *object, const char *key, size_t *out);
status json_option_double(task *t, const json *object, const char *key, double *out);
status json_option_string(task *t, const json *object, const char *key, const char **out);
/* The position of the member's value among `choices`, a list of words parted by spaces. */
status json_option_choice(task *t, const json *object, const char *key, const char *choices,
                          int *out);
/* Refuses a non-object, and any non-null member outside `known`, words parted by spaces. */
status json_only_keys(task *t, const json *object, const char *what, const char *known);

/* A flat array as one row. */
status json_as_row(task *t, const json *node, const char *what, number_kind kind, matrix *out);
/* An array of equally long rows; deeper axes are flattened into the row, and a flat array is one
 * column. An empty array has no rows and no columns. */
status json_as_matrix(task *t, const json *node, const char *what, number_kind kind, matrix *out);
