/* Walking a document, and reading its single values. */
#include "core/json/node.h"
#include "core/json/number.h"
#include "core/json/text.h"

static const char *const type_names[] = {"null",     "a boolean", "a number",
                                         "a string", "an array",  "an object"};

json_type json_type_of(const json *node) {
    switch (node ? node->item.type : cJSON_NULL) {
    case cJSON_True:
    case cJSON_False: return JSON_BOOLEAN;
    case cJSON_Number: return JSON_NUMBER;
    case cJSON_String: return JSON_STRING;
    case cJSON_Array: return JSON_ARRAY;
    case cJSON_Object: return JSON_OBJECT;
    default: return JSON_NULL;
    }
}

const char *json_type_name(const json *node) {
    return node ? type_names[json_type_of(node)] : "nothing";
}

span json_source(const json *node) {
    return node ? node->source : span_of("");
}

span json_key(const json *member) {
    return member && member->item.string ? (span){member->item.string, member->key_size}
                                         : span_of("");
}

span json_text(const json *node) {
    return node && cJSON_IsString(&node->item) ? (span){node->item.valuestring, node->size}
                                               : span_of("");
}

bool json_holds_non_finite(const json *node) {
    return node && node->holds_non_finite;
}

const json *json_member(const json *object, span key) {
    const json *found = NULL;
    if (object && cJSON_IsObject(&object->item)) {
        JSON_EACH (member, (const json *)object->item.child) {
            found = span_equals(json_key(member), key) ? member : found;
        }
    }
    return found;
}

const json *json_get(const json *object, const char *key) {
    const json *member = json_member(object, span_of(key));
    return json_type_of(member) == JSON_NULL ? NULL : member;
}

size_t json_count(const json *container) {
    return container && !cJSON_IsString(&container->item) ? container->size : 0;
}

const json *json_next(const json *node) {
    return node ? (const json *)node->item.next : NULL;
}

status json_refuse(task *t, const json *node, const char *what, const char *expected) {
    if (!node) {
        return fail(t, STATUS_INVALID, "%s is required: expected %s", what, expected);
    }
    return fail(t, STATUS_INVALID, "%s: expected %s, got %s", what, expected,
                excerpt_of(node->source).text);
}

status json_expect(task *t, const json *node, const char *what, json_type type) {
    bool matches = node && json_type_of(node) == type;
    return matches ? STATUS_OK : json_refuse(t, node, what, type_names[type]);
}

status json_as_bool(task *t, const json *node, const char *what, bool *out) {
    TRY(json_expect(t, node, what, JSON_BOOLEAN));
    *out = cJSON_IsTrue(&node->item);
    return STATUS_OK;
}

status json_as_u64(task *t, const json *node, const char *what, uint64_t *out) {
    uint64_t value = 0;
    if (!number_read_u64(json_source(node), &value)) {
        return json_refuse(t, node, what, "a whole number from 0 to 18446744073709551615");
    }
    *out = value;
    return STATUS_OK;
}

status json_as_double(task *t, const json *node, const char *what, double *out) {
    span text = json_source(node);
    if (!number_read(text.data, text.data + text.size, '.', NUMBERS_DOUBLE, out)) {
        return json_refuse(t, node, what, number_kind_wording(NUMBERS_DOUBLE));
    }
    return STATUS_OK;
}

status json_as_string(task *t, const json *node, const char *what, const char **out) {
    TRY(json_expect(t, node, what, JSON_STRING));
    if (strlen(node->item.valuestring) != node->size) {
        return json_refuse(t, node, what, "a string without a NUL character");
    }
    *out = node->item.valuestring;
    return STATUS_OK;
}

status json_option_bool(task *t, const json *object, const char *key, bool *out) {
    const json *member = json_get(object, key);
    return member ? json_as_bool(t, member, key, out) : STATUS_OK;
}

status json_option_size(task *t, const json *object, const char *key, size_t *out) {
    const json *member = json_get(object, key);
    if (member) {
        uint64_t value = 0;
        TRY(json_as_u64(t, member, key, &value));
        *out = value;
    }
    return STATUS_OK;
}

status json_option_double(task *t, const json *object, const char *key, double *out) {
    const json *member = json_get(object, key);
    return member ? json_as_double(t, member, key, out) : STATUS_OK;
}

status json_option_string(task *t, const json *object, const char *key, const char **out) {
    const json *member = json_get(object, key);
    return member ? json_as_string(t, member, key, out) : STATUS_OK;
}

/* The position of a word among words parted by spaces, or -1. */
static int find_word(const char *words, span wanted) {
    for (int position = 0; *words; position++) {
        span word = span_between(words, strchrnul(words, ' '));
        if (span_equals(word, wanted)) {
            return position;
        }
        words += word.size + (words[word.size] == ' ');
    }
    return -1;
}

status json_option_choice(task *t, const json *object, const char *key, const char *choices,
                          int *out) {
    const json *member = json_get(object, key);
    if (!member) {
        return STATUS_OK;
    }
    int position = find_word(choices, json_text(member));
    if (position < 0) {
        return fail(t, STATUS_INVALID, "%s: expected one of (%s), got %s", key, choices,
                    excerpt_of(member->source).text);
    }
    *out = position;
    return STATUS_OK;
}

status json_only_keys(task *t, const json *object, const char *what, const char *known) {
    TRY(json_expect(t, object, what, JSON_OBJECT));
    JSON_EACH (member, (const json *)object->item.child) {
        if (json_type_of(member) != JSON_NULL && find_word(known, json_key(member)) < 0) {
            return fail(t, STATUS_INVALID, "%s: unknown field `%s`; known fields: %s", what,
                        excerpt_of(json_key(member)).text, *known ? known : "none");
        }
    }
    return STATUS_OK;
}
