/* Rows of delimited text as points, by three rules. What the client says is obeyed. A line that
 * could be data is never dropped: doubt is a refusal that names the option to settle it. Whatever
 * is worked out from the file is told to the client. */
#include "core/json/number.h"
#include "core/json/text.h"
#include "server/formats/import/csv_layout.h"

typedef struct {
    const import_plan *plan;
    text_stream stream;
    csv_layout layout;
    csv_record record;
    json_writer payload;
    size_t rows;
} csv_reader;

static status open_csv(task *t, const import_plan *plan, void **state, size_t *most_rows) {
    csv_reader *reader = NULL;
    TRY(TASK_NEW(t, reader, 1));
    reader->plan = plan;
    TRY(text_stream_open(t, &plan->source, plan->options.encoding, plan->options.skip_rows,
                         &reader->stream));
    TRY(csv_find_layout(t, plan, &reader->stream, &reader->layout));
    reader->record.capacity = reader->layout.table.width;
    TRY(TASK_RESERVE(t, reader->record.cells, reader->record.capacity));
    TRY(buffer_create(t, &reader->payload.out));
    TRY(text_count_lines(t, &plan->source, most_rows));
    *most_rows -= min_size(*most_rows, reader->stream.line - 1);
    *state = reader;
    return STATUS_OK;
}

static status put_members(task *t, json_writer *w, csv_cell cell) {
    span text;
    const json *object = NULL;
    TRY(csv_cell_text(t, cell, &text));
    TRY(json_parse(t, text.size > 0 ? text : span_of("{}"), &object));
    return row_payload_add_members(t, w, object);
}

static status settle_thousands(task *t, const csv_reader *reader, const csv_column *column,
                               span *text) {
    answer said = reader->plan->options.thousands;
    bool is_asked = said == ANSWER_YES;
    bool is_number =
        column->role == COLUMN_FEATURE
            ? !schema_has_categories(&reader->plan->chosen->model->schema, column->position)
            : column->role == COLUMN_VALUE || column->role == COLUMN_ID;
    bool matters =
        column->role == COLUMN_PAYLOAD ? !column->is_text && said != ANSWER_NO : is_number;
    if (!matters || !csv_has_thousands(*text, reader->layout.point, is_asked)) {
        return STATUS_OK;
    }
    return is_asked
               ? csv_drop_thousands(t, reader->layout.point, text)
               : fail(t, STATUS_INVALID,
                      "`%s` could be a number with thousands separators: say thousands=true if "
                      "it is, thousands=false to keep it as text, or name another mark with "
                      "decimal=",
                      excerpt_of(*text).text);
}

static status read_cell(task *t, csv_reader *reader, size_t at, import_row *row, char *vector) {
    const csv_column *column = &reader->layout.columns[at];
    const vector_shape *shape = reader->plan->chosen;
    csv_cell cell = reader->record.cells[at];
    char point = reader->layout.point;
    uint64_t number = 0;
    /* Only a payload could take such a number for text in silence. */
    if (column->role == COLUMN_PAYLOAD || reader->plan->options.thousands == ANSWER_YES) {
        TRY(settle_thousands(t, reader, column, &cell.text));
    }
    switch (column->role) {
    case COLUMN_VALUE:
        return vector ? csv_read_number(t, cell.text, point, shape->kind,
                                        vector + column->position * number_bytes(shape->kind))
                      : STATUS_OK;
    case COLUMN_LIST: return vector ? csv_read_list(t, cell.text, point, shape, vector) : STATUS_OK;
    case COLUMN_FEATURE:
        TRY(column->is_id_too ? row_set_id(t, row, csv_trim(cell.text)) : STATUS_OK);
        return vector ? csv_read_feature(t, shape->model, column->position, cell, point, vector)
                      : STATUS_OK;
    case COLUMN_ID: return row_set_id(t, row, csv_trim(cell.text));
    case COLUMN_PAYLOAD:
        return csv_put_member(t, &reader->payload, column->name, cell, point, column->is_text);
    case COLUMN_WHOLE_PAYLOAD: return put_members(t, &reader->payload, cell);
    case COLUMN_ROW_NUMBER:
        return number_read_u64(cell.text, &number) && number == reader->rows
                   ? STATUS_OK
                   : fail(t, STATUS_INVALID,
                          "it has no name and does not count 0, 1, 2...: say id_column=%zu if it "
                          "holds the ids, or leave id_column= empty to drop it",
                          at + 1);
    case COLUMN_UNUSED:
        return cell.text.size == 0 ? STATUS_OK
                                   : fail(t, STATUS_INVALID, "got `%s` in a column without a name",
                                          excerpt_of(cell.text).text);
    default: return STATUS_OK;
    }
}

/* In a merge, a row may leave all of its vector's cells empty. */
static bool has_vector(const csv_reader *reader) {
    for (size_t at = 0; at < reader->layout.table.width; at++) {
        column_role role = reader->layout.columns[at].role;
        if ((role == COLUMN_VALUE || role == COLUMN_LIST || role == COLUMN_FEATURE) &&
            (!reader->plan->is_merge || reader->record.cells[at].text.size > 0)) {
            return true;
        }
    }
    return false;
}

static status read_row(task *t, csv_reader *reader, import_slice *slice) {
    const csv_record *record = &reader->record;
    TRY(csv_check_row(t, reader->plan, &reader->layout.table, record));
    import_row *row = slice_add_row(slice, record->line);
    const import_plan *plan = reader->plan;
    char *vector = has_vector(reader) ? slice_add_vector(plan, slice, plan->chosen) : NULL;
    row_payload_begin(&reader->payload);
    for (size_t at = 0; at < reader->layout.table.width; at++) {
        status outcome = read_cell(t, reader, at, row, vector);
        if (outcome != STATUS_OK) {
            span name = reader->layout.columns[at].name;
            return fail_within(t, outcome,
                               name.size ? "line %zu, column %zu (%s)" : "line %zu, column %zu%s",
                               record->line, at + 1, excerpt_of(name).text);
        }
    }
    reader->rows++;
    return row_payload_end(t, &reader->payload, row);
}

/* Where a row may lack every value and only its place gives its id, skipping a row of empty cells
 * would shift all the rest. */
static status check_empty_row(task *t, const csv_reader *reader) {
    const import_plan *plan = reader->plan;
    const csv_record *record = &reader->record;
    bool has_features = reader->layout.has_vector && plan->chosen->model;
    bool matters = record->used > 0 ? has_features || plan->is_merge
                                    : has_features && reader->layout.table.width > 1;
    if (record->empty_row_line == 0 || reader->layout.has_id || !matters) {
        return STATUS_OK;
    }
    return fail(
        t, STATUS_INVALID,
        "line %zu: empty cells could be a spacer or a row of missing values: remove the "
        "line, write NA in its cells, or add an id column (a title above it needs skip_rows)",
        record->empty_row_line);
}

static status read_csv(task *t, void *state, import_slice *slice) {
    csv_reader *reader = state;
    size_t start = reader->stream.offset;
    while (slice_wants_text(slice, reader->stream.offset - start)) {
        TRY(csv_next_record(t, &reader->stream, reader->layout.table.dialect, &reader->record));
        TRY(check_empty_row(t, reader));
        if (reader->record.used == 0) {
            break;
        }
        TRY(read_row(t, reader, slice));
    }
    return STATUS_OK;
}

static status measure_csv(task *t, const import_plan *plan, size_t *size) {
    void *reader = NULL;
    status opened = open_csv(t, plan, &reader, &(size_t){0});
    if (opened == STATUS_OK) {
        *size = ((csv_reader *)reader)->layout.vector_size;
    }
    /* A table without vectors is then read as payloads, which finds any other fault again. */
    return opened == STATUS_INVALID && !plan->options.vector_columns ? STATUS_OK : opened;
}

/* Neighbouring values of the vector are one entry, named as vector_columns would name them. */
static status describe_columns(task *t, const csv_layout *layout, document *d) {
    static const char *const roles[] = {
        [COLUMN_PAYLOAD] = "payload", [COLUMN_WHOLE_PAYLOAD] = "payload",
        [COLUMN_ID] = "id",           [COLUMN_ROW_NUMBER] = "ignored",
        [COLUMN_DROPPED] = "ignored", [COLUMN_UNUSED] = "ignored",
        [COLUMN_VALUE] = "vector",    [COLUMN_LIST] = "vector",
        [COLUMN_FEATURE] = "vector"};
    cJSON *list = document_array(d, d->root, "columns");
    for (size_t at = 0, count = 1; at < layout->table.width; at += count) {
        const csv_column *column = &layout->columns[at];
        for (count = 1; at + count < layout->table.width && column->role == COLUMN_VALUE &&
                        column[count].role == COLUMN_VALUE &&
                        column[count].position == column->position + count;) {
            count++;
        }
        const char *name =
            count == 1 ? column->name.data
                       : task_format(t, "%s:%s", column->name.data, column[count - 1].name.data);
        if (!name) {
            return STATUS_NO_MEMORY;
        }
        cJSON *entry = document_object(d, list, NULL);
        document_string(d, entry, "name", column->name.size > 0 ? name : NULL);
        document_u64(d, entry, "number", at + 1);
        document_u64(d, entry, "count", count);
        document_string(d, entry, "role", roles[column->role]);
    }
    return STATUS_OK;
}

static status describe_csv(task *t, const void *state, document *d) {
    const csv_reader *reader = state;
    const csv_table *table = &reader->layout.table;
    bool is_split = table->width > 1 || reader->plan->options.delimiter;
    document_string(d, d->root, "encoding", reader->stream.encoding);
    document_string(d, d->root, "delimiter",
                    is_split ? delimiter_name(table->dialect.delimiter) : NULL);
    document_string(d, d->root, "decimal", reader->layout.point == ',' ? "comma" : "point");
    document_bool(d, d->root, "header", table->header != NULL);
    document_u64(d, d->root, "skipped_lines", table->top_line - 1);
    if (reader->layout.has_vector && reader->plan->chosen->model) {
        document_string(d, d->root, "features",
                        reader->layout.has_named_features ? "by_name" : "in_order");
    }
    return describe_columns(t, &reader->layout, d);
}

const import_format csv_import = {
    .name = "csv",
    .place_name = "line",
    .options =
        "id_column vector_columns encoding delimiter decimal header skip_rows quotes thousands",
    .has_payloads = true,
    .measure = measure_csv,
    .open = open_csv,
    .read = read_csv,
    .describe = describe_csv};
