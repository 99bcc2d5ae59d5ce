#include "core/collection/logged_writes.h"

#include "core/payload/payload.h"

void logged_writes_put(buffer *out, const packed_record *r, bool ends_job) {
    wire_put(out, ends_job);
    wire_put(out, r->part);
    wire_put_span(out, r->part_bytes);
    wire_put_span(out, r->changes);
    wire_put_span(out, r->payloads);
    wire_put_span(out, r->cells);
}

packed_record logged_writes_take(wire_reader *in, bool *ends_job) {
    packed_record r = {0};
    *ends_job = wire_take(in);
    r.part = wire_take(in);
    r.part_bytes = wire_take_span(in);
    r.changes = wire_take_span(in);
    r.payloads = wire_take_span(in);
    r.cells = wire_take_span(in);
    return r;
}

/* `left` is how many bytes of each vector's cells no change has taken yet. */
static bool take_rows(const layout *l, const change *c, size_t *left) {
    for (size_t i = 0; i < l->count; i++) {
        bool is_next = c->rows[i] == ROW_NEXT;
        if (c->rows[i] < ROW_NEXT || (is_next && (left[i] == 0 || c->kind == CHANGE_DELETE))) {
            return false;
        }
        left[i] -= is_next ? row_bytes(&l->specs[i]) : 0;
    }
    return true;
}

static status check_changes(task *t, const layout *l, record r) {
    change next = {0};
    size_t *left = NULL;
    TRY(TASK_RESERVE(t, next.rows, l->count));
    TRY(TASK_RESERVE(t, left, l->count));
    for (size_t i = 0; i < l->count; i++) {
        left[i] = r.cells[i].size;
    }
    bool is_sound = true;
    while (is_sound && r.changes.size > 0) {
        is_sound = record_next_change(&r.changes, &r.payloads, l->count, &next) &&
                   payload_is_valid(next.payload) && take_rows(l, &next, left);
    }
    for (size_t i = 0; i < l->count; i++) {
        is_sound &= left[i] == 0;
    }
    return is_sound ? STATUS_OK : fail_malformed_message(t);
}

status logged_record_unpack(task *t, const layout *whole, const packed_record *packed,
                            record *out) {
    *out = (record){.changes = packed->changes, .payloads = packed->payloads};
    status unpacked = record_unpack_cells(t, whole, packed->cells, &out->cells);
    TRY(unpacked == STATUS_DAMAGED ? fail_malformed_message(t) : unpacked);
    return check_changes(t, whole, *out);
}
