/* The table of settings, and the help that is printed from it. */
#include "config/table.h"

#include "core/base/limit.h"

#define AT(member) offsetof(settings, member)

static const setting table[] = {
    {"config", SETTING_TEXT, AT(config), "FILE", NULL, "INI file of settings"},
    {"data", SETTING_TEXT, AT(data), "DIR", "./akin-data", "Data folder, created if missing"},
    {"listen", SETTING_TEXT, AT(listen), "HOST:PORT", "127.0.0.1:6333",
     "Address to serve on; port 0 picks a free one"},
    {"demo", SETTING_SWITCH, AT(demo), "", NULL, "Create sample data, and print queries to try"},

    {"backend", SETTING_CHOICE, AT(backend), "auto|cpu|gpu", "auto",
     "Where to compute; gpu refuses to start without one"},
    {"threads", SETTING_COUNT, AT(threads), "N", "0",
     "Threads for arithmetic; 0 is one a processor"},
    {"http-threads", SETTING_COUNT, AT(http_threads), "N", "0",
     "Threads for the sockets; 0 is one in every four processors, up to 8"},
    {"poll-seconds", SETTING_SECONDS, AT(poll_seconds), "SECONDS", "0.0002",
     "How long threads stay awake after a lone request; 0 saves that processor time"},
    {"instruction-set", SETTING_CHOICE, AT(instruction_set), "portable|avx2|avx512|neon|auto",
     "auto", "Which CPU kernels to use"},
    {"gpu-module", SETTING_TEXT, AT(gpu_module), "FILE", NULL,
     "akin-gpu.so, if it is not where it was built or installed"},
    {"gpu-memory", SETTING_BYTES, AT(gpu_memory), "SIZE", "0",
     "Data kept on the GPU; 0 is most of what is free"},
    {"gpu-stuck-seconds", SETTING_SECONDS, AT(gpu_stuck_seconds), "SECONDS", "30",
     "A GPU call this old makes /health degraded"},
    {"tensor-cores", SETTING_CHOICE, AT(tensor_cores), "auto|on|off", "auto",
     "Whether the GPU uses them; auto does where they are faster"},
    {"decoder-cache", SETTING_BYTES, AT(decoder_cache), "SIZE", "1G",
     "Position kernels kept for each decoder; the rest are recomputed"},
    {"auto-index", SETTING_COUNT, AT(auto_index), "POINTS", "0",
     "Dense vectors with this many points get a graph index by themselves; 0 is never"},

    {"api-key", SETTING_TEXT, AT(api_key), "KEY", NULL, "Key that may read and write"},
    {"api-key-file", SETTING_TEXT, AT(api_key_file), "FILE", NULL, "File that holds api-key"},
    {"read-only-key", SETTING_TEXT, AT(read_only_key), "KEY", NULL, "Key that may only read"},
    {"read-only-key-file", SETTING_TEXT, AT(read_only_key_file), "FILE", NULL,
     "File that holds read-only-key"},
    {"allow-no-key", SETTING_SWITCH, AT(allow_no_key), "", NULL,
     "Listen beyond loopback without a key"},
    {"allowed-hosts", SETTING_TEXT, AT(allowed_hosts), "NAME,...", NULL,
     "Host names to answer to when there is no key, besides localhost"},
    {"cors-origins", SETTING_TEXT, AT(cors_origins), "ORIGIN,...", NULL,
     "Other sites whose pages may call, such as https://example.org"},
    {"tls-cert", SETTING_TEXT, AT(tls_cert), "FILE", NULL, "PEM certificate chain, to serve HTTPS"},
    {"tls-key", SETTING_TEXT, AT(tls_key), "FILE", NULL, "PEM private key of tls-cert"},

    {"cluster", SETTING_TEXT, AT(cluster), "URL,...", NULL,
     "NATS servers, such as nats://HOST:4222, to run as a node of a cluster"},
    {"node", SETTING_TEXT, AT(node), "NAME", NULL, "This node's own name in the cluster"},
    {"shards", SETTING_COUNT, AT(shards), "N", "1",
     "Shares that the cluster's vectors are split into; it cannot change later"},
    {"shard", SETTING_COUNT, AT(shard), "K", "0", "The share that this node holds, from 0"},
    {"cluster-name", SETTING_TEXT, AT(cluster_name), "NAME", "akin",
     "Names the stream and the subjects on NATS"},
    {"cluster-log-size", SETTING_BYTES, AT(cluster_log_size), "SIZE", "16G",
     "Writes are refused while the log on NATS is this large; 0 is no limit"},
    {"cluster-absence-seconds", SETTING_SECONDS, AT(cluster_absence_seconds), "SECONDS", "300",
     "How long the log is kept for a silent node, if its shard has two other copies"},
    {"cluster-user", SETTING_TEXT, AT(cluster_user), "NAME", NULL, "User on NATS"},
    {"cluster-password", SETTING_TEXT, AT(cluster_password), "PASSWORD", NULL,
     "Password of cluster-user"},
    {"cluster-password-file", SETTING_TEXT, AT(cluster_password_file), "FILE", NULL,
     "File that holds cluster-password"},
    {"cluster-credentials", SETTING_TEXT, AT(cluster_credentials), "FILE", NULL,
     "NATS .creds file, in place of a user"},
    {"cluster-ca", SETTING_TEXT, AT(cluster_ca), "FILE", NULL,
     "PEM certificates that vouch for the NATS servers; turns TLS on"},
    {"cluster-cert", SETTING_TEXT, AT(cluster_cert), "FILE", NULL,
     "PEM certificate chain to show to NATS"},
    {"cluster-key", SETTING_TEXT, AT(cluster_key), "FILE", NULL, "PEM private key of cluster-cert"},
    {"allow-plain-cluster", SETTING_SWITCH, AT(allow_plain_cluster), "", NULL,
     "Reach NATS beyond loopback without TLS or credentials"},
    {"log-level", SETTING_CHOICE, AT(log_level), "debug|info|warning|error", "info",
     "The least that is logged; debug logs every request"},
    {"log-format", SETTING_CHOICE, AT(log_format), "text|json", "text", "Form of a log line"},
    {"slow-seconds", SETTING_SECONDS, AT(slow_seconds), "SECONDS", "1",
     "Log requests that take this long; 0 logs none"},

    {"client-seconds", SETTING_SECONDS, AT(client_seconds), "SECONDS", "120",
     "How long a client may be silent or take over its headers; 0 is for ever"},
    {"shutdown-seconds", SETTING_SECONDS, AT(shutdown_seconds), "SECONDS", "60",
     "How long running requests get after SIGTERM"},
    {"max-memory", SETTING_BYTES, AT(max_memory), "SIZE", "0",
     "Memory for data and requests; 0 is most of the machine's or the container's"},
};

size_t setting_count(void) {
    return COUNT_OF(table) + LIMIT_COUNT;
}

setting setting_at(size_t index) {
    if (index < COUNT_OF(table)) {
        return table[index];
    }
    limit which = (limit)(index - COUNT_OF(table));
    const limit_description *about = limit_describe(which);
    bool in_bytes = which == LIMIT_BODY || which == LIMIT_REPLY;
    return (setting){.name = about->setting,
                     .kind = in_bytes ? SETTING_BYTES : SETTING_COUNT,
                     .offset = AT(limits) + which * sizeof(size_t),
                     .form = in_bytes ? "SIZE" : "N",
                     .purpose = about->unit};
}

static void print_limit(FILE *out, const setting *entry, size_t preset) {
    bool in_mebibytes = entry->kind == SETTING_BYTES && preset % (1 << 20) == 0;
    fprintf(out, "Most %s; 0 is no limit (default %zu%s)\n", entry->purpose,
            in_mebibytes ? preset >> 20 : preset, in_mebibytes ? "M" : "");
}

void settings_print_help(FILE *out) {
    for (size_t i = 0; i < setting_count(); i++) {
        setting entry = setting_at(i);
        fprintf(out, "  --%s%s%s\n        ", entry.name, entry.form[0] ? " " : "", entry.form);
        if (i >= COUNT_OF(table)) {
            print_limit(out, &entry, limit_describe((limit)(i - COUNT_OF(table)))->preset);
        } else if (entry.preset) {
            fprintf(out, "%s (default %s)\n", entry.purpose, entry.preset);
        } else {
            fprintf(out, "%s\n", entry.purpose);
        }
    }
}
