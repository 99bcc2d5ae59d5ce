/* A conversation between two nodes: messages of any size, in order, in both directions. It either
 * delivers them or fails with STATUS_BUSY, within seconds of the other node falling silent. A
 * sender waits for a slow receiver. */
#pragma once

#include "core/base/buffer.h"
#include "core/cluster/nats/bus.h"

typedef struct channel channel;
typedef struct channel_set channel_set;

/* Runs on a thread of its own for each channel that another node opens. Its task is cancelled if
 * that node leaves. */
typedef void channel_server(task *t, void *context, channel *c);

/* It lives in the task. Before the bus connects. */
status channel_set_create(task *t, bus *b, uint64_t run, channel_set **out);
/* Until this is called, it hangs up on everyone. */
void channel_set_serve(channel_set *set, const runtime *shared, channel_server *serve,
                       void *context);
/* Several times a second. Tells the other ends that this one is still there. */
void channel_set_pulse(task *t, channel_set *set);
/* Fails every channel, and waits for the threads that serve them. */
void channel_set_close(channel_set *set);

/* It lasts as long as the task. One thread uses it. */
status channel_open(task *t, channel_set *set, uint64_t peer_run, channel **out);
/* A server's last message ends the conversation. */
status channel_send(task *t, channel *c, span message, bool is_last);
/* The message is aligned. */
status channel_receive(task *t, channel *c, span *out);
