#include "core/collection/parts.h"

#include "core/collection/file.h"

_Static_assert((int)ATTACHMENT_COUNT <= PARTS_PER_VECTOR, "each attachment has a part number");

status parts_place_of(task *t, collection_parts *parts, const layout *l, size_t part,
                      shared ***out) {
    size_t field = part / PARTS_PER_VECTOR - 1;
    size_t slot = part % PARTS_PER_VECTOR;
    if (part != PART_PAYLOAD_SCHEMA && (field >= l->count || slot >= ATTACHMENT_COUNT)) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: part %zu is not expected", part);
    }
    *out = part == PART_PAYLOAD_SCHEMA ? &parts->payload_schema : &parts->attachments[field][slot];
    return STATUS_OK;
}

static status load_schema(task *t, span bytes, shared **out) {
    const json *schema = NULL;
    TRY(json_parse(t, bytes, &schema));
    TRY(json_expect(t, schema, "the payload schema", JSON_OBJECT));
    char *text = memory_copy_text(bytes);
    return text ? share(t, text, memory_free, out) : fail_memory(t);
}

status part_load(task *t, const attachment_types types, const layout *l, size_t part, span bytes,
                 shared **out) {
    *out = NULL;
    if (bytes.size == 0 || part == PART_PAYLOAD_SCHEMA) {
        return bytes.size == 0 ? STATUS_OK : load_schema(t, bytes, out);
    }
    const attachment_type *type = types[part % PARTS_PER_VECTOR];
    if (!type) {
        return fail(t, STATUS_INVALID, "this program cannot read attachments of kind %zu",
                    part % PARTS_PER_VECTOR);
    }
    void *object = NULL;
    TRY(type->load(t, &l->specs[part / PARTS_PER_VECTOR - 1], bytes, &object));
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
