#include "server/routes/point_input.h"

#include "server/routes/fields.h"
#include "server/routes/vector_input.h"

status read_payload(task *t, const json *node, span *out) {
    *out = (span){0};
    if (!node || json_type_of(node) == JSON_NULL) {
        return STATUS_OK;
    }
    TRY(json_expect(t, node, "payload", JSON_OBJECT));
    if (json_holds_non_finite(node)) {
        return fail(t, STATUS_INVALID, "payload: JSON has no NaN or Infinity; send null instead");
    }
    if (json_count(node) > 0) {
        *out = json_source(node);
    }
    return STATUS_OK;
}

/* Where the values under one name go, and how they are read. */
typedef struct {
    const vector_field *field;
    status (*read)(task *t, const json *node, const vector_field *field, const void **cells);
} destination;

/* `features` stands for the unnamed vector, unless a vector has that very name. */
static status find_destination(task *t, const snapshot *s, const json *member, destination *out) {
    const char *name = json_key(member).data;
    out->read = read_vector;
    if (strlen(name) != json_key(member).size) {
        return fail(t, STATUS_INVALID, "a vector's name cannot contain a NUL");
    }
    status found = snapshot_field(t, s, name, &out->field);
    if (found != STATUS_OK && strcmp(name, "features") == 0) {
        out->read = read_features;
        return snapshot_field(t, s, "", &out->field);
    }
    if (found != STATUS_OK && (strcmp(name, "indices") == 0 || strcmp(name, "values") == 0)) {
        return fail(t, STATUS_INVALID, "vector: a sparse vector goes under its name");
    }
    return found;
}

/* Points and, for each in turn, one place for each of the collection's vectors. */
typedef struct {
    const snapshot *snapshot;
    point_input *points;
    const void **cells;
    size_t count, width;
} point_table;

static status start_table(task *t, const snapshot *s, size_t count, point_table *table, edit *out) {
    *table = (point_table){.snapshot = s, .count = count, .width = snapshot_field_count(s)};
    TRY(TASK_NEW(t, table->points, count));
    TRY(TASK_NEW(t, table->cells, multiply_sizes(count, table->width)));
    for (size_t i = 0; i < count; i++) {
        table->points[i].vectors = table->cells + i * table->width;
    }
    out->points = table->points;
    out->point_count = count;
    return STATUS_OK;
}

static status blame_point(task *t, status failure, const point_table *table, size_t index) {
    char id[POINT_ID_TEXT_BYTES];
    return fail_within(t, failure, "point %s (points[%zu])",
                       point_id_format(table->points[index].id, id), index);
}

/* Which tells a document or an image from an object of named vectors. */
static bool names_model(const json *node) {
    const json *model = json_get(node, "model");
    return model && json_type_of(model) == JSON_STRING;
}

static status read_point_vectors(task *t, const json *node, const snapshot *s, const void **cells) {
    destination to;
    if (!node || json_type_of(node) != JSON_OBJECT || names_model(node)) {
        TRY(names_model(node) ? STATUS_OK : json_expect(t, node, "vector", JSON_ARRAY));
        TRY(snapshot_field(t, s, "", &to.field));
        return read_vector(t, node, to.field, &cells[to.field->index]);
    }
    const json *first = NULL;
    TRY(json_children(t, node, &first));
    JSON_EACH (member, first) {
        TRY(find_destination(t, s, member, &to));
        TRY(to.read(t, member, to.field, &cells[to.field->index]));
    }
    return STATUS_OK;
}

static status read_point(task *t, const json *node, const char *known, point_table *table,
                         size_t index) {
    TRY(check_fields(t, node, "a point", known));
    TRY(read_payload(t, json_get(node, "payload"), &table->points[index].payload));
    const json *vector = json_get(node, "vector");
    return read_point_vectors(t, vector, table->snapshot, table->cells + index * table->width);
}

status read_point_list(task *t, const json *list, const char *known, const snapshot *s, edit *out) {
    const json *item = NULL;
    size_t count = 0;
    point_table table;
    TRY(read_list(t, list, "points", &item, &count));
    TRY(start_table(t, s, count, &table, out));
    for (size_t i = 0; i < count; i++, item = json_next(item)) {
        status read = json_expect(t, item, "a point", JSON_OBJECT);
        if (read == STATUS_OK) {
            read = point_id_from_json(t, json_get(item, "id"), &table.points[i].id);
        }
        if (read != STATUS_OK) {
            return fail_within(t, read, "points[%zu]", i);
        }
        read = read_point(t, item, known, &table, i);
        if (read != STATUS_OK) {
            return blame_point(t, read, &table, i);
        }
    }
    return STATUS_OK;
}

static status open_column(task *t, const json *node, const char *what, size_t expected,
                          const json **first) {
    size_t count = 0;
    TRY(read_list(t, node, what, first, &count));
    if (count != expected) {
        return fail(t, STATUS_INVALID, "%s: expected %zu, one for each id, got %zu", what, expected,
                    count);
    }
    return STATUS_OK;
}

static status read_vector_column(task *t, const json *node, destination to, point_table *table) {
    const json *item = NULL;
    TRY(open_column(t, node, "batch.vectors", table->count, &item));
    for (size_t i = 0; i < table->count; i++, item = json_next(item)) {
        status read = to.read(t, item, to.field, &table->cells[i * table->width + to.field->index]);
        if (read != STATUS_OK) {
            return blame_point(t, read, table, i);
        }
    }
    return STATUS_OK;
}

static status read_vector_columns(task *t, const json *node, point_table *table) {
    destination to = {.read = read_vector};
    if (!node || json_type_of(node) != JSON_OBJECT) {
        TRY(snapshot_field(t, table->snapshot, "", &to.field));
        return read_vector_column(t, node, to, table);
    }
    const json *first = NULL;
    TRY(json_children(t, node, &first));
    JSON_EACH (member, first) {
        TRY(find_destination(t, table->snapshot, member, &to));
        TRY(read_vector_column(t, member, to, table));
    }
    return STATUS_OK;
}

static status read_payload_column(task *t, const json *node, point_table *table) {
    const json *item = NULL;
    TRY(open_column(t, node, "batch.payloads", table->count, &item));
    for (size_t i = 0; i < table->count; i++, item = json_next(item)) {
        status read = read_payload(t, item, &table->points[i].payload);
        if (read != STATUS_OK) {
            return blame_point(t, read, table, i);
        }
    }
    return STATUS_OK;
}

status read_point_columns(task *t, const json *batch, const snapshot *s, edit *out) {
    const point_id *ids = NULL;
    size_t count = 0;
    point_table table;
    TRY(check_fields(t, batch, "batch", "ids vectors payloads"));
    TRY(read_ids(t, json_get(batch, "ids"), "batch.ids", &ids, &count));
    TRY(start_table(t, s, count, &table, out));
    for (size_t i = 0; i < count; i++) {
        table.points[i].id = ids[i];
    }
    TRY(read_vector_columns(t, json_get(batch, "vectors"), &table));
    const json *payloads = json_get(batch, "payloads");
    return payloads ? read_payload_column(t, payloads, &table) : STATUS_OK;
}
