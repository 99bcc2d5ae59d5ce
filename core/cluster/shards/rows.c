/* Vectors from the shards that hold them. A row is named by the ordinal of its placeholder, which
 * is the same on every node. */
#include "core/cluster/shards/operations.h"
#include "core/segment/ordinals.h"
#include "core/segment/placement.h"

enum { ROUND_BYTES = 8 << 20 };

/* Of one round: each shard's request, and which shard has each row. */
static status plan_requests(task *t, const vector_field *field, const uint32_t *rows, size_t count,
                            uint32_t *holders, buffer **requests) {
    const snapshot *s = field->snapshot;
    for (size_t i = 0; i < count; i++) {
        holders[i] = shard_of_point(snapshot_point_id(s, snapshot_slot_of_row(s, field, rows[i])),
                                    (uint32_t)shard_count(field));
        buffer **request = &requests[holders[i]];
        TRY(*request ? STATUS_OK : shard_request(t, CALL_READ, field, request));
        wire_put(*request, ordinal_of_row(field, rows[i]));
    }
    return STATUS_OK;
}

static status read_round(task *t, const vector_field *field, const uint32_t *rows, size_t count,
                         char *cells) {
    size_t bytes = row_bytes(&field->spec);
    buffer *requests[MOST_SHARDS] = {0};
    const void *next[MOST_SHARDS] = {0};
    size_t left[MOST_SHARDS] = {0};
    uint32_t *holders = NULL;
    wire_reader *replies = NULL;
    TRY(TASK_RESERVE(t, holders, count));
    TRY(plan_requests(t, field, rows, count, holders, requests));
    TRY(scatter_each(t, field, (const buffer *const *)requests, &replies));
    for (size_t shard = 0; shard < shard_count(field); shard++) {
        TRY(requests[shard] ? rows_unpack(t, &field->spec, wire_take_span(&replies[shard]),
                                          &next[shard], &left[shard])
                            : STATUS_OK);
    }
    for (size_t i = 0; i < count; i++) {
        TRY(left[holders[i]]-- > 0 ? STATUS_OK : fail_malformed_message(t));
        memcpy(cells + i * bytes, next[holders[i]], bytes);
        next[holders[i]] = (const char *)next[holders[i]] + bytes;
    }
    return STATUS_OK;
}

status gather_read(task *t, const vector_field *field, const uint32_t *rows, size_t count,
                   void *cells) {
    size_t bytes = row_bytes(&field->spec);
    size_t step = divide_up(ROUND_BYTES, bytes);
    task_mark mark = task_take_mark(t);
    for (size_t first = 0; first < count; first += step) {
        TRY(read_round(t, field, rows + first, min_size(step, count - first),
                       (char *)cells + first * bytes));
        if (!spec_is_ragged(&field->spec)) {
            task_rewind(t, mark);
        }
    }
    return STATUS_OK;
}

status serve_read(task *t, call *c) {
    const vector_field *field = NULL;
    uint32_t *rows = NULL;
    char *cells = NULL;
    row_mask live;
    span packed;
    TRY(take_field(t, c, &field));
    const snapshot *s = field->snapshot;
    size_t count = c->in.rest.size / sizeof(uint64_t);
    TRY(snapshot_live_rows(t, s, field, &live));
    TRY(TASK_RESERVE(t, rows, count));
    TRY(TASK_RESERVE(t, cells, multiply_sizes(count, row_bytes(&field->spec))));
    for (size_t i = 0; i < count; i++) {
        uint32_t row = live_row_of_ordinal(field, live, wire_take(&c->in));
        rows[i] = row == NO_ROW
                      ? row
                      : snapshot_row_of_slot(s, field->held, snapshot_slot_of_row(s, field, row));
        TRY(rows[i] != NO_ROW ? STATUS_OK : fail_malformed_message(t));
    }
    TRY(field_read_rows(t, field->held, rows, count, cells));
    TRY(rows_pack(t, &field->spec, cells, count, &packed));
    wire_put_span(c->out, packed);
    return STATUS_OK;
}
