/* The API's description, joined from the files of server/web/openapi. It needs no key. */
#include "core/json/text.h"
#include "server/http/request.h"
#include "server/web/web_files.h"

typedef struct {
    const json *files[32];
    size_t count;
    json_writer writer;
} description;

/* Opens an object, and copies into it what each file has at `name`, within `parent` if given. */
static status join(task *t, description *d, const char *parent, const char *name) {
    json_begin_object(json_name(&d->writer, name));
    for (size_t i = 0; i < d->count; i++) {
        const json *part = json_get(parent ? json_get(d->files[i], parent) : d->files[i], name);
        const json *first = NULL;
        TRY(part ? json_children(t, part, &first) : STATUS_OK);
        JSON_EACH (member, first) {
            json_put_raw(json_name_span(&d->writer, json_key(member)), json_source(member));
        }
    }
    json_end_object(&d->writer);
    return STATUS_OK;
}

static status write_description(task *t, description *d) {
    static const char *const whole[] = {"openapi", "info", "security"};
    static const char *const components[] = {"securitySchemes", "parameters", "responses",
                                             "schemas"};
    json_begin_object(&d->writer);
    for (const web_file *file = web_files; file->name && d->count < COUNT_OF(d->files); file++) {
        if (!span_starts_with(span_of(file->name), "openapi/")) {
            continue;
        }
        TRY(json_parse(t, file->content, &d->files[d->count++]));
        for (size_t i = 0; i < COUNT_OF(whole); i++) {
            const json *member = json_get(d->files[d->count - 1], whole[i]);
            if (member) {
                json_put_raw(json_name(&d->writer, whole[i]), json_source(member));
            }
        }
    }
    TRY(join(t, d, NULL, "paths"));
    json_begin_object(json_name(&d->writer, "components"));
    for (size_t i = 0; i < COUNT_OF(components); i++) {
        TRY(join(t, d, "components", components[i]));
    }
    json_end_object(&d->writer);
    json_end_object(&d->writer);
    return STATUS_OK;
}

static status send_description(task *t, request *r) {
    /* The limits are for clients' input. */
    const runtime *limited = t->runtime;
    t->runtime = &(runtime){0};
    status result =
        write_description(t, &(description){.writer.out = reply_bytes(r, "application/json")});
    t->runtime = limited;
    return result;
}

const route openapi_routes[] = {
    {"GET", "/openapi.json", send_description, ROUTE_PUBLIC, NULL},
    {0},
};
