#include "server/routes/unsupported.h"

#include "server/http/router.h"

status refuse_unsupported_route(task *t, const char *method, const char *path) {
    static const char *const patterns[] = {"/quotas", "/cluster", "/collections/{name}/cluster",
                                           "/collections/{name}/shards"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (router_begins_with(path, patterns[i])) {
            return fail(t, STATUS_INVALID,
                        "%s %s is not supported: akin has only part of Qdrant's API, which "
                        "/openapi.json lists",
                        method, path);
        }
    }
    return STATUS_OK;
}
