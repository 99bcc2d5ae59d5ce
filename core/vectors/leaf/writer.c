/* Writes leaf rows into segments, a chunk at a time. */
#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/vectors/leaf/part.h"

typedef struct {
    vector_writer base;
    size_t trees;
    uint64_t series;
    chunk_store *store; /* keeps the dictionaries; each chunk is dropped once it is written */
    buffer rows;        /* fewer than a chunk's */
} leaf_writer;

status leaf_create_writer(task *t, const vector_spec *spec, const vector_part *neighbour,
                          vector_writer **out) {
    (void)neighbour;
    chunk_store *store = NULL;
    TRY(chunk_store_create(t, spec->size, 0, &store));
    leaf_writer *w = memory_allocate(1, sizeof *w);
    if (!w) {
        chunk_store_destroy(store);
        return fail_memory(t);
    }
    *w = (leaf_writer){{&leaf_vectors}, spec->size, random_unique(), .store = store};
    *out = &w->base;
    return STATUS_OK;
}

void leaf_destroy_writer(vector_writer *base) {
    leaf_writer *w = (leaf_writer *)base;
    chunk_store_destroy(w->store);
    buffer_free(&w->rows);
    memory_free(w);
}

static status write_chunk(task *t, leaf_writer *w, vector_sink to, const void *rows) {
    TRY(chunk_store_seal(t, w->store, rows));
    block chunk = chunk_store_list(w->store).blocks[0];
    TRY(section_write(t, to.file, to.first + LEAF_CHUNK_SECTION, chunk.data, chunk.bytes));
    chunk_store_truncate(w->store, 0);
    w->rows.size = 0;
    uint64_t end = section_size(to.file, to.first + LEAF_CHUNK_SECTION);
    return section_write(t, to.file, to.first + LEAF_OFFSET_SECTION, &end, sizeof end);
}

status leaf_write_rows(task *t, vector_writer *base, vector_sink to, const void *cells,
                       size_t rows) {
    leaf_writer *w = (leaf_writer *)base;
    size_t chunk_bytes = LEAF_CHUNK_ROWS * w->trees * sizeof(uint32_t);
    for (span rest = {cells, rows * w->trees * sizeof(uint32_t)}; rest.size > 0;) {
        span next = {rest.data, min_size(rest.size, chunk_bytes - w->rows.size)};
        rest = (span){rest.data + next.size, rest.size - next.size};
        if (next.size < chunk_bytes) {
            buffer_room(&w->rows, chunk_bytes - w->rows.size);
            buffer_append(&w->rows, next.data, next.size);
            TRY(buffer_status(t, &w->rows));
            next = buffer_span(&w->rows);
        }
        TRY(next.size == chunk_bytes ? write_chunk(t, w, to, next.data) : STATUS_OK);
    }
    return STATUS_OK;
}

static status write_dictionaries(task *t, const leaf_writer *w, vector_sink to) {
    chunk_list list = chunk_store_list(w->store);
    size_t section = to.first + LEAF_DICTIONARY_SECTION;
    leaf_dictionaries_header header = {LEAF_PLANE_LAYOUT, w->series, list.dictionary_count};
    buffer *bytes = NULL;
    TRY(section_write(t, to.file, section, &header, sizeof header));
    TRY(buffer_create(t, &bytes));
    for (size_t i = 0; i < list.dictionary_count; i++) {
        bytes->size = 0;
        buffer_append(bytes, &(uint32_t){(uint32_t)list.dictionaries[i].tree}, sizeof(uint32_t));
        leaf_dictionary_save(list.dictionaries[i].dictionary, bytes);
        TRY(buffer_status(t, bytes));
        TRY(section_write(t, to.file, section, bytes->data, bytes->size));
    }
    return STATUS_OK;
}

/* The last chunk is filled up with copies of its first row, which bring no new leaves. */
status leaf_end_part(task *t, vector_writer *base, vector_sink to) {
    leaf_writer *w = (leaf_writer *)base;
    size_t row_size = w->trees * sizeof(uint32_t);
    if (w->rows.size > 0) {
        for (size_t row = w->rows.size / row_size; row < LEAF_CHUNK_ROWS; row++) {
            memcpy(w->rows.data + row * row_size, w->rows.data, row_size);
        }
        TRY(write_chunk(t, w, to, w->rows.data));
    }
    task_mark mark = task_take_mark(t);
    status result = write_dictionaries(t, w, to);
    task_rewind(t, mark);
    return result;
}
