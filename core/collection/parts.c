/* What a collection keeps beside its points: its layout, attachments and payload schema. */
#include "core/collection/collection_state.h"

_Static_assert((int)ATTACHMENT_COUNT <= PARTS_PER_VECTOR, "each attachment has a part number");

static status load_layout(task *t, collection *c, span bytes) {
    TRY(layout_decode(t, bytes, &c->layout));
    c->parts.attachments = memory_allocate_zeroed(c->layout->count, sizeof *c->parts.attachments);
    return c->parts.attachments ? generation_create(t, c->layout, &c->generation) : fail_memory(t);
}

static status load_schema(task *t, span bytes, shared **out) {
    char *text = memory_copy_text(bytes);
    return text ? share(t, text, memory_free, out) : fail_memory(t);
}

static status load_attachment(task *t, const collection *c, size_t field, attachment_slot slot,
                              span bytes, shared **out) {
    const attachment_type *type = c->options->attachments[slot];
    if (!type) {
        return fail(t, STATUS_INVALID, "this program cannot read attachments of kind %d", slot);
    }
    void *object = NULL;
    TRY(type->load(t, &c->layout->specs[field], bytes, &object));
    return share(t, object, type->destroy, out);
}

status parts_load(task *t, void *context, size_t part, span bytes) {
    collection *c = context;
    if (part == PART_LAYOUT && !c->layout) {
        return load_layout(t, c, bytes);
    }
    if (part == PART_PAYLOAD_SCHEMA && !c->parts.payload_schema) {
        const json *schema = NULL;
        TRY(json_parse(t, bytes, &schema));
        TRY(json_expect(t, schema, "the payload schema", JSON_OBJECT));
        return load_schema(t, bytes, &c->parts.payload_schema);
    }
    size_t field = part / PARTS_PER_VECTOR - 1;
    size_t slot = part % PARTS_PER_VECTOR;
    if (!c->layout || field >= c->layout->count || slot >= ATTACHMENT_COUNT ||
        c->parts.attachments[field][slot]) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: part %zu is not expected", part);
    }
    return load_attachment(t, c, field, slot, bytes, &c->parts.attachments[field][slot]);
}

void parts_free(collection *c) {
    for (size_t field = 0; c->parts.attachments && field < c->layout->count; field++) {
        for (size_t slot = 0; slot < ATTACHMENT_COUNT; slot++) {
            shared_release(c->parts.attachments[field][slot]);
        }
    }
    memory_free(c->parts.attachments);
    shared_release(c->parts.payload_schema);
}

/* With the turn. Takes `loaded`, which is what `bytes` hold, and puts it in `place`. */
static status replace_part(task *t, collection *c, size_t part, span bytes, shared **place,
                           shared *loaded) {
    shared *before = *place;
    *place = loaded;
    snapshot *next = NULL;
    status result = turn_check(t, c);
    if (result == STATUS_OK) {
        result = snapshot_create(t, c->generation, &c->parts, &next);
    }
    if (result == STATUS_OK) {
        result = collection_file_put_part(t, c->db, part, bytes);
    }
    if (result != STATUS_OK) {
        *place = before;
        snapshot_release(next);
        shared_release(loaded);
        return result;
    }
    snapshot_release(turn_publish(c, next));
    shared_release(before);
    return STATUS_OK;
}

status collection_attach(task *t, collection *c, size_t field, attachment_slot slot, span bytes) {
    shared *loaded = NULL;
    if (bytes.size > 0) {
        TRY(load_attachment(t, c, field, slot, bytes, &loaded));
    }
    turn_take(c);
    status result = replace_part(t, c, attachment_part(field, slot), bytes,
                                 &c->parts.attachments[field][slot], loaded);
    turn_give_back(c);
    return result;
}

static status declare_key(task *t, collection *c, const char *key, span schema) {
    const json *declared = NULL;
    const json *first = NULL;
    json_writer w = {0};
    TRY(json_parse(t, snapshot_payload_schema(c->current), &declared));
    TRY(json_children(t, declared, &first));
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
    TRY(buffer_status(t, w.out));

    /* What is stored must load again. */
    shared *loaded = NULL;
    TRY(json_parse(t, buffer_span(w.out), &declared));
    TRY(load_schema(t, buffer_span(w.out), &loaded));
    return replace_part(t, c, PART_PAYLOAD_SCHEMA, buffer_span(w.out), &c->parts.payload_schema,
                        loaded);
}

status collection_declare_key(task *t, collection *c, const char *key, span schema) {
    turn_take(c);
    status result = declare_key(t, c, key, schema);
    turn_give_back(c);
    return result;
}
