/* Checks keys, and keeps other sites' pages from driving the daemon through a user's browser. */
#include "server/http/access.h"

#include <arpa/inet.h>
#include <strings.h>

static bool equals_folded(span a, span b) {
    return a.size == b.size && strncasecmp(a.data, b.data, a.size) == 0;
}

static bool is_listed(const char *list, span word) {
    for (const char *at = list ? list : ""; *(at += strspn(at, ", "));) {
        span entry = {at, strcspn(at, ", ")};
        at += entry.size;
        entry.size -= entry.data[entry.size - 1] == '/';
        if (equals_folded(entry, word) || span_equals(entry, span_of("*"))) {
            return true;
        }
    }
    return false;
}

static bool header_is(const request *r, const char *name, const char *value) {
    const char *found = request_header(r, name);
    return found && strcmp(found, value) == 0;
}

static bool is_address(span name, int family) {
    char text[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;
    memcpy(text, name.data, name.size < sizeof text ? name.size : 0);
    return inet_pton(family, text, &address) == 1;
}

/* A hostile site can point its own name at this machine, but cannot serve from an address here. */
static status check_host(task *t, const char *host, const access_rules *rules) {
    bool bracketed = host[0] == '[';
    span name = {host + bracketed, strcspn(host + bracketed, bracketed ? "]" : ":")};
    if (is_address(name, bracketed ? AF_INET6 : AF_INET) || is_listed("localhost", name) ||
        is_listed(rules->hosts, name)) {
        return STATUS_OK;
    }
    return fail(t, STATUS_FORBIDDEN,
                "the host name \"%.*s\" is not allowed without a key (setting allowed-hosts)",
                (int)name.size, name.data);
}

static bool is_own_origin(const request *r, const char *origin, const char *host) {
    const char *scheme_end = strstr(origin, "://");
    /* The browser's own verdict holds even behind a proxy that rewrites Host. */
    return header_is(r, "Sec-Fetch-Site", "same-origin") ||
           (host && scheme_end && strcasecmp(scheme_end + 3, host) == 0);
}

static bool has_key(const access_rules *rules) {
    return rules->key || rules->read_only_key;
}

status access_check_site(task *t, request *r, const access_rules *rules, unsigned route_flags) {
    const char *host = request_header(r, "Host");
    const char *origin = request_header(r, "Origin");
    if (host && !has_key(rules) && !(route_flags & ROUTE_PUBLIC)) {
        TRY(check_host(t, host, rules));
    }
    if (!origin) {
        /* An image or script tag sends no Origin. */
        bool embedded = header_is(r, "Sec-Fetch-Site", "cross-site") &&
                        !header_is(r, "Sec-Fetch-Dest", "document");
        return embedded ? fail(t, STATUS_FORBIDDEN, "other sites may not embed this") : STATUS_OK;
    }
    if (is_own_origin(r, origin, host)) {
        return STATUS_OK;
    }
    if (!is_listed(rules->origins, span_of(origin))) {
        return fail(t, STATUS_FORBIDDEN,
                    "pages from \"%s\" may not call this server (setting cors-origins)", origin);
    }
    reply_header(r, "Access-Control-Allow-Origin", origin);
    reply_header(r, "Access-Control-Expose-Headers",
                 "Akin-Backend, Akin-Outcome, Retry-After, Server-Timing");
    reply_header(r, "Vary", "Origin");
    return STATUS_OK;
}

/* The time depends only on the length of what was offered. */
static bool is_same_key(const char *offered, const char *key) {
    if (!key) {
        return false;
    }
    size_t offered_size = strlen(offered);
    size_t key_size = strlen(key);
    volatile size_t difference = offered_size ^ key_size;
    for (size_t i = 0; i < offered_size; i++) {
        difference |= (unsigned char)(offered[i] ^ key[i % (key_size + 1)]);
    }
    return difference == 0;
}

static const char *offered_key(const request *r) {
    static const char scheme[] = "Bearer ";
    const char *key = request_header(r, "api-key");
    const char *authorization = request_header(r, "Authorization");
    if (!key && authorization && strncasecmp(authorization, scheme, strlen(scheme)) == 0) {
        key = authorization + strlen(scheme);
        key += strspn(key, " ");
    }
    return key;
}

status access_check_key(task *t, request *r, const access_rules *rules, unsigned route_flags) {
    if (!has_key(rules) || (route_flags & ROUTE_PUBLIC)) {
        return STATUS_OK;
    }
    const char *offered = offered_key(r);
    if (!offered) {
        return fail(t, STATUS_UNAUTHORIZED,
                    "a key is required: send \"api-key: KEY\" or \"Authorization: Bearer KEY\"");
    }
    bool may_write = is_same_key(offered, rules->key);
    bool may_read = is_same_key(offered, rules->read_only_key);
    if (!may_write && !may_read) {
        return fail(t, STATUS_UNAUTHORIZED, "the key is wrong");
    }
    if (!may_write && (route_flags & ROUTE_WRITES)) {
        return fail(t, STATUS_FORBIDDEN, "the read-only key may not write");
    }
    return STATUS_OK;
}

status access_answer_preflight(task *t, request *r) {
    const char *wanted = request_header(r, "Access-Control-Request-Headers");
    reply_header(r, "Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE");
    if (wanted) {
        reply_header(r, "Access-Control-Allow-Headers", wanted);
    }
    reply_header(r, "Access-Control-Max-Age", "3600");
    return buffer_status(t, reply_bytes(r, "text/plain"));
}
