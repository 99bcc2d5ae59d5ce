#include "server/formats/import/reader.h"

#include <float.h>

#include "core/base/memory.h"
#include "core/base/utf8.h"
#include "core/json/text.h"

enum { MOST_SLICE_BYTES = 8 << 20, SLICE_SHARE_OF_MEMORY = 32, MOST_SLICE_ROWS = 32768 };

/* Of cells. A slice may also hold twice as much text. */
static size_t slice_bytes(void) {
    size_t share = memory_limit() / SLICE_SHARE_OF_MEMORY;
    return share > 0 ? min_size(share, MOST_SLICE_BYTES) : MOST_SLICE_BYTES;
}

static const char delimiters[] = ",;\t| ";
static const char *const delimiter_names[] = {"comma", "semicolon", "tab", "pipe", "space"};

const char *delimiter_name(char delimiter) {
    return delimiter_names[strchr(delimiters, delimiter) - delimiters];
}

char delimiter_of(const char *name) {
    for (size_t i = 0; i < COUNT_OF(delimiter_names); i++) {
        if (strcmp(name, delimiter_names[i]) == 0 || (name[0] == delimiters[i] && !name[1])) {
            return delimiters[i];
        }
    }
    return '\0';
}

status slice_create(task *t, const import_plan *plan, size_t most_rows, import_slice *out) {
    size_t row_bytes = 1;
    for (size_t i = 0; i < plan->shape_count; i++) {
        row_bytes += plan->shapes[i].size * number_bytes(plan->shapes[i].kind);
    }
    size_t capacity = min_size(divide_up(slice_bytes(), row_bytes), MOST_SLICE_ROWS);
    *out = (import_slice){.capacity = min_size(capacity, max_size(most_rows, 1))};
    TRY(TASK_RESERVE(t, out->rows, out->capacity));
    TRY(TASK_NEW(t, out->vectors, plan->shape_count));
    for (size_t i = 0; i < plan->shape_count; i++) {
        const vector_shape *shape = &plan->shapes[i];
        void *cells = task_allocate(t, out->capacity * shape->size, number_bytes(shape->kind));
        if (!cells) {
            return STATUS_NO_MEMORY;
        }
        out->vectors[i].cells = (matrix){shape->kind, 0, shape->size, cells};
        TRY(TASK_RESERVE(t, out->vectors[i].owners, out->capacity));
    }
    return STATUS_OK;
}

void slice_clear(const import_plan *plan, import_slice *slice) {
    slice->count = 0;
    for (size_t i = 0; i < plan->shape_count; i++) {
        slice->vectors[i].cells.rows = 0;
    }
}

import_row *slice_add_row(import_slice *slice, size_t place) {
    slice->rows[slice->count] = (import_row){.place = place};
    return &slice->rows[slice->count++];
}

void *slice_add_vector(const import_plan *plan, import_slice *slice, const vector_shape *shape) {
    slice_vectors *vectors = &slice->vectors[shape - plan->shapes];
    matrix *cells = &vectors->cells;
    if (cells->rows == 0 || vectors->owners[cells->rows - 1] != slice->count - 1) {
        vectors->owners[cells->rows++] = slice->count - 1;
    }
    return matrix_row(cells, cells->rows - 1);
}

bool slice_wants_text(const import_slice *slice, size_t bytes_read) {
    return slice->count < slice->capacity && bytes_read < 2 * slice_bytes();
}

status check_utf8(task *t, span text) {
    for (size_t at = 0, length = 0; at < text.size; at += length) {
        length = utf8_sequence_length(span_after(text, at));
        if (length == 0) {
            return fail(t, STATUS_INVALID,
                        "byte 0x%02x is not UTF-8: save the file as UTF-8, or name its encoding, "
                        "as in encoding=windows-1252",
                        (unsigned char)text.data[at]);
        }
    }
    return STATUS_OK;
}

status row_set_id(task *t, import_row *row, span text) {
    if (text.size == 0) {
        return fail(t, STATUS_INVALID, "the id is missing");
    }
    /* pandas writes 7.0 in a column that once had a gap. A longer float may have been rounded. */
    if (text.size > 2 && text.size - 2 <= DBL_DIG) {
        span tail = span_after(text, text.size - 2);
        text.size -= span_starts_with(tail, ".0") || span_starts_with(tail, ",0") ? 2 : 0;
    }
    row->has_id = true;
    if (point_id_parse(t, text, &row->id) != STATUS_OK) {
        return fail(t, STATUS_INVALID, "%s (an empty id_column= keeps such values as payload)",
                    t->message);
    }
    return STATUS_OK;
}

void row_payload_begin(json_writer *w) {
    w->out->size = 0;
    w->needs_comma = false;
    json_begin_object(w);
}

status row_payload_add_member(task *t, json_writer *w, const json *member) {
    /* Python writes a missing value as NaN, which is not JSON and could not be sent back. */
    bool is_gap = span_equals(json_source(member), span_of("NaN"));
    if (json_holds_non_finite(member) && !is_gap) {
        return json_refuse(t, member, excerpt_of(json_key(member)).text, "only finite numbers");
    }
    json_put_raw(json_name_span(w, json_key(member)),
                 is_gap ? span_of("null") : json_source(member));
    return STATUS_OK;
}

status row_payload_add_members(task *t, json_writer *w, const json *object) {
    const json *first = NULL;
    TRY(json_expect(t, object, "payload", JSON_OBJECT));
    TRY(json_children(t, object, &first));
    JSON_EACH (member, first) {
        TRY(row_payload_add_member(t, w, member));
    }
    return STATUS_OK;
}

status row_payload_end(task *t, json_writer *w, import_row *row) {
    bool has_members = w->needs_comma;
    json_end_object(w);
    TRY(buffer_status(t, w->out));
    if (!has_members) {
        return STATUS_OK;
    }
    row->payload = (span){task_copy_text(t, buffer_span(w->out)), w->out->size};
    return row->payload.data ? STATUS_OK : STATUS_NO_MEMORY;
}
