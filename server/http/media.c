/* Media types and codings: what a request says that it is, and what it accepts (RFC 9110, 12.5). */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "server/http/internal.h"

static bool is_named(span text, const char *name) {
    return text.size == strlen(name) && strncasecmp(text.data, name, text.size) == 0;
}

/* What follows `;name=` in one item of a header, without its quotes; no data if it is absent. */
static span find_parameter(const char *item, const char *name) {
    for (const char *at = item + strcspn(item, ";,"); *at == ';'; at += strcspn(at, ";,")) {
        at += strspn(at, "; \t");
        size_t size = strcspn(at, "=;,");
        if (at[size] == '=' && is_named((span){at, size}, name)) {
            bool is_quoted = at[size + 1] == '"';
            at += size + 1 + is_quoted;
            return (span){at, strcspn(at, is_quoted ? "\"" : ";, \t")};
        }
    }
    return (span){0};
}

status media_set_type(task *t, request *r, const char *content_type) {
    char *type = task_copy_text(t, (span){content_type, strcspn(content_type, "; \t")});
    for (char *at = type; at && *at; at++) {
        *at = (char)tolower((unsigned char)*at);
    }
    r->media_type = type;
    r->content_type = task_copy_text(t, span_of(content_type));
    return type && r->content_type ? STATUS_OK : STATUS_NO_MEMORY;
}

const char *request_media_type(const request *r) {
    return r->media_type;
}

status request_media_parameter(task *t, const request *r, const char *name, const char **out) {
    span value = r->content_type ? find_parameter(r->content_type, name) : (span){0};
    *out = value.data ? task_copy_text(t, value) : NULL;
    return *out || !value.data ? STATUS_OK : STATUS_NO_MEMORY;
}

/* The weight of an item in a list such as Accept; negative if it is not there. */
static double weight_in(const char *list, const char *name) {
    for (const char *at = list ? list : ""; *(at += strspn(at, ", \t")); at += strcspn(at, ",")) {
        if (is_named((span){at, strcspn(at, ";, \t")}, name)) {
            span weight = find_parameter(at, "q");
            return weight.data ? strtod(weight.data, NULL) : 1;
        }
    }
    return -1;
}

size_t request_choose_type(const request *r, const char *const *types, size_t count) {
    const char *accepted = request_header(r, "Accept");
    size_t chosen = count - 1;
    double best = weight_in(accepted, types[chosen]);
    best = best >= 0 ? best : weight_in(accepted, "application/*");
    best = best >= 0 ? best : weight_in(accepted, "*/*");
    for (size_t i = chosen; i-- > 0;) {
        double weight = weight_in(accepted, types[i]);
        if (weight > 0 && weight >= best) {
            best = weight;
            chosen = i;
        }
    }
    return chosen;
}

static bool is_local(struct MHD_Connection *connection) {
    const struct sockaddr *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    if (peer->sa_family == AF_INET) {
        return ntohl(((const struct sockaddr_in *)peer)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    }
    const struct in6_addr *address = &((const struct sockaddr_in6 *)peer)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

/* Most HTTP libraries list several codings unasked. Obliging them would slow every reply on
 * loopback, and every array, which hardly shrinks. Their lists all hold deflate too, so a
 * client that asks for gzip without it means it. */
static compression choose_compression(const request *r) {
    const char *accepted = request_header(r, "Accept-Encoding");
    double weight = weight_in(accepted, "gzip");
    if (weight <= 0 || weight < weight_in(accepted, "identity")) {
        return COMPRESS_NOTHING;
    }
    if (weight_in(accepted, "deflate") < 0) {
        return COMPRESS_ALL;
    }
    return is_local(r->client->connection) ? COMPRESS_NOTHING : COMPRESS_TEXT;
}

status media_read(task *t, request *r) {
    const char *coding = request_header(r, "Content-Encoding");
    span name = span_of(coding ? coding : "identity");
    r->body.is_gzipped = is_named(name, "gzip") || is_named(name, "x-gzip");
    if (!r->body.is_gzipped && !is_named(name, "identity")) {
        return fail(t, STATUS_INVALID, "Content-Encoding: expected gzip, got \"%s\"", coding);
    }
    r->reply.compression = choose_compression(r);
    const char *type = request_header(r, "Content-Type");
    return type ? media_set_type(t, r, type) : STATUS_OK;
}
