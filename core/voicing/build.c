/* Makes a voicing set: embeds and describes its shapes in parallel, a slice at a time. */
#include "core/base/pool.h"
#include "core/voicing/generator.h"
#include "core/voicing/set.h"
#include "core/voicing/voicing.h"

enum { PART_POINTS = 256, SLICE_PARTS = 32, SLICE_POINTS = PART_POINTS * SLICE_PARTS };

typedef struct {
    const fretboard *board;
    vector_spec spec;
    span stored; /* the attachment */
    size_t total;
    chord_book book;
    embedding_tables tables;

    size_t first, count; /* the slice */
    matrix vectors;
    const void *rows[SLICE_POINTS];
    point_input points[SLICE_POINTS];
    buffer *payloads[SLICE_PARTS];
} builder;

static void make_part(void *context, size_t part, size_t worker) {
    (void)worker;
    builder *b = context;
    size_t strings = b->board->strings;
    size_t begin = part * PART_POINTS;
    size_t end = min_size(begin + PART_POINTS, b->count);
    buffer text = *b->payloads[part]; /* a copy, since the neighbours share its cache line */
    text.size = 0;
    for (size_t i = begin; i < end; i++) {
        shape s = {0};
        memcpy(s.frets, b->stored.data + sizeof(set_header) + (b->first + i) * strings, strings);
        embed_shape(&b->tables, b->board, &s, matrix_row(&b->vectors, i));
        voicing v;
        voicing_study(b->board, &b->book, &s, &v);
        size_t before = text.size;
        voicing_write_payload(&text, &v);
        b->rows[i] = matrix_row(&b->vectors, i);
        b->points[i] = (point_input){.id = point_id_of(b->first + i),
                                     .payload.size = text.size - before,
                                     .vectors = &b->rows[i]};
    }
    /* The buffer has stopped moving only now. */
    for (size_t i = begin, offset = 0; i < end && !text.failed; i++) {
        b->points[i].payload.data = text.data + offset;
        offset += b->points[i].payload.size;
    }
    *b->payloads[part] = text;
}

static status add_slice(task *t, builder *b, import *running) {
    TRY(task_check(t));
    b->count = b->vectors.rows = min_size(SLICE_POINTS, b->total - b->first);
    size_t parts = divide_up(b->count, PART_POINTS);
    parallel_for(t, parts, make_part, b);
    for (size_t part = 0; part < parts; part++) {
        TRY(buffer_status(t, b->payloads[part]));
    }
    size_t bad_row = 0;
    TRY(dense_vectors.prepare(t, &b->spec, &b->vectors, &bad_row));
    return import_add(t, running, b->points, b->count);
}

static status fill_collection(task *t, collection *c, void *context) {
    builder *b = context;
    TRY(chord_book_fill(t, b->board, &b->book));
    embedding_tables_fill(&b->tables);
    float *cells = NULL;
    TRY(TASK_RESERVE(t, cells, SLICE_POINTS * b->spec.size));
    b->vectors = (matrix){.kind = NUMBERS_FLOAT, .columns = b->spec.size, .data = cells};
    for (size_t part = 0; part < SLICE_PARTS; part++) {
        TRY(buffer_create(t, &b->payloads[part]));
    }
    import *running = NULL;
    TRY(import_begin(t, c, IMPORT_REPLACE, &running));
    for (b->first = 0; b->first < b->total; b->first += SLICE_POINTS) {
        TRY(add_slice(t, b, running));
    }
    TRY(import_commit(t, running));
    return collection_attach(t, c, 0, ATTACHMENT_VOICINGS, b->stored);
}

status voicing_set_create(task *t, catalog *cat, const char *name, const fretboard *board,
                          size_t *count) {
    buffer *stored = NULL;
    TRY(buffer_create(t, &stored));
    set_header header = {SET_FORMAT_VERSION, *board};
    buffer_append(stored, &header, sizeof header);
    TRY(generate_shapes(t, board, stored));

    builder *b = NULL;
    TRY(TASK_NEW(t, b, 1));
    b->board = board;
    b->spec = (vector_spec){.name = "", .distance = DISTANCE_COSINE, .size = embedding_size(board)};
    b->stored = buffer_span(stored);
    b->total = *count = (stored->size - sizeof header) / board->strings;
    collection_plan plan = {.name = name,
                            .vectors = &b->spec,
                            .vector_count = 1,
                            .fill = fill_collection,
                            .context = b};
    return catalog_create(t, cat, &plan);
}
