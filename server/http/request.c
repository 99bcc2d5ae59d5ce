/* What a handler reads from its request. */
#include <strings.h>

#include "server/formats/byte_source.h"
#include "server/http/internal.h"
#include "server/http/router.h"

const services *request_services(const request *r) {
    return r->server->options.services;
}

const route *request_route(const request *r) {
    return r->route;
}

const traffic *request_traffic(const request *r) {
    return &r->server->traffic;
}

const char *request_path_part(const request *r, const char *name) {
    size_t index = router_part_index(r->route->path, name);
    return index == SIZE_MAX ? NULL : r->path_parts[index];
}

static const char *look_up(const named_texts *texts, const char *name) {
    for (size_t i = 0; i < texts->count; i++) {
        if (strcasecmp(texts->items[i].name, name) == 0) {
            return texts->items[i].value;
        }
    }
    return NULL;
}

const char *request_parameter(const request *r, const char *name) {
    return look_up(&r->parameters, name);
}

const char *request_header(const request *r, const char *name) {
    return look_up(&r->headers, name);
}

bool request_was_gzipped(const request *r) {
    return r->body.is_gzipped;
}

span request_body(const request *r) {
    static _Alignas(16) const char nothing[16];
    return r->body.bytes.data ? buffer_span(&r->body.bytes) : (span){nothing, 0};
}

int request_body_file(const request *r, size_t *size) {
    *size = r->body.size;
    return r->body.file;
}

status request_json(task *t, request *r, const json **out) {
    span body = request_body(r);
    status parsed = json_parse(t, body.size ? body : span_of("{}"), out);
    if (parsed == STATUS_INVALID) {
        byte_source source = bytes_in_memory(body);
        TRY(refuse_foreign_format(t, &source, "JSON"));
    }
    TRY(parsed);
    return json_expect(t, *out, "the body", JSON_OBJECT);
}

/* Writes `text` if it is JSON. */
static status put_if_json(task *t, json_writer *w, const char *text) {
    const json *value = NULL;
    TRY(text ? json_parse(t, span_of(text), &value) : STATUS_NO_MEMORY);
    json_put_raw(w, span_of(text));
    return STATUS_OK;
}

static status put_guessed(task *t, json_writer *w, const char *text) {
    /* As Python's clients spell them. */
    if (is_among("True False", text)) {
        json_put_bool(w, text[0] == 'T');
        return STATUS_OK;
    }
    status outcome = put_if_json(t, w, text);
    if (outcome == STATUS_INVALID && strchr(text, ',')) {
        outcome = put_if_json(t, w, task_format(t, "[%s]", text));
    }
    if (outcome == STATUS_INVALID) {
        json_put_string(w, text);
        return STATUS_OK;
    }
    return outcome;
}

status request_parameters_json(task *t, request *r, const json **out) {
    json_writer w = {0};
    TRY(buffer_create(t, &w.out));
    json_begin_object(&w);
    for (size_t i = 0; i < r->parameters.count; i++) {
        const named_text *given = &r->parameters.items[i];
        if (!is_among(r->route->parameters, given->name)) {
            continue;
        }
        json_name(&w, given->name);
        if (is_among("using key weight_key in_bag", given->name)) {
            json_put_string(&w, given->value);
        } else {
            TRY(put_guessed(t, &w, given->value));
        }
    }
    json_end_object(&w);
    buffer_append(w.out, "", 1);
    TRY(buffer_status(t, w.out));
    return json_parse(t, (span){w.out->data, w.out->size - 1}, out);
}
