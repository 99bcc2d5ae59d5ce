/* An array is filled in slices large enough to compute well, and sent in pieces small enough that
 * the reply never holds much. */
#include "server/formats/array_reply.h"

#include "core/json/text.h"
#include "server/formats/npy_encoder.h"
#include "server/formats/npz.h"
#include "server/formats/zip.h"

enum { SLICE_BYTES = 32 << 20, PIECE_BYTES = 128 << 10 };

static const size_t value_bytes[] = {
    [ARRAY_FLOAT] = sizeof(float),       [ARRAY_DOUBLE] = sizeof(double),
    [ARRAY_U32] = sizeof(uint32_t),      [ARRAY_U64] = sizeof(uint64_t),
    [ARRAY_POINT_ID] = sizeof(point_id), [ARRAY_JSON] = sizeof(span)};

typedef struct {
    const reply_array *array;
    size_t rows, columns;
    void *slice; /* rows [first, first + count) of an array that is filled */
    size_t slice_rows, first, count;
} cursor;

typedef struct {
    request *r;
    json_writer *json; /* or NULL, and .npy items go to `zip` or else to `bytes` */
    zip_writer *zip;
    buffer *bytes;
    npy_header header;
} sink;

static size_t row_bytes(const cursor *c) {
    return multiply_sizes(c->columns, value_bytes[c->array->type]);
}

static bool is_filled(const cursor *c) {
    return !c->array->data && c->array->fill;
}

static status fill_next_slice(task *t, cursor *c) {
    if (!c->slice) {
        c->slice_rows = min_size(c->rows, divide_up(SLICE_BYTES, max_size(row_bytes(c), 1)));
        if (c->array->slice_rows > 0) {
            c->slice_rows = min_size(c->slice_rows, c->array->slice_rows);
        }
        if (!(c->slice = task_allocate(t, c->slice_rows, row_bytes(c)))) {
            return STATUS_NO_MEMORY;
        }
    }
    c->first += c->count;
    c->count = min_size(c->rows - c->first, c->slice_rows);
    TRY(task_check(t));
    return c->count ? c->array->fill(t, c->array->context, c->first, c->count, c->slice)
                    : STATUS_OK;
}

static void put_json_values(json_writer *w, array_type type, const void *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        switch (type) {
        case ARRAY_FLOAT: json_put_float(w, ((const float *)values)[i]); break;
        case ARRAY_DOUBLE: json_put_double(w, ((const double *)values)[i]); break;
        case ARRAY_U32: json_put_u64(w, ((const uint32_t *)values)[i]); break;
        case ARRAY_U64: json_put_u64(w, ((const uint64_t *)values)[i]); break;
        case ARRAY_POINT_ID: json_put_point_id(w, ((const point_id *)values)[i]); break;
        case ARRAY_JSON: json_put_raw(w, ((const span *)values)[i]); break;
        }
    }
}

static void put_bytes(const sink *s, span bytes) {
    if (s->zip) {
        zip_append(s->zip, bytes);
    } else {
        buffer_append(s->bytes, bytes.data, bytes.size);
    }
}

static status put_piece(task *t, const sink *s, array_type type, const void *values, size_t count) {
    if (s->json) {
        put_json_values(s->json, type, values, count);
        return STATUS_OK;
    }
    task_mark mark = task_take_mark(t);
    span items;
    TRY(npy_encode(t, type, &s->header, values, count, &items));
    put_bytes(s, items);
    task_rewind(t, mark);
    return STATUS_OK;
}

static status send_values(task *t, const sink *s, array_type type, const char *values,
                          size_t count) {
    size_t piece = divide_up(PIECE_BYTES, max_size(s->header.item_bytes, sizeof(double)));
    for (size_t done = 0; done < count; done += piece) {
        TRY(put_piece(t, s, type, values + done * value_bytes[type],
                      min_size(count - done, piece)));
        TRY(reply_flush(t, s->r));
    }
    return STATUS_OK;
}

static status send_rows(task *t, const sink *s, const cursor *c, const char *rows, size_t count) {
    if (!s->json || c->array->rank < 2) {
        return send_values(t, s, c->array->type, rows, count * c->columns);
    }
    for (size_t row = 0; row < count; row++) {
        json_begin_array(s->json);
        if (c->columns > 0) {
            TRY(send_values(t, s, c->array->type, rows + row * row_bytes(c), c->columns));
        }
        json_end_array(s->json);
    }
    return STATUS_OK;
}

/* Without a sink the rows are only filled. */
static status send_all_rows(task *t, const sink *s, cursor *c) {
    if (!is_filled(c)) {
        return s ? send_rows(t, s, c, c->array->data, c->rows) : STATUS_OK;
    }
    if (!c->slice) {
        TRY(fill_next_slice(t, c));
    }
    while (c->count > 0) {
        if (s) {
            TRY(send_rows(t, s, c, c->slice, c->count));
        }
        TRY(fill_next_slice(t, c));
    }
    return STATUS_OK;
}

static status send_json(task *t, request *r, cursor *cursors, size_t count) {
    sink s = {.r = r, .json = reply_result(r)};
    json_begin_object(s.json);
    for (cursor *c = cursors; c < cursors + count; c++) {
        json_name(s.json, c->array->name);
        if (c->array->rank > 0) {
            json_begin_array(s.json);
        }
        TRY(send_all_rows(t, &s, c));
        if (c->array->rank > 0) {
            json_end_array(s.json);
        }
    }
    json_end_object(s.json);
    return STATUS_OK;
}

/* One UUID makes every id text, so all are seen before the header. Leaves the first slice filled.
 */
static status survey_ids(task *t, cursor *c, npy_header *header) {
    if (!c->slice) {
        TRY(fill_next_slice(t, c));
    }
    npy_admit_ids(header, c->slice, c->count * c->columns);
    if (c->count == c->rows) {
        return STATUS_OK;
    }
    while (c->count > 0) {
        TRY(fill_next_slice(t, c));
        npy_admit_ids(header, c->slice, c->count * c->columns);
    }
    c->first = 0;
    return fill_next_slice(t, c);
}

static status send_npy(task *t, sink *s, cursor *c) {
    buffer *header = NULL;
    TRY(buffer_create(t, &header));
    npy_describe(c->array, &s->header);
    if (c->array->type == ARRAY_POINT_ID && is_filled(c)) {
        TRY(survey_ids(t, c, &s->header));
    }
    npy_write_header(header, &s->header);
    TRY(buffer_status(t, header));
    put_bytes(s, buffer_span(header));
    return send_all_rows(t, s, c);
}

static status send_npz(task *t, request *r, cursor *cursors, size_t count) {
    sink s = {.r = r};
    TRY(zip_create(t, reply_bytes(r, NPZ_MEDIA_TYPE), &s.zip));
    for (cursor *c = cursors; c < cursors + count; c++) {
        const char *name = task_format(t, "%s.npy", c->array->name);
        if (!name) {
            return STATUS_NO_MEMORY;
        }
        zip_begin_entry(s.zip, name);
        TRY(send_npy(t, &s, c));
        zip_end_entry(s.zip);
    }
    return zip_finish(t, s.zip);
}

static status fill_first_slice(task *t, cursor *cursors, size_t count) {
    for (cursor *c = cursors; c < cursors + count; c++) {
        if (is_filled(c)) {
            return fill_next_slice(t, c);
        }
    }
    return STATUS_OK;
}

static status send_one_npy(task *t, request *r, cursor *cursors, size_t chosen) {
    for (size_t i = 0; i < chosen && cursors[chosen].array->is_byproduct; i++) {
        TRY(send_all_rows(t, NULL, &cursors[i]));
    }
    TRY(fill_first_slice(t, &cursors[chosen], 1));
    sink s = {.r = r, .bytes = reply_bytes(r, NPY_MEDIA_TYPE)};
    return send_npy(t, &s, &cursors[chosen]);
}

static status choose_array(task *t, const char *field, const reply_array *arrays, size_t count,
                           size_t *chosen) {
    for (size_t i = 0; i < count; i++) {
        if (field ? strcmp(field, arrays[i].name) == 0 : arrays[i].is_main) {
            *chosen = i;
            return STATUS_OK;
        }
    }
    if (!field) {
        return STATUS_OK;
    }
    task_describe(t, "field: got `%s`, expected one of:", excerpt_of(span_of(field)).text);
    for (size_t i = 0; i < count; i++) {
        task_describe(t, "%s %s", t->message, arrays[i].name);
    }
    return STATUS_INVALID;
}

status reply_arrays(task *t, request *r, const reply_array *arrays, size_t count) {
    size_t chosen = 0;
    TRY(choose_array(t, request_parameter(r, "field"), arrays, count, &chosen));
    cursor *cursors = NULL;
    TRY(TASK_NEW(t, cursors, count));
    for (size_t i = 0; i < count; i++) {
        cursors[i] = (cursor){.array = &arrays[i],
                              .rows = arrays[i].rank > 0 ? arrays[i].rows : 1,
                              .columns = arrays[i].rank > 1 ? arrays[i].columns : 1};
    }
    enum { AS_NPZ, AS_NPY, AS_JSON };
    static const char *const types[] = {
        [AS_NPZ] = NPZ_MEDIA_TYPE, [AS_NPY] = NPY_MEDIA_TYPE, [AS_JSON] = "application/json"};
    size_t form = request_choose_type(r, types, COUNT_OF(types));
    if (form == AS_NPY && count > 0) {
        return send_one_npy(t, r, cursors, chosen);
    }
    TRY(fill_first_slice(t, cursors, count));
    return form == AS_NPZ ? send_npz(t, r, cursors, count) : send_json(t, r, cursors, count);
}
