/* The one description of the settings, from which all three sources and --help are read. */
#pragma once

#include "config/settings.h"

typedef enum {
    SETTING_TEXT,    /* const char * */
    SETTING_SWITCH,  /* bool */
    SETTING_COUNT,   /* size_t */
    SETTING_BYTES,   /* size_t, with an optional unit */
    SETTING_SECONDS, /* double */
    SETTING_CHOICE   /* int */
} setting_kind;

typedef struct {
    const char *name;
    setting_kind kind;
    size_t offset;       /* in `settings` */
    const char *form;    /* what a value looks like; for a choice, its words parted by bars */
    const char *preset;  /* NULL for none, and for a limit, which knows its own */
    const char *purpose; /* one line */
} setting;

size_t setting_count(void);
setting setting_at(size_t index);

/* The message does not name the setting. */
status setting_parse(task *t, const setting *which, const char *text, settings *into);
