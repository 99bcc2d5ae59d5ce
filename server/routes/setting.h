/* Nested settings that are described by tables, and stored as JSON text. */
#pragma once

#include "core/json/json.h"
#include "core/json/writer.h"

typedef enum {
    SETTING_FLAG,
    SETTING_COUNT,
    SETTING_NUMBER,
    SETTING_CHOICE,
    SETTING_GROUP,        /* an object, whose members are changed one by one */
    SETTING_NAMED_GROUPS, /* an object of such objects; one by itself has the empty name */
    SETTING_ONE_OF,       /* an object with one of the members, which is replaced whole */
    SETTING_FIELDS        /* any members, changed one by one; a null removes its member */
} setting_type;

/* A table ends with a zeroed entry. */
typedef struct setting {
    const char *name;
    setting_type type;
    const char *preset; /* JSON text to show when it is not set; NULL shows nothing */
    double least, most; /* a `most` of zero is no bound */
    const char *choices;
    const struct setting *members;
    const char *reset; /* a string that stands for "not set" */
    const char *alias; /* another name that it may be given under */
    bool is_required;
} setting;

/* Writes the stored members with the given ones in their place, into an object that is open.
 * Members that the table lacks are left out. */
status settings_merge(task *t, json_writer *w, const setting *table, span stored,
                      const json *given);
/* The same with presets for what is not stored. */
void settings_show(json_writer *w, const setting *table, span stored);
