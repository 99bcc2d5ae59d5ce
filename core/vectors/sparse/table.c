/* The vector kind of sparse rows. The tail is indexed in runs like a segment's. Each append makes a
 * run, which takes in those before it that are not much larger, so there are few runs, and a row is
 * indexed again a logarithmic number of times. */
#include "core/base/memory.h"
#include "core/vectors/sparse/row.h"
#include "core/vectors/sparse/view.h"

enum { RUN_GROWTH = 2 };

typedef struct {
    ragged_table rows;
    sparse_view whole;
} sparse_table;

static run_link *retain_runs(run_link *newest) {
    if (newest) {
        atomic_fetch_add(&newest->references, 1);
    }
    return newest;
}

static void release_runs(run_link *link) {
    while (link && atomic_fetch_sub(&link->references, 1) == 1) {
        run_link *older = link->older;
        memory_free(link);
        link = older;
    }
}

static void replace_runs(sparse_view *view, run_link *newest) {
    run_link *before = view->newest;
    view->newest = retain_runs(newest);
    release_runs(before);
}

/* The new link takes over the caller's reference to the list. */
static status push_link(task *t, size_t first_row, size_t bytes, run_link **newest) {
    run_link *link = memory_allocate(1, sizeof *link + bytes);
    if (!link) {
        return fail_memory(t);
    }
    size_t host_bytes = sizeof *link + bytes + (*newest ? (*newest)->host_bytes : 0);
    *link = (run_link){1, *newest, first_row, .host_bytes = host_bytes};
    *newest = link;
    return STATUS_OK;
}

static status link_parts(task *t, sealed_rows sealed, run_link **newest) {
    for (size_t i = 0; i < sealed.count; i++) {
        const sparse_part *part = (const sparse_part *)sealed.parts[i];
        size_t first_row = sealed.parts[i]->first_row;
        for (const posting_run *run = part->runs; run < part->runs + part->run_count; run++) {
            TRY(push_link(t, first_row, 0, newest));
            (*newest)->run = *run;
            first_row += run->row_count;
        }
    }
    return STATUS_OK;
}

static void destroy(vector_table *base) {
    sparse_table *table = (sparse_table *)base;
    release_runs(table->whole.newest);
    ragged_release(&table->whole.rows);
    memory_free(table);
}

static status create_over(task *t, const vector_spec *spec, sealed_rows sealed,
                          vector_table **out) {
    sparse_table *table = memory_allocate_zeroed(1, sizeof *table);
    if (!table) {
        return fail_memory(t);
    }
    table->rows.whole = &table->whole.rows;
    status result = ragged_start(t, spec, sealed, &table->rows);
    if (result == STATUS_OK) {
        result = link_parts(t, sealed, &table->whole.newest);
    }
    if (result != STATUS_OK) {
        destroy(&table->rows.base);
        return result;
    }
    *out = &table->rows.base;
    return STATUS_OK;
}

/* Moves *first_row back over the runs that the new rows take in, and returns the rest. */
static run_link *take_in_runs(const sparse_view *view, size_t postings, size_t *first_row) {
    size_t end = view->rows.base.rows;
    run_link *link = view->newest;
    for (; link && !link->run.file; link = link->older) {
        const posting_run *run = &link->run;
        bool has_undone_rows = link->first_row + run->row_count > *first_row;
        bool is_small =
            run->posting_count + run->row_count <= RUN_GROWTH * (postings + end - *first_row);
        bool fits = postings + run->posting_count <= RUN_USUAL_POSTINGS &&
                    end - link->first_row <= RUN_MOST_ROWS;
        if (!has_undone_rows && !(is_small && fits)) {
            break;
        }
        postings += run->posting_count;
        *first_row = link->first_row;
    }
    return link;
}

static status index_rows(task *t, const vector_view *view, size_t row, run_builder *b,
                         buffer *bytes, run_link **newest) {
    while (row < view->rows) {
        size_t first_row = row;
        for (; row < view->rows && !run_builder_is_full(b); row++) {
            run_builder_add(b, sparse_row_of(ragged_row(view, row)));
        }
        bytes->size = 0;
        TRY(run_builder_finish(t, b, bytes));
        TRY(push_link(t, first_row, bytes->size, newest));
        span copy = {memcpy((*newest)->bytes, bytes->data, bytes->size), bytes->size};
        posting_run_take(&copy, NULL, &(*newest)->run);
    }
    return STATUS_OK;
}

static status append(task *t, vector_table *base, const void *cells, size_t rows) {
    sparse_table *table = (sparse_table *)base;
    size_t before = base->rows;
    size_t postings = 0;
    for (size_t i = 0; i < rows; i++) {
        postings += sparse_row_of(((const span *)cells)[i]).count;
    }
    TRY(ragged_append(t, &table->rows, cells, rows));
    size_t first_row = before;
    run_link *newest = retain_runs(take_in_runs(&table->whole, postings, &first_row));
    run_builder builder = {0};
    buffer bytes = {0};
    status result = index_rows(t, &table->whole.rows.base, first_row, &builder, &bytes, &newest);
    if (result == STATUS_OK) {
        replace_runs(&table->whole, newest);
    } else {
        ragged_truncate(&table->rows, before);
    }
    release_runs(newest);
    run_builder_free(&builder);
    buffer_free(&bytes);
    return result;
}

static void truncate_rows(vector_table *base, size_t rows) {
    sparse_table *table = (sparse_table *)base;
    run_link *kept = table->whole.newest;
    while (kept && kept->first_row >= rows) {
        kept = kept->older;
    }
    replace_runs(&table->whole, kept);
    ragged_truncate(&table->rows, rows);
}

static status take_view(task *t, vector_table *base, vector_view **out) {
    sparse_view *view = memory_allocate(1, sizeof *view);
    if (!view) {
        return fail_memory(t);
    }
    *view = ((const sparse_table *)base)->whole;
    ragged_retain(&view->rows);
    retain_runs(view->newest);
    *out = &view->rows.base;
    return STATUS_OK;
}

static void release(vector_view *base) {
    sparse_view *view = (sparse_view *)base;
    release_runs(view->newest);
    ragged_release(&view->rows);
    memory_free(view);
}

static size_t host_bytes(const vector_view *base) {
    const sparse_view *view = (const sparse_view *)base;
    return view->rows.host_bytes + (view->newest ? view->newest->host_bytes : 0);
}

const vector_kind sparse_vectors = {
    .cells = NUMBERS_FLOAT,
    .prepare = ragged_refuse_matrix,
    .ragged = &(const ragged_functions){sparse_prepare, sparse_is_sound, ragged_row_size},
    .average = sparse_average,
    .create = ragged_create,
    .create_over = create_over,
    .destroy = destroy,
    .append = append,
    .truncate = truncate_rows,
    .view = take_view,
    .release = release,
    .read = ragged_read,
    .host_bytes = host_bytes,
    .warm = ragged_stay_cold,
    .top = sparse_top,
    .scores = sparse_scores,
    .part_step = ragged_part_step,
    .create_writer = sparse_create_writer,
    .destroy_writer = sparse_destroy_writer,
    .write_rows = sparse_write_rows,
    .end_part = sparse_end_part,
    .open_part = sparse_open_part,
    .close_part = sparse_close_part,
};
