#include "core/forest/row.h"

#include <math.h>

#include "core/json/number.h"
#include "core/json/text.h"

status forest_check_names(task *t, const forest_model *model) {
    if (model->schema.fault) {
        return fail(t, STATUS_INVALID,
                    "the names and categories in the model's file cannot be read (%s): send codes "
                    "in the model's order, as a list or with vector_columns",
                    model->schema.fault);
    }
    return schema_name_count(&model->schema) > 0
               ? STATUS_OK
               : fail(t, STATUS_INVALID,
                      "the model was trained without feature names: send a list in its order");
}

status forest_put_value(task *t, const forest_model *model, size_t feature, feature_value value,
                        void *cells) {
    double number = NAN;
    status encoded = schema_encode(t, &model->schema, feature, value, &number);
    if (encoded != STATUS_OK && value.number != model->missing) {
        return encoded;
    }
    if (!number_store(encoded == STATUS_OK ? number : NAN, model->cells,
                      (char *)cells + feature * number_bytes(model->cells))) {
        return fail(t, STATUS_INVALID, "expected %s, got %s", number_kind_wording(model->cells),
                    excerpt_of(value.text).text);
    }
    return STATUS_OK;
}

static status put_member(task *t, const forest_model *model, size_t feature, const json *member,
                         void *cells) {
    feature_value value = {VALUE_GAP, json_source(member), NAN, false};
    json_type type = json_type_of(member);
    if (type == JSON_STRING) {
        value = (feature_value){VALUE_TEXT, json_text(member), NAN, false};
    } else if (type == JSON_BOOLEAN) {
        value.type = VALUE_BOOLEAN;
        value.number = value.text.data[0] == 't';
    } else if (type != JSON_NULL) {
        if (!number_read(value.text.data, value.text.data + value.text.size, '.',
                         NUMBERS_DOUBLE_OR_GAP, &value.number)) {
            return fail(t, STATUS_INVALID,
                        "expected a number, a boolean, a category or null, got %s",
                        excerpt_of(value.text).text);
        }
        value.type = isnan(value.number) ? VALUE_GAP : VALUE_NUMBER;
    }
    return forest_put_value(t, model, feature, value, cells);
}

/* *stranger is a member that names no feature, if there is one. */
static status read_members(task *t, const forest_model *model, const json *object, void *cells,
                           const json **stranger) {
    const json *first = NULL;
    bool *is_given = NULL;
    TRY(forest_check_names(t, model));
    TRY(json_children(t, object, &first));
    TRY(TASK_NEW(t, is_given, model->features));
    JSON_EACH (member, first) {
        uint32_t feature = schema_find(&model->schema, json_key(member));
        if (feature == CODE_NONE) {
            *stranger = *stranger ? *stranger : member;
            continue;
        }
        status put = is_given[feature] ? fail(t, STATUS_INVALID, "it is given twice")
                                       : put_member(t, model, feature, member, cells);
        if (put != STATUS_OK) {
            *stranger = NULL;
            return fail_within(t, put, "feature `%s`", excerpt_of(json_key(member)).text);
        }
        is_given[feature] = true;
    }
    return schema_check_given(t, &model->schema, is_given) == STATUS_OK
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "%s (send null for an unknown value)", t->message);
}

status forest_read_record(task *t, const forest_model *model, const json *record, void *cells) {
    return read_members(t, model, record, cells, &(const json *){NULL});
}

status forest_read_row(task *t, const forest_model *model, const json *node, void *cells) {
    if (json_type_of(node) == JSON_OBJECT) {
        const json *stranger = NULL;
        status read = read_members(t, model, node, cells, &stranger);
        return stranger
                   ? fail(t, STATUS_INVALID, "the model has no feature `%s`%s%s",
                          excerpt_of(json_key(stranger)).text, read == STATUS_OK ? "" : ", and ",
                          read == STATUS_OK ? "" : t->message)
                   : read;
    }
    matrix row;
    TRY(json_as_row(t, node, "features", model->cells, &row));
    if (row.columns != model->features) {
        return fail(t, STATUS_INVALID, "expected %zu features, as the model has, got %zu",
                    model->features, row.columns);
    }
    memcpy(cells, row.data, row.columns * number_bytes(row.kind));
    return STATUS_OK;
}
