/* The dashboard's files. They hold no data, so they need no key. */
#include "core/json/text.h"
#include "server/http/request.h"
#include "server/web/web_files.h"

static const char *media_type_of(const char *name) {
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".json", "application/json"},
                                           {".svg", "image/svg+xml"}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(strrchr(name, '.'), types[i][0]) == 0) {
            return types[i][1];
        }
    }
    return "application/octet-stream";
}

static status send_file(task *t, request *r, const char *name) {
    const web_file *file = web_files;
    while (file->name && strcmp(file->name, name) != 0) {
        file++;
    }
    if (!file->name) {
        return fail(t, STATUS_NOT_FOUND, "the dashboard has no file \"%s\"",
                    excerpt_of(span_of(name)).text);
    }
    /* The page holds the key: it may load and call only this server, and nobody may frame it. */
    reply_header(r, "Content-Security-Policy",
                 "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
    reply_header(r, "Cache-Control", "no-cache");
    buffer_append(reply_bytes(r, media_type_of(name)), file->content.data, file->content.size);
    return STATUS_OK;
}

static status send_page(task *t, request *r) {
    return send_file(t, r, "index.html");
}

static status send_part(task *t, request *r) {
    return send_file(t, r, request_path_part(r, "file"));
}

const route dashboard_routes[] = {
    {"GET", "/dashboard", send_page, ROUTE_PUBLIC | ROUTE_INSTANT, NULL},
    {"GET", "/dashboard/{file}", send_part, ROUTE_PUBLIC | ROUTE_INSTANT, NULL},
    {0},
};
