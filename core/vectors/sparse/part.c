/* Sparse rows in a segment: the rows themselves, and one run of postings after another. */
#include "core/base/memory.h"
#include "core/vectors/sparse/view.h"

enum { POSTING_SECTION = RAGGED_SECTIONS };

typedef struct {
    vector_writer base;
    run_builder builder;
} sparse_writer;

status sparse_create_writer(task *t, const vector_spec *spec, const vector_part *neighbour,
                            vector_writer **out) {
    (void)spec;
    (void)neighbour;
    sparse_writer *w = memory_allocate_zeroed(1, sizeof *w);
    if (!w) {
        return fail_memory(t);
    }
    w->base.kind = &sparse_vectors;
    *out = &w->base;
    return STATUS_OK;
}

void sparse_destroy_writer(vector_writer *base) {
    run_builder_free(&((sparse_writer *)base)->builder);
    memory_free(base);
}

static status write_run(task *t, run_builder *b, vector_sink to) {
    buffer bytes = {0};
    status result = run_builder_finish(t, b, &bytes);
    if (result == STATUS_OK) {
        result = section_write(t, to.file, to.first + POSTING_SECTION, bytes.data, bytes.size);
    }
    buffer_free(&bytes);
    return result;
}

status sparse_write_rows(task *t, vector_writer *base, vector_sink to, const void *cells,
                         size_t rows) {
    run_builder *b = &((sparse_writer *)base)->builder;
    TRY(ragged_write_rows(t, to, cells, rows));
    for (size_t i = 0; i < rows; i++) {
        TRY(run_builder_is_full(b) ? write_run(t, b, to) : STATUS_OK);
        run_builder_add(b, sparse_row_of(((const span *)cells)[i]));
    }
    return STATUS_OK;
}

status sparse_end_part(task *t, vector_writer *base, vector_sink to) {
    run_builder *b = &((sparse_writer *)base)->builder;
    TRY(write_run(t, b, to));
    run_builder_free(b);
    return STATUS_OK;
}

static status list_runs(task *t, vector_source from, size_t rows, buffer *runs) {
    span bytes = mapped_section(from.file, from.first + POSTING_SECTION);
    size_t covered = 0;
    for (posting_run run; covered < rows && posting_run_take(&bytes, from.file, &run);) {
        covered += run.row_count;
        buffer_append(runs, &run, sizeof run);
    }
    return covered == rows && bytes.size == 0
               ? buffer_status(t, runs)
               : fail(t, STATUS_DAMAGED, "a file is damaged: its inverted index is malformed");
}

static status create_part(task *t, const ragged_part *rows, span runs, vector_part **out) {
    sparse_part *part = memory_allocate(1, sizeof *part + runs.size);
    if (!part) {
        return fail_memory(t);
    }
    *part = (sparse_part){*rows, runs.size / sizeof *part->runs};
    for (size_t i = 0; i < part->run_count; i++) {
        part->runs[i] = ((const posting_run *)runs.data)[i];
    }
    *out = &part->rows.base;
    return STATUS_OK;
}

status sparse_open_part(task *t, const vector_spec *spec, vector_source from, size_t rows,
                        vector_part **out) {
    ragged_part stored = {.base.kind = vector_kind_of(spec)};
    TRY(ragged_open_part(t, from, rows, &stored));
    buffer runs = {0};
    status result = list_runs(t, from, rows, &runs);
    if (result == STATUS_OK) {
        result = create_part(t, &stored, buffer_span(&runs), out);
    }
    buffer_free(&runs);
    return result;
}

void sparse_close_part(vector_part *part) {
    memory_free(part);
}
