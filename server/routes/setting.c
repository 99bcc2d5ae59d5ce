#include "server/routes/setting.h"

#include <stdio.h>

#include "core/json/text.h"
#include "core/payload/payload.h"
#include "core/payload/scan.h"
#include "server/routes/point_input.h"

/* Merging them takes the square of their number. */
enum { MOST_NAMED_GROUPS = 1024 };

static status check_number(task *t, const setting *s, const json *node) {
    double value = 0;
    uint64_t count = 0;
    TRY(s->type == SETTING_COUNT ? json_as_u64(t, node, s->name, &count) : STATUS_OK);
    TRY(json_as_double(t, node, s->name, &value));
    if (value >= s->least && (s->most == 0 || value <= s->most)) {
        return STATUS_OK;
    }
    char expected[64];
    snprintf(expected, sizeof expected, s->most == 0 ? "%g or more" : "%g to %g", s->least,
             s->most);
    return json_refuse(t, node, s->name, expected);
}

static status merge_group(task *t, json_writer *w, const setting *table, span stored,
                          const json *given) {
    json_begin_object(w);
    TRY(settings_merge(t, w, table, stored, given));
    json_end_object(w);
    return STATUS_OK;
}

static status merge_named_groups(task *t, json_writer *w, const setting *table, span stored,
                                 const json *given) {
    const json *first = NULL;
    bool is_unnamed = false;
    TRY(json_children(t, given, &first));
    JSON_EACH (member, first) {
        is_unnamed |= json_type_of(member) != JSON_OBJECT;
    }
    if (json_count(given) > MOST_NAMED_GROUPS || (is_unnamed && !json_get(given, "size"))) {
        return fail(t, STATUS_INVALID, "expected an object for each of at most %d vectors",
                    MOST_NAMED_GROUPS);
    }
    buffer *room = NULL;
    TRY(buffer_create(t, &room));
    json_begin_object(w);
    scanner kept = scan_inside(scan_document(stored));
    for (span name, group; scan_member(&kept, &name, &group);) {
        if (!json_member(given, scan_text(name, room))) {
            json_put_raw(scan_copy_name(w, name), group);
        }
    }
    TRY(is_unnamed ? merge_group(t, json_name(w, ""), table, (span){0}, given) : STATUS_OK);
    JSON_EACH (member, is_unnamed ? NULL : first) {
        span name = json_key(member);
        TRY(task_check(t));
        status merged =
            merge_group(t, json_name_span(w, name), table, scan_find(stored, name), member);
        if (merged != STATUS_OK) {
            return fail_within(t, merged, "`%s`", excerpt_of(name).text);
        }
    }
    json_end_object(w);
    return buffer_status(t, room);
}

static status merge_one_of(task *t, json_writer *w, const setting *s, const json *given) {
    size_t chosen = 0;
    for (const setting *member = s->members; member->name; member++) {
        chosen += json_get(given, member->name) != NULL;
    }
    if (chosen != 1) {
        return fail(t, STATUS_INVALID, "expected one of (%s)", s->choices);
    }
    return merge_group(t, w, s->members, (span){0}, given);
}

static status merge_object(task *t, json_writer *w, const setting *s, span stored,
                           const json *given) {
    span fields;
    switch (s->type) {
    case SETTING_GROUP: return merge_group(t, w, s->members, stored, given);
    case SETTING_NAMED_GROUPS: return merge_named_groups(t, w, s->members, stored, given);
    case SETTING_ONE_OF: return merge_one_of(t, w, s, given);
    default:
        TRY(read_payload(t, given, &fields));
        TRY(payload_set(t, stored, fields, NULL, &fields));
        json_put_raw(w, fields);
        return STATUS_OK;
    }
}

static status merge_value(task *t, json_writer *w, const setting *s, span stored,
                          const json *parent, const json *given) {
    int choice = 0;
    switch (s->type) {
    case SETTING_FLAG: TRY(json_expect(t, given, s->name, JSON_BOOLEAN)); break;
    case SETTING_COUNT:
    case SETTING_NUMBER: TRY(check_number(t, s, given)); break;
    case SETTING_CHOICE:
        TRY(json_expect(t, given, s->name, JSON_STRING));
        TRY(json_option_choice(t, parent, s->name, s->choices, &choice));
        break;
    default:
        TRY(json_expect(t, given, s->name, JSON_OBJECT));
        status merged = merge_object(t, w, s, stored, given);
        return merged == STATUS_OK ? merged : fail_within(t, merged, "%s", s->name);
    }
    json_put_raw(w, json_source(given));
    return STATUS_OK;
}

static bool is_reset(const setting *s, const json *given) {
    return s->reset && given && json_type_of(given) == JSON_STRING &&
           span_equals(json_text(given), span_of(s->reset));
}

status settings_merge(task *t, json_writer *w, const setting *table, span stored,
                      const json *given) {
    for (const setting *s = table; s->name; s++) {
        const json *value = json_get(given, s->name);
        value = value || !s->alias ? value : json_get(given, s->alias);
        span before = scan_find(stored, span_of(s->name));
        if (is_reset(s, value)) {
            continue;
        }
        if (value || s->is_required) {
            TRY(merge_value(t, json_name(w, s->name), s, before, given, value));
        } else if (before.size > 0) {
            json_put_raw(json_name(w, s->name), before);
        }
    }
    return STATUS_OK;
}

void settings_show(json_writer *w, const setting *table, span stored) {
    for (const setting *s = table; s->name; s++) {
        span value = scan_find(stored, span_of(s->name));
        if (s->type == SETTING_GROUP && s->preset) {
            json_begin_object(json_name(w, s->name));
            settings_show(w, s->members, value);
            json_end_object(w);
        } else if (value.size > 0 || s->preset) {
            json_put_raw(json_name(w, s->name), value.size > 0 ? value : span_of(s->preset));
        }
    }
}
