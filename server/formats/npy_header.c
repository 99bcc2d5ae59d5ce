/* The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), } */
#include "server/formats/npy_header.h"

#include <endian.h>

#include "core/json/number.h"
#include "core/json/text.h"

enum { MAGIC_BYTES = 6, VERSION_END = 8, LONGEST_HEADER = 65535, ALIGNMENT = 64 };

static const char native_order = BYTE_ORDER == LITTLE_ENDIAN ? '<' : '>';

static const char *skip_spaces(const char *at) {
    return at + strspn(at, " \t\r\n");
}

/* What follows a quoted key and its colon; "" if the key is missing. */
static const char *find_value(const char *text, const char *key) {
    const char *at = strstr(text, key);
    if (!at || (at[strlen(key)] != '\'' && at[strlen(key)] != '"')) {
        return "";
    }
    at = skip_spaces(at + strlen(key) + 1);
    return *at == ':' ? skip_spaces(at + 1) : "";
}

static bool is_supported(char type, uint64_t bytes) {
    bool is_word = bytes == 2 || bytes == 4 || bytes == 8;
    if (type == 'U' || type == 'S') {
        return bytes <= UINT32_MAX;
    }
    if (type == 'f') {
        return is_word || bytes == sizeof(long double);
    }
    return type == 'b' ? bytes == 1 : (type == 'i' || type == 'u') && (is_word || bytes == 1);
}

static status read_type(task *t, const char *value, npy_header *out) {
    if (*value == '[') {
        return fail(t, STATUS_INVALID, "expected a plain array of numbers, got one of records");
    }
    bool is_quoted = *value == '\'' || *value == '"';
    span name = is_quoted ? span_between(value + 1, strchrnul(value + 1, *value)) : span_of("");
    size_t order = name.size > 0 && strchr("<>|=", name.data[0]);
    uint64_t bytes = 0;
    if (name.size <= order || !number_read_u64(span_after(name, order + 1), &bytes) ||
        !is_supported(name.data[order], bytes)) {
        return fail(t, STATUS_INVALID, "expected a float, integer or boolean dtype, got '%s'",
                    excerpt_of(name).text);
    }
    out->type = name.data[order];
    out->item_bytes = out->type == 'U' ? 4 * bytes : bytes;
    out->is_swapped = (name.data[0] == '<' || name.data[0] == '>') && name.data[0] != native_order;
    return STATUS_OK;
}

static bool read_shape(const char *at, npy_header *out) {
    if (*at != '(') {
        return false;
    }
    for (at = skip_spaces(at + 1); *at != ')'; at = skip_spaces(at + (*at == ','))) {
        span digits = {at, strspn(at, "0123456789")};
        uint64_t length = 0;
        if (out->rank == NPY_MOST_AXES || !number_read_u64(digits, &length)) {
            return false;
        }
        out->shape[out->rank++] = length;
        /* Python 2 wrote an L after each. */
        at = skip_spaces(at + digits.size + (at[digits.size] == 'L'));
        if (*at != ',' && *at != ')') {
            return false;
        }
    }
    return true;
}

static status read_literal(task *t, const char *text, npy_header *out) {
    TRY(read_type(t, find_value(text, "descr"), out));
    span order = span_of(find_value(text, "fortran_order"));
    out->is_fortran = span_starts_with(order, "True");
    if (!out->is_fortran && !span_starts_with(order, "False")) {
        return fail(t, STATUS_INVALID, "the header lacks a fortran_order of True or False");
    }
    if (!read_shape(find_value(text, "shape"), out)) {
        return fail(t, STATUS_INVALID, "the header lacks a shape such as (100, 384)");
    }
    return STATUS_OK;
}

static status read_header(task *t, const byte_source *source, npy_header *out) {
    unsigned char start[VERSION_END + 4] = {0};
    TRY(byte_source_read(t, source, 0, min_size(source->size, sizeof start), start));
    if (memcmp(start, NPY_MAGIC, MAGIC_BYTES) != 0) {
        TRY(refuse_foreign_format(t, source, "one array"));
        return fail(t, STATUS_INVALID, "the body does not begin with \\x93NUMPY");
    }
    unsigned version = start[MAGIC_BYTES];
    if (version < 1 || version > 3) {
        return fail(t, STATUS_INVALID, "expected format version 1, 2 or 3, got %u", version);
    }
    size_t text_offset = VERSION_END + (version == 1 ? 2 : 4);
    uint32_t little = 0;
    memcpy(&little, start + VERSION_END, text_offset - VERSION_END);
    size_t length = le32toh(little);
    out->data_offset = text_offset + length;
    if (length > LONGEST_HEADER || out->data_offset > source->size) {
        return fail(t, STATUS_INVALID, "a header of %zu bytes is too long for a file of %zu",
                    length, source->size);
    }
    char *text = NULL;
    TRY(TASK_NEW(t, text, length + 1));
    TRY(byte_source_read(t, source, text_offset, length, text));
    TRY(read_literal(t, text, out));

    size_t promised = out->item_bytes;
    for (size_t axis = 0; axis < out->rank; axis++) {
        promised = multiply_sizes(promised, out->shape[axis]);
    }
    size_t present = source->size - out->data_offset;
    bool may_be_cut = source->is_partial && out->rank > 1;
    if (promised < present || (promised > present && !may_be_cut)) {
        return fail(t, STATUS_INVALID, "the shape and dtype call for %zu bytes of data, got %zu",
                    promised, present);
    }
    return STATUS_OK;
}

status npy_read_header(task *t, const byte_source *source, npy_header *out) {
    *out = (npy_header){0};
    status outcome = read_header(t, source, out);
    return outcome == STATUS_INVALID ? fail_within(t, outcome, "invalid .npy") : outcome;
}

char npy_byte_order(const npy_header *header) {
    char other = native_order == '<' ? '>' : '<';
    return header->item_bytes == 1 ? '|' : header->is_swapped ? other : native_order;
}

void npy_write_header(buffer *out, const npy_header *header) {
    size_t start = out->size;
    buffer_append(out, NPY_MAGIC "\1\0\0", VERSION_END + 2);
    buffer_printf(out, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (", native_order,
                  header->type, header->item_bytes / (header->type == 'U' ? 4 : 1));
    for (size_t axis = 0; axis < header->rank; axis++) {
        buffer_printf(out, "%zu,", header->shape[axis]);
    }
    size_t used = out->size - start + strlen(")}\n");
    size_t total = round_up(used, ALIGNMENT);
    buffer_printf(out, ")}%*s\n", (int)(total - used), "");
    if (!out->failed) {
        uint16_t length = htole16((uint16_t)(total - VERSION_END - 2));
        memcpy(out->data + start + VERSION_END, &length, sizeof length);
    }
}
