/* Gathers a request's body, in memory or in an unlinked file. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/limit.h"
#include "core/base/memory.h"
#include "server/http/internal.h"

/* Memory is taken as the bytes come, so a client cannot hold it by announcing a length. */
enum { FIRST_BYTES = 64 << 10, GROWTH = 2 };

static status fail_to_spool(task *t, int error) {
    bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
    bool passing = error == EMFILE || error == ENFILE;
    task_describe(t, "cannot keep the upload on disk: %s", strerror(error));
    return full ? STATUS_DISK_FULL : passing ? STATUS_BUSY : STATUS_IO;
}

static status open_spool(task *t, request *r) {
    char *path = task_format(t, "%s/tmp/upload-XXXXXX", request_services(r)->folder);
    if (!path) {
        return STATUS_NO_MEMORY;
    }
    r->body.file = mkostemp(path, O_CLOEXEC);
    if (r->body.file < 0) {
        return fail_to_spool(t, errno);
    }
    unlink(path);
    return STATUS_OK;
}

status body_begin(request *r) {
    if (r->route->flags & ROUTE_SPOOLED) {
        return open_spool(&r->task, r);
    }
    bool is_chunked = r->body.announced == SIZE_MAX;
    return is_chunked ? STATUS_OK : limit_check(&r->task, LIMIT_BODY, r->body.announced);
}

/* At an offset, so that the handler finds the file's position at its start. */
static status append_to_file(task *t, incoming_body *body, span bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written =
            pwrite(body->file, bytes.data + done, bytes.size - done, (off_t)(body->size + done));
        if (written < 0 && errno != EINTR) {
            return fail_to_spool(t, errno);
        }
        done += written < 0 ? 0 : (size_t)written;
    }
    return STATUS_OK;
}

static status append_to_memory(task *t, incoming_body *body, span bytes) {
    buffer *held = &body->bytes;
    size_t size = body->size + bytes.size;
    TRY(limit_check(t, LIMIT_BODY, size));
    if (size >= held->capacity) {
        size_t ample = min_size(max_size(size * GROWTH, FIRST_BYTES), body->announced);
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

status body_append(request *r, span bytes) {
    incoming_body *body = &r->body;
    TRY((body->file >= 0 ? append_to_file : append_to_memory)(&r->task, body, bytes));
    body->size += bytes.size;
    return STATUS_OK;
}

void body_free(request *r) {
    buffer_free(&r->body.bytes);
    if (r->body.file >= 0) {
        close(r->body.file);
        r->body.file = -1;
    }
}
