/* The NATS servers that a node may use, and whether one is fit to hold the log. */
#pragma once

#include "core/base/task.h"

/* Text that was not given is NULL. */
typedef struct {
    const char *urls; /* parted by commas */
    const char *user, *password, *credentials_file;
    const char *ca_file, *cert_file, *key_file;
    bool allows_plain; /* beyond loopback, without TLS or credentials */
} nats_access;

typedef struct {
    const char *url; /* may hold a password, so messages use `address` */
    const char *host, *port, *address;
    bool uses_tls;
} nats_server;

/* Refuses a server beyond loopback that would be reached without TLS or credentials. */
status servers_parse(task *t, const nats_access *access, nats_server **out, size_t *count);
/* Reads its greeting. STATUS_BUSY if there is none; STATUS_INVALID if it could lose writes. */
status server_check(task *t, const nats_server *server);

/* A message of ours is no larger, so that with its headers it fits NATS's default max_payload. */
enum { MOST_MESSAGE_BYTES = 1000 << 10 };
