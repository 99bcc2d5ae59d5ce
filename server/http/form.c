/* Takes the one file out of a multipart/form-data upload, with libmicrohttpd's parser. */
#include <stdio.h>

#include "server/http/internal.h"

enum { PARSER_BYTES = 64 << 10 };

/* Qdrant's name for the field, which some of its clients send without a file name. */
static const char snapshot_field[] = "snapshot";

struct form {
    struct MHD_PostProcessor *parser;
    request *request;
    status outcome;
    enum { BEFORE_FILE, IN_FILE, AFTER_FILE } place;
    bool is_snapshot;
};

static status begin_part(task *t, form *f, const char *field, bool has_file_name,
                         const char *type) {
    bool is_snapshot = field && strcmp(field, snapshot_field) == 0;
    if (f->request->body.size > 0 || !(has_file_name || is_snapshot)) {
        f->place = f->place == BEFORE_FILE ? BEFORE_FILE : AFTER_FILE;
        return has_file_name && !f->is_snapshot
                   ? fail(t, STATUS_INVALID, "the form holds several files: send one at a time")
                   : STATUS_OK;
    }
    f->place = IN_FILE;
    f->is_snapshot = is_snapshot;
    return media_set_type(t, f->request, type ? type : "application/octet-stream");
}

/* NOLINTNEXTLINE(readability-function-size): libmicrohttpd sets the parameters. */
static enum MHD_Result take_piece(void *context, enum MHD_ValueKind kind, const char *field,
                                  const char *file_name, const char *type, const char *coding,
                                  const char *data, uint64_t offset, size_t size) {
    (void)kind;
    (void)coding;
    form *f = context;
    task *t = &f->request->task;
    f->outcome = offset == 0 ? begin_part(t, f, field, file_name != NULL, type) : STATUS_OK;
    if (f->outcome == STATUS_OK && f->place == IN_FILE) {
        f->outcome = body_keep(f->request, (span){data, size});
    }
    return f->outcome == STATUS_OK ? MHD_YES : MHD_NO;
}

static bool close_parser(form *f) {
    bool is_whole = !f->parser || MHD_destroy_post_processor(f->parser) == MHD_YES;
    f->parser = NULL;
    return is_whole;
}

static void release_form(void *f) {
    close_parser(f);
}

/* The parser reads the connection's own copy of Content-Type. It takes all that follows `boundary=`
 * for the boundary, where Java's clients put a charset, and one of a single character only in
 * quotes. So the copy is rewritten in place, as tightly as the parser allows. */
static status isolate_boundary(task *t, request *r) {
    const char *boundary = NULL;
    TRY(request_media_parameter(t, r, "boundary", &boundary));
    char *header =
        (char *)MHD_lookup_connection_value(r->client->connection, MHD_HEADER_KIND, "Content-Type");
    size_t size = boundary ? strlen(boundary) : 0;
    const char *quote = size == 1 ? "\"" : "";
    snprintf(header, strlen(header) + 1, "%s%s%s%s%s", r->media_type, size ? "boundary=" : "",
             quote, size ? boundary : "", quote);
    return STATUS_OK;
}

status form_begin(task *t, request *r, form **out) {
    struct MHD_Connection *connection = r->client->connection;
    TRY(isolate_boundary(t, r));
    TRY(TASK_NEW(t, *out, 1));
    (*out)->request = r;
    (*out)->parser = MHD_create_post_processor(connection, PARSER_BYTES, take_piece, *out);
    if (!(*out)->parser) {
        return fail(t, STATUS_INVALID, "Content-Type: expected a boundary of 1 to 70 characters");
    }
    return task_defer(t, release_form, *out);
}

status form_append(task *t, form *f, span bytes) {
    if (MHD_post_process(f->parser, bytes.data, bytes.size) == MHD_YES || f->outcome != STATUS_OK) {
        return f->outcome;
    }
    return fail(t, STATUS_INVALID, "the body is not valid multipart/form-data");
}

status form_end(task *t, form *f) {
    bool is_whole = close_parser(f);
    if (f->place == BEFORE_FILE) {
        return fail(t, STATUS_INVALID, "the form has no file");
    }
    return is_whole ? STATUS_OK
                    : fail(t, STATUS_INVALID, "the form is cut short: it has no closing boundary");
}
