#include "server/routes/vector_output.h"

#include "core/vectors/dense/datatype.h"
#include "core/vectors/sparse/sparse.h"

static void put_sparse(json_writer *w, sparse_row row) {
    json_begin_object(w);
    json_put_u32s(json_name(w, "indices"), row.indices, row.count);
    json_put_floats(json_name(w, "values"), row.values, row.count);
    json_end_object(w);
}

static void put_dense(json_writer *w, const vector_spec *spec, float *cells) {
    dense_restore(spec, cells);
    json_put_floats(w, cells, spec->size);
}

static status put_multivector(task *t, json_writer *w, const vector_spec *spec, span numbers) {
    float *cells = NULL;
    size_t bytes = spec->size * sizeof *cells;
    TRY(TASK_RESERVE(t, cells, spec->size));
    json_begin_array(w);
    for (size_t at = 0; at < numbers.size; at += bytes) {
        put_dense(w, spec, memcpy(cells, numbers.data + at, bytes));
    }
    json_end_array(w);
    return STATUS_OK;
}

status put_vector(task *t, json_writer *w, const vector_spec *spec, void *cells) {
    if (spec->form == FORM_MULTI) {
        return put_multivector(t, w, spec, *(const span *)cells);
    }
    if (spec->form == FORM_SPARSE) {
        put_sparse(w, sparse_row_of(*(const span *)cells));
    } else if (vector_kind_of(spec)->cells == NUMBERS_LEAF) {
        json_put_u32s(w, cells, spec->size);
    } else {
        put_dense(w, spec, cells);
    }
    return STATUS_OK;
}
