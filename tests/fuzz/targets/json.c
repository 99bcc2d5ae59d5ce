/* A document must read the same once written out again, and a number as the C library reads it. */
#include <math.h>
#include <stdlib.h>

#include "core/json/number.h"
#include "core/json/number_text.h"
#include "tests/fuzz/fuzz.h"

static status rewrite(task *t, const json *node, json_writer *w) {
    json_type type = json_type_of(node);
    if (type == JSON_STRING) {
        json_put_span(w, json_text(node));
        return STATUS_OK;
    }
    if (type != JSON_ARRAY && type != JSON_OBJECT) {
        json_put_raw(w, json_source(node));
        return STATUS_OK;
    }
    const json *first = NULL;
    size_t count = 0;
    require(json_children(t, node, &first) == STATUS_OK);
    (type == JSON_ARRAY ? json_begin_array : json_begin_object)(w);
    JSON_EACH (child, first) {
        TRY(rewrite(t, child, type == JSON_ARRAY ? w : json_name_span(w, json_key(child))));
        count++;
    }
    (type == JSON_ARRAY ? json_end_array : json_end_object)(w);
    require(count == json_count(node));
    return buffer_status(t, w->out);
}

static status normalise(task *t, span text, const json **root, span *out) {
    json_writer w = {0};
    TRY(buffer_create(t, &w.out));
    TRY(json_parse(t, text, root));
    TRY(rewrite(t, *root, &w));
    *out = buffer_span(w.out);
    return STATUS_OK;
}

status fuzz_json(task *t, span input) {
    const json *root = NULL;
    const json *again = NULL;
    span once;
    span twice;
    TRY(normalise(t, input, &root, &once));
    require(normalise(t, once, &again, &twice) == STATUS_OK && span_equals(once, twice));
    for (number_kind kind = NUMBERS_FLOAT; kind <= NUMBERS_LEAF; kind++) {
        matrix a;
        matrix b;
        require(json_as_row(t, root, "a", kind, &a) == json_as_row(t, again, "b", kind, &b));
        if (json_as_matrix(t, root, "a", kind, &a) == STATUS_OK) {
            require(json_as_matrix(t, again, "b", kind, &b) == STATUS_OK);
            require(a.rows == b.rows && a.columns == b.columns);
            require(memcmp(a.data, b.data, a.rows * a.columns * number_bytes(kind)) == 0);
        }
    }
    return STATUS_OK;
}

status fuzz_number(task *t, span input) {
    const char *end = input.data + input.size;
    double wide = 0;
    const char *after = number_read(input.data, end, '.', NUMBERS_DOUBLE, &wide);
    if (!after) {
        return fail(t, STATUS_INVALID, "not a number");
    }
    const char *text = task_copy_text(t, span_between(input.data, after));
    char printed[NUMBER_TEXT_BYTES];
    *format_double(printed, wide) = '\0';
    require(text && wide == strtod(text, NULL) && wide == strtod(printed, NULL));

    float narrow = 0;
    if (number_read(input.data, end, '.', NUMBERS_FLOAT, &narrow)) {
        *format_float(printed, narrow) = '\0';
        require(narrow == strtof(text, NULL) && narrow == strtof(printed, NULL));
    } else {
        require(isinf(strtof(text, NULL)));
    }
    return STATUS_OK;
}
