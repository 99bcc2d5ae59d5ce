/* The import formats, read for several collections and with several options. */
#include <math.h>

#include "server/formats/import/reader.h"
#include "tests/fuzz/fuzz.h"

static const vector_shape shapes[] = {
    {"", NUMBERS_FLOAT, 3}, {"leaves", NUMBERS_LEAF, 6}, {"features", NUMBERS_FLOAT_OR_GAP, 1}};

static const import_plan plans[] = {
    {.chosen = &shapes[0]},
    {.chosen = &shapes[1], .is_vector_named = true},
    {.chosen = &shapes[2],
     .text = {.id_column = "", .decimal = "comma", .encoding = "windows-1252"}},
    {.chosen = &shapes[0],
     .is_merge = true,
     .text = {.id_column = "1", .vector_columns = "2:4", .header = "true", .skip_rows = "1"}},
    {.is_merge = true}};

static void check_slice(task *t, const import_slice *slice) {
    for (size_t i = 0; i < slice->count; i++) {
        require_payload(t, slice->rows[i].payload);
    }
    const matrix *dense = &slice->vectors[0].cells;
    for (size_t i = 0; i < dense->rows * dense->columns; i++) {
        require(isfinite(((const float *)dense->data)[i]));
    }
}

static status read_all(task *t, const import_format *format, const import_plan *plan) {
    enum { ROWS_IN_A_SLICE = 3 };
    void *reader = NULL;
    size_t rows_left = 0;
    import_slice slice;
    TRY(format->open(t, plan, &reader, &rows_left));
    TRY(slice_create(t, plan, ROWS_IN_A_SLICE, &slice));
    task_mark mark = task_take_mark(t);
    do {
        /* A cell that the reader fails to set stays NaN. */
        memset(slice.vectors[0].cells.data, 0xff, slice.capacity * shapes[0].size * sizeof(float));
        slice_clear(plan, &slice);
        TRY(format->read(t, reader, &slice));
        check_slice(t, &slice);
        require(slice.count <= rows_left);
        rows_left -= slice.count;
        task_rewind(t, mark);
    } while (slice.count > 0);
    return STATUS_OK;
}

/* Succeeds if any of the plans does. */
static status read_every_way(task *t, const import_format *format, span input) {
    status best = STATUS_INVALID;
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        import_plan plan = plans[i];
        plan.source = bytes_in_memory(input);
        plan.shapes = shapes;
        plan.shape_count = COUNT_OF(shapes);
        task_mark mark = task_take_mark(t);
        if ((plan.chosen || format->has_payloads) && read_all(t, format, &plan) == STATUS_OK) {
            best = STATUS_OK;
        }
        task_rewind(t, mark);
    }
    return best;
}

status fuzz_csv(task *t, span input) {
    return read_every_way(t, &csv_import, input);
}

status fuzz_json_lines(task *t, span input) {
    return read_every_way(t, &json_lines_import, input);
}

status fuzz_npy(task *t, span input) {
    return read_every_way(t, &npy_import, input);
}

status fuzz_fvecs(task *t, span input) {
    return read_every_way(t, &fvecs_import, input);
}
