/* What a route sees. A handler is a plain function on a worker thread: it may block, and what it
 * takes lasts until it returns. A failure that it returns becomes the error reply, in place of
 * anything written and not yet flushed. */
#pragma once

#include "core/json/json.h"
#include "core/json/writer.h"
#include "server/services.h"

typedef struct request request;

typedef enum {
    ROUTE_WRITES = 1,    /* refused to the read-only key */
    ROUTE_PUBLIC = 2,    /* needs no key */
    ROUTE_INSTANT = 4,   /* never blocks, so it runs on the loop and answers under any load */
    ROUTE_SPOOLED = 8,   /* the body goes to a file, and is exempt from the size limit */
    ROUTE_UNTIMED = 16,  /* exempt from the time limit */
    ROUTE_URGENT = 32,   /* has places of its own, so it answers when the queue is full */
    ROUTE_LOCAL = 64,    /* is about this node, so it needs nothing of a cluster */
    ROUTE_UNLOGGED = 128 /* writes, but only files of this node's own */
} route_flag;

/* Each resource has a table of these, ended by a zeroed entry. */
typedef struct {
    const char *method;
    const char *path; /* "/collections/{name}/points"; a literal part beats a {part} */
    status (*handle)(task *t, request *r);
    unsigned flags;
    /* Query parameters, parted by spaces. Any other is a 400, except `backend`, `wait`,
     * `ordering`, `timeout`, `consistency` and `stale`, which every route takes. */
    const char *parameters;
} route;

/* Whether its writes go through a cluster's log. */
static inline bool route_is_logged(const route *r) {
    return (r->flags & (ROUTE_WRITES | ROUTE_UNLOGGED)) == ROUTE_WRITES;
}

const services *request_services(const request *r);
const route *request_route(const request *r);
/* Decoded. The name must be in the route's path. */
const char *request_path_part(const request *r, const char *name);
/* These three give NULL for an absent one. The media type is lower case, without parameters. */
const char *request_parameter(const request *r, const char *name);
const char *request_header(const request *r, const char *name);
const char *request_media_type(const request *r);
/* One of Content-Type's own parameters, such as `charset`; NULL if it is absent. */
status request_media_parameter(task *t, const request *r, const char *name, const char **out);
/* Which of the types Accept weighs most. On a draw the earlier wins; only the last, which is the
 * default, is matched by a wildcard. */
size_t request_choose_type(const request *r, const char *const *types, size_t count);

/* A body is unpacked before its handler sees it. */
bool request_was_gzipped(const request *r);
/* Aligned to 16 bytes, and followed by a NUL. */
span request_body(const request *r);
/* The body of a ROUTE_SPOOLED route: an open, unlinked file that the request owns. Of a form it is
 * the one file inside, whose media type then stands for the request's. */
int request_body_file(const request *r, size_t *size);
/* The body as a JSON object. An empty body is {}. */
status request_json(task *t, request *r, const json **out);
/* The route's own query parameters as a JSON object, so that one reader serves both forms. A value
 * that is JSON is taken as such, `1,2` as an array, and anything else as a string; `using`,
 * `key` and `weight_key` are always strings. */
status request_parameters_json(task *t, request *r, const json **out);

/* A handler starts one of these three. The first takes one value, and wraps it in the envelope. */
json_writer *reply_result(request *r);
json_writer *reply_json(request *r);
buffer *reply_bytes(request *r, const char *content_type);
/* A write must not be made and then fail to say so. Room for a short reply is set aside before its
 * handler runs; one with more to say calls this first. */
status reply_reserve(task *t, request *r, size_t bytes);
/* Before the first flush. */
void reply_header(request *r, const char *name, const char *value);
/* Makes the failure that the handler is about to return a 429. */
void reply_too_many_requests(request *r, double retry_after_seconds);
/* Call it often while writing a long reply. Once enough has gathered it is sent, and the call waits
 * for a slow client, so memory stays bounded. A failure after that cuts the connection. */
status reply_flush(task *t, request *r);
/* Sends a file as the whole reply, and takes the descriptor. */
status reply_file(task *t, request *r, int descriptor, const char *content_type);
