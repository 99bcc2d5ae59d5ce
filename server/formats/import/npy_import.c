/* A .npy matrix, alone or in an .npz, as points: one vector a row. */
#include <stdio.h>

#include "core/json/text.h"
#include "server/formats/import/reader.h"
#include "server/formats/npy.h"
#include "server/formats/npz.h"

typedef struct {
    const import_plan *plan;
    const char *field; /* NULL outside an .npz */
    npy_matrix array;
    size_t next_row;
} npy_reader;

static status open_array(task *t, npy_reader *reader, const byte_source *npy, size_t *rows) {
    TRY(npy_open(t, npy, reader->plan->chosen->size, &reader->array));
    *rows = reader->array.rows;
    return STATUS_OK;
}

static status create_reader(task *t, const import_plan *plan, void **state) {
    npy_reader *reader = NULL;
    TRY(TASK_NEW(t, reader, 1));
    reader->plan = plan;
    *state = reader;
    return STATUS_OK;
}

static status open_npy(task *t, const import_plan *plan, void **state, size_t *most_rows) {
    TRY(create_reader(t, plan, state));
    return open_array(t, *state, &plan->source, most_rows);
}

static status choose_entry(task *t, const import_plan *plan, const npz_entry **out) {
    const char *field = plan->options.field;
    const npz_entry *entries = NULL;
    size_t count = 0;
    TRY(npz_list(t, &plan->source, &entries, &count));
    for (*out = entries; *out < entries + count; ++*out) {
        if (field ? strcmp(field, (*out)->name) == 0 : count == 1) {
            return STATUS_OK;
        }
    }
    task_describe(t, "field: expected the name of one of the file's %zu arrays:", count);
    for (size_t i = 0; i < min_size(count, 32); i++) {
        task_describe(t, "%s %s", t->message, excerpt_of(span_of(entries[i].name)).text);
    }
    return STATUS_INVALID;
}

static status open_npz(task *t, const import_plan *plan, void **state, size_t *most_rows) {
    const npz_entry *entry = NULL;
    byte_source npy;
    TRY(create_reader(t, plan, state));
    TRY(choose_entry(t, plan, &entry));
    TRY(npz_open(t, &plan->source, entry, &npy));
    ((npy_reader *)*state)->field = entry->name;
    return open_array(t, *state, &npy, most_rows);
}

static status measure_with(task *t, const import_format *format, const import_plan *plan,
                           size_t *size) {
    void *reader = NULL;
    TRY(format->open(t, plan, &reader, &(size_t){0}));
    *size = ((npy_reader *)reader)->array.columns;
    return STATUS_OK;
}

static status measure_npy(task *t, const import_plan *plan, size_t *size) {
    return measure_with(t, &npy_import, plan, size);
}

static status measure_npz(task *t, const import_plan *plan, size_t *size) {
    return measure_with(t, &npz_import, plan, size);
}

static status read_npy(task *t, void *state, import_slice *slice) {
    npy_reader *reader = state;
    const import_plan *plan = reader->plan;
    size_t first = reader->next_row;
    while (slice->count < slice->capacity && reader->next_row < reader->array.rows) {
        slice_add_row(slice, reader->next_row++);
        slice_add_vector(plan, slice, plan->chosen);
    }
    const matrix *cells = &slice->vectors[plan->chosen - plan->shapes].cells;
    return npy_read_rows(t, &reader->array, first, cells);
}

static status describe_npy(task *t, const void *state, document *d) {
    (void)t;
    const npy_reader *reader = state;
    const npy_header *header = &reader->array.header;
    if (reader->field) {
        document_string(d, d->root, "field", reader->field);
    }
    char dtype[32];
    snprintf(dtype, sizeof dtype, "%c%c%zu", npy_byte_order(header), header->type,
             header->item_bytes);
    document_string(d, d->root, "dtype", dtype);
    cJSON *shape = document_array(d, d->root, "shape");
    for (size_t axis = 0; axis < header->rank; axis++) {
        document_u64(d, shape, NULL, header->shape[axis]);
    }
    return STATUS_OK;
}

const import_format npy_import = {.name = "npy",
                                  .place_name = "row",
                                  .options = "",
                                  .measure = measure_npy,
                                  .open = open_npy,
                                  .read = read_npy,
                                  .describe = describe_npy};

const import_format npz_import = {.name = "npz",
                                  .place_name = "row",
                                  .options = "field",
                                  .measure = measure_npz,
                                  .open = open_npz,
                                  .read = read_npy,
                                  .describe = describe_npy};
