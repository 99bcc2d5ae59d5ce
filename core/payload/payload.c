#include "core/payload/payload.h"

#include "core/json/writer.h"
#include "core/payload/lexicon.h"
#include "core/payload/path.h"
#include "core/payload/scan.h"

/* Copies a name that is still in its quotes. */
static json_writer *put_name(json_writer *w, span name) {
    json_put_raw(w, name);
    buffer_append_text(w->out, ":");
    w->needs_comma = false;
    return w;
}

static status finish(task *t, const json_writer *w, span *out) {
    *out = buffer_span(w->out);
    return buffer_status(t, w->out);
}

typedef struct {
    json_writer writer;
    span fields;
    lexicon *names; /* of the fields */
    buffer *room;
} merge;

static void merge_into(merge *m, span object) {
    json_begin_object(&m->writer);
    scanner kept = scan_inside(scan_is_object(object) ? object : span_of("{}"));
    for (span name, value; scan_member(&kept, &name, &value);) {
        if (lexicon_find(m->names, scan_text(name, m->room)) == NO_CODE) {
            json_put_raw(put_name(&m->writer, name), value);
        }
    }
    scanner added = scan_inside(m->fields);
    for (span name, value; scan_member(&added, &name, &value);) {
        if (!scan_is_null(value)) {
            json_put_raw(put_name(&m->writer, name), value);
        }
    }
    json_end_object(&m->writer);
}

static void merge_at(merge *m, span value, span path);

static void merge_below_name(merge *m, span object, span wanted, span rest) {
    json_begin_object(&m->writer);
    scanner members = scan_inside(scan_is_object(object) ? object : span_of("{}"));
    for (span name, value; scan_member(&members, &name, &value);) {
        if (!scan_string_equals(name, wanted)) {
            json_put_raw(put_name(&m->writer, name), value);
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

static status list_field_names(task *t, merge *m) {
    scanner members = scan_inside(m->fields);
    for (span name, value; scan_member(&members, &name, &value);) {
        if (lexicon_add(m->names, scan_text(name, m->room)) == NO_CODE) {
            return fail_memory(t);
        }
    }
    return STATUS_OK;
}

status payload_set(task *t, span payload, span fields, const char *key, span *out) {
    if (key) {
        TRY(path_check(t, span_of(key)));
    }
    lexicon names = {0};
    buffer room = {0};
    merge m = {.fields = scan_document(fields), .names = &names, .room = &room};
    TRY(buffer_create(t, &m.writer.out));
    status result = list_field_names(t, &m);
    if (result == STATUS_OK) {
        merge_at(&m, scan_document(payload), span_of(key ? key : ""));
        result = room.failed ? fail_memory(t) : finish(t, &m.writer, out);
    }
    lexicon_free(&names);
    buffer_free(&room);
    return result;
}

typedef struct {
    task *task;
    json_writer writer;
    bool keeps_named; /* or else drops them */
} selection;

/* What is left of the paths that lead to some value. */
typedef struct {
    span *rests;
    size_t count;
    bool ends_here;
} path_set;

/* Follows the paths into a member, or into an element if `name` is empty. As in Qdrant, a path
 * that ends in an index names nothing: deleting by position could not be repeated safely. */
static void follow(const path_set *paths, span name, size_t index, path_set *out) {
    *out = (path_set){.rests = out->rests};
    for (size_t i = 0; i < paths->count; i++) {
        span rest = paths->rests[i];
        path_step step;
        if (!path_next(&rest, &step) || (step.kind == STEP_NAME) != (name.size > 0)) {
            continue;
        }
        if (step.kind == STEP_EACH ||
            (step.kind == STEP_INDEX && step.index == index && rest.size > 0) ||
            (step.kind == STEP_NAME && scan_string_equals(name, step.name))) {
            out->rests[out->count++] = rest;
            out->ends_here |= rest.size == 0;
        }
    }
}

static status select_within(selection *s, span container, const path_set *paths) {
    bool is_object = scan_is_object(container);
    if (!is_object && !scan_is_array(container)) {
        json_put_raw(&s->writer, container);
        return STATUS_OK;
    }
    task_mark mark = task_take_mark(s->task);
    path_set inner = {0};
    TRY(task_check(s->task));
    TRY(TASK_RESERVE(s->task, inner.rests, paths->count));
    (is_object ? json_begin_object : json_begin_array)(&s->writer);
    scanner children = scan_inside(container);
    span name = {0};
    span value;
    for (size_t index = 0;
         is_object ? scan_member(&children, &name, &value) : scan_element(&children, &value);
         index++) {
        follow(paths, name, index, &inner);
        bool is_whole = inner.ends_here || inner.count == 0;
        if (is_whole && inner.ends_here != s->keeps_named) {
            continue;
        }
        if (is_object) {
            put_name(&s->writer, name);
        }
        if (is_whole) {
            json_put_raw(&s->writer, value);
        } else {
            TRY(select_within(s, value, &inner));
        }
    }
    (is_object ? json_end_object : json_end_array)(&s->writer);
    task_rewind(s->task, mark);
    return STATUS_OK;
}

static status select_paths(selection *s, span payload, const char *const *texts, size_t count,
                           span *out) {
    path_set paths = {.count = count};
    TRY(TASK_RESERVE(s->task, paths.rests, count));
    for (size_t i = 0; i < count; i++) {
        paths.rests[i] = span_of(texts[i]);
        TRY(path_check(s->task, paths.rests[i]));
    }
    TRY(buffer_create(s->task, &s->writer.out));
    TRY(select_within(s, scan_document(payload), &paths));
    return finish(s->task, &s->writer, out);
}

status payload_without(task *t, span payload, const char *const *paths, size_t count, span *out) {
    return select_paths(&(selection){.task = t}, payload, paths, count, out);
}

status payload_only(task *t, span payload, const char *const *paths, size_t count, span *out) {
    return select_paths(&(selection){.task = t, .keeps_named = true}, payload, paths, count, out);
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
