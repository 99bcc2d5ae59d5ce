#include "core/segment/placement.h"

/* `rows` holds the change's own, and then has room for as many again. */
static void place_change(record_builder *b, change c, span *cells) {
    const layout *whole = b->layout->whole;
    bool is_own = shard_of_point(c.id, b->layout->shard.count) == b->layout->shard.index;
    for (size_t i = 0; i < whole->count; i++) {
        bool is_new = c.rows[i] == ROW_NEXT;
        c.rows[whole->count + i] = is_new && !is_own ? ROW_ABSENT : c.rows[i];
        if (!is_new) {
            continue;
        }
        record_add_row(b, i, &(uint32_t){0});
        if (is_own) {
            record_add_row(b, whole->count + i, cells[i].data);
        }
        cells[i].data += row_bytes(&whole->specs[i]);
    }
    record_add_change(b, &c);
}

status record_for_shard(task *t, const layout *l, record *r) {
    if (!layout_is_sharded(l)) {
        return STATUS_OK;
    }
    size_t fields = l->whole->count;
    record whole = *r;
    record_builder b;
    change next = {0};
    span *cells = NULL;
    TRY(record_builder_start(t, l, &b));
    TRY(TASK_RESERVE(t, next.rows, l->count));
    TRY(TASK_RESERVE(t, cells, fields));
    memcpy(cells, whole.cells, fields * sizeof *cells);
    while (record_next_change(&whole.changes, &whole.payloads, fields, &next)) {
        place_change(&b, next, cells);
    }
    TRY(record_builder_take(t, &b, r));
    r->version = whole.version;
    return STATUS_OK;
}
