/* Snapshot files stay on the node that took them. These let any node list, read and delete those of
 * every node that is up. Otherwise they are as in core/store/archive.h. */
#pragma once

#include "core/cluster/cluster.h"
#include "core/store/archive.h"

status cluster_list_archives(task *t, cluster *cl, const archive_owner *owner,
                             archive_entry **entries, size_t *count);
status cluster_open_archive(task *t, cluster *cl, const archive_owner *owner, const char *name,
                            int *file);
status cluster_delete_archive(task *t, cluster *cl, const archive_owner *owner, const char *name);
