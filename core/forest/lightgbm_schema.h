/* The names of a LightGBM model's features, and the categories that pandas gave them. */
#pragma once

#include "core/forest/schema.h"

/* The values of the file's lines of these names. The last two are empty if it lacks them. */
typedef struct {
    span feature_names, feature_infos, categorical_feature, pandas_categorical;
} lightgbm_columns;

status lightgbm_read_schema(task *t, const lightgbm_columns *file, size_t features,
                            feature_schema *out);

/* Consumes the text up to a separator, and that too. */
static inline span lightgbm_take_word(span *rest, char separator) {
    const char *end = rest->size > 0 ? memchr(rest->data, separator, rest->size) : NULL;
    span word = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = end ? (span){end + 1, rest->size - word.size - 1} : span_of("");
    return word;
}
