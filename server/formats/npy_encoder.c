#include "server/formats/npy_encoder.h"

#include "core/base/utf8.h"
#include "core/json/number.h"
#include "core/json/text.h"

enum { CHARACTER_BYTES = 4 };

static bool read_i64(span text, int64_t *out) {
    bool negative = span_starts_with(text, "-");
    uint64_t size = 0;
    bool fits = number_read_u64(span_after(text, negative), &size) &&
                size <= (uint64_t)INT64_MAX + negative;
    *out = (int64_t)(negative ? -size : size);
    return fits;
}

/* A null becomes NaN. */
static bool read_f64(span text, double *out) {
    text = span_equals(text, span_of("null")) ? span_of("nan") : text;
    return number_read(text.data, text.data + text.size, '.', NUMBERS_DOUBLE_OR_GAP, out);
}

static void describe_json(const span *values, size_t count, npy_header *out) {
    bool all_signed = true;
    bool all_unsigned = true;
    bool all_numbers = true;
    size_t longest = 1;
    for (size_t i = 0; i < count; i++) {
        all_signed = all_signed && read_i64(values[i], &(int64_t){0});
        all_unsigned = all_unsigned && number_read_u64(values[i], &(uint64_t){0});
        all_numbers = all_numbers && read_f64(values[i], &(double){0});
        longest = max_size(longest, values[i].size - 2 * span_starts_with(values[i], "\""));
    }
    out->type = all_signed ? 'i' : all_unsigned ? 'u' : all_numbers ? 'f' : 'U';
    out->item_bytes = all_numbers ? 8 : longest * CHARACTER_BYTES;
}

void npy_admit_ids(npy_header *header, const point_id *ids, size_t count) {
    for (size_t i = 0; i < count && header->type != 'U'; i++) {
        if (ids[i].is_uuid) {
            header->type = 'U';
            header->item_bytes = (POINT_ID_TEXT_BYTES - 1) * CHARACTER_BYTES;
        }
    }
}

void npy_describe(const reply_array *array, npy_header *out) {
    bool is_real = array->type == ARRAY_FLOAT || array->type == ARRAY_DOUBLE;
    bool is_narrow = array->type == ARRAY_FLOAT || array->type == ARRAY_U32;
    *out = (npy_header){.type = is_real ? 'f' : 'u',
                        .item_bytes = is_narrow ? 4 : 8,
                        .rank = array->rank,
                        .shape = {array->rows, array->columns}};
    size_t count = (array->rank > 0 ? array->rows : 1) * (array->rank > 1 ? array->columns : 1);
    if (array->type == ARRAY_JSON) {
        describe_json(array->data, count, out);
    } else if (array->type == ARRAY_POINT_ID && array->data) {
        npy_admit_ids(out, array->data, count);
    }
}

/* As UTF-32, into zeroed room. */
static void encode_text(span text, uint32_t *out) {
    while (text.size > 0) {
        *out++ = utf8_take(&text);
    }
}

static void encode_id(point_id id, char type, void *item) {
    char text[POINT_ID_TEXT_BYTES];
    if (type == 'U') {
        encode_text(span_of(point_id_format(id, text)), item);
    } else {
        *(uint64_t *)item = id.low;
    }
}

static status encode_json(task *t, span value, char type, void *item) {
    if (type == 'i') {
        read_i64(value, item);
    } else if (type == 'u') {
        number_read_u64(value, item);
    } else if (type == 'f') {
        read_f64(value, item);
    } else if (span_starts_with(value, "\"")) {
        const json *string = NULL;
        TRY(json_parse(t, value, &string));
        encode_text(json_text(string), item);
    } else {
        encode_text(value, item);
    }
    return STATUS_OK;
}

status npy_encode(task *t, array_type type, const npy_header *header, const void *values,
                  size_t count, span *out) {
    *out = (span){values, count * header->item_bytes};
    if (type != ARRAY_POINT_ID && type != ARRAY_JSON) {
        return STATUS_OK;
    }
    char *item = NULL;
    TRY(TASK_NEW(t, item, out->size));
    out->data = item;
    for (size_t i = 0; i < count; i++, item += header->item_bytes) {
        if (type == ARRAY_POINT_ID) {
            encode_id(((const point_id *)values)[i], header->type, item);
        } else {
            TRY(encode_json(t, ((const span *)values)[i], header->type, item));
        }
    }
    return STATUS_OK;
}
