/* A large import, written straight into segments that no reader sees, and shown by one manifest. */
#pragma once

#include "core/collection/contents.h"

typedef struct import_segments import_segments;

/* It lasts as long as the task, and then deletes what was not shown. `beside` is the collection at
 * some moment. With `merges`, the changes are CHANGE_MERGE; otherwise CHANGE_PUT. */
status import_segments_create(task *t, const snapshot *beside, bool merges, import_segments **out);
status import_segments_add(task *t, import_segments *s, const record *r);
/* Ends the last segment. */
status import_segments_finish(task *t, import_segments *s);
/* The contents' log is empty. The caller holds the one reference to the next snapshot. */
status import_segments_show(task *t, import_segments *s, contents *c, snapshot **out);
