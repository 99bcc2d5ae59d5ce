/* The command line, and the order in which the daemon starts and stops. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/machine.h"
#include "core/base/log.h"
#include "core/cluster/cluster.h"
#include "core/compute/compute.h"
#include "core/selftest/calibration.h"
#include "core/selftest/selftest.h"
#include "server/adoption.h"
#include "server/demo/demo.h"
#include "server/http/listener.h"
#include "server/http/server.h"
#include "server/routes/cluster.h"
#include "server/routes/routes.h"
#include "server/routes/unsupported.h"
#include "server/startup.h"
#include "server/trimmer.h"

enum { EXIT_USAGE = 2, MOST_LOOPS = 8 };

static const char usage[] =
    "akin serves exact similarity search over HTTP, on the GPU or the CPU.\n"
    "\n"
    "Usage: akin serve [SETTINGS]     run the daemon\n"
    "       akin selftest [SETTINGS]  check every kernel against a plain reference\n"
    "       akin routes               list the HTTP routes\n"
    "       akin --help | --version\n";

static void print_help(void) {
    printf("%s\nEach setting is a flag (--max-body 1G), a variable (AKIN_MAX_BODY=1G) or a line of"
           " the\nconfig file (max-body = 1G), in that order of priority.\n\nSettings:\n",
           usage);
    settings_print_help(stdout);
}

static void print_routes(void) {
    for (const route *const *table = route_tables; *table; table++) {
        for (const route *entry = *table; entry->path; entry++) {
            const char *access = entry->flags & ROUTE_PUBLIC   ? "public"
                                 : entry->flags & ROUTE_WRITES ? "write"
                                                               : "read";
            printf("%s\t%s\t%s\t%s\n", entry->method, entry->path, access,
                   entry->parameters ? entry->parameters : "");
        }
    }
}

/* Until the server runs there is no request to finish, and the store survives any sudden end. */
static void leave_at_once(int number) {
    (void)number;
    _exit(EXIT_SUCCESS);
}

/* Loading the data can take a while, and the keys are read before it. */
static atomic_bool is_reload_due;

static void postpone_reload(int number) {
    (void)number;
    is_reload_due = true;
}

static status check_exposure(task *t, const settings *s, const listener *entrance) {
    if (entrance->is_loopback || s->api_key || s->read_only_key) {
        return STATUS_OK;
    }
    if (!s->allow_no_key) {
        return fail(t, STATUS_INVALID,
                    "anyone who can reach %s could read and delete the data: set api-key, or set "
                    "allow-no-key to accept that",
                    s->listen);
    }
    log_write(LOG_WARNING, "there is no key: anyone who can reach %s has full access", s->listen);
    return STATUS_OK;
}

/* A key is taken as it stands, which is seldom what is meant by these. */
static void warn_of_key(const char *setting, const char *key) {
    if (key && strchr("\"'", key[0]) && key[strlen(key) - 1] == key[0]) {
        log_write(LOG_WARNING, "%s is in quotes, which count as part of the key", setting);
    } else if (key && strstr(key, " #")) {
        log_write(LOG_WARNING, "%s holds ` #`: what follows is part of the key, and no comment",
                  setting);
    }
}

static status read_credentials(task *t, const settings *s, credentials *out) {
    char *certificate = NULL;
    char *key = NULL;
    if (s->tls_cert) {
        TRY(settings_read_file(t, "tls-cert", s->tls_cert, &certificate));
        TRY(settings_read_file(t, "tls-key", s->tls_key, &key));
    }
    warn_of_key("api-key", s->api_key);
    warn_of_key("read-only-key", s->read_only_key);
    *out = (credentials){
        {s->api_key, s->read_only_key, s->allowed_hosts, s->cors_origins}, certificate, key};
    return STATUS_OK;
}

static status reload_credentials(task *t, const void *context, credentials *out) {
    const settings *started = context;
    settings fresh;
    TRY(settings_read(t, started->flags, started->flag_count, &fresh));
    return read_credentials(t, &fresh, out);
}

static status read_http_options(task *t, const settings *s, http_options *out) {
    size_t loops = min_size(machine_processors() / 4, MOST_LOOPS);
    *out = (http_options){.tables = route_tables,
                          .refuse_unrouted = refuse_unsupported_route,
                          .prepare = s->cluster ? prepare_in_cluster : NULL,
                          .loops = s->http_threads ? s->http_threads : loops,
                          .reload = reload_credentials,
                          .reload_context = s,
                          .client_seconds = s->client_seconds,
                          .poll_seconds = s->poll_seconds,
                          .slow_seconds = s->slow_seconds,
                          .shutdown_seconds = s->shutdown_seconds};
    return read_credentials(t, s, &out->credentials);
}

/* A demo that fails does not keep the user's own data from being served. */
static void run_demos(task *t, const services *served, const char *url) {
    static demo *const demos[] = {demo_voicings, demo_leaves, demo_decoder};
    for (size_t i = 0; i < COUNT_OF(demos); i++) {
        task_mark mark = task_take_mark(t);
        if (demos[i](t, served, url) != STATUS_OK) {
            log_write(LOG_WARNING, "a demo could not be made: %s", t->message);
        }
        task_rewind(t, mark);
        fflush(stdout);
    }
}

static status serve(task *t, const settings *s, runtime *shared) {
    signal(SIGTERM, leave_at_once);
    signal(SIGINT, leave_at_once);
    signal(SIGHUP, postpone_reload);
    /* Both come with an error from the call that caused them, which is handled there. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    http_options options;
    listener entrance;
    services *served = NULL;
    TRY(TASK_NEW(t, served, 1));
    TRY(read_http_options(t, s, &options));
    TRY(listener_resolve(t, s->listen, &entrance));
    TRY(check_exposure(t, s, &entrance));
    TRY(listener_open(t, &entrance));
    TRY(startup_runtime(t, s, shared));
    selftest_gpu(t);
    startup_log_runtime(t);
    calibrate_gpu(t, (tensor_cores)s->tensor_cores);
    TRY(trimmer_start(t));
    TRY(startup_services(t, s, shared, served));
    TRY(adopt_standalone_data(t, served));

    const char *scheme = s->tls_cert ? "https" : "http";
    if (s->demo) {
        char url[sizeof entrance.local_address + sizeof "https://"];
        snprintf(url, sizeof url, "%s://%s", scheme, entrance.local_address);
        TRY(served->cluster ? cluster_await_ready(t, served->cluster) : STATUS_OK);
        run_demos(t, served, url);
    }
    compute_reset_counters(shared->compute);
    TRY(startup_log_data(t, served));

    http_server *server = NULL;
    options.services = served;
    TRY(http_server_start(t, &options, entrance.socket, &server));
    log_write(LOG_INFO, "akin %s listening on %s://%s", AKIN_VERSION, scheme, entrance.address);
    if (is_reload_due) {
        raise(SIGHUP);
    }
    if (http_server_run(t, server) != STATUS_OK) {
        log_write(LOG_ERROR, "%s", t->message);
        _exit(EXIT_FAILURE);
    }
    return STATUS_OK;
}

static status selftest(task *t, const settings *s, runtime *shared) {
    TRY(startup_runtime(t, s, shared));
    startup_log_runtime(t);
    return selftest_all(t, stdout) ? STATUS_OK : fail(t, STATUS_DAMAGED, "the self-test failed");
}

static int run(status (*command)(task *, const settings *, runtime *), char **flags, size_t count) {
    runtime shared = {0};
    settings s;
    task t;
    int code = EXIT_SUCCESS;
    task_start(&t, &shared);
    if (settings_read(&t, flags, count, &s) != STATUS_OK) {
        fprintf(stderr, "akin: %s\n", t.message);
        code = EXIT_USAGE;
    } else {
        log_configure((log_level)s.log_level, (log_format)s.log_format);
        if (command(&t, &s, &shared) != STATUS_OK) {
            log_write(LOG_ERROR, "%s", t.message);
            code = EXIT_FAILURE;
        }
    }
    task_finish(&t);
    return code;
}

static bool wants_help(int count, char **words) {
    for (int i = 1; i < count; i++) {
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0) {
            return true;
        }
    }
    return count == 2 && strcmp(words[1], "help") == 0;
}

int main(int count, char **words) {
    const char *command = count > 1 ? words[1] : "";
    if (wants_help(count, words)) {
        print_help();
    } else if (strcmp(command, "--version") == 0) {
        puts("akin " AKIN_VERSION);
    } else if (strcmp(command, "routes") == 0) {
        print_routes();
    } else if (strcmp(command, "serve") == 0) {
        return run(serve, words + 2, (size_t)count - 2);
    } else if (strcmp(command, "selftest") == 0) {
        return run(selftest, words + 2, (size_t)count - 2);
    } else {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}
