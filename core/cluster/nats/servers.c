#include "core/cluster/nats/servers.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/json/json.h"

enum { LEAST_MAJOR = 2, LEAST_MINOR = 15, LEAST_PAYLOAD = 1 << 20, GREETING_BYTES = 32 << 10 };

static bool skip(char **text, const char *start) {
    bool has_it = strncmp(*text, start, strlen(start)) == 0;
    *text += has_it ? strlen(start) : 0;
    return has_it;
}

static bool is_loopback(const char *host) {
    struct in_addr address;
    return strcmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static bool is_port(const char *text) {
    char *end = NULL;
    unsigned long port = strtoul(text, &end, 10);
    return *end == '\0' && port > 0 && port <= UINT16_MAX;
}

/* [nats://|tls://][USER:PASSWORD@]HOST[:PORT] */
static status parse_url(task *t, const nats_access *access, const char *url, nats_server *out) {
    char *host = task_copy_text(t, span_of(url));
    TRY(host ? STATUS_OK : STATUS_NO_MEMORY);
    *out = (nats_server){url, .uses_tls = skip(&host, "tls://") || access->ca_file};
    skip(&host, "nats://");
    char *at = strrchr(host, '@');
    host = at ? at + 1 : host;
    out->address = task_copy_text(t, span_of(host));
    TRY(out->address ? STATUS_OK : STATUS_NO_MEMORY);
    bool is_bracketed = skip(&host, "[");
    char *end = strchrnul(host, is_bracketed ? ']' : ':');
    char *rest = end + (*end == ']');
    out->host = host;
    out->port = skip(&rest, ":") || *rest ? rest : "4222";
    *end = '\0';
    if (host[0] == '\0' || !is_port(out->port)) {
        return fail(t, STATUS_INVALID,
                    "cluster: expected nats://HOST:PORT or tls://HOST:PORT, got \"%.200s\"",
                    out->address);
    }
    bool has_credentials = at || access->user || access->credentials_file || access->cert_file;
    if (!is_loopback(host) && !access->allows_plain && !(out->uses_tls && has_credentials)) {
        return fail(t, STATUS_INVALID,
                    "cluster: %s is not on this machine, so it needs TLS (tls:// or cluster-ca) "
                    "and credentials "
                    "(cluster-user, cluster-credentials or cluster-cert); or set "
                    "allow-plain-cluster to accept that "
                    "the network can read and change the data",
                    out->address);
    }
    return STATUS_OK;
}

status servers_parse(task *t, const nats_access *access, nats_server **out, size_t *count) {
    char *rest = task_copy_text(t, span_of(access->urls));
    TRY(rest ? TASK_RESERVE(t, *out, strlen(rest)) : STATUS_NO_MEMORY);
    *count = 0;
    for (const char *url; (url = strsep(&rest, ", "));) {
        TRY(url[0] ? parse_url(t, access, url, &(*out)[(*count)++]) : STATUS_OK);
    }
    return *count > 0 ? STATUS_OK
                      : fail(t, STATUS_INVALID, "cluster: expected the URL of a NATS server");
}

/* Gives the size of the first line, or zero with errno set. */
static size_t read_line(const struct addrinfo *address, char *line) {
    int connection = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = 1};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    ssize_t got = connect(connection, address->ai_addr, address->ai_addrlen) == 0;
    size_t size = 0;
    for (; got > 0 && !memchr(line, '\n', size); size += got > 0 ? (size_t)got : 0) {
        errno = ECONNRESET;
        got = read(connection, line + size, GREETING_BYTES - size);
    }
    int error = errno == EAGAIN || errno == EINPROGRESS ? ETIMEDOUT : errno;
    close(connection);
    errno = error;
    return got > 0 ? strcspn(line, "\r\n") : 0;
}

/* libnats does not tell its caller a server's version. */
static status read_greeting(task *t, const nats_server *server, span *out) {
    struct addrinfo *found = NULL;
    char *line = NULL;
    TRY(TASK_NEW(t, line, GREETING_BYTES + 1));
    int error = getaddrinfo(server->host, server->port,
                            &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error != 0) {
        return fail(t, STATUS_BUSY, "%s", gai_strerror(error));
    }
    *out = (span){line, 0};
    for (const struct addrinfo *next = found; next && out->size == 0; next = next->ai_next) {
        out->size = read_line(next, line);
        error = errno;
    }
    freeaddrinfo(found);
    return out->size > 0 ? STATUS_OK
                         : fail(t, STATUS_BUSY, "%s", strerror_r(error, line, GREETING_BYTES));
}

static status check_greeting(task *t, span line) {
    static const char verb[] = "INFO ";
    const json *info = NULL;
    const char *version = "";
    size_t payload = 0;
    bool has_jetstream = false;
    if (strncmp(line.data, verb, strlen(verb)) != 0) {
        return fail(t, STATUS_INVALID, "it is not a NATS server");
    }
    TRY(json_parse(t, (span){line.data + strlen(verb), line.size - strlen(verb)}, &info));
    TRY(json_option_string(t, info, "version", &version));
    TRY(json_option_size(t, info, "max_payload", &payload));
    TRY(json_option_bool(t, info, "jetstream", &has_jetstream));
    char *rest = NULL;
    long major = strtol(version, &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    if (major < LEAST_MAJOR || (major == LEAST_MAJOR && minor < LEAST_MINOR)) {
        return fail(t, STATUS_INVALID,
                    "it is version %.40s, and servers before %d.%d can lose writes that they have "
                    "acknowledged",
                    version, LEAST_MAJOR, LEAST_MINOR);
    }
    if (payload < LEAST_PAYLOAD) {
        return fail(t, STATUS_INVALID, "its max_payload is %zu, and must be at least 1MB", payload);
    }
    return has_jetstream ? STATUS_OK
                         : fail(t, STATUS_INVALID, "it does not have JetStream enabled");
}

status server_check(task *t, const nats_server *server) {
    span line;
    task_mark mark = task_take_mark(t);
    status result = read_greeting(t, server, &line);
    if (result == STATUS_OK) {
        result = check_greeting(t, line);
    }
    task_rewind(t, mark);
    return result == STATUS_OK ? result
                               : fail_within(t, result, "the NATS server %s", server->address);
}
