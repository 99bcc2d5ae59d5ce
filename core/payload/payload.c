#include "core/payload/payload.h"

#include "core/base/limit.h"
#include "core/payload/lexicon.h"
#include "core/payload/path.h"
#include "core/payload/scan.h"

typedef struct {
    json_writer writer;
    json_writer added; /* the fields that are not null, without braces */
    lexicon names;     /* of all the fields */
    buffer room;
} merge;

static void merge_into(merge *m, span object) {
    json_begin_object(&m->writer);
    scanner kept = scan_inside(scan_is_object(object) ? object : span_of("{}"));
    for (span name, value; scan_member(&kept, &name, &value);) {
        if (lexicon_find(&m->names, scan_text(name, &m->room)) == NO_CODE) {
            json_put_raw(scan_copy_name(&m->writer, name), value);
        }
    }
    if (m->added.out->size > 0) {
        json_put_raw(&m->writer, buffer_span(m->added.out));
    }
    json_end_object(&m->writer);
}

static void merge_at(merge *m, span value, span path);

static void merge_below_name(merge *m, span object, span wanted, span rest) {
    json_begin_object(&m->writer);
    scanner members = scan_inside(scan_is_object(object) ? object : span_of("{}"));
    for (span name, value; scan_member(&members, &name, &value);) {
        if (!scan_string_equals(name, wanted)) {
            json_put_raw(scan_copy_name(&m->writer, name), value);
        }
    }
    json_name_span(&m->writer, wanted);
    merge_at(m, scan_find(object, wanted), rest);
    json_end_object(&m->writer);
}

/* Whatever stands in the path's way is replaced by the container that the path needs. */
static void merge_at(merge *m, span value, span path) {
    path_step step;
    if (!path_next(&path, &step)) {
        merge_into(m, value);
        return;
    }
    if (step.kind == STEP_NAME) {
        merge_below_name(m, value, step.name, path);
        return;
    }
    json_begin_array(&m->writer);
    scanner elements = scan_inside(scan_is_array(value) ? value : span_of("[]"));
    span element;
    for (size_t index = 0; scan_element(&elements, &element); index++) {
        if (step.kind == STEP_EACH || step.index == index) {
            merge_at(m, element, path);
        } else {
            json_put_raw(&m->writer, element);
        }
    }
    json_end_array(&m->writer);
}

static status read_fields(task *t, merge *m, span fields) {
    scanner members = scan_inside(fields);
    for (span name, value; scan_member(&members, &name, &value);) {
        if (lexicon_add(&m->names, scan_text(name, &m->room)) == NO_CODE) {
            return fail_memory(t);
        }
        if (!scan_is_null(value)) {
            json_put_raw(scan_copy_name(&m->added, name), value);
        }
    }
    return buffer_status(t, m->added.out);
}

/* Only what is added is measured, so a payload that is deeper already can still be edited. */
static status check_key(task *t, span key, span fields) {
    TRY(path_check(t, key));
    status within = limit_check(t, LIMIT_NESTING, path_step_count(key) + scan_depth(fields));
    return within == STATUS_OK ? within : fail_within(t, within, "the payload under its `key`");
}

status payload_set(task *t, span payload, span fields, const char *key, span *out) {
    fields = scan_document(fields);
    if (key) {
        TRY(check_key(t, span_of(key), fields));
    }
    buffer added = {0};
    merge m = {.added.out = &added};
    TRY(buffer_create(t, &m.writer.out));
    status result = read_fields(t, &m, fields);
    if (result == STATUS_OK) {
        merge_at(&m, scan_document(payload), span_of(key ? key : ""));
        result = buffer_status(t, m.room.failed ? &m.room : m.writer.out);
        *out = buffer_span(m.writer.out);
    }
    lexicon_free(&m.names);
    buffer_free(&m.room);
    buffer_free(&added);
    return result;
}

static void keep_first(void *context, span value) {
    span *first = context;
    *first = first->size > 0 ? *first : value;
}

status payload_value(task *t, span payload, const char *path, span *out) {
    TRY(path_check(t, span_of(path)));
    *out = (span){0};
    path_visit(scan_document(payload), span_of(path), keep_first, out);
    return STATUS_OK;
}
