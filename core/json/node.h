/* A node, as only this folder sees it. */
#pragma once

#include <cJSON.h>

#include "core/json/json.h"

/* The tree is cJSON's. Nodes live in the task, so cJSON never allocates or frees one. */
struct json {
    cJSON item; /* type, links, name and string; a number's value stays in `source` */
    span source;
    size_t key_size;
    size_t size;  /* bytes in a string, or children in a container */
    size_t cells; /* values in an array, counted through the arrays inside it */
    bool holds_non_finite;
};

static inline bool is_json_space(char c) {
    return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');
}
