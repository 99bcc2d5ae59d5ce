/* The keys and the certificate in force. A reload replaces them for requests and connections that
 * begin after it. */
#pragma once

#include <stdatomic.h>

#include "server/http/access.h"

typedef struct {
    access_rules access;
    const char *tls_certificate, *tls_key; /* PEM text; NULL for plain HTTP */
} credentials;

/* Replaced ones are kept, some tens of kilobytes each, since a connection may use one for any time.
 */
typedef struct credential_set {
    struct credential_set *replaced;
    access_rules access;
    struct gnutls_certificate_credentials_st *tls;
    task memory;
} credential_set;

typedef _Atomic(credential_set *) credential_slot;

/* Copies them in. On failure those in force stay. One thread at a time. */
status credentials_install(task *t, credential_slot *slot, const credentials *given);
/* Once no connection is left. */
void credentials_free(void *slot);
