/* Gathers a request's body, unpacked, in memory or in an unlinked file. */
#include <unistd.h>

#include "core/base/limit.h"
#include "core/base/memory.h"
#include "server/formats/spool.h"
#include "server/http/internal.h"

/* Memory is taken as the bytes come, so a client cannot hold it by announcing a length. */
enum { FIRST_BYTES = 64 << 10, GROWTH = 2 };

static status append_to_memory(task *t, incoming_body *body, span bytes) {
    buffer *held = &body->bytes;
    size_t size = body->size + bytes.size;
    TRY(limit_check(t, LIMIT_BODY, size));
    if (size >= held->capacity) {
        size_t most = body->inflater ? SIZE_MAX : body->announced;
        size_t ample = min_size(max_size(size * GROWTH, FIRST_BYTES), most);
        size_t capacity = max_size(ample, size) + 1;
        char *data = memory_resize(held->data, capacity, 1);
        if (!data) {
            return fail_memory(t);
        }
        held->data = data;
        held->capacity = capacity;
    }
    buffer_append(held, bytes.data, bytes.size);
    held->data[held->size] = '\0';
    return STATUS_OK;
}

status body_keep(request *r, span bytes) {
    incoming_body *body = &r->body;
    TRY(body->file >= 0 ? spool_write(&r->task, body->file, body->size, bytes)
                        : append_to_memory(&r->task, body, bytes));
    body->size += bytes.size;
    return STATUS_OK;
}

static status take_plain(task *t, request *r, span bytes) {
    return r->body.form ? form_append(t, r->body.form, bytes) : body_keep(r, bytes);
}

static status take_unpacked(task *t, void *context, span bytes) {
    request *r = context;
    incoming_body *body = &r->body;
    body->unpacked += bytes.size;
    TRY(check_unpacked_size(t, body->received, body->unpacked, body->file >= 0));
    return take_plain(t, r, bytes);
}

status body_begin(request *r) {
    task *t = &r->task;
    incoming_body *body = &r->body;
    /* A public route reads no body, and someone without a key must not make it unpack one. */
    if (body->is_gzipped && !(r->route->flags & ROUTE_PUBLIC)) {
        TRY(inflater_create(t, PACKED_AS_GZIP, take_unpacked, r, &body->inflater));
    }
    if (!(r->route->flags & ROUTE_SPOOLED)) {
        return body->announced == SIZE_MAX ? STATUS_OK
                                           : limit_check(t, LIMIT_BODY, body->announced);
    }
    if (r->media_type && strcmp(r->media_type, "multipart/form-data") == 0) {
        TRY(form_begin(t, r, &body->form));
    }
    return spool_open(t, request_services(r)->folder, &body->file);
}

status body_append(request *r, span bytes) {
    incoming_body *body = &r->body;
    body->received += bytes.size;
    return body->inflater ? inflater_feed(&r->task, body->inflater, bytes)
                          : take_plain(&r->task, r, bytes);
}

status body_end(request *r) {
    const incoming_body *body = &r->body;
    const char *partial = body->inflater ? request_parameter(r, "partial") : NULL;
    if (body->inflater && body->received > 0 && !inflater_is_whole(body->inflater) &&
        !(partial && is_among("true True", partial))) {
        return fail(&r->task, STATUS_INVALID, "the gzip data is cut short");
    }
    return body->form ? form_end(&r->task, body->form) : STATUS_OK;
}

void body_free(request *r) {
    buffer_free(&r->body.bytes);
    if (r->body.file >= 0) {
        close(r->body.file);
        r->body.file = -1;
    }
}
