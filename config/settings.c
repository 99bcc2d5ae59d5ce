/* Reads the settings from their sources, the weakest first. */
#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdlib.h>

#include "config/table.h"
#include "core/base/limit.h"
#include "core/json/text.h"

enum { LARGEST_FILE = 256 << 10, MOST_THREADS = 1024 };

/* An underscore may stand for a hyphen. */
static bool find_setting(span name, setting *out) {
    for (size_t i = 0; i < setting_count(); i++) {
        *out = setting_at(i);
        size_t at = 0;
        while (at < name.size && out->name[at] == (name.data[at] == '_' ? '-' : name.data[at])) {
            at++;
        }
        if (at == name.size && out->name[at] == '\0') {
            return true;
        }
    }
    return false;
}

/* A key and its file are one setting, so the stronger source's replaces the weaker one's. */
static status apply(task *t, const setting *which, const char *text, settings *into) {
    settings before = *into;
    TRY(setting_parse(t, which, text, into));
    if (into->api_key != before.api_key) {
        into->api_key_file = NULL;
    }
    if (into->read_only_key != before.read_only_key) {
        into->read_only_key_file = NULL;
    }
    return STATUS_OK;
}

static status apply_presets(task *t, settings *into) {
    *into = (settings){0};
    for (size_t i = 0; i < setting_count(); i++) {
        setting entry = setting_at(i);
        TRY(entry.preset ? apply(t, &entry, entry.preset, into) : STATUS_OK);
    }
    for (limit which = 0; which < LIMIT_COUNT; which++) {
        into->limits[which] = limit_describe(which)->preset;
    }
    return STATUS_OK;
}

static status apply_flags(task *t, char *const *flags, size_t count, settings *into) {
    for (size_t i = 0; i < count; i++) {
        const char *flag = flags[i];
        if (strncmp(flag, "--", 2) != 0) {
            return fail(t, STATUS_INVALID, "argument %zu is not a flag; see akin --help", i + 2);
        }
        span name = {flag + 2, strcspn(flag + 2, "=")};
        setting entry;
        if (!find_setting(name, &entry)) {
            return fail(t, STATUS_INVALID, "unknown flag --%.*s; see akin --help", (int)name.size,
                        name.data);
        }
        const char *text = "true";
        if (name.data[name.size] == '=') {
            text = name.data + name.size + 1;
        } else if (entry.kind != SETTING_SWITCH) {
            text = i + 1 < count && strncmp(flags[i + 1], "--", 2) != 0 ? flags[++i] : "";
        }
        status outcome = apply(t, &entry, text, into);
        if (outcome != STATUS_OK) {
            return fail_within(t, outcome, "--%s", entry.name);
        }
    }
    return STATUS_OK;
}

/* An empty variable counts as unset, since compose files pass those. */
static status apply_environment(task *t, settings *into) {
    for (size_t i = 0; i < setting_count(); i++) {
        setting entry = setting_at(i);
        char variable[64];
        snprintf(variable, sizeof variable, "AKIN_%s", entry.name);
        for (char *at = variable; *at; at++) {
            *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
        }
        const char *text = getenv(variable);
        status outcome = text && text[0] ? apply(t, &entry, text, into) : STATUS_OK;
        if (outcome != STATUS_OK) {
            return fail_within(t, outcome, "%s", variable);
        }
    }
    return STATUS_OK;
}

typedef struct {
    task *t;
    settings *into;
    const char *rest;
    int line;
    status outcome;
} ini_reading;

/* inih would split a long line in two, and take an indented one for more of the line before. */
static char *next_line(char *out, int room, void *context) {
    ini_reading *reading = context;
    if (reading->outcome != STATUS_OK || *reading->rest == '\0') {
        return NULL;
    }
    const char *start = reading->rest + strspn(reading->rest, " \t");
    size_t size = strcspn(start, "\r\n");
    reading->rest = start + size + (start[size] == '\r');
    reading->rest += *reading->rest == '\n';
    reading->line++;
    size = start[0] == '#' || start[0] == ';' ? 0 : size;
    if (size + 2 >= (size_t)room) {
        reading->outcome = fail(reading->t, STATUS_INVALID, "longer than %d bytes", room - 3);
        return NULL;
    }
    snprintf(out, (size_t)room, "%.*s\n", (int)size, start);
    return out;
}

static int apply_line(void *context, const char *section, const char *name, const char *text) {
    (void)section;
    ini_reading *reading = context;
    setting entry;
    if (!find_setting(span_of(name), &entry)) {
        reading->outcome = fail(reading->t, STATUS_INVALID, "unknown setting \"%s\"", name);
    } else if ((reading->outcome = apply(reading->t, &entry, text, reading->into)) != STATUS_OK) {
        task_locate(reading->t, "%s", entry.name);
    }
    return 1;
}

static status apply_file(task *t, const char *path, settings *into) {
    char *text = NULL;
    TRY(settings_read_file(t, "config", path, &text));
    ini_reading reading = {.t = t, .into = into, .rest = text};
    int bad_line = ini_parse_stream(next_line, &reading, apply_line, &reading);
    if (bad_line != 0) {
        return fail(t, STATUS_INVALID, "%s, line %d: expected NAME = VALUE", path, bad_line);
    }
    if (reading.outcome != STATUS_OK) {
        return fail_within(t, reading.outcome, "%s, line %d", path, reading.line);
    }
    return STATUS_OK;
}

status settings_read_file(task *t, const char *setting, const char *path, char **out) {
    TRY(TASK_RESERVE(t, *out, LARGEST_FILE + 1));
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(*out, 1, LARGEST_FILE, file) : 0;
    int error = !file || ferror(file) ? errno : size == LARGEST_FILE ? EFBIG : 0;
    if (file) {
        fclose(file);
    }
    (*out)[size] = '\0';
    if (error != 0) {
        return fail(t, STATUS_IO, "%s: cannot read %s: %s", setting, path, strerror(error));
    }
    if (strlen(*out) < size) {
        return fail(t, STATUS_INVALID, "%s: %s holds a NUL byte: save it as UTF-8 text", setting,
                    path);
    }
    *out += span_starts_with(span_of(*out), UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    return STATUS_OK;
}

static status read_key(task *t, const char *setting, const char *path, const char **key) {
    if (!path) {
        return STATUS_OK;
    }
    char *text = NULL;
    TRY(settings_read_file(t, setting, path, &text));
    text += strspn(text, " \t\r\n");
    for (size_t size = strlen(text); size > 0 && isspace((unsigned char)text[size - 1]);) {
        text[--size] = '\0';
    }
    if (text[0] == '\0' || strpbrk(text, "\r\n")) {
        return fail(t, STATUS_INVALID, "%s: %s must hold a key on one line", setting, path);
    }
    *key = text;
    return STATUS_OK;
}

static status check_cluster(task *t, const settings *s) {
    if (!s->cluster) {
        return s->node || s->shards != 1 || s->shard != 0
                   ? fail(t, STATUS_INVALID,
                          "node, shards and shard are for a cluster: give the setting cluster too")
                   : STATUS_OK;
    }
    if (!s->node) {
        return fail(t, STATUS_INVALID,
                    "cluster needs node: a name for this node that no other has");
    }
    if (s->shards == 0 || s->shards > MOST_SHARDS) {
        return fail(t, STATUS_INVALID, "shards: expected 1 to %d, got %zu", MOST_SHARDS, s->shards);
    }
    if (s->shard >= s->shards) {
        return fail(t, STATUS_INVALID, "shard: expected 0 to %zu, as shards is %zu, got %zu",
                    s->shards - 1, s->shards, s->shard);
    }
    if (!s->cluster_user != !s->cluster_password) {
        return fail(t, STATUS_INVALID,
                    "cluster-user and cluster-password go together: one is missing");
    }
    return !s->cluster_cert == !s->cluster_key
               ? STATUS_OK
               : fail(t, STATUS_INVALID,
                      "cluster-cert and cluster-key go together: one is missing");
}

static status check_together(task *t, const settings *s) {
    size_t threads = max_size(s->threads, s->http_threads);
    if (threads > MOST_THREADS) {
        return fail(t, STATUS_INVALID, "%s: expected at most %d, got %zu",
                    threads == s->threads ? "threads" : "http-threads", MOST_THREADS, threads);
    }
    if (!s->tls_cert != !s->tls_key) {
        return fail(t, STATUS_INVALID, "tls-cert and tls-key go together: one is missing");
    }
    if (s->api_key && s->read_only_key && strcmp(s->api_key, s->read_only_key) == 0) {
        return fail(t, STATUS_INVALID, "read-only-key must differ from api-key");
    }
    return check_cluster(t, s);
}

static status apply_sources(task *t, const char *file, char *const *flags, size_t count,
                            settings *into) {
    TRY(apply_presets(t, into));
    TRY(file ? apply_file(t, file, into) : STATUS_OK);
    TRY(apply_environment(t, into));
    return apply_flags(t, flags, count, into);
}

status settings_read(task *t, char *const *flags, size_t count, settings *out) {
    /* The stronger sources name the file, so they are read before it as well as after. */
    TRY(apply_sources(t, NULL, flags, count, out));
    TRY(out->config ? apply_sources(t, out->config, flags, count, out) : STATUS_OK);
    TRY(read_key(t, "api-key-file", out->api_key_file, &out->api_key));
    TRY(read_key(t, "read-only-key-file", out->read_only_key_file, &out->read_only_key));
    TRY(read_key(t, "cluster-password-file", out->cluster_password_file, &out->cluster_password));
    out->flags = flags;
    out->flag_count = count;
    return check_together(t, out);
}
