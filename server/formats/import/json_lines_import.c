/* JSON Lines as points. A line is a point as an upsert takes it, a flat record whose other keys are
 * its payload, or a bare vector. */
#include "core/forest/row.h"
#include "core/json/number.h"
#include "core/json/text.h"
#include "server/formats/import/csv_value.h"

typedef struct {
    const import_plan *plan;
    text_stream stream;
    json_writer payload;
} lines_reader;

static status open_lines(task *t, const import_plan *plan, void **state, size_t *most_rows) {
    lines_reader *reader = NULL;
    TRY(TASK_NEW(t, reader, 1));
    reader->plan = plan;
    TRY(text_stream_open(t, &plan->source, plan->options.encoding, 0, &reader->stream));
    TRY(buffer_create(t, &reader->payload.out));
    *state = reader;
    return text_count_lines(t, &plan->source, most_rows);
}

static status read_vector(task *t, const import_plan *plan, const json *node,
                          const vector_shape *shape, import_slice *slice) {
    if (!shape) {
        return fail(t, STATUS_INVALID,
                    "the collection has several vectors: name this one in the line, or with using");
    }
    const char *what = *shape->name ? shape->name : "vector";
    void *cells = slice_add_vector(plan, slice, shape);
    if (shape->is_ragged) {
        *(span *)cells = json_source(node);
        return STATUS_OK;
    }
    if (json_type_of(node) == JSON_STRING) {
        status outcome = csv_read_list(t, json_text(node), '.', shape, cells);
        return outcome == STATUS_OK ? outcome : fail_within(t, outcome, "%s", what);
    }
    if (shape->model && json_type_of(node) == JSON_OBJECT) {
        return forest_read_row(t, shape->model, node, cells);
    }
    matrix row;
    TRY(json_as_row(t, node, what, shape->kind, &row));
    if (row.columns != shape->size) {
        return fail(t, STATUS_INVALID, "%s: expected %zu values, got %zu", what, shape->size,
                    row.columns);
    }
    memcpy(cells, row.data, row.columns * number_bytes(row.kind));
    return STATUS_OK;
}

static const vector_shape *find_shape(const import_plan *plan, span name) {
    for (size_t i = 0; i < plan->shape_count; i++) {
        if (span_equals(name, span_of(plan->shapes[i].name))) {
            return &plan->shapes[i];
        }
    }
    return NULL;
}

static bool is_sparse(const json *node) {
    return (json_get(node, "indices") && json_get(node, "values")) ||
           (json_get(node, "text") && json_get(node, "model"));
}

/* `shape` is where the vector goes unless `node` names its own. */
static status read_vectors(task *t, const import_plan *plan, const json *node,
                           const vector_shape *shape, import_slice *slice) {
    bool holds_features = shape && shape->model && span_equals(json_key(node), span_of("features"));
    bool is_one_sparse = shape && shape->is_ragged && is_sparse(node);
    if (json_type_of(node) != JSON_OBJECT || holds_features || is_one_sparse) {
        return read_vector(t, plan, node, shape, slice);
    }
    const json *features = json_get(node, "features");
    if (features && shape && shape->model) {
        return read_vector(t, plan, features, shape, slice);
    }
    const json *first = NULL;
    TRY(json_children(t, node, &first));
    JSON_EACH (member, first) {
        const vector_shape *named = find_shape(plan, json_key(member));
        if (!named) {
            return fail(t, STATUS_INVALID, "the collection has no vector named `%s`%s",
                        excerpt_of(json_key(member)).text,
                        member == features ? "; raw features need input=features" : "");
        }
        if (json_type_of(member) != JSON_NULL) {
            const json *inner = named->model ? json_get(member, "features") : NULL;
            TRY(read_vector(t, plan, inner ? inner : member, named, slice));
        }
    }
    return STATUS_OK;
}

/* The member that the option names, or else the one with the strongest of the usual names. */
static const json *find_member(const json *record, const char *asked, const char *usual) {
    if (asked) {
        return *asked ? json_member(record, span_of(asked)) : NULL;
    }
    while (*usual) {
        span name = span_between(usual, strchrnul(usual, ' '));
        const json *member = json_member(record, name);
        if (member) {
            return member;
        }
        usual += name.size + (usual[name.size] == ' ');
    }
    return NULL;
}

static status read_id(task *t, const import_plan *plan, const json *id, import_row *row) {
    const char *asked = plan->options.id_column;
    if (json_type_of(id) == JSON_NULL) {
        return asked && *asked ? json_refuse(t, id, asked, "an id") : STATUS_OK;
    }
    return row_set_id(t, row, json_type_of(id) == JSON_STRING ? json_text(id) : json_source(id));
}

static bool names_feature(const forest_model *model, const json *member) {
    return model && schema_find(&model->schema, json_key(member)) != CODE_NONE;
}

/* The model, if the record's own keys are its features, as a table's columns would be. */
static const forest_model *find_flat_model(const import_plan *plan, const json *first,
                                           const json *vector) {
    const forest_model *model = plan->chosen ? plan->chosen->model : NULL;
    if (!model || plan->options.vector_columns || (vector && !names_feature(model, vector))) {
        return NULL;
    }
    JSON_EACH (member, first) {
        if (names_feature(model, member)) {
            return model;
        }
    }
    return NULL;
}

static status read_record(task *t, lines_reader *reader, const json *record, import_row *row,
                          import_slice *slice) {
    const import_plan *plan = reader->plan;
    const json *id = find_member(record, plan->options.id_column, ID_NAMES);
    bool has_features = plan->chosen && plan->chosen->model;
    const json *vector = find_member(record, plan->options.vector_columns,
                                     has_features ? "features " VECTOR_NAMES : VECTOR_NAMES);
    TRY(read_id(t, plan, id, row));
    const json *first = NULL;
    TRY(json_children(t, record, &first));
    const forest_model *flat = find_flat_model(plan, first, vector);
    bool has_vector = flat != NULL;
    TRY(flat ? forest_read_record(t, flat, record, slice_add_vector(plan, slice, plan->chosen))
             : STATUS_OK);
    JSON_EACH (member, first) {
        json_type type = json_type_of(member);
        const vector_shape *named =
            type == JSON_ARRAY || is_sparse(member) ? find_shape(plan, json_key(member)) : NULL;
        bool is_whole_payload = span_equals(json_key(member), span_of("payload"));
        if (member == id || names_feature(flat, member) ||
            (type == JSON_NULL && (member == vector || is_whole_payload))) {
            continue;
        }
        if (member == vector || (named && !plan->options.vector_columns)) {
            TRY(read_vectors(t, plan, member,
                             named && !plan->options.vector_columns ? named : plan->chosen, slice));
            has_vector = true;
        } else if (is_whole_payload) {
            TRY(row_payload_add_members(t, &reader->payload, member));
        } else {
            TRY(row_payload_add_member(t, &reader->payload, member));
        }
    }
    if (!has_vector && !plan->is_merge) {
        return fail(t, STATUS_INVALID,
                    "no vector: expected the key `vector` or `embedding`, or the one that "
                    "vector_columns names; payloads alone need mode=merge");
    }
    return STATUS_OK;
}

/* Until now those of the newest row lay in the stream's line. */
static status keep_ragged_texts(task *t, const import_plan *plan, const import_slice *slice) {
    for (size_t i = 0; i < plan->shape_count; i++) {
        const slice_vectors *given = &slice->vectors[i];
        size_t rows = given->cells.rows;
        if (plan->shapes[i].is_ragged && rows > 0 && given->owners[rows - 1] == slice->count - 1) {
            span *text = matrix_row(&given->cells, rows - 1);
            text->data = task_copy_text(t, *text);
            TRY(text->data ? STATUS_OK : STATUS_NO_MEMORY);
        }
    }
    return STATUS_OK;
}

static status read_line(task *t, lines_reader *reader, span text, import_row *row,
                        import_slice *slice) {
    task_mark mark = task_take_mark(t);
    const json *root = NULL;
    if (span_equals(text, span_of("[")) || span_equals(text, span_of("{")) ||
        span_starts_with(text, "[{")) {
        return fail(t, STATUS_INVALID,
                    "expected one whole point on each line, got the start of a JSON document; "
                    "`jq -c '.[]'` turns an array into lines");
    }
    TRY(json_parse(t, text, &root));
    row_payload_begin(&reader->payload);
    if (json_type_of(root) == JSON_OBJECT) {
        TRY(read_record(t, reader, root, row, slice));
    } else if (json_type_of(root) == JSON_ARRAY) {
        TRY(read_vector(t, reader->plan, root, reader->plan->chosen, slice));
    } else {
        return json_refuse(t, root, "point", "an object or an array of numbers");
    }
    task_rewind(t, mark);
    TRY(keep_ragged_texts(t, reader->plan, slice));
    return row_payload_end(t, &reader->payload, row);
}

static status read_lines(task *t, void *state, import_slice *slice) {
    lines_reader *reader = state;
    size_t start = reader->stream.offset;
    while (slice_wants_text(slice, reader->stream.offset - start)) {
        span text;
        TRY(text_take_filled_line(t, &reader->stream, &text));
        size_t number = reader->stream.line - 1;
        if (text.size == 0) {
            break;
        }
        status outcome = read_line(t, reader, text, slice_add_row(slice, number), slice);
        if (outcome != STATUS_OK) {
            return fail_within(t, outcome, "line %zu", number);
        }
    }
    return STATUS_OK;
}

/* By the first line. */
static status measure_lines(task *t, const import_plan *plan, size_t *size) {
    text_stream stream;
    span text;
    const json *vector = NULL;
    TRY(text_stream_open(t, &plan->source, plan->options.encoding, 0, &stream));
    TRY(text_take_filled_line(t, &stream, &text));
    /* Reading the line for real says what is wrong with it. */
    status parsed = json_parse(t, text, &vector);
    if (parsed != STATUS_OK) {
        return parsed == STATUS_INVALID ? STATUS_OK : parsed;
    }
    if (json_type_of(vector) == JSON_OBJECT) {
        vector = find_member(vector, plan->options.vector_columns, VECTOR_NAMES);
    }
    if (json_type_of(vector) == JSON_OBJECT) {
        return fail(t, STATUS_INVALID,
                    "line %zu names its vectors: create the collection, and use dry_run=true",
                    stream.line - 1);
    }
    bool is_text = json_type_of(vector) == JSON_STRING;
    *size = is_text ? csv_list_length(json_text(vector), '.') : json_count(vector);
    return STATUS_OK;
}

static status describe_lines(task *t, const void *state, document *d) {
    (void)t;
    document_string(d, d->root, "encoding", ((const lines_reader *)state)->stream.encoding);
    return STATUS_OK;
}

const import_format json_lines_import = {.name = "json_lines",
                                         .place_name = "line",
                                         .options = "id_column vector_columns encoding",
                                         .has_payloads = true,
                                         .names_vectors = true,
                                         .measure = measure_lines,
                                         .open = open_lines,
                                         .read = read_lines,
                                         .describe = describe_lines};
