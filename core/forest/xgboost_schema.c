#include "core/forest/xgboost_schema.h"

#include "core/base/memory.h"
#include "core/base/utf8.h"
#include "core/json/text.h"

typedef struct {
    span bytes;
    const uint32_t *offsets; /* one more than there are texts */
    size_t count;
} packed_texts;

static status read_packed(task *t, const json *column, const matrix *values, packed_texts *out) {
    matrix offsets;
    char *bytes = NULL;
    TRY(json_as_row(t, json_get(column, "offsets"), "offsets", NUMBERS_LEAF, &offsets));
    TRY(TASK_RESERVE(t, bytes, values->columns + 1));
    for (size_t i = 0; i < values->columns; i++) {
        double value = ((const double *)values->data)[i];
        if (value < INT8_MIN || value > UINT8_MAX) {
            return fail(t, STATUS_INVALID, "values: expected bytes, got %.15g", value);
        }
        bytes[i] = (char)(int)value;
    }
    *out = (packed_texts){{bytes, values->columns}, offsets.data, max_size(offsets.columns, 1) - 1};
    for (size_t i = 0; i < out->count; i++) {
        if (out->offsets[i] > out->offsets[i + 1] || out->offsets[i + 1] > values->columns) {
            return fail(t, STATUS_INVALID, "offsets: expected them to rise to %zu",
                        values->columns);
        }
    }
    return STATUS_OK;
}

static span text_at(const packed_texts *texts, size_t i) {
    return (span){texts->bytes.data + texts->offsets[i], texts->offsets[i + 1] - texts->offsets[i]};
}

/* Zero unless the text is that many whole characters or more. */
static size_t bytes_in_characters(span text, size_t characters) {
    size_t size = 0;
    for (; characters > 0; characters--) {
        size_t length = size < text.size ? utf8_sequence_length(span_after(text, size)) : 0;
        if (length == 0) {
            return 0;
        }
        size += length;
    }
    return size;
}

static bool is_utf8(span text) {
    for (size_t length = 1; text.size > 0 && length > 0; text = span_after(text, length)) {
        length = utf8_sequence_length(text);
    }
    return text.size == 0;
}

/* Given a pandas frame, XGBoost 3.1 and 3.2 count offsets in characters, and keep only as many
 * bytes as there are characters. The file does not say so, and both readings may be possible. */
static void add_texts(feature_schema *s, const packed_texts *texts) {
    bool may_count_bytes = true;
    for (size_t i = 0; i < texts->count; i++) {
        may_count_bytes &= is_utf8(text_at(texts, i));
    }
    if (may_count_bytes) {
        schema_add_list(s);
        for (size_t i = 0; i < texts->count; i++) {
            schema_add_text(s, text_at(texts, i));
        }
    }
    span rest = texts->bytes;
    if (may_count_bytes && bytes_in_characters(rest, rest.size) == rest.size) {
        return;
    }
    schema_add_list(s);
    for (size_t i = 0; i < texts->count; i++) {
        size_t characters = text_at(texts, i).size;
        size_t size = bytes_in_characters(rest, characters);
        if (size < characters) {
            schema_add_cut_text(s, rest, characters);
            return;
        }
        schema_add_text(s, (span){rest.data, size});
        rest = span_after(rest, size);
    }
}

static void add_numbers(feature_schema *s, const matrix *values) {
    schema_add_list(s);
    for (size_t i = 0; i < values->columns; i++) {
        schema_add_number(s, ((const double *)values->data)[i]);
    }
}

static status add_lists(task *t, feature_schema *s, const json *column) {
    matrix values;
    TRY(json_as_row(t, json_get(column, "values"), "values", NUMBERS_DOUBLE, &values));
    if (json_count(json_get(column, "offsets")) == 0) {
        if (values.columns > 0) {
            add_numbers(s, &values);
        }
        return STATUS_OK;
    }
    packed_texts texts;
    TRY(read_packed(t, column, &values, &texts));
    add_texts(s, &texts);
    return STATUS_OK;
}

static status read_schema(task *t, const json *names, const json *columns, size_t features,
                          feature_schema *s) {
    if (json_count(names) != features || (json_count(columns) && json_count(columns) != features)) {
        return fail(t, STATUS_INVALID, "expected %zu, got %zu names and %zu lists of categories",
                    features, json_count(names), json_count(columns));
    }
    const json *first = NULL;
    const json *column = NULL;
    TRY(json_children(t, names, &first));
    TRY(json_children(t, columns, &column));
    JSON_EACH (name, first) {
        feature_entry entry = {.first_list = schema_list_count(s)};
        TRY(json_expect(t, name, "feature_names", JSON_STRING));
        TRY(column ? add_lists(t, s, column) : STATUS_OK);
        entry.end_list = schema_list_count(s);
        schema_add_feature(s, json_text(name), entry);
        column = json_next(column);
    }
    return schema_seal(t, s);
}

status xgboost_read_schema(task *t, const json *names, const json *cats, size_t features,
                           feature_schema *out) {
    if (json_count(names) == 0) {
        return STATUS_OK;
    }
    status read = read_schema(t, names, json_get(cats, "enc"), features, out);
    if (read != STATUS_INVALID) {
        return read;
    }
    schema_free(out);
    out->fault = memory_copy_text(span_of(t->message));
    return out->fault ? STATUS_OK : fail_memory(t);
}
