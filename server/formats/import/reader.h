/* What the import route asks of a file format: points, a slice at a time. */
#pragma once

#include "core/forest/model.h"
#include "core/json/document.h"
#include "core/segment/point_id.h"
#include "server/formats/byte_source.h"

/* One of the collection's vectors, as the file gives it. */
typedef struct {
    const char *name;
    number_kind kind;
    size_t size;
    const forest_model *model; /* NULL unless the file holds its features */
    /* Sparse, or a multivector. Its cells are a span of its JSON text, in the slice's task. */
    bool is_ragged;
} vector_shape;

/* Names of columns and keys that mean the same in every file, the strongest first. */
#define ID_NAMES "id _id point_id"
#define VECTOR_NAMES "vector embedding vectors embeddings vec emb"

typedef enum { ANSWER_UNSAID, ANSWER_NO, ANSWER_YES } answer;

/* What the client says about the file, which is obeyed. Whatever is zero is worked out. */
typedef struct {
    const char *field; /* the array of an .npz */
    const char *id_column, *vector_columns, *encoding;
    char delimiter, point;
    answer header, quotes, thousands;
    bool has_skip_rows;
    size_t skip_rows;
} file_options;

const char *delimiter_name(char delimiter);
/* By its name or as itself; zero if there is none such. */
char delimiter_of(const char *name);

typedef struct {
    byte_source source;
    file_options options;
    const vector_shape *shapes;
    size_t shape_count;
    /* Where a vector without a name goes. NULL only in a merge, or for a format that names them. */
    const vector_shape *chosen;
    bool is_merge;        /* so a row may lack a vector */
    bool is_vector_named; /* the client chose it, and so means to send it */
} import_plan;

typedef struct {
    point_id id;
    bool has_id;
    span payload; /* a JSON object; empty for none */
    size_t place; /* its row or line in the file */
} import_row;

typedef struct {
    matrix cells;
    size_t *owners; /* for each row of the matrix, the import_row that it belongs to */
} slice_vectors;

typedef struct {
    import_row *rows;
    size_t count, capacity;
    slice_vectors *vectors; /* one for each shape */
} import_slice;

status slice_create(task *t, const import_plan *plan, size_t most_rows, import_slice *out);
void slice_clear(const import_plan *plan, import_slice *slice);
import_row *slice_add_row(import_slice *slice, size_t place);
/* Room for one of the newest row's vectors. Asking twice gives the same room. */
void *slice_add_vector(const import_plan *plan, import_slice *slice, const vector_shape *shape);

/* A slice from a text file also ends after some megabytes of it, which bounds its payloads. */
bool slice_wants_text(const import_slice *slice, size_t bytes_read);

/* Refuses bytes that are not UTF-8, and says which option reads them. */
status check_utf8(task *t, span text);

/* Digits or a UUID. */
status row_set_id(task *t, import_row *row, span text);

/* A row's payload is built in a writer that serves row after row, and then copied to the task. */
void row_payload_begin(json_writer *w);
status row_payload_add_member(task *t, json_writer *w, const json *member);
status row_payload_add_members(task *t, json_writer *w, const json *object);
status row_payload_end(task *t, json_writer *w, import_row *row);

typedef struct {
    const char *name;
    const char *place_name; /* "row" or "line" */
    const char *options;    /* the file_options that it reads, parted by spaces */
    bool has_payloads, names_vectors;
    /* The size of the file's vectors, or zero if it has none. The plan's chosen size is zero. */
    status (*measure)(task *t, const import_plan *plan, size_t *size);
    /* The reader lives in the task and borrows the plan. *most_rows may be an overestimate. */
    status (*open)(task *t, const import_plan *plan, void **reader, size_t *most_rows);
    /* Fills a cleared slice, and leaves it empty at the end of the file. Each call may come on
     * another thread, with another task. The slice may not borrow from the reader. */
    status (*read)(task *t, void *reader, import_slice *slice);
    /* Adds how the file was read to the document's root. NULL if there is nothing to say. */
    status (*describe)(task *t, const void *reader, document *d);
} import_format;

extern const import_format npy_import, npz_import, fvecs_import, bvecs_import, ivecs_import,
    csv_import, json_lines_import, word2vec_import;
