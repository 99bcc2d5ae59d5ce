/* A table whose header names a model's features. */
#include <math.h>

#include "core/forest/row.h"
#include "core/json/text.h"
#include "server/formats/import/csv_layout.h"

static const forest_model *named_model(const import_plan *plan) {
    const forest_model *model = plan->chosen ? plan->chosen->model : NULL;
    return model && !plan->options.vector_columns && schema_name_count(&model->schema) > 0 ? model
                                                                                           : NULL;
}

size_t csv_count_features(const import_plan *plan, const csv_record *line) {
    const forest_model *model = named_model(plan);
    size_t count = 0;
    bool has_word = false;
    for (size_t at = 0; model && at < line->used; at++) {
        span name = csv_trim(line->cells[at].text);
        if (schema_find(&model->schema, name) != CODE_NONE ||
            schema_find_trimmed(&model->schema, name) != CODE_NONE) {
            count++;
            has_word |= !(line->cells[at].kind & (CELL_VALUE | CELL_EMPTY));
        }
    }
    /* Names that are numbers could as well be data. */
    return has_word ? count : 0;
}

static void take_feature(csv_layout *layout, size_t at, uint32_t feature, bool *is_given) {
    csv_column *column = &layout->columns[at];
    *column =
        (csv_column){column->name, COLUMN_FEATURE, feature, .is_id_too = column->role == COLUMN_ID};
    is_given[feature] = layout->has_vector = layout->has_named_features = true;
}

/* Taken in order, such a table would get wrong leaves in silence. */
static void take_other_case(const feature_schema *schema, csv_layout *layout, bool *is_given) {
    size_t count = 0;
    for (size_t at = 0; at < layout->table.width; at++) {
        count += schema_find_any_case(schema, layout->columns[at].name) != CODE_NONE;
    }
    for (size_t at = 0; count == schema_name_count(schema) && at < layout->table.width; at++) {
        uint32_t feature = schema_find_any_case(schema, layout->columns[at].name);
        if (feature != CODE_NONE && !is_given[feature]) {
            take_feature(layout, at, feature, is_given);
        }
    }
}

status csv_find_features(task *t, const import_plan *plan, csv_layout *layout) {
    if (!plan->chosen || !plan->chosen->model || plan->options.vector_columns ||
        !layout->table.header) {
        return STATUS_OK;
    }
    const feature_schema *schema = &plan->chosen->model->schema;
    TRY(schema->fault ? forest_check_names(t, plan->chosen->model) : STATUS_OK);
    bool *is_given = NULL;
    TRY(TASK_NEW(t, is_given, schema_name_count(schema)));
    for (size_t at = 0; at < layout->table.width; at++) {
        span name = layout->columns[at].name;
        uint32_t feature = name.size > 0 ? schema_find(schema, name) : CODE_NONE;
        if (feature != CODE_NONE && is_given[feature]) {
            return fail(t, STATUS_INVALID, "line %zu: two columns are named `%s`",
                        layout->table.top_line, excerpt_of(name).text);
        }
        if (feature != CODE_NONE) {
            take_feature(layout, at, feature, is_given);
        }
    }
    for (size_t at = 0; at < layout->table.width; at++) {
        uint32_t feature = schema_find_trimmed(schema, layout->columns[at].name);
        if (feature != CODE_NONE && !is_given[feature] &&
            layout->columns[at].role != COLUMN_FEATURE) {
            take_feature(layout, at, feature, is_given);
        }
    }
    if (!layout->has_named_features) {
        take_other_case(schema, layout, is_given);
    }
    if (layout->has_named_features && schema_check_given(t, schema, is_given) != STATUS_OK) {
        return fail(t, STATUS_INVALID,
                    "line %zu: %s from the header (columns that hold codes in the model's order "
                    "can be given with vector_columns)",
                    layout->table.top_line, t->message);
    }
    return STATUS_OK;
}

status csv_read_feature(task *t, const forest_model *model, size_t feature, csv_cell cell,
                        char point, void *cells) {
    feature_value value = {VALUE_TEXT, cell.text, NAN, .is_cell = true};
    cell_kind kind = csv_classify(cell.text, point);
    if (kind == CELL_BOOLEAN) {
        value.type = VALUE_BOOLEAN;
        value.number = csv_is_one_of(csv_trim(cell.text), "true");
    } else if (kind & CELL_MISSING) {
        value.type = VALUE_GAP;
    } else if ((kind & CELL_NUMBER) || !schema_has_categories(&model->schema, feature)) {
        value.type = VALUE_NUMBER;
        TRY(csv_read_number(t, cell.text, point, NUMBERS_DOUBLE_OR_GAP, &value.number));
    }
    TRY(csv_cell_text(t, cell, &value.text));
    /* Text in another encoding would pass for a new category. */
    TRY(check_utf8(t, value.text));
    return forest_put_value(t, model, feature, value, cells);
}
