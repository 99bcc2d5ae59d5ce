#include "core/collection/parts.h"

#include "core/collection/file.h"
#include "core/payload/payload.h"

_Static_assert((int)ATTACHMENT_COUNT <= PARTS_PER_VECTOR, "each attachment has a part number");

static bool is_document(size_t part) {
    return part == PART_PAYLOAD_SCHEMA || part == PART_SETTINGS;
}

status parts_place_of(task *t, collection_parts *parts, const layout *l, size_t part,
                      shared ***out) {
    size_t field = part / PARTS_PER_VECTOR - 1;
    size_t slot = part % PARTS_PER_VECTOR;
    if (is_document(part)) {
        *out = part == PART_SETTINGS ? &parts->settings : &parts->payload_schema;
        return STATUS_OK;
    }
    if (field >= l->whole->count || slot >= ATTACHMENT_COUNT) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: part %zu is not expected", part);
    }
    *out = &parts->attachments[field][slot];
    return STATUS_OK;
}

static status load_document(task *t, span bytes, shared **out) {
    if (!payload_is_valid(bytes)) {
        return fail(t, STATUS_INVALID, "its settings or its payload schema are not a JSON object");
    }
    char *text = memory_copy_text(bytes);
    return text ? share(t, text, memory_free, out) : fail_memory(t);
}

status part_load(task *t, const attachment_types types, const layout *l, size_t part, span bytes,
                 shared **out) {
    *out = NULL;
    if (bytes.size == 0 || is_document(part)) {
        return bytes.size == 0 ? STATUS_OK : load_document(t, bytes, out);
    }
    const attachment_type *type = types[part % PARTS_PER_VECTOR];
    if (!type) {
        return fail(t, STATUS_INVALID, "this program cannot read attachments of kind %zu",
                    part % PARTS_PER_VECTOR);
    }
    const vector_spec *spec = &l->whole->specs[part / PARTS_PER_VECTOR - 1];
    void *object = NULL;
    TRY(vector_expect_plain(t, spec, "an index or a model"));
    TRY(type->load(t, spec, bytes, &object));
    return share(t, object, type->destroy, out);
}

void parts_free(collection_parts *parts, const layout *l) {
    for (size_t field = 0; parts->attachments && field < l->count; field++) {
        for (size_t slot = 0; slot < ATTACHMENT_COUNT; slot++) {
            shared_release(parts->attachments[field][slot]);
        }
    }
    memory_free(parts->attachments);
    shared_release(parts->payload_schema);
    shared_release(parts->settings);
    shared_release(parts->name);
    shared_release(parts->directory);
}

status schema_with_key(task *t, span declared, const char *key, span schema, span *out) {
    const json *keys = NULL;
    const json *first = NULL;
    json_writer w = {0};
    TRY(json_parse(t, declared, &keys));
    TRY(json_children(t, keys, &first));
    TRY(buffer_create(t, &w.out));
    json_begin_object(&w);
    JSON_EACH (member, first) {
        if (!span_equals(json_key(member), span_of(key))) {
            json_put_raw(json_name(&w, json_key(member).data), json_source(member));
        }
    }
    if (schema.size > 0) {
        json_put_raw(json_name(&w, key), schema);
    }
    json_end_object(&w);
    *out = buffer_span(w.out);
    return buffer_status(t, w.out);
}
