/* A collection's writes as a cluster's log holds them: the records of one job after another, with
 * the rows of every shard. */
#pragma once

#include "core/base/wire.h"
#include "core/collection/file.h"

void logged_writes_put(buffer *out, const packed_record *r, bool ends_job);
packed_record logged_writes_take(wire_reader *in, bool *ends_job);

/* STATUS_INVALID unless it is a record that a write to such a collection can make. */
status logged_record_unpack(task *t, const layout *whole, const packed_record *packed, record *out);
