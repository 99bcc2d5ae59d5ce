#include "core/cluster/log/entry.h"

#include "core/cluster/nats/servers.h"
#include "core/store/database.h"

enum { LOG_FORMAT = 1, WORD_BYTES = sizeof(uint64_t) };

_Static_assert(FRAGMENT_BYTES + 16 * WORD_BYTES <= MOST_MESSAGE_BYTES, "a fragment fits a message");

void put_head(buffer *out, log_head head) {
    wire_put(out, head.sequence);
    wire_put(out, head.checksum);
    wire_put(out, head.origin);
}

log_head take_head(wire_reader *in) {
    log_head head;
    head.sequence = wire_take(in);
    head.checksum = wire_take(in);
    head.origin = wire_take(in);
    return head;
}

void put_aliases(buffer *out, const alias *aliases, size_t count) {
    wire_put(out, count);
    for (size_t i = 0; i < count; i++) {
        wire_put_text(out, aliases[i].name);
        wire_put_text(out, aliases[i].collection);
    }
}

status take_aliases(task *t, wire_reader *in, alias **aliases, size_t *count) {
    *count = wire_take_below(in, in->rest.size);
    TRY(TASK_RESERVE(t, *aliases, *count));
    for (size_t i = 0; i < *count; i++) {
        (*aliases)[i].name = wire_take_text(in);
        (*aliases)[i].collection = wire_take_text(in);
    }
    return wire_status(t, in);
}

status entry_encode(task *t, const entry *e, span *out) {
    buffer *bytes = NULL;
    TRY(buffer_create(t, &bytes));
    wire_put(bytes, e->kind);
    wire_put_text(bytes, e->name ? e->name : "");
    put_head(bytes, e->base);
    wire_put(bytes, e->draft);
    wire_put(bytes, e->session);
    wire_put(bytes, e->slice);
    wire_put(bytes, e->turn);
    wire_put_span(bytes, e->body);
    *out = buffer_span(bytes);
    return buffer_status(t, bytes);
}

status entry_decode(task *t, span bytes, entry *out) {
    wire_reader in = {.rest = bytes};
    out->kind = (entry_kind)wire_take_below(&in, ENTRY_KINDS);
    out->name = wire_take_text(&in);
    out->base = take_head(&in);
    out->draft = wire_take(&in);
    out->session = wire_take(&in);
    out->slice = wire_take(&in);
    out->turn = wire_take(&in);
    out->body = wire_take_span(&in);
    return wire_status(t, &in);
}

/* The first word is the checksum of the rest. */
static uint64_t checksum_of(span message) {
    return stored_checksum((span){message.data + WORD_BYTES, message.size - WORD_BYTES}, 0);
}

status fragment_encode(task *t, const fragment *f, span *out) {
    uint64_t words[] = {0, LOG_FORMAT, f->cluster_id, f->writer, f->id, f->offset, f->total};
    buffer *message = NULL;
    TRY(buffer_create(t, &message));
    buffer_append(message, words, sizeof words);
    wire_put_span(message, f->bytes);
    TRY(buffer_status(t, message));
    *out = buffer_span(message);
    memcpy(message->data, &(uint64_t){checksum_of(*out)}, WORD_BYTES);
    return STATUS_OK;
}

status fragment_decode(task *t, span message, fragment *out) {
    wire_reader in = {.rest = message};
    uint64_t checksum = wire_take(&in);
    if (in.failed || checksum != checksum_of(message)) {
        return fail(t, STATUS_INVALID, "it fails its checksum");
    }
    if (wire_take(&in) > LOG_FORMAT) {
        return fail(t, STATUS_IO,
                    "a newer version of akin has written to the log: upgrade this node");
    }
    out->cluster_id = wire_take(&in);
    out->writer = wire_take(&in);
    out->id = wire_take(&in);
    out->offset = wire_take(&in);
    out->total = wire_take(&in);
    out->bytes = wire_take_span(&in);
    bool fits = out->offset <= out->total && out->bytes.size <= out->total - out->offset;
    return fits ? wire_status(t, &in) : fail_malformed_message(t);
}
