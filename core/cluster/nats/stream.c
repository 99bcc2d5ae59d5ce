/* JetStream's own API, which is JSON over request and reply. */
#include "core/cluster/nats/stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/clock.h"
#include "core/cluster/thread.h"
#include "core/json/json.h"

#define DESCRIPTION "akin cluster "

enum { REPLICAS = 3, FETCH_BYTES = 8 << 20 };
static const double ANSWER_SECONDS = 3;
static const double QUORUM_SECONDS = 4;

enum {
    ERROR_ACCOUNT_LIMIT = 10002,
    ERROR_NO_RESOURCES = 10023,
    ERROR_NOT_FOR_ACCOUNT = 10039,
    ERROR_NO_STORAGE = 10047,
    ERROR_NAME_IN_USE = 10058,
    ERROR_NO_STREAM = 10059,
    ERROR_NOT_CLUSTERED = 10074
};

static status status_of(size_t error) {
    switch (error) {
    case ERROR_NO_STREAM: return STATUS_NOT_FOUND;
    case ERROR_NAME_IN_USE: return STATUS_EXISTS;
    case ERROR_NOT_FOR_ACCOUNT:
    case ERROR_NOT_CLUSTERED: return STATUS_INVALID;
    case ERROR_ACCOUNT_LIMIT:
    case ERROR_NO_RESOURCES:
    case ERROR_NO_STORAGE: return STATUS_DISK_FULL;
    default: return STATUS_BUSY;
    }
}

static status ask(task *t, log_stream *s, const char *to, span request, const json **out) {
    span answer;
    size_t code = 0;
    const char *reason = "";
    TRY(bus_request(t, s->bus, to, request, ANSWER_SECONDS, &answer));
    TRY(json_parse(t, answer, out));
    const json *error = json_get(*out, "error");
    TRY(json_option_size(t, error, "err_code", &code));
    TRY(json_option_string(t, error, "description", &reason));
    return error ? fail(t, status_of(code), "NATS: %s", reason) : STATUS_OK;
}

static status ask_api(task *t, log_stream *s, const char *verb, const char *request,
                      const json **out) {
    const char *to = task_format(t, "$JS.API.STREAM.%s.%s", verb, s->name);
    return to && request ? ask(t, s, to, span_of(request), out) : STATUS_NO_MEMORY;
}

static status read_identity(task *t, const log_stream *s, const json *config, stream_facts *out) {
    const char *text = "";
    char *rest = NULL;
    TRY(json_option_string(t, config, "description", &text));
    if (strncmp(text, DESCRIPTION, strlen(DESCRIPTION)) == 0) {
        out->cluster_id = strtoull(text + strlen(DESCRIPTION), &rest, 16);
        out->shards = strtoul(rest + strspn(rest, ", "), NULL, 10);
    }
    return out->cluster_id && out->shards ? STATUS_OK
                                          : fail(t, STATUS_INVALID,
                                                 "NATS has a stream named %s that akin did not "
                                                 "make: choose another cluster-name",
                                                 s->name);
}

status stream_describe(task *t, log_stream *s, stream_facts *out) {
    const json *info = NULL;
    size_t first = 0;
    size_t last = 0;
    size_t bytes = 0;
    TRY(ask_api(t, s, "INFO", "", &info));
    const json *state = json_get(info, "state");
    TRY(json_option_size(t, state, "first_seq", &first));
    TRY(json_option_size(t, state, "last_seq", &last));
    TRY(json_option_size(t, state, "bytes", &bytes));
    *out = (stream_facts){.first = first, .last = last, .bytes = bytes};
    TRY(json_option_size(t, json_get(info, "config"), "num_replicas", &out->replicas));
    return read_identity(t, s, json_get(info, "config"), out);
}

/* It has no limits, since those would drop entries or refuse barriers. */
static status create(task *t, log_stream *s, uint64_t cluster_id, size_t shards, int replicas) {
    subject log = bus_subject(s->bus, "log", 0);
    const char *config = task_format(
        t,
        "{\"name\":\"%s\",\"description\":\"" DESCRIPTION "%016" PRIx64
        ", %zu shards\",\"subjects\":[\"%s\"],"
        "\"storage\":\"file\",\"num_replicas\":%d,\"allow_direct\":true,\"deny_delete\":true,"
        "\"republish\":{\"src\":\"%s\",\"dest\":\"%s\"}}",
        s->name, cluster_id, shards, log.text, replicas, log.text, stream_echo(s).text);
    status result = ask_api(t, s, "CREATE", config, &(const json *){NULL});
    return result == STATUS_EXISTS ? STATUS_OK : result;
}

/* A server that is not part of a NATS cluster refuses replicas. */
status stream_create(task *t, log_stream *s, uint64_t cluster_id, size_t shards) {
    status result = create(t, s, cluster_id, shards, REPLICAS);
    return result == STATUS_INVALID ? create(t, s, cluster_id, shards, 1) : result;
}

status stream_append(task *t, log_stream *s, span message, uint64_t *sequence) {
    const json *answer = NULL;
    task_mark mark = task_take_mark(t);
    status result = ask(t, s, bus_subject(s->bus, "log", 0).text, message, &answer);
    if (result == STATUS_OK) {
        result = json_as_u64(t, json_get(answer, "seq"), "NATS's acknowledgement", sequence);
    }
    task_rewind(t, mark);
    if (result == STATUS_OK) {
        s->acknowledged_at = clock_seconds();
    }
    return result;
}

void stream_send(log_stream *s, span message) {
    bus_send(s->bus, bus_subject(s->bus, "log", 0).text, NULL, message);
}

bool stream_has_quorum(const log_stream *s) {
    return s->acknowledged_at > 0 && clock_seconds() < s->acknowledged_at + QUORUM_SECONDS;
}

/* To NATS, a sequence of 1 or less means all of them. */
status stream_trim(task *t, log_stream *s, uint64_t first_kept) {
    return first_kept < 2
               ? STATUS_OK
               : ask_api(t, s, "PURGE", task_format(t, "{\"seq\":%" PRIu64 "}", first_kept),
                         &(const json *){NULL});
}

subject stream_echo(const log_stream *s) {
    return bus_subject(s->bus, "stored", 0);
}

void stream_fetch(log_stream *s, uint64_t first, size_t count, subject to) {
    char api[sizeof(subject)];
    char request[2 * sizeof(subject)];
    snprintf(api, sizeof api, "$JS.API.DIRECT.GET.%s", s->name);
    snprintf(request, sizeof request,
             "{\"seq\":%" PRIu64 ",\"batch\":%zu,\"max_bytes\":%d,\"next_by_subj\":\"%s\"}", first,
             count, FETCH_BYTES, bus_subject(s->bus, "log", 0).text);
    bus_send(s->bus, api, to.text, span_of(request));
}
