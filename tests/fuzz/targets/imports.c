/* The import formats, read for several collections and with several options. */
#include <math.h>

#include "core/forest/file.h"
#include "server/formats/gzip.h"
#include "server/formats/import/reader.h"
#include "tests/fuzz/fuzz.h"

static const vector_shape shapes[] = {{"", NUMBERS_FLOAT, .size = 3},
                                      {"leaves", NUMBERS_LEAF, .size = 6},
                                      {"features", NUMBERS_FLOAT_OR_GAP, .size = 1}};

static const import_plan plans[] = {
    {.chosen = &shapes[0]},
    {.chosen = &shapes[1], .is_vector_named = true},
    {.chosen = &shapes[2], .options = {.id_column = "", .point = ',', .encoding = "windows-1252"}},
    {.chosen = &shapes[0],
     .is_merge = true,
     .options = {.id_column = "1",
                 .vector_columns = "2:4",
                 .header = ANSWER_YES,
                 .has_skip_rows = true,
                 .skip_rows = 1}},
    {.chosen = &shapes[0],
     .source.is_partial = true,
     .options = {.delimiter = '\t', .quotes = ANSWER_NO, .thousands = ANSWER_YES}},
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

static status check_description(task *t, const import_format *format, const void *reader) {
    document *d = NULL;
    json_writer w = {0};
    TRY(document_create(t, &d));
    TRY(buffer_create(t, &w.out));
    TRY(format->describe(t, reader, d));
    TRY(document_print(t, d, &w));
    require_payload(t, buffer_span(w.out));
    return STATUS_OK;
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
    return format->describe ? check_description(t, format, reader) : STATUS_OK;
}

static void destroy_model(void *model) {
    forest_model_destroy(model);
}

static status read_as_features(task *t, const import_format *format, span input) {
    static const char file[] = "tree\nmax_feature_idx=2\nfeature_names=x city cyl\n"
                               "feature_infos=[-1:1] 0:1 0:1\nTree=0\nnum_leaves=1\nend of trees\n"
                               "pandas_categorical:[[\"a\", \" a\", \"2\"], [4, 8]]";
    forest_model *model = NULL;
    require(forest_file_read(t, span_of(file), 1, &model) == STATUS_OK);
    TRY(task_defer(t, destroy_model, model));
    vector_shape both[] = {shapes[0], {"forest", model->cells, model->features, .model = model}};
    import_plan plan = {bytes_in_memory(input), .shapes = both, 2, .chosen = &both[1]};
    return read_all(t, format, &plan);
}

/* Succeeds if any of the plans does. */
static status read_every_way(task *t, const import_format *format, span input) {
    status best = read_as_features(t, format, input);
    vector_shape unknown = {"", NUMBERS_FLOAT, .size = 0};
    import_plan open = {bytes_in_memory(input), .shapes = &unknown, 1, .chosen = &unknown};
    format->measure(t, &open, &(size_t){0});
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        import_plan plan = plans[i];
        plan.source = bytes_in_memory(input);
        plan.source.is_partial = plans[i].source.is_partial;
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
    status as_bytes = read_every_way(t, &bvecs_import, input);
    status as_integers = read_every_way(t, &ivecs_import, input);
    status as_floats = read_every_way(t, &fvecs_import, input);
    return as_bytes == STATUS_OK || as_integers == STATUS_OK ? STATUS_OK : as_floats;
}

status fuzz_npz(task *t, span input) {
    return read_every_way(t, &npz_import, input);
}

status fuzz_word2vec(task *t, span input) {
    return read_every_way(t, &word2vec_import, input);
}

static status keep(task *t, void *out, span bytes) {
    buffer_append(out, bytes.data, bytes.size);
    return check_unpacked_size(t, 0, ((buffer *)out)->size, false);
}

static status unpack(task *t, span packed, size_t step, buffer **out) {
    inflater *z = NULL;
    TRY(buffer_create(t, out));
    TRY(inflater_create(t, PACKED_AS_GZIP, keep, *out, &z));
    for (size_t at = 0; at < packed.size; at += step) {
        TRY(inflater_feed(t, z, (span){packed.data + at, min_size(packed.size - at, step)}));
    }
    return inflater_is_whole(z) ? STATUS_OK : fail(t, STATUS_INVALID, "cut short");
}

status fuzz_gzip(task *t, span input) {
    buffer *first = NULL;
    buffer *packed = NULL;
    buffer *second = NULL;
    deflater *z = NULL;
    TRY(unpack(t, input, input.size, &first));
    TRY(buffer_create(t, &packed));
    TRY(deflater_create(t, &z));
    deflater_feed(z, buffer_span(first), true, packed);
    require(unpack(t, buffer_span(packed), 1, &second) == STATUS_OK);
    require(span_equals(buffer_span(first), buffer_span(second)));
    return STATUS_OK;
}
