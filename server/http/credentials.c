#include "server/http/credentials.h"

#include "core/base/memory.h"

static void free_set(credential_set *set) {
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

/* A file that is read while it is being rewritten must not leave the daemon open. */
static status check_change(task *t, const credential_set *old, const credentials *given) {
    if ((old->access.key || old->access.read_only_key) && !given->access.key &&
        !given->access.read_only_key) {
        return fail(t, STATUS_INVALID, "removing every key takes a restart");
    }
    return STATUS_OK;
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
