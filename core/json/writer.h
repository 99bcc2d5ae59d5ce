/* JSON out. The writer places the commas; the buffer remembers a failure. */
#pragma once

#include "core/base/buffer.h"

typedef struct {
    buffer *out;
    bool needs_comma;
} json_writer;

void json_begin_object(json_writer *w);
void json_end_object(json_writer *w);
void json_begin_array(json_writer *w);
void json_end_array(json_writer *w);
/* Returns the writer, so that a member is one line: json_put_u64(json_name(w, "count"), count); */
json_writer *json_name(json_writer *w, const char *key);
json_writer *json_name_span(json_writer *w, span key);

void json_put_null(json_writer *w);
void json_put_bool(json_writer *w, bool value);
void json_put_u64(json_writer *w, uint64_t value);
void json_put_i64(json_writer *w, int64_t value);
/* Digits that read back as the same value; null if it is not finite. */
void json_put_float(json_writer *w, float value);
void json_put_double(json_writer *w, double value);
/* Bytes that are not UTF-8 become U+FFFD. A NULL string is null. */
void json_put_string(json_writer *w, const char *text);
void json_put_span(json_writer *w, span text);
/* A value that is JSON already. */
void json_put_raw(json_writer *w, span text);

/* Whole arrays. */
void json_put_floats(json_writer *w, const float *values, size_t count);
void json_put_doubles(json_writer *w, const double *values, size_t count);
void json_put_u32s(json_writer *w, const uint32_t *values, size_t count);
