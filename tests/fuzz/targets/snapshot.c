/* A snapshot is a collection's file. Damage to its bytes would stop at a checksum, so the input
 * gives the records, which are written with good checksums and then restored. A record is a byte
 * of version; then its changes, payloads and cells, each after a byte of length. */
#include "core/collection/contents.h"
#include "core/store/folder.h"
#include "tests/fuzz/fuzz.h"

enum { VECTORS = 2, MOST_CELLS = 3 };

static const vector_spec plain[VECTORS] = {{"dense", DISTANCE_COSINE, .size = 2},
                                           {"leaves", DISTANCE_LEAF, .size = MOST_CELLS}};
static const vector_spec ragged[VECTORS] = {{"sparse", DISTANCE_DOT, 1, .form = FORM_SPARSE},
                                            {"multi", DISTANCE_DOT, 2, .form = FORM_MULTI}};

static uint8_t take_byte(span *input) {
    uint8_t byte = input->size > 0 ? (uint8_t)input->data[0] : 0;
    *input = span_after(*input, input->size > 0);
    return byte;
}

static span take_part(span *input) {
    size_t size = take_byte(input);
    span part = {input->data, min_size(size, input->size)};
    *input = span_after(*input, part.size);
    return part;
}

static status write_records(task *t, database *db, void *context) {
    span *input = context;
    for (uint64_t sequence = 0; input->size > 0;) {
        packed_record r = {.version = take_byte(input)};
        r.changes = take_part(input);
        r.payloads = take_part(input);
        r.cells = take_part(input);
        TRY(collection_file_append(t, db, &sequence, &r));
    }
    return STATUS_OK;
}

static status write_file(task *t, const char *folder, const vector_spec *specs, span input,
                         const char **path) {
    catalog_options options = {.folder = folder};
    contents *empty = NULL;
    span encoded;
    TRY(folder_temporary_path(t, folder, path));
    TRY(layout_encode(t, specs, VECTORS, &encoded));
    TRY(contents_draft(t, &options, "c", encoded, &empty));
    status outcome = database_transact(t, empty->db, write_records, &input);
    if (outcome == STATUS_OK) {
        outcome = database_copy(t, empty->db, *path);
    }
    contents_close(empty);
    return outcome;
}

static void check_point(task *t, const snapshot *s, uint32_t slot) {
    point p = snapshot_point(s, slot);
    require(snapshot_find(s, p.id) == slot);
    require_payload(t, p.payload);
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_field *field = snapshot_field_at(s, i);
        uint32_t row = snapshot_row_of_slot(s, field, slot);
        span cells[MOST_CELLS]; /* room for a row of any kind */
        if (row != NO_ROW) {
            require(row < field->view->rows && snapshot_slot_of_row(s, field, row) == slot);
            field->view->kind->read(field->view, row, 1, cells);
            require(vector_rows_are_sound(&field->spec, cells, 1));
        }
    }
}

status fuzz_restore(task *t, catalog *cat, const char *path) {
    TRY(catalog_restore(t, cat, "c", path));
    collection *c = NULL;
    const snapshot *s = NULL;
    uint32_t *slots = NULL;
    size_t count = 0;
    require(catalog_find(t, cat, "c", &c) == STATUS_OK);
    require(collection_snapshot(t, c, &s) == STATUS_OK);
    TRY(snapshot_slots_by_id(t, s, &(id_range){.limit = snapshot_slot_count(s) + 1}, &slots,
                             &count));
    require(count == snapshot_point_count(s));
    for (size_t i = 0; i < count; i++) {
        check_point(t, s, slots[i]);
    }
    return STATUS_OK;
}

static status restore_records(task *t, const vector_spec *specs, span input) {
    const char *folder = NULL;
    const char *path = NULL;
    catalog *cat = NULL;
    require(fuzz_catalog(t, &folder, &cat) == STATUS_OK);
    TRY(write_file(t, folder, specs, input, &path));
    return fuzz_restore(t, cat, path);
}

status fuzz_snapshot(task *t, span input) {
    return restore_records(t, plain, input);
}

status fuzz_ragged(task *t, span input) {
    return restore_records(t, ragged, input);
}
