#include "core/filter/declared_index.h"

#include "core/filter/condition.h"
#include "core/payload/path.h"
#include "core/payload/scan.h"

#define INTEGER_CELLS (1U << CELL_NEGATIVE | 1U << CELL_NATURAL | 1U << CELL_HUGE)

static const struct {
    const char *name;
    reading reading;
    unsigned cell_types;
} TYPES[] = {[PAYLOAD_KEYWORD] = {"keyword", READ_VALUES, 1U << CELL_TEXT},
             [PAYLOAD_INTEGER] = {"integer", READ_INTEGERS, INTEGER_CELLS},
             [PAYLOAD_FLOAT] = {"float", READ_VALUES, INTEGER_CELLS | 1U << CELL_FLOAT},
             [PAYLOAD_GEO] = {"geo", READ_PLACES, 1U << CELL_FLOAT},
             [PAYLOAD_TEXT] = {"text", READ_WORDS, 1U << CELL_TEXT},
             [PAYLOAD_BOOL] = {"bool", READ_VALUES, 1U << CELL_BOOLEAN},
             [PAYLOAD_DATETIME] = {"datetime", READ_DATETIMES, INTEGER_CELLS},
             [PAYLOAD_UUID] = {"uuid", READ_UUIDS, 1U << CELL_TEXT},
             [PAYLOAD_UNDECLARED] = {"", READ_VALUES, 0}};

declared_index declared_index_of_schema(span schema) {
    declared_index index = {.type_name = schema};
    if (scan_is_object(schema)) {
        index.type_name = scan_find(schema, span_of("type"));
        index.params = schema;
    }
    while (index.type < PAYLOAD_UNDECLARED &&
           !(scan_is_string(index.type_name) &&
             scan_string_equals(index.type_name, span_of(TYPES[index.type].name)))) {
        index.type++;
    }
    return index;
}

declared_index declared_index_at(const snapshot *s, span path) {
    return declared_index_of_schema(scan_find(scan_document(snapshot_payload_schema(s)), path));
}

bool declared_index_flag(declared_index index, const char *name, bool preset) {
    span flag = scan_find(index.params, span_of(name));
    return span_equals(flag, span_of(preset ? "false" : "true")) ? !preset : preset;
}

column_key declared_index_column(declared_index index, span path) {
    column_key key = {.path = path, .reading = TYPES[index.type].reading};
    if (index.type == PAYLOAD_TEXT) {
        key.analysis = scan_document(index.params);
    }
    return key;
}

status declared_index_build(task *t, const snapshot *s, declared_index index, span path,
                            size_t *points) {
    TRY(path_check(t, path));
    key_run any_value[CELL_TYPES] = {0};
    for (size_t type = 0; type < CELL_TYPES; type++) {
        any_value[type].count = TYPES[index.type].cell_types >> type & 1 ? UINT64_MAX : 0;
    }
    filter has_value = {.root = {.kind = CONDITION_BETWEEN,
                                 .key = declared_index_column(index, path),
                                 .runs = any_value,
                                 .is_bound = true}};
    const uint64_t *bits = NULL;
    return filter_slots(t, s, &has_value, &bits, points);
}

status column_key_analyzer(task *t, const column_key *key, analyzer **out) {
    analyzer_options options = ANALYZER_DEFAULTS;
    const json *params = NULL;
    if (key->analysis.size == 0) {
        options.letter_case = CASE_FOLD;
    } else {
        TRY(json_parse(t, key->analysis, &params));
        TRY(analyzer_options_read(t, params, &options));
    }
    return analyzer_create(t, &options, out);
}
