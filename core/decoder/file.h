/* A decoder's file holds its raw inputs: a first recording, then each one appended since. */
#pragma once

#include "core/decoder/history.h"
#include "core/store/database.h"
#include "core/store/replicator.h"

enum { DECODER_FORMAT = 2 };

/* The caller owns the draft. */
status decoder_file_draft(task *t, const char *folder, database **out);
/* Each is one transaction, on a file of the present format. */
status decoder_file_add(task *t, database *db, const recording *more, log_head head);
status decoder_file_replace(task *t, database *db, const recording *whole);
/* What a recording takes up in a file, apart from SQLite's own pages. */
size_t decoder_file_bytes(const recording *r);

/* Replays a file of any format into an empty history, and sums decoder_file_bytes() of its inputs.
 */
status decoder_file_read(task *t, database *db, history *out, size_t *bytes);
/* Leaves *out as it is if the file is not a cluster's. */
status decoder_file_read_head(task *t, database *db, log_head *out);

/* One input, for a cluster's log. The decoded one borrows the bytes, and has not been checked. */
status recording_encode(task *t, const recording *input, span *out);
status recording_decode(task *t, span bytes, recording *out);
