/* Matches a path against each pattern in turn, and prefers the one that is literal earliest. */
#include "server/http/router.h"

#include <stdio.h>

status router_build(task *t, const route *const *tables, traffic *out) {
    size_t count = 0;
    for (const route *const *table = tables; *table; table++) {
        for (const route *entry = *table; entry->path; entry++) {
            count++;
        }
    }
    TRY(TASK_NEW(t, out->endpoints, count));
    for (const route *const *table = tables; *table; table++) {
        for (const route *entry = *table; entry->path; entry++) {
            endpoint *added = &out->endpoints[out->endpoint_count++];
            added->route = entry;
            added->parts = router_count_parts(entry->path);
        }
    }
    return STATUS_OK;
}

bool router_next_part(const char **path, span *part) {
    const char *start = *path + (**path == '/');
    *path = strchrnul(start, '/');
    *part = (span){start, (size_t)(*path - start)};
    return *start != '\0';
}

size_t router_count_parts(const char *path) {
    size_t count = 0;
    for (span part; router_next_part(&path, &part);) {
        count++;
    }
    return count;
}

/* Of a path with as many parts as the pattern. Zero for no match. */
static uint32_t rank_match(const char *pattern, const char *path) {
    uint32_t rank = 1;
    span wanted;
    span given;
    while (router_next_part(&pattern, &wanted)) {
        bool literal = wanted.data[0] != '{';
        if (!router_next_part(&path, &given) || (literal && !span_equals(wanted, given))) {
            return 0;
        }
        rank = rank * 2 + literal;
    }
    return rank;
}

bool router_begins_with(const char *path, const char *pattern) {
    span wanted;
    span given;
    while (router_next_part(&pattern, &wanted)) {
        if (!router_next_part(&path, &given) ||
            (wanted.data[0] != '{' && !span_equals(wanted, given))) {
            return false;
        }
    }
    return true;
}

endpoint *router_find(const traffic *routes, const char *method, const char *path) {
    endpoint *best = NULL;
    uint32_t best_rank = 0;
    size_t parts = router_count_parts(path);
    method = strcmp(method, "HEAD") == 0 ? "GET" : method;
    for (size_t i = 0; i < routes->endpoint_count; i++) {
        const route *entry = routes->endpoints[i].route;
        bool may_match = routes->endpoints[i].parts == parts && strcmp(entry->method, method) == 0;
        uint32_t rank = may_match ? rank_match(entry->path, path) : 0;
        if (rank > best_rank) {
            best = &routes->endpoints[i];
            best_rank = rank;
        }
    }
    return best;
}

void router_list_methods(const traffic *routes, const char *path, char *out, size_t size) {
    static const char *const methods[] = {"GET", "POST", "PUT", "PATCH", "DELETE"};
    out[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        size_t used = strlen(out);
        if (router_find(routes, methods[i], path)) {
            snprintf(out + used, size - used, "%s%s", used ? ", " : "", methods[i]);
        }
    }
}

size_t router_part_index(const char *pattern, const char *name) {
    span part;
    for (size_t index = 0; router_next_part(&pattern, &part); index++) {
        if (part.data[0] == '{' &&
            span_equals((span){part.data + 1, part.size - 2}, span_of(name))) {
            return index;
        }
    }
    return SIZE_MAX;
}
