/* Questions from one node to another. A request is a buffer that begins with its kind, and a reply
 * is any number of messages. */
#pragma once

#include "core/cluster/state.h"

/* These numbers are sent. */
typedef enum {
    /* Of a shard, at a head. */
    CALL_READ,
    CALL_TOP,
    CALL_EXAMPLES,
    CALL_SCORES,
    CALL_CLASSES,
    CALL_DOCUMENTS,
    CALL_LEAF_SIZES,
    CALL_DENSITIES,
    CALL_KERNELS,
    CALL_COUNT_INDEXED,
    /* Of a node. */
    CALL_TRAINING,
    CALL_LIST_DATA,
    CALL_EXPORT,
    CALL_ARCHIVE,
    CALL_KINDS
} call_kind;

/* The side that answers. */
typedef struct {
    cluster *cluster;
    channel *channel; /* NULL if the caller is this node */
    wire_reader in;
    buffer *out;
} call;

typedef status call_server(task *t, call *c);
channel_server serve_call;
/* Each is in the file that makes its requests. */
call_server serve_read, serve_top, serve_examples, serve_scores, serve_classes, serve_documents,
    serve_leaf_sizes;
call_server serve_densities, serve_kernels, serve_count_indexed, serve_training, serve_list_data,
    serve_export, serve_archive;

/* Sends what has been written as a message of its own. */
status call_flush(task *t, call *c);
/* In as many messages as it takes. */
status call_send_bytes(task *t, call *c, span bytes);
status call_send_file(task *t, call *c, int file);

status request_begin(task *t, call_kind kind, buffer **out);
/* Sends the request. The channel lasts as long as the task. */
status call_node(task *t, cluster *cl, const node *callee, const buffer *request, channel **out);
/* The next message of the reply, or the other side's failure. */
status call_receive(task *t, channel *from, wire_reader *out);
/* Writes what call_send_bytes() or call_send_file() sent. */
status call_receive_file(task *t, channel *from, int file);
/* Answers a request on this thread. */
status call_here(task *t, cluster *cl, const buffer *request, wire_reader *out);

typedef struct {
    node node;
    wire_reader in;
} node_reply;

/* Asks every node that is up, this one too. Those that turn out not to be are left out. */
status call_all(task *t, cluster *cl, const buffer *request, node_reply **replies, size_t *count);
