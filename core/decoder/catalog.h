/* The decoders of a data folder, by name. Any thread may call. A write returns once it is on disk
 * and visible; one that fails changes nothing. */
#pragma once

#include "core/decoder/decoder.h"
#include "core/store/database.h"
#include "core/store/replicator.h"

typedef struct decoder_catalog decoder_catalog;

typedef struct {
    const char *folder; /* the data folder, claimed already */
    size_t cache_bytes; /* of position kernels, for each decoder */
} decoder_catalog_options;

/* Loads and fits each decoder. A damaged one is listed as such, and left untouched. The caller owns
 * the catalog, and closes it after the last task has finished and before the dispatcher. */
status decoder_catalog_open(task *t, const decoder_catalog_options *options, decoder_catalog **out);
void decoder_catalog_close(decoder_catalog *cat);

/* The decoder lasts as long as the task, whatever is written meanwhile. */
status decoder_catalog_find(task *t, decoder_catalog *cat, const char *name, const decoder **out);

typedef struct {
    const char *name;
    const char *damage; /* why it did not load; else NULL */
    size_t host_bytes, gpu_bytes, disk_bytes;
} decoder_entry;

/* Sorted by name. */
status decoder_catalog_list(task *t, decoder_catalog *cat, decoder_entry **entries, size_t *count);

status decoder_catalog_create(task *t, decoder_catalog *cat, const char *name,
                              const recording *input);
/* Costs about what it adds. Queries use the old fit until it returns. */
status decoder_catalog_append(task *t, decoder_catalog *cat, const char *name,
                              const recording *more);
status decoder_catalog_drop(task *t, decoder_catalog *cat, const char *name, bool *existed);

/* The decoder's file as it is now. The caller owns the reader. */
status decoder_catalog_open_reader(task *t, decoder_catalog *cat, const char *name,
                                   database **reader);
/* Stores the recording in a stranger's file under the name, in place of any decoder there. The file
 * itself is only read. */
status decoder_catalog_restore(task *t, decoder_catalog *cat, const char *name, const char *path);

/* Whether a decoder has the name, even a damaged one. The second refuses the name if so. */
status decoder_catalog_has(task *t, decoder_catalog *cat, const char *name, bool *out);
status decoder_catalog_check_name(task *t, decoder_catalog *cat, const char *name);

/* For a node that follows a cluster's log. The bytes are those that its replicator was given. */
status decoder_catalog_head(task *t, decoder_catalog *cat, const char *name, log_head *out);
status decoder_catalog_put_logged(task *t, decoder_catalog *cat, const char *name, span bytes,
                                  log_head head);
status decoder_catalog_append_logged(task *t, decoder_catalog *cat, const char *name, span bytes,
                                     log_head head);
