#include "core/forest/schema.h"

#include <ctype.h>
#include <math.h>

#include "core/base/memory.h"
#include "core/base/utf8.h"
#include "core/json/number.h"
#include "core/json/text.h"

/* The dictionary has these groups for the names, and again for each list. */
typedef enum { KEY_TEXT, KEY_TRIMMED, KEY_LOWER_CASE, KEY_NUMBER, KEY_TYPES } key_type;

static size_t group_of(size_t list, key_type type) {
    return (list + 1) * KEY_TYPES + type;
}

static span trim(span text, char blank) {
    while (text.size > 0 && text.data[0] == blank) {
        text = span_after(text, 1);
    }
    while (text.size > 0 && text.data[text.size - 1] == blank) {
        text.size--;
    }
    return text;
}

/* Its two zeros are one key. */
static span number_key(double *value) {
    *value = *value == 0 ? 0 : *value;
    return (span){(const char *)value, sizeof *value};
}

static const feature_entry *feature_at(const feature_schema *s, size_t feature) {
    return (const feature_entry *)s->features.data + feature;
}

static category_list *list_at(const feature_schema *s, size_t list) {
    return (category_list *)s->lists.data + list;
}

enum { LONGEST_RESPELT_NAME = 256 };

/* The key under which a name is kept. It may lie in `room`. */
static span respell(const feature_schema *s, key_type type, span name,
                    char room[static LONGEST_RESPELT_NAME]) {
    if (name.size > LONGEST_RESPELT_NAME || (type != KEY_LOWER_CASE && !s->has_underscored_names)) {
        return name;
    }
    for (size_t i = 0; i < name.size; i++) {
        char c = name.data[i] == ' ' && s->has_underscored_names ? '_' : name.data[i];
        room[i] = type == KEY_LOWER_CASE ? (char)tolower((unsigned char)c) : c;
    }
    return (span){room, name.size};
}

void schema_add_feature(feature_schema *s, span name, feature_entry lists) {
    uint32_t feature = (uint32_t)schema_name_count(s);
    lists.name_start = s->text.size;
    lists.name_size = name.size;
    buffer_append(&s->text, name.data, name.size);
    buffer_append(&s->features, &lists, sizeof lists);
    dictionary_add(&s->codes, KEY_TEXT, name, feature);
    char room[LONGEST_RESPELT_NAME];
    dictionary_add(&s->codes, KEY_LOWER_CASE, respell(s, KEY_LOWER_CASE, name, room), feature);
    span trimmed = trim(name, s->has_underscored_names ? '_' : ' ');
    if (trimmed.size < name.size) {
        dictionary_add(&s->codes, KEY_TRIMMED, trimmed, feature);
    }
}

void schema_add_list(feature_schema *s) {
    buffer_append(&s->lists, &(category_list){0}, sizeof(category_list));
}

size_t schema_list_count(const feature_schema *s) {
    return s->lists.size / sizeof(category_list);
}

static size_t newest_list(const feature_schema *s) {
    return schema_list_count(s) - 1;
}

void schema_add_number(feature_schema *s, double value) {
    if (!s->lists.failed) {
        category_list *list = list_at(s, newest_list(s));
        list->has_numbers = true;
        dictionary_add(&s->codes, group_of(newest_list(s), KEY_NUMBER), number_key(&value),
                       list->count++);
    }
}

void schema_add_text(feature_schema *s, span text) {
    if (!s->lists.failed) {
        category_list *list = list_at(s, newest_list(s));
        span trimmed = trim(text, ' ');
        const char *end = trimmed.data + trimmed.size;
        list->has_digit_texts |=
            number_read(trimmed.data, end, '.', NUMBERS_DOUBLE, &(double){0}) == end;
        dictionary_add(&s->codes, group_of(newest_list(s), KEY_TEXT), text, list->count);
        dictionary_add(&s->codes, group_of(newest_list(s), KEY_TRIMMED), trimmed, list->count++);
    }
}

void schema_add_cut_text(feature_schema *s, span start, size_t characters) {
    if (!s->lists.failed) {
        category_list *list = list_at(s, newest_list(s));
        list->is_cut = true;
        list->cut_code = list->count;
        list->cut_start = s->text.size;
        list->cut_size = start.size;
        list->cut_characters = characters;
        buffer_append(&s->text, start.data, start.size);
    }
}

status schema_seal(task *t, feature_schema *s) {
    buffer_append(&s->text, "", 1);
    TRY(buffer_status(t, &s->text));
    TRY(buffer_status(t, &s->features));
    TRY(buffer_status(t, &s->lists));
    TRY(dictionary_seal(t, &s->codes));
    for (size_t feature = 0; feature < schema_name_count(s); feature++) {
        if (dictionary_find(&s->codes, KEY_TEXT, schema_name(s, feature)) != feature) {
            return fail(t, STATUS_INVALID, "two features are named `%s`",
                        excerpt_of(schema_name(s, feature)).text);
        }
    }
    return STATUS_OK;
}

void schema_free(feature_schema *s) {
    memory_free(s->fault);
    buffer_free(&s->features);
    buffer_free(&s->lists);
    buffer_free(&s->text);
    dictionary_free(&s->codes);
    *s = (feature_schema){0};
}

size_t schema_bytes(const feature_schema *s) {
    return s->features.capacity + s->lists.capacity + s->text.capacity + s->codes.keys.capacity +
           s->codes.entries.capacity;
}

size_t schema_name_count(const feature_schema *s) {
    return s->features.size / sizeof(feature_entry);
}

span schema_name(const feature_schema *s, size_t feature) {
    const feature_entry *entry = feature_at(s, feature);
    return (span){s->text.data + entry->name_start, entry->name_size};
}

static uint32_t find_name(const feature_schema *s, key_type type, span name) {
    char room[LONGEST_RESPELT_NAME];
    uint32_t feature = dictionary_find(&s->codes, type, respell(s, type, name, room));
    return feature == CODE_IN_DOUBT ? CODE_NONE : feature;
}

uint32_t schema_find(const feature_schema *s, span name) {
    return find_name(s, KEY_TEXT, name);
}

uint32_t schema_find_trimmed(const feature_schema *s, span name) {
    return name.size > 0 ? find_name(s, KEY_TRIMMED, name) : CODE_NONE;
}

uint32_t schema_find_any_case(const feature_schema *s, span name) {
    return name.size > 0 ? find_name(s, KEY_LOWER_CASE, name) : CODE_NONE;
}

status schema_check_given(task *t, const feature_schema *s, const bool *is_given) {
    enum { MOST_NAMED = 8 };
    size_t lacking = 0;
    for (size_t feature = 0; feature < schema_name_count(s); feature++) {
        if (!is_given[feature] && lacking++ < MOST_NAMED) {
            task_describe(t, "%s%s`%s`", lacking > 1 ? t->message : "", lacking > 1 ? ", " : "",
                          excerpt_of(schema_name(s, feature)).text);
        }
    }
    if (lacking > MOST_NAMED) {
        task_describe(t, "%s and %zu more", t->message, lacking - MOST_NAMED);
    }
    return lacking == 0 ? STATUS_OK
                        : fail(t, STATUS_INVALID, "the model's %s %s %s missing",
                               lacking == 1 ? "feature" : "features", t->message,
                               lacking == 1 ? "is" : "are");
}

bool schema_has_categories(const feature_schema *s, size_t feature) {
    return feature_at(s, feature)->first_list < feature_at(s, feature)->end_list;
}

static bool completes_cut_text(const feature_schema *s, const category_list *list, span text) {
    if (list->cut_size == 0 || text.size <= list->cut_size ||
        memcmp(text.data, s->text.data + list->cut_start, list->cut_size) != 0) {
        return false;
    }
    size_t characters = 0;
    for (; text.size > 0; characters++) {
        utf8_take(&text);
    }
    return characters == list->cut_characters;
}

static uint32_t find_text(const feature_schema *s, size_t list, feature_value value) {
    span trimmed = trim(value.text, ' ');
    uint32_t code = value.is_cell && trimmed.size == value.text.size
                        ? dictionary_find(&s->codes, group_of(list, KEY_TRIMMED), trimmed)
                        : dictionary_find(&s->codes, group_of(list, KEY_TEXT), value.text);
    return code == CODE_NONE && completes_cut_text(s, list_at(s, list), value.text)
               ? list_at(s, list)->cut_code
               : code;
}

static status refuse_value(task *t, feature_value value, const char *reason) {
    return fail(t, STATUS_INVALID, "got `%s`, %s", excerpt_of(value.text).text, reason);
}

static status encode_unseen(task *t, const feature_schema *s, const category_list *list,
                            feature_value value, double *out) {
    *out = NAN;
    if (s->takes_unseen) {
        return STATUS_OK;
    }
    return refuse_value(t, value,
                        list->is_cut ? "which is no category in the model's file; XGBoost loses "
                                       "the last names if some are not ASCII, so send their codes"
                        : list->has_numbers
                            ? "which is none of the model's categories; if the numbers are their "
                              "codes, say categories=codes"
                            : "which is none of the model's categories");
}

/* A number or a boolean, under one list. */
static status encode_number(task *t, const feature_schema *s, size_t at, feature_value value,
                            double *out) {
    const category_list *list = list_at(s, at);
    *out = value.number;
    if (list->has_numbers) {
        uint32_t code = dictionary_find(&s->codes, group_of(at, KEY_NUMBER), number_key(out));
        *out = code;
        return code == CODE_NONE       ? encode_unseen(t, s, list, value, out)
               : code == CODE_IN_DOUBT ? refuse_value(t, value, "which could be two categories")
                                       : STATUS_OK;
    }
    if (value.type == VALUE_BOOLEAN) {
        return refuse_value(t, value, "but the model's categories are other texts");
    }
    if (!value.is_cell || !list->has_digit_texts) {
        return STATUS_OK;
    }
    /* Other cells of this column are being taken for the categories that they spell. */
    return value.number >= 0 && value.number < list->count && value.number == floor(value.number)
               ? refuse_value(t, value,
                              "which could be a new category or a code: say categories=codes if "
                              "the column holds codes")
               : encode_unseen(t, s, list, value, out);
}

static status encode_under_all_lists(task *t, const feature_schema *s, const feature_entry *entry,
                                     feature_value value, double *out) {
    for (size_t list = entry->first_list; list < entry->end_list; list++) {
        double code = NAN;
        TRY(encode_number(t, s, list, value, &code));
        bool agrees = code == *out || (isnan(code) && isnan(*out));
        if (!agrees && (list > entry->first_list || entry->may_lack_list)) {
            return refuse_value(t, value,
                                "but the model's file does not say which of its lists of "
                                "categories is this feature's: send codes, with categories=codes");
        }
        *out = code;
    }
    return STATUS_OK;
}

status schema_encode(task *t, const feature_schema *s, size_t feature, feature_value value,
                     double *out) {
    const feature_entry *entry = feature_at(s, feature);
    *out = value.number;
    if (t->categories_are_codes && value.type == VALUE_NUMBER) {
        return STATUS_OK;
    }
    bool may_be_text = value.is_cell ? value.text.size > 0 : value.type == VALUE_TEXT;
    const category_list *of_texts = NULL;
    uint32_t code = CODE_NONE;
    for (size_t list = entry->first_list; may_be_text && list < entry->end_list; list++) {
        uint32_t found = find_text(s, list, value);
        code = found == CODE_NONE                   ? code
               : code == CODE_NONE || code == found ? found
                                                    : CODE_IN_DOUBT;
        of_texts = list_at(s, list)->has_numbers ? of_texts : list_at(s, list);
    }
    if (code == CODE_IN_DOUBT) {
        return refuse_value(t, value,
                            "which could be two of the model's categories: send its code, or if "
                            "they differ in blanks, send JSON");
    }
    if (code != CODE_NONE) {
        *out = code;
        return STATUS_OK;
    }
    if (value.type != VALUE_TEXT) {
        return value.type == VALUE_GAP ? STATUS_OK
                                       : encode_under_all_lists(t, s, entry, value, out);
    }
    if (of_texts) {
        return encode_unseen(t, s, of_texts, value, out);
    }
    return fail(t, STATUS_INVALID, "expected a number, got `%s`%s", excerpt_of(value.text).text,
                entry->first_list < entry->end_list
                    ? ""
                    : "; the model's file lists no categories for this feature");
}
