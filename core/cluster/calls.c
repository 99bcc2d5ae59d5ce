/* Each message of a reply begins with a word: a status, and which back ends computed. */
#include "core/cluster/calls.h"

#include <errno.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/store/folder.h"

enum { STATUS_BITS = 0xff, USED_CPU = 0x100, USED_GPU = 0x200, PIECE_BYTES = 2 << 20 };

static call_server *const servers[CALL_KINDS] = {
    [CALL_READ] = serve_read,
    [CALL_TOP] = serve_top,
    [CALL_EXAMPLES] = serve_examples,
    [CALL_SCORES] = serve_scores,
    [CALL_CLASSES] = serve_classes,
    [CALL_DOCUMENTS] = serve_documents,
    [CALL_LEAF_SIZES] = serve_leaf_sizes,
    [CALL_DENSITIES] = serve_densities,
    [CALL_KERNELS] = serve_kernels,
    [CALL_COUNT_INDEXED] = serve_count_indexed,
    [CALL_TRAINING] = serve_training,
    [CALL_LIST_DATA] = serve_list_data,
    [CALL_EXPORT] = serve_export,
    [CALL_ARCHIVE] = serve_archive,
};

status request_begin(task *t, call_kind kind, buffer **out) {
    TRY(buffer_create(t, out));
    wire_put(*out, kind);
    wire_put(*out, t->backend);
    return STATUS_OK;
}

static status answer(task *t, call *c) {
    call_kind kind = (call_kind)wire_take_below(&c->in, CALL_KINDS);
    t->backend = (backend_choice)wire_take_below(&c->in, BACKEND_GPU + 1);
    TRY(wire_status(t, &c->in));
    TRY(buffer_create(t, &c->out));
    wire_put(c->out, STATUS_OK);
    TRY(servers[kind](t, c));
    TRY(task_check_reads(t));
    return buffer_status(t, c->out);
}

static status send_reply(task *t, call *c, bool is_last) {
    uint64_t word = (t->used_cpu ? USED_CPU : 0) | (t->used_gpu ? USED_GPU : 0);
    TRY(buffer_status(t, c->out));
    memcpy(c->out->data, &word, sizeof word);
    TRY(channel_send(t, c->channel, buffer_span(c->out), is_last));
    c->out->size = sizeof word;
    return STATUS_OK;
}

status call_flush(task *t, call *c) {
    return send_reply(t, c, false);
}

void serve_call(task *t, void *context, channel *from) {
    call c = {context, .channel = from};
    status result = channel_receive(t, from, &c.in.rest);
    if (result == STATUS_OK) {
        result = answer(t, &c);
    }
    if (result == STATUS_OK) {
        (void)send_reply(t, &c, true);
        return;
    }
    buffer failure = {0};
    memory_set_overdraft(CLUSTER_OVERDRAFT_BYTES);
    wire_put(&failure, result == STATUS_CANCELLED ? STATUS_BUSY : result);
    wire_put_text(&failure, t->message);
    (void)(failure.failed ? STATUS_OK : channel_send(t, from, buffer_span(&failure), true));
    buffer_free(&failure);
}

status call_send_bytes(task *t, call *c, span bytes) {
    for (size_t done = 0, size = 1; size > 0; done += size) {
        size = min_size(PIECE_BYTES, bytes.size - done);
        wire_put_span(c->out, (span){bytes.data + done, size});
        TRY(call_flush(t, c));
    }
    return STATUS_OK;
}

status call_send_file(task *t, call *c, int file) {
    off_t end = lseek(file, 0, SEEK_END);
    char *piece = NULL;
    TRY(end < 0 ? fail_with_errno(t, errno, "read a file") : TASK_RESERVE(t, piece, PIECE_BYTES));
    for (size_t done = 0, size = 1; size > 0; done += size) {
        size = min_size(PIECE_BYTES, (size_t)end - done);
        TRY(file_range_read(t, (file_range){file, done, size}, piece));
        wire_put_span(c->out, (span){piece, size});
        TRY(call_flush(t, c));
    }
    return STATUS_OK;
}

status call_node(task *t, cluster *cl, const node *callee, const buffer *request, channel **out) {
    TRY(buffer_status(t, request));
    TRY(channel_open(t, cl->channels, callee->run, out));
    return channel_send(t, *out, buffer_span(request), false);
}

status call_receive(task *t, channel *from, wire_reader *out) {
    *out = (wire_reader){0};
    TRY(channel_receive(t, from, &out->rest));
    uint64_t word = wire_take(out);
    t->used_cpu |= (word & USED_CPU) != 0;
    t->used_gpu |= (word & USED_GPU) != 0;
    TRY((word & STATUS_BITS) > STATUS_DEVICE_FAULT ? fail_malformed_message(t)
                                                   : wire_status(t, out));
    return word & STATUS_BITS ? fail(t, (status)(word & STATUS_BITS), "%s", wire_take_text(out))
                              : STATUS_OK;
}

status call_receive_file(task *t, channel *from, int file) {
    task_mark mark = task_take_mark(t);
    for (span piece = {.size = 1}; piece.size > 0; task_rewind(t, mark)) {
        wire_reader in;
        TRY(call_receive(t, from, &in));
        piece = wire_take_span(&in);
        TRY(wire_status(t, &in));
        TRY(file_write(t, file, piece));
    }
    return STATUS_OK;
}

/* As it would on another node, the answer works on this node's own data. */
status call_here(task *t, cluster *cl, const buffer *request, wire_reader *out) {
    call c = {cl, .in.rest = buffer_span(request)};
    const runtime *own = t->runtime;
    double engine_seconds = t->engine_seconds;
    TRY(buffer_status(t, request));
    t->runtime = &cl->local;
    status result = answer(t, &c);
    t->runtime = own;
    t->engine_seconds = engine_seconds;
    TRY(result);
    *out = (wire_reader){.rest = buffer_span(c.out)};
    wire_take(out);
    return STATUS_OK;
}

status call_all(task *t, cluster *cl, const buffer *request, node_reply **replies, size_t *count) {
    node *nodes = NULL;
    channel **channels = NULL;
    size_t node_count = 0;
    TRY(roster_list(t, cl->roster, &nodes, &node_count));
    TRY(TASK_NEW(t, channels, node_count));
    TRY(TASK_RESERVE(t, *replies, node_count));
    for (size_t i = 0; i < node_count; i++) {
        bool is_other = nodes[i].state != NODE_DOWN && nodes[i].run != cl->run;
        status sent = is_other ? call_node(t, cl, &nodes[i], request, &channels[i]) : STATUS_OK;
        TRY(sent == STATUS_BUSY ? STATUS_OK : sent);
    }
    *count = 0;
    for (size_t i = 0; i < node_count; i++) {
        node_reply *next = &(*replies)[*count];
        next->node = nodes[i];
        status result = nodes[i].run == cl->run ? call_here(t, cl, request, &next->in)
                        : channels[i]           ? call_receive(t, channels[i], &next->in)
                                                : STATUS_BUSY;
        TRY(result == STATUS_BUSY ? STATUS_OK : result);
        *count += result == STATUS_OK;
    }
    return STATUS_OK;
}
