/* A decoder's file holds its raw inputs: the recording it was made from, then each one appended. */
#pragma once

#include "core/decoder/recording.h"
#include "core/store/database.h"

enum { DECODER_FORMAT = 1 };

/* The caller owns the draft. */
status decoder_file_draft(task *t, const char *folder, database **out);
/* In one transaction. */
status decoder_file_add(task *t, database *db, const recording *part);
/* One or more parts, oldest first. recording_join() checks their shapes. */
status decoder_file_read(task *t, database *db, recording **parts, size_t *count);
