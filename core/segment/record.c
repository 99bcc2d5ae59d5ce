/* The bytes of a record. docs/storage.md describes them. */
#include "core/segment/record.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored numbers are little-endian");

enum { KIND_BITS = 7, HAS_UUID = 8, HAS_VERSION = 16, HAS_PAYLOAD = 32 };

/* Comes before each vector's rows. */
typedef struct {
    uint32_t rows, cell_bytes;
} run_header;

status record_builder_start(task *t, const layout *l, record_builder *out) {
    out->layout = l;
    TRY(buffer_create(t, &out->changes));
    TRY(buffer_create(t, &out->payloads));
    TRY(TASK_NEW(t, out->cells, l->count));
    TRY(TASK_NEW(t, out->numbers, l->count));
    TRY(TASK_NEW(t, out->cell_spans, l->count));
    for (size_t field = 0; field < l->count; field++) {
        TRY(buffer_create(t, &out->cells[field]));
        TRY(buffer_create(t, &out->numbers[field]));
    }
    return STATUS_OK;
}

void record_add_change(record_builder *b, const change *c) {
    uint8_t flags = c->kind | (c->id.is_uuid ? HAS_UUID : 0) | (c->version ? HAS_VERSION : 0) |
                    (c->payload.size ? HAS_PAYLOAD : 0);
    buffer_append(b->changes, &flags, sizeof flags);
    buffer_append(b->changes, &c->id.low, sizeof c->id.low);
    if (flags & HAS_UUID) {
        buffer_append(b->changes, &c->id.high, sizeof c->id.high);
    }
    if (flags & HAS_VERSION) {
        buffer_append(b->changes, &c->version, sizeof c->version);
    }
    if (flags & HAS_PAYLOAD) {
        uint32_t size = (uint32_t)min_size(c->payload.size, UINT32_MAX);
        buffer_append(b->changes, &size, sizeof size);
        buffer_append(b->payloads, c->payload.data, c->payload.size);
        buffer_append(b->payloads, "", 1);
    }
    buffer_append(b->changes, c->rows, b->layout->count * sizeof *c->rows);
}

void record_add_row(record_builder *b, size_t field, const void *cells) {
    const vector_spec *spec = &b->layout->specs[field];
    buffer_append(b->cells[field], cells, row_bytes(spec));
    if (spec_is_ragged(spec)) {
        const span *row = cells;
        buffer_append(b->numbers[field], row->data, row->size);
    }
}

void *record_add_rows(record_builder *b, size_t field, size_t rows) {
    size_t bytes = rows * row_bytes(&b->layout->specs[field]);
    char *room = buffer_room(b->cells[field], bytes);
    if (room) {
        b->cells[field]->size += bytes;
    }
    return room;
}

size_t record_builder_bytes(const record_builder *b) {
    size_t bytes = b->changes->size + b->payloads->size;
    for (size_t field = 0; field < b->layout->count; field++) {
        bytes += b->cells[field]->size + b->numbers[field]->size;
    }
    return bytes;
}

void record_builder_clear(record_builder *b) {
    b->changes->size = b->payloads->size = 0;
    for (size_t field = 0; field < b->layout->count; field++) {
        b->cells[field]->size = b->numbers[field]->size = 0;
    }
}

static status take_buffer(task *t, buffer *b, span *out) {
    *out = buffer_span(b);
    b->size = 0;
    return buffer_status(t, b);
}

/* Points rows that have their sizes at numbers that lie end to end. */
static void point_at_numbers(span *rows, size_t count, const char *numbers) {
    for (size_t i = 0; i < count; numbers += rows[i++].size) {
        rows[i].data = numbers;
    }
}

static status take_rows(task *t, record_builder *b, size_t field, span *out) {
    span numbers;
    TRY(take_buffer(t, b->cells[field], out));
    TRY(take_buffer(t, b->numbers[field], &numbers));
    if (spec_is_ragged(&b->layout->specs[field])) {
        point_at_numbers((span *)b->cells[field]->data, out->size / sizeof(span),
                         numbers.size > 0 ? numbers.data : "");
    }
    return STATUS_OK;
}

status record_builder_take(task *t, record_builder *b, record *out) {
    *out = (record){.cells = b->cell_spans};
    for (size_t field = 0; field < b->layout->count; field++) {
        TRY(take_rows(t, b, field, &out->cells[field]));
    }
    TRY(take_buffer(t, b->changes, &out->changes));
    return take_buffer(t, b->payloads, &out->payloads);
}

static bool skip(span *from, size_t size) {
    if (size > from->size) {
        return false;
    }
    *from = (span){from->data + size, from->size - size};
    return true;
}

static bool take(span *from, void *to, size_t size) {
    if (size > from->size) {
        return false;
    }
    memcpy(to, from->data, size);
    return skip(from, size);
}

bool record_next_change(span *changes, span *payloads, size_t field_count, change *out) {
    uint8_t flags = 0;
    uint32_t size = 0;
    *out = (change){.rows = out->rows};
    if (!take(changes, &flags, sizeof flags) || !take(changes, &out->id.low, sizeof out->id.low) ||
        ((flags & HAS_UUID) && !take(changes, &out->id.high, sizeof out->id.high)) ||
        ((flags & HAS_VERSION) && !take(changes, &out->version, sizeof out->version)) ||
        ((flags & HAS_PAYLOAD) && !take(changes, &size, sizeof size)) ||
        !take(changes, out->rows, field_count * sizeof *out->rows)) {
        return false;
    }
    out->kind = flags & KIND_BITS;
    out->id.is_uuid = flags & HAS_UUID;
    if (size > 0) {
        out->payload = (span){payloads->data, size};
        if (!skip(payloads, (size_t)size + 1) || out->payload.data[size] != '\0') {
            return false;
        }
    }
    return out->kind <= CHANGE_DELETE;
}

/* The loops below run in steps of a fixed length, which compilers vectorise at -O2. */
enum { STEP = 32 };
#define FOR_EACH_CELL(count, statement)                                                            \
    do {                                                                                           \
        size_t done = 0;                                                                           \
        for (; done + STEP <= (count); done += STEP) {                                             \
            for (size_t lane = 0; lane < STEP; lane++) {                                           \
                size_t i = done + lane;                                                            \
                statement;                                                                         \
            }                                                                                      \
        }                                                                                          \
        for (size_t i = done; i < (count); i++) {                                                  \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

typedef uint16_t unaligned_u16 __attribute__((aligned(1), may_alias));

static uint32_t narrowest_width(const uint32_t *cells, size_t count) {
    uint32_t bits = 0;
    FOR_EACH_CELL(count, bits |= cells[i]);
    return bits <= UINT8_MAX ? 1 : bits <= UINT16_MAX ? 2 : 4;
}

static void narrow(const uint32_t *restrict cells, size_t count, size_t width, void *restrict out) {
    if (width == 1) {
        FOR_EACH_CELL(count, ((uint8_t *)out)[i] = (uint8_t)cells[i]);
    } else if (width == 2) {
        FOR_EACH_CELL(count, ((unaligned_u16 *)out)[i] = (uint16_t)cells[i]);
    } else if (count > 0) {
        memcpy(out, cells, count * width);
    }
}

static void widen(const void *restrict packed, size_t count, size_t width, uint32_t *restrict out) {
    if (width == 1) {
        FOR_EACH_CELL(count, out[i] = ((const uint8_t *)packed)[i]);
    } else if (width == 2) {
        FOR_EACH_CELL(count, out[i] = ((const unaligned_u16 *)packed)[i]);
    } else {
        memcpy(out, packed, count * width);
    }
}

static char *put(char *to, const void *bytes, size_t size) {
    return (char *)memcpy(to, bytes, size) + size;
}

/* These two return the end of what they wrote. */
static char *pack_plain(const vector_spec *spec, span cells, char *to) {
    const uint32_t *wide = (const void *)cells.data;
    size_t count = cells.size / sizeof *wide;
    run_header header = {(uint32_t)(count / spec->size), sizeof *wide};
    if (vector_kind_of(spec)->cells == NUMBERS_LEAF) {
        header.cell_bytes = narrowest_width(wide, count);
    }
    to = put(to, &header, sizeof header);
    narrow(wide, count, header.cell_bytes, to);
    return to + count * header.cell_bytes;
}

static char *pack_ragged(span cells, char *to) {
    const span *rows = (const void *)cells.data;
    run_header header = {(uint32_t)(cells.size / sizeof *rows), sizeof(uint32_t)};
    to = put(to, &header, sizeof header);
    for (size_t i = 0; i < header.rows; i++) {
        to = put(to, &(uint32_t){(uint32_t)rows[i].size}, sizeof(uint32_t));
    }
    for (size_t i = 0; i < header.rows; i++) {
        to = put(to, rows[i].data, rows[i].size);
    }
    return to;
}

static status pack_runs(task *t, const vector_spec *specs, size_t count, const span *cells,
                        span *out) {
    size_t most = 0;
    for (size_t field = 0; field < count; field++) {
        const vector_spec *spec = &specs[field];
        most += sizeof(run_header) +
                vector_bytes(spec, cells[field].data, cells[field].size / row_bytes(spec));
    }
    char *packed = NULL;
    TRY(TASK_RESERVE(t, packed, most));
    char *end = packed;
    for (size_t field = 0; field < count; field++) {
        const vector_spec *spec = &specs[field];
        end = spec_is_ragged(spec) ? pack_ragged(cells[field], end)
                                   : pack_plain(spec, cells[field], end);
    }
    *out = (span){packed, (size_t)(end - packed)};
    return STATUS_OK;
}

status record_pack_cells(task *t, const layout *l, const span *cells, span *out) {
    return pack_runs(t, l->specs, l->count, cells, out);
}

status rows_pack(task *t, const vector_spec *spec, const void *cells, size_t rows, span *out) {
    return pack_runs(t, spec, 1, &(span){cells, rows * row_bytes(spec)}, out);
}

static status fail_malformed(task *t) {
    return fail(t, STATUS_DAMAGED, "the file is damaged: a record's rows are malformed");
}

static status unpack_cells(task *t, span *packed, size_t count, size_t width, span *out) {
    const char *start = packed->data;
    uint32_t *wide = NULL;
    TRY(skip(packed, count * width) ? STATUS_OK : fail_malformed(t));
    TRY(TASK_RESERVE(t, wide, count));
    widen(start, count, width, wide);
    *out = (span){(const char *)wide, count * sizeof *wide};
    return STATUS_OK;
}

static status unpack_ragged(task *t, span *packed, size_t count, span *out) {
    span sizes;
    span numbers;
    span *rows = NULL;
    size_t cells = 0;
    TRY(unpack_cells(t, packed, count, sizeof(uint32_t), &sizes));
    TRY(TASK_RESERVE(t, rows, count));
    for (size_t i = 0; i < count; i++) {
        rows[i].size = ((const uint32_t *)sizes.data)[i];
        TRY(rows[i].size % sizeof(uint32_t) == 0 ? STATUS_OK : fail_malformed(t));
        cells += rows[i].size / sizeof(uint32_t);
    }
    TRY(unpack_cells(t, packed, cells, sizeof(uint32_t), &numbers));
    point_at_numbers(rows, count, numbers.data);
    *out = (span){(const char *)rows, count * sizeof *rows};
    return STATUS_OK;
}

static status unpack_run(task *t, const vector_spec *spec, span *packed, span *out) {
    run_header header;
    if (!take(packed, &header, sizeof header)) {
        return fail_malformed(t);
    }
    size_t width = header.cell_bytes;
    bool is_leaf = vector_kind_of(spec)->cells == NUMBERS_LEAF;
    TRY(width == 4 || (is_leaf && (width == 1 || width == 2)) ? STATUS_OK : fail_malformed(t));
    TRY(spec_is_ragged(spec) ? unpack_ragged(t, packed, header.rows, out)
                             : unpack_cells(t, packed, header.rows * spec->size, width, out));
    return vector_rows_are_sound(spec, out->data, header.rows) ? STATUS_OK : fail_malformed(t);
}

status record_unpack_cells(task *t, const layout *l, span packed, span **out) {
    TRY(TASK_NEW(t, *out, l->count));
    for (size_t field = 0; field < l->count && packed.size > 0; field++) {
        TRY(unpack_run(t, &l->specs[field], &packed, &(*out)[field]));
    }
    return packed.size == 0 ? STATUS_OK : fail_malformed(t);
}

status rows_unpack(task *t, const vector_spec *spec, span packed, const void **cells,
                   size_t *rows) {
    span run;
    TRY(unpack_run(t, spec, &packed, &run));
    *cells = run.data;
    *rows = run.size / row_bytes(spec);
    return STATUS_OK;
}
