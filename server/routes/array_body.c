#include "server/routes/array_body.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/limit.h"
#include "core/json/number.h"
#include "core/json/text.h"
#include "server/formats/npz.h"

#define ELECTRODE_PREFIX "electrodes."

enum { MOST_WORD_CHARACTERS = 32 };

typedef struct {
    const npz_entry *entry;
    size_t place; /* 0 for the request itself, and then each electrode */
    const char *key;
} member;

static status name_member(task *t, const npz_entry *entry, member *out) {
    *out = (member){entry, 0, entry->name};
    if (!span_starts_with(span_of(entry->name), "electrodes")) {
        return STATUS_OK;
    }
    bool is_dotted = span_starts_with(span_of(entry->name), ELECTRODE_PREFIX);
    const char *digits = is_dotted ? entry->name + strlen(ELECTRODE_PREFIX) : "";
    const char *dot = strchr(digits, '.');
    uint64_t index = 0;
    if (!dot || !number_read_u64(span_between(digits, dot), &index) || index > UINT32_MAX) {
        return fail(t, STATUS_INVALID, "expected a name such as electrodes.0.marks, received `%s`",
                    excerpt_of(span_of(entry->name)).text);
    }
    *out = (member){entry, index + 1, dot + 1};
    return limit_check(t, LIMIT_BATCH, out->place);
}

static int compare_places(const void *a, const void *b) {
    size_t first = ((const member *)a)->place;
    size_t second = ((const member *)b)->place;
    return (first > second) - (first < second);
}

/* The only texts are the names of choices, which are short and ASCII. */
static status put_word(task *t, const npy_matrix *array, json_writer *w) {
    const npy_header *header = &array->header;
    size_t width = header->type == 'U' ? 4 : 1;
    size_t count = min_size(header->item_bytes / width, MOST_WORD_CHARACTERS);
    uint8_t raw[MOST_WORD_CHARACTERS * 4];
    char word[MOST_WORD_CHARACTERS + 1] = {0};
    TRY(byte_source_read(t, &array->source, header->data_offset, count * width, raw));
    for (size_t i = 0; i < count * width; i++) {
        char *letter = &word[i / width];
        *letter = (char)(raw[i] == 0 ? *letter : *letter == 0 && raw[i] < 128 ? raw[i] : '?');
    }
    json_put_string(w, word);
    return STATUS_OK;
}

static status put_value(task *t, npy_matrix *array, json_writer *w) {
    if (array->header.type == 'U' || array->header.type == 'S') {
        return put_word(t, array, w);
    }
    double value = 0;
    array->rows = array->columns = 1;
    TRY(npy_read_rows(t, array, 0, &(matrix){NUMBERS_DOUBLE, 1, 1, &value}));
    if (array->header.type == 'b') {
        json_put_bool(w, value != 0);
    } else if (value == trunc(value) && fabs(value) < 0x1p53) {
        json_put_i64(w, (int64_t)value);
    } else {
        json_put_double(w, value);
    }
    return STATUS_OK;
}

/* A reference is a JSON array that holds the index. */
static status put_member(task *t, const byte_source *archive, const member *m, size_t index,
                         npy_matrix *array, json_writer *w) {
    byte_source file;
    TRY(npz_open(t, archive, m->entry, &file));
    TRY(npy_read_header(t, &file, &array->header));
    array->source = file;
    json_name(w, m->key);
    if (array->header.rank == 0) {
        return put_value(t, array, w);
    }
    TRY(npy_open(t, &file, 0, array));
    if (array->header.rank == 1 && array->rows == 0) {
        array->columns = 0;
    }
    json_begin_array(w);
    json_put_u64(w, index);
    json_end_array(w);
    return STATUS_OK;
}

static void move_to_place(json_writer *w, size_t from, size_t to) {
    for (size_t place = from; place < to; place++) {
        if (place == 0) {
            json_begin_array(json_name(w, "electrodes"));
        } else {
            json_end_object(w);
        }
        json_begin_object(w);
    }
}

static status open_npz(task *t, span bytes, array_body *out) {
    byte_source archive = bytes_in_memory(bytes);
    const npz_entry *entries = NULL;
    size_t count = 0;
    member *members = NULL;
    npy_matrix *arrays = NULL;
    json_writer w = {0};
    TRY(npz_list(t, &archive, &entries, &count));
    TRY(TASK_RESERVE(t, members, count));
    TRY(TASK_NEW(t, arrays, count));
    TRY(buffer_create(t, &w.out));
    for (size_t i = 0; i < count; i++) {
        TRY(name_member(t, &entries[i], &members[i]));
    }
    qsort(members, count, sizeof *members, compare_places);
    json_begin_object(&w);
    size_t place = 0;
    for (size_t i = 0; i < count; place = members[i++].place) {
        move_to_place(&w, place, members[i].place);
        status result = put_member(t, &archive, &members[i], i, &arrays[i], &w);
        if (result != STATUS_OK) {
            return fail_within(t, result, "%s", excerpt_of(span_of(members[i].entry->name)).text);
        }
    }
    if (place > 0) {
        json_end_object(&w);
        json_end_array(&w);
    }
    json_end_object(&w);
    TRY(buffer_status(t, w.out));
    out->arrays = arrays;
    return json_parse(t, buffer_span(w.out), &out->root);
}

/* No JSON text begins like an archive, so one sent without its media type is still known. */
status array_body_open(task *t, request *r, array_body *out) {
    const char *type = request_media_type(r);
    *out = (array_body){0};
    if ((type && strcmp(type, NPZ_MEDIA_TYPE) == 0) ||
        span_starts_with(request_body(r), NPZ_MAGIC)) {
        return open_npz(t, request_body(r), out);
    }
    return request_json(t, r, &out->root);
}

status array_body_numbers(task *t, const array_body *body, const json *object, const char *key,
                          number_kind kind, matrix *out) {
    const json *node = json_get(object, key);
    *out = (matrix){.kind = kind};
    if (!node) {
        return STATUS_OK;
    }
    if (json_type_of(node) == JSON_NUMBER) {
        double *value = NULL;
        TRY(TASK_NEW(t, value, 1));
        *out = (matrix){kind, 1, 1, value};
        return json_as_double(t, node, key, value);
    }
    if (!body->arrays || json_type_of(node) != JSON_ARRAY) {
        return json_as_matrix(t, node, key, kind, out);
    }
    const json *reference = NULL;
    uint64_t index = 0;
    TRY(json_children(t, node, &reference));
    TRY(json_as_u64(t, reference, key, &index));
    status result = npy_read_matrix(t, &body->arrays[index], kind, out);
    return result == STATUS_INVALID ? fail_within(t, result, "%s", key) : result;
}
