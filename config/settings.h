/* Every setting is a flag, an AKIN_* variable and a key in an INI file, in that order of priority.
 */
#pragma once

#include <stdio.h>

#include "core/base/task.h"

/* Text that was not given is NULL. A choice is the position of its word in the table. */
typedef struct {
    char *const *flags; /* as given, so that the settings can be read again */
    size_t flag_count;

    const char *config, *data, *listen;
    bool demo;

    int backend;         /* a backend_choice */
    int instruction_set; /* an instruction_set; ISA_COUNT for the best */
    size_t threads;      /* zero for as many as there are processors */
    size_t http_threads; /* zero for one in every four processors */
    const char *gpu_module;
    size_t gpu_memory;
    double gpu_stuck_seconds;
    int tensor_cores; /* a tensor_cores */
    size_t decoder_cache;
    size_t auto_index;

    size_t max_memory; /* zero for most of what there is */
    size_t limits[LIMIT_COUNT];
    double client_seconds, poll_seconds, shutdown_seconds;

    const char *api_key, *api_key_file, *read_only_key, *read_only_key_file;
    const char *tls_cert, *tls_key;
    const char *allowed_hosts, *cors_origins;
    bool allow_no_key;

    const char *cluster, *cluster_name, *node;
    size_t shards, shard, cluster_log_size;
    double cluster_absence_seconds;
    const char *cluster_user, *cluster_password, *cluster_password_file, *cluster_credentials;
    const char *cluster_ca, *cluster_cert, *cluster_key;
    bool allow_plain_cluster;

    int log_level, log_format;
    double slow_seconds;
} settings;

/* `flags` are the words after the command. Key files are read into `api_key` and `read_only_key`.
 */
status settings_read(task *t, char *const *flags, size_t count, settings *out);
void settings_print_help(FILE *out);

/* The text of a small file that the named setting points to. */
status settings_read_file(task *t, const char *setting, const char *path, char **out);
