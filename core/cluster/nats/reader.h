/* Gives the stream's messages in order, with none left out.
 *
 * It uses no JetStream consumer, whose loss would need an election of its own. New messages come as
 * NATS echoes them, and any that are missing are fetched by their sequence, from any replica. */
#pragma once

#include "core/cluster/nats/stream.h"

typedef struct log_reader log_reader;

/* It lives in the task. Before the bus connects. */
status log_reader_create(task *t, log_stream *s, uint64_t run, log_reader **out);

/* Any thread. The stream has a message of this sequence. */
void log_reader_expect(log_reader *r, uint64_t sequence);
/* Any thread. The highest that has been seen or expected. */
uint64_t log_reader_last(log_reader *r);

/* One thread. The message is aligned, and has no data if it has not come within a moment. */
status log_reader_take(task *t, log_reader *r, uint64_t sequence, span *out);
