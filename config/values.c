/* Turns a setting's text into its value. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "config/table.h"

static bool parse_choice(const char *choices, const char *text, int *out) {
    for (int position = 0; *choices; position++) {
        size_t size = strcspn(choices, "|");
        if (size == strlen(text) && strncasecmp(choices, text, size) == 0) {
            *out = position;
            return true;
        }
        choices += size + (choices[size] == '|');
    }
    return false;
}

static bool parse_switch(const char *text, bool *out) {
    int position = 0;
    bool known = parse_choice("false|true|no|yes|off|on|0|1", text, &position);
    *out = position % 2;
    return known;
}

/* What follows the number, or NULL if there is no number. */
static const char *parse_amount(const char *text, double *out) {
    char *rest = NULL;
    *out = strtod(text, &rest);
    return rest != text && *out >= 0 && *out < 0x1p62 ? rest : NULL;
}

static bool parse_count(const char *text, size_t *out) {
    double amount = 0;
    const char *rest = parse_amount(text, &amount);
    if (!rest || *rest != '\0' || amount != floor(amount)) {
        return false;
    }
    *out = (size_t)amount;
    return true;
}

/* 2G, 2GB and 2GiB all mean 2 x 1024^3. */
static bool parse_bytes(const char *text, size_t *out) {
    static const char prefixes[] = "KMGT";
    double amount = 0;
    const char *unit = parse_amount(text, &amount);
    if (!unit) {
        return false;
    }
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        amount = ldexp(amount, 10 * (int)(prefix - prefixes + 1));
        unit += 1 + (strcasecmp(unit + 1, "iB") == 0);
    }
    *out = (size_t)ceil(fmin(amount, 0x1p62));
    return *unit == '\0' || strcasecmp(unit, "B") == 0;
}

static bool parse_seconds(const char *text, double *out) {
    const char *rest = parse_amount(text, out);
    return rest && *rest == '\0';
}

static status expect(task *t, bool parsed, const char *expected, const char *text) {
    return parsed ? STATUS_OK : fail(t, STATUS_INVALID, "expected %s, got \"%s\"", expected, text);
}

status setting_parse(task *t, const setting *which, const char *text, settings *into) {
    void *value = (char *)into + which->offset;
    switch (which->kind) {
    case SETTING_SWITCH: return expect(t, parse_switch(text, value), "true or false", text);
    case SETTING_COUNT: return expect(t, parse_count(text, value), "a whole number", text);
    case SETTING_BYTES: return expect(t, parse_bytes(text, value), "a size such as 512M", text);
    case SETTING_SECONDS: return expect(t, parse_seconds(text, value), "seconds", text);
    case SETTING_CHOICE:
        return expect(t, parse_choice(which->form, text, value), which->form, text);
    case SETTING_TEXT: break;
    }
    TRY(expect(t, text[0] != '\0', which->form, text));
    const char **copy = value;
    *copy = task_copy_text(t, span_of(text));
    return *copy ? STATUS_OK : STATUS_NO_MEMORY;
}
