/* What a model's features are called, and which values its category codes stand for. */
#pragma once

#include "core/forest/dictionary.h"

/* The values of one column of categories, in the order of their codes. */
typedef struct {
    uint32_t count;
    bool has_numbers;     /* booleans among them */
    bool has_digit_texts; /* texts that read as numbers */
    /* The texts from `cut_code` on were lost, but for the start of the first, and its length. */
    bool is_cut;
    uint32_t cut_code;
    size_t cut_start, cut_size, cut_characters;
} category_list;

/* A file may leave it open which list is a feature's. A value is then good if all agree on it. */
typedef struct {
    size_t name_start, name_size;
    size_t first_list, end_list;
    bool may_lack_list;
} feature_entry;

typedef struct {
    bool has_underscored_names; /* an underscore in a name may have been a space */
    bool takes_unseen;          /* a value outside a list is missing, and not refused */
    char *fault;     /* why names cannot be used, if the file has some that could not be read */
    buffer features; /* feature_entry; none if they have no names */
    buffer lists;    /* category_list */
    buffer text;
    dictionary codes;
} feature_schema;

/* For a model's reader. Values go to the newest list. A lack of memory shows in schema_seal(). */
void schema_add_feature(feature_schema *s, span name, feature_entry lists);
void schema_add_list(feature_schema *s);
size_t schema_list_count(const feature_schema *s);
void schema_add_number(feature_schema *s, double value);
void schema_add_text(feature_schema *s, span text);
void schema_add_cut_text(feature_schema *s, span start, size_t characters);
status schema_seal(task *t, feature_schema *s);
void schema_free(feature_schema *s);
size_t schema_bytes(const feature_schema *s);

/* Zero if the features have no names. */
size_t schema_name_count(const feature_schema *s);
span schema_name(const feature_schema *s, size_t feature);
/* The feature of that name, or CODE_NONE. */
uint32_t schema_find(const feature_schema *s, span name);
/* The same for the header of a table, whose cells have lost the blanks around them. */
uint32_t schema_find_trimmed(const feature_schema *s, span name);
/* The same with ASCII letters in any case. */
uint32_t schema_find_any_case(const feature_schema *s, span name);
/* Refuses, naming the features for which `is_given` is false, unless there are none. */
status schema_check_given(task *t, const feature_schema *s, const bool *is_given);

typedef enum { VALUE_TEXT, VALUE_NUMBER, VALUE_BOOLEAN, VALUE_GAP } value_type;

/* A table's cell has no type: it is a category's text if it can be, and else what it looks like. */
typedef struct {
    value_type type;
    span text;
    double number; /* NaN for a text or a gap */
    bool is_cell;
} feature_value;

/* Whether schema_encode() could make anything of a number but that number. */
bool schema_has_categories(const feature_schema *s, size_t feature);
/* What the trees compare: a number, a category's code, or NaN. Obeys t->categories_are_codes. */
status schema_encode(task *t, const feature_schema *s, size_t feature, feature_value value,
                     double *out);
