#include "server/http/credentials.h"

#include <gnutls/gnutls.h>

#include "core/base/memory.h"

static void free_set(credential_set *set) {
    if (set->tls) {
        gnutls_certificate_free_credentials(set->tls);
    }
    task_finish(&set->memory);
    memory_free(set);
}

static status copy_access(task *t, const access_rules *given, credential_set *set) {
    set->access = *given;
    const char **texts[] = {&set->access.key, &set->access.read_only_key, &set->access.hosts,
                            &set->access.origins};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (*texts[i] && !(*texts[i] = task_copy_text(&set->memory, span_of(*texts[i])))) {
            return fail_memory(t);
        }
    }
    return STATUS_OK;
}

static gnutls_datum_t datum_of(const char *text) {
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static status load_certificate(task *t, const credentials *given, credential_set *set) {
    gnutls_datum_t chain = datum_of(given->tls_certificate);
    gnutls_datum_t key = datum_of(given->tls_key);
    if (gnutls_certificate_allocate_credentials(&set->tls) < 0) {
        return fail_memory(t);
    }
    int error = gnutls_certificate_set_x509_key_mem(set->tls, &chain, &key, GNUTLS_X509_FMT_PEM);
    return error >= 0 ? STATUS_OK
                      : fail(t, STATUS_INVALID,
                             "tls-cert and tls-key must be a matching pair in PEM, with no "
                             "passphrase: %s",
                             gnutls_strerror(error));
}

/* A file that is read while it is being rewritten must not leave the daemon open. */
static status check_change(task *t, const credential_set *old, const credentials *given) {
    if ((old->access.key || old->access.read_only_key) && !given->access.key &&
        !given->access.read_only_key) {
        return fail(t, STATUS_INVALID, "removing every key takes a restart");
    }
    return !old->tls == !given->tls_key
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "turning TLS on or off takes a restart");
}

status credentials_install(task *t, credential_slot *slot, const credentials *given) {
    credential_set *old = *slot;
    TRY(old ? check_change(t, old, given) : STATUS_OK);
    credential_set *set = memory_allocate_zeroed(1, sizeof *set);
    if (!set) {
        return fail_memory(t);
    }
    task_start(&set->memory, t->runtime);
    status outcome = copy_access(t, &given->access, set);
    if (outcome == STATUS_OK && given->tls_key) {
        outcome = load_certificate(t, given, set);
    }
    if (outcome != STATUS_OK) {
        free_set(set);
        return outcome;
    }
    set->replaced = old;
    *slot = set;
    return STATUS_OK;
}

void credentials_free(void *slot) {
    for (credential_set *set = *(credential_slot *)slot, *next; set; set = next) {
        next = set->replaced;
        free_set(set);
    }
}
