/* A kind whose rows are only counted. Every shard has one for each vector written to any shard, so
 * all of them know which points have the vector, and in what order ties are broken. */
#include "core/base/memory.h"
#include "core/vectors/vectors.h"

/* Of a table, a view, a writer or a part. */
static void *duplicate(const void *object, size_t size) {
    void *copy = memory_allocate(1, size);
    return copy ? memcpy(copy, object, size) : NULL;
}

static status create_over(task *t, const vector_spec *spec, sealed_rows sealed,
                          vector_table **out) {
    (void)spec;
    vector_table table = {&placeholder_vectors, 0};
    for (size_t i = 0; i < sealed.count; i++) {
        sealed.parts[i]->first_row = table.rows;
        table.rows = round_up(table.rows + sealed.parts[i]->rows, 64);
    }
    *out = duplicate(&table, sizeof table);
    return *out ? STATUS_OK : fail_memory(t);
}

static void destroy(vector_table *table) {
    memory_free(table);
}

static status append(task *t, vector_table *table, const void *cells, size_t rows) {
    (void)t, (void)cells;
    table->rows += rows;
    return STATUS_OK;
}

static void truncate_rows(vector_table *table, size_t rows) {
    table->rows = rows;
}

static status view(task *t, vector_table *table, vector_view **out) {
    *out = duplicate(&(vector_view){table->kind, .size = 1, .rows = table->rows}, sizeof **out);
    return *out ? STATUS_OK : fail_memory(t);
}

static void release(vector_view *view) {
    memory_free(view);
}

static void read_rows(const vector_view *view, size_t first_row, size_t rows, void *cells) {
    (void)view, (void)first_row;
    memset(cells, 0, rows * sizeof(uint32_t));
}

static size_t host_bytes(const vector_view *view) {
    (void)view;
    return 0;
}

static void warm(task *t, const vector_view *view) {
    (void)t, (void)view;
}

static size_t part_step(const vector_spec *spec) {
    (void)spec;
    return 64;
}

static status create_writer(task *t, const vector_spec *spec, const vector_part *neighbour,
                            vector_writer **out) {
    (void)spec, (void)neighbour;
    *out = duplicate(&(vector_writer){&placeholder_vectors}, sizeof **out);
    return *out ? STATUS_OK : fail_memory(t);
}

static void destroy_writer(vector_writer *writer) {
    memory_free(writer);
}

static status write_rows(task *t, vector_writer *writer, vector_sink to, const void *cells,
                         size_t rows) {
    (void)t, (void)writer, (void)to, (void)cells, (void)rows;
    return STATUS_OK;
}

static status end_part(task *t, vector_writer *writer, vector_sink to) {
    (void)t, (void)writer, (void)to;
    return STATUS_OK;
}

static status open_part(task *t, const vector_spec *spec, vector_source from, size_t rows,
                        vector_part **out) {
    (void)spec, (void)from;
    *out = duplicate(&(vector_part){&placeholder_vectors, .rows = rows}, sizeof **out);
    return *out ? STATUS_OK : fail_memory(t);
}

static void close_part(vector_part *part) {
    memory_free(part);
}

const vector_kind placeholder_vectors = {.cells = NUMBERS_LEAF,
                                         .create_over = create_over,
                                         .destroy = destroy,
                                         .append = append,
                                         .truncate = truncate_rows,
                                         .view = view,
                                         .release = release,
                                         .read = read_rows,
                                         .host_bytes = host_bytes,
                                         .warm = warm,
                                         .part_step = part_step,
                                         .create_writer = create_writer,
                                         .destroy_writer = destroy_writer,
                                         .write_rows = write_rows,
                                         .end_part = end_part,
                                         .open_part = open_part,
                                         .close_part = close_part};
