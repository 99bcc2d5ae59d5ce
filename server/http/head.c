/* Copies a request's line and headers into its task, finds its route and checks who is asking. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "server/http/internal.h"
#include "server/http/router.h"

static const char common_parameters[] =
    "backend categories wait ordering timeout consistency stale";
static const route preflight = {"OPTIONS", "/", access_answer_preflight,
                                ROUTE_PUBLIC | ROUTE_INSTANT, NULL};

bool is_among(const char *words, const char *word) {
    for (const char *at = words ? words : ""; *(at += strspn(at, " "));) {
        span entry = {at, strcspn(at, " ")};
        if (span_equals(entry, span_of(word))) {
            return true;
        }
        at += entry.size;
    }
    return false;
}

static status decode(task *t, span text, const char **out) {
    char *copy = task_copy_text(t, text);
    if (!copy) {
        return STATUS_NO_MEMORY;
    }
    *out = copy;
    if (MHD_http_unescape(copy) != strlen(copy)) {
        return fail(t, STATUS_INVALID, "the URL may not hold %%00");
    }
    return STATUS_OK;
}

static enum MHD_Result borrow_pair(void *list, enum MHD_ValueKind kind, const char *name,
                                   const char *value) {
    (void)kind;
    named_texts *pairs = list;
    pairs->items[pairs->count++] = (named_text){name, value ? value : ""};
    return MHD_YES;
}

static status borrow_pairs(request *r, enum MHD_ValueKind kind, named_texts *out) {
    struct MHD_Connection *connection = r->client->connection;
    size_t count = (size_t)MHD_get_connection_values(connection, kind, NULL, NULL);
    TRY(TASK_RESERVE(&r->task, out->items, count));
    MHD_get_connection_values(connection, kind, borrow_pair, out);
    return STATUS_OK;
}

/* Copies, because the connection may close while the handler still reads them. */
static status read_headers(task *t, request *r) {
    named_texts borrowed = {0};
    TRY(borrow_pairs(r, MHD_HEADER_KIND, &borrowed));
    for (size_t i = 0; i < borrowed.count; i++) {
        named_text *header = &borrowed.items[i];
        span value = span_of(header->value);
        while (value.size > 0 && isblank((unsigned char)value.data[value.size - 1])) {
            value.size--;
        }
        *header = (named_text){task_copy_text(t, span_of(header->name)), task_copy_text(t, value)};
        if (!header->name || !header->value) {
            return STATUS_NO_MEMORY;
        }
    }
    r->headers = borrowed;
    return STATUS_OK;
}

/* Where the body ends must be beyond doubt, or a proxy could see other requests than we do. */
static status read_framing(task *t, request *r) {
    size_t lengths = 0;
    size_t announced = 0;
    for (size_t i = 0; i < r->headers.count; i++) {
        const named_text *header = &r->headers.items[i];
        if (strcasecmp(header->name, "Content-Length") == 0) {
            lengths++;
            announced = strtoull(header->value, NULL, 10);
        } else if (strcasecmp(header->name, "Transfer-Encoding") == 0) {
            lengths++;
            announced = SIZE_MAX;
            if (strcasecmp(header->value, "chunked") != 0) {
                return fail(t, STATUS_INVALID, "Transfer-Encoding: expected chunked, got \"%s\"",
                            header->value);
            }
        }
    }
    if (lengths > 1) {
        return fail(t, STATUS_INVALID, "send only one Content-Length or Transfer-Encoding header");
    }
    r->body.announced = announced;
    return STATUS_OK;
}

/* The values of a repeated parameter are joined by commas, which is how clients send a list. */
static status add_parameter(task *t, named_texts *parameters, named_text added) {
    for (size_t i = 0; i < parameters->count; i++) {
        named_text *earlier = &parameters->items[i];
        if (strcmp(earlier->name, added.name) == 0) {
            earlier->value = task_format(t, "%s,%s", earlier->value, added.value);
            return earlier->value ? STATUS_OK : STATUS_NO_MEMORY;
        }
    }
    parameters->items[parameters->count++] = added;
    return STATUS_OK;
}

static status read_parameters(task *t, request *r) {
    const char *known = r->route->parameters;
    named_texts raw = {0};
    TRY(borrow_pairs(r, MHD_GET_ARGUMENT_KIND, &raw));
    r->parameters.items = raw.items;
    for (size_t i = 0; i < raw.count; i++) {
        named_text decoded;
        TRY(decode(t, span_of(raw.items[i].name), &decoded.name));
        TRY(decode(t, span_of(raw.items[i].value), &decoded.value));
        if (is_among(known, decoded.name) || is_among(common_parameters, decoded.name)) {
            TRY(add_parameter(t, &r->parameters, decoded));
        } else if (decoded.name[0] != '\0') {
            return fail(t, STATUS_INVALID, "unknown parameter \"%s\"; this route takes: %s",
                        decoded.name, known && known[0] ? known : "none");
        }
    }
    return STATUS_OK;
}

static status read_path_parts(task *t, request *r, const char *path) {
    span part;
    TRY(TASK_RESERVE(t, r->path_parts, router_count_parts(path)));
    for (size_t i = 0; router_next_part(&path, &part); i++) {
        TRY(decode(t, part, &r->path_parts[i]));
    }
    return STATUS_OK;
}

static status read_backend(task *t, const request *r) {
    static const char *const names[] = {
        [BACKEND_AUTO] = "auto", [BACKEND_CPU] = "cpu", [BACKEND_GPU] = "gpu"};
    const char *name = request_parameter(r, "backend");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!name || strcmp(name, names[i]) == 0) {
            t->backend = (backend_choice)i;
            return STATUS_OK;
        }
    }
    return fail(t, STATUS_INVALID, "backend: expected auto, cpu or gpu, got \"%s\"", name);
}

/* Features can stand wherever a vector does, so any route may need this. */
static status read_categories(task *t, const request *r) {
    const char *given = request_parameter(r, "categories");
    t->categories_are_codes = given && strcmp(given, "codes") == 0;
    return !given || t->categories_are_codes || strcmp(given, "values") == 0
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "categories: expected values or codes, got \"%s\"", given);
}

static status read_staleness(task *t, const request *r) {
    const char *given = request_parameter(r, "stale");
    t->may_be_stale = given && is_among("true True", given) && !route_is_logged(r->route);
    return !given || is_among("true True false False", given)
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "stale: expected true or false, got \"%s\"", given);
}

/* `timeout` can shorten the limit, and never lengthens it. */
static status read_deadline(task *t, const request *r) {
    double seconds = (double)t->runtime->limits[LIMIT_SECONDS];
    if (r->route->flags & (ROUTE_UNTIMED | ROUTE_SPOOLED)) {
        seconds = 0;
    }
    const char *timeout = request_parameter(r, "timeout");
    if (timeout) {
        char *end = NULL;
        double asked = strtod(timeout, &end);
        if (*end != '\0' || !(asked > 0)) {
            return fail(t, STATUS_INVALID, "timeout: expected seconds above 0, got \"%s\"",
                        timeout);
        }
        seconds = seconds > 0 ? fmin(seconds, asked) : asked;
    }
    t->deadline = seconds > 0 ? r->started + seconds : 0;
    return STATUS_OK;
}

static status refuse_unrouted(task *t, request *r, const char *method, const char *path) {
    if (r->server->options.refuse_unrouted) {
        TRY(r->server->options.refuse_unrouted(t, method, path));
    }
    char methods[64];
    router_list_methods(&r->server->traffic, path, methods, sizeof methods);
    if (methods[0] == '\0') {
        return fail(t, STATUS_NOT_FOUND, "no route %s %s; /openapi.json lists them", method, path);
    }
    r->reply.code = MHD_HTTP_METHOD_NOT_ALLOWED;
    reply_header(r, "Allow", methods);
    return fail(t, STATUS_INVALID, "%s takes %s, not %s", path, methods, method);
}

status head_read(request *r, const char *method, const char *path) {
    task *t = &r->task;
    const access_rules *rules = &r->server->credentials->access;
    TRY(read_headers(t, r));
    TRY(read_framing(t, r));
    if (strcmp(method, "OPTIONS") == 0 && request_header(r, "Access-Control-Request-Method")) {
        r->route = &preflight;
        return access_check_site(t, r, rules, preflight.flags);
    }
    r->endpoint = router_find(&r->server->traffic, method, path);
    r->route = r->endpoint ? r->endpoint->route : NULL;
    unsigned flags = r->route ? r->route->flags : 0;
    TRY(access_check_site(t, r, rules, flags));
    TRY(access_check_key(t, r, rules, flags));
    if (!r->route) {
        return refuse_unrouted(t, r, method, path);
    }
    TRY(media_read(t, r));
    TRY(read_path_parts(t, r, path));
    TRY(read_parameters(t, r));
    TRY(read_backend(t, r));
    TRY(read_categories(t, r));
    TRY(read_staleness(t, r));
    return read_deadline(t, r);
}
