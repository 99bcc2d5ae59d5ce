/* Messages begin with Qdrant's words, since applications look for those. Whatever is malformed
 * passes here, and the route refuses it. */
#include "server/routes/strict_mode.h"

#include <math.h>
#include <stdlib.h>

#include "core/filter/declared_index.h"
#include "core/json/text.h"
#include "core/payload/scan.h"
#include "server/routes/collection_config.h"
#include "server/routes/strict_filter.h"

typedef struct {
    const json *config;
    const snapshot *snapshot;
    filter_rules filters;
} strict_mode;

typedef status request_check(task *t, const strict_mode *m, const json *body);

static double number_or(const json *node, double preset) {
    bool is_number = node && json_type_of(node) == JSON_NUMBER && !json_holds_non_finite(node);
    return is_number ? (double)cell_number(cell_of_value(json_source(node))) : preset;
}

static bool is_literal(const json *node, const char *text) {
    return node && span_equals(json_source(node), span_of(text));
}

static size_t length_of(const json *node) {
    return node && json_type_of(node) == JSON_ARRAY ? json_count(node) : 0;
}

static size_t bound_of(const json *config, const char *setting) {
    double most = number_or(json_get(config, setting), INFINITY);
    return most < 0x1p63 ? (size_t)most : SIZE_MAX;
}

static status check_bound(task *t, const json *config, const char *setting, const char *what,
                          double value) {
    double most = number_or(json_get(config, setting), INFINITY);
    return value > most ? fail(t, STATUS_INVALID, "Limit exceeded %.15g > %.15g for \"%s\": see %s",
                               value, most, what, setting)
                        : STATUS_OK;
}

/* Of a list, or of one object by itself. */
static status check_each(task *t, const strict_mode *m, const json *list, request_check *check) {
    const json *first = NULL;
    if (length_of(list) == 0) {
        return list && json_type_of(list) == JSON_OBJECT ? check(t, m, list) : STATUS_OK;
    }
    TRY(json_children(t, list, &first));
    JSON_EACH (item, first) {
        TRY(check(t, m, item));
    }
    return STATUS_OK;
}

static status check_selection(task *t, const strict_mode *m, const json *body) {
    const json *params = json_get(body, "params");
    bool is_exact = is_literal(json_get(params, "exact"), "true") ||
                    is_literal(json_get(body, "exact"), "true");
    if (is_exact && is_literal(json_get(m->config, "search_allow_exact"), "false")) {
        return fail(t, STATUS_INVALID, "Exact search disabled: see search_allow_exact");
    }
    TRY(check_bound(t, m->config, "search_max_hnsw_ef", "hnsw_ef",
                    number_or(json_get(params, "hnsw_ef"), 0)));
    TRY(check_bound(t, m->config, "search_max_oversampling", "oversampling",
                    number_or(json_get(json_get(params, "quantization"), "oversampling"), 0)));
    return check_filter_rules(t, &m->filters, json_get(body, "filter"));
}

static status check_stage(task *t, const strict_mode *m, const json *body) {
    double limit =
        number_or(json_get(body, "limit"), number_or(json_get(body, "top"), DEFAULT_LIMIT));
    limit *= number_or(json_get(body, "group_size"), 1) * number_or(json_get(body, "sample"), 1);
    TRY(check_bound(t, m->config, "max_query_limit", "limit", limit));
    TRY(check_selection(t, m, body));
    return check_each(t, m, json_get(body, "prefetch"), check_stage);
}

static status check_tenant(task *t, const strict_mode *m, const json *body) {
    return is_literal(json_get(m->config, "require_tenant_filter"), "true")
               ? check_tenant_is_named(t, m->snapshot, json_get(body, "filter"))
               : STATUS_OK;
}

static status check_search(task *t, const strict_mode *m, const json *body) {
    const json *searches = json_get(body, "searches");
    if (searches) {
        TRY(check_bound(t, m->config, "search_max_batchsize", "searches",
                        (double)length_of(searches)));
        return check_each(t, m, searches, check_search);
    }
    TRY(check_stage(t, m, body));
    return check_tenant(t, m, body);
}

static status check_count(task *t, const strict_mode *m, const json *body) {
    TRY(check_selection(t, m, body));
    return check_tenant(t, m, body);
}

static status check_retrieval(task *t, const strict_mode *m, const json *body) {
    return check_bound(t, m->config, "max_query_limit", "ids",
                       (double)length_of(json_get(body, "ids")));
}

static status check_vector(task *t, const strict_mode *m, span name, const json *vector) {
    const json *sparse = json_member(json_get(m->config, "sparse_config"), name);
    const json *multi = json_member(json_get(m->config, "multivector_config"), name);
    const json *first = NULL;
    TRY(multi && length_of(vector) > 0 ? json_children(t, vector, &first) : STATUS_OK);
    TRY(check_bound(t, sparse, "max_length", excerpt_of(name).text,
                    (double)length_of(json_get(vector, "indices"))));
    return check_bound(t, multi, "max_vectors", excerpt_of(name).text,
                       length_of(first) > 0 ? (double)length_of(vector) : 0);
}

/* A point's vectors by name, or with `are_columns` a batch's, which has a list under each name. */
static status check_vectors(task *t, const strict_mode *m, const json *vectors, bool are_columns) {
    if (!vectors ||
        (!json_get(m->config, "sparse_config") && !json_get(m->config, "multivector_config"))) {
        return STATUS_OK;
    }
    const json *first = vectors;
    bool are_named = json_type_of(vectors) == JSON_OBJECT;
    TRY(are_named ? json_children(t, vectors, &first) : STATUS_OK);
    for (const json *member = first; member; member = are_named ? json_next(member) : NULL) {
        span name = are_named ? json_key(member) : span_of("");
        const json *row = NULL;
        TRY(are_columns && length_of(member) > 0 ? json_children(t, member, &row)
                                                 : check_vector(t, m, name, member));
        JSON_EACH (vector, row) {
            TRY(check_vector(t, m, name, vector));
        }
    }
    return STATUS_OK;
}

static status check_point(task *t, const strict_mode *m, const json *point) {
    return check_vectors(t, m, json_get(point, "vector"), false);
}

static status check_edit(task *t, const strict_mode *m, const json *body) {
    TRY(check_filter_rules(t, &m->filters, json_get(body, "filter")));
    return check_filter_rules(t, &m->filters, json_get(body, "update_filter"));
}

/* Of the vectors whose length is fixed. */
static status check_vector_bytes(task *t, const strict_mode *m) {
    size_t most = bound_of(m->config, "max_collection_vector_size_bytes");
    size_t bytes = 0;
    for (size_t i = 0; i < snapshot_field_count(m->snapshot); i++) {
        const vector_field *field = snapshot_field_at(m->snapshot, i);
        bytes += spec_is_ragged(&field->spec) ? 0 : field->live_rows * row_bytes(&field->spec);
    }
    return bytes < most ? STATUS_OK
                        : fail(t, STATUS_INVALID,
                               "Max vector storage size limit of %zu bytes reached: see "
                               "max_collection_vector_size_bytes",
                               most);
}

static status check_new_vectors(task *t, const strict_mode *m, const json *body) {
    TRY(check_vector_bytes(t, m));
    const json *batch = json_get(body, "batch");
    size_t count = length_of(batch ? json_get(batch, "ids") : json_get(body, "points"));
    TRY(check_bound(t, m->config, "upsert_max_batchsize", "upsert limit", (double)count));
    TRY(check_vectors(t, m, json_get(batch, "vectors"), true));
    TRY(check_each(t, m, json_get(body, "points"), check_point));
    return check_edit(t, m, body);
}

static status check_upsert(task *t, const strict_mode *m, const json *body) {
    size_t most = bound_of(m->config, "max_points_count");
    if (snapshot_point_count(m->snapshot) >= most) {
        return fail(t, STATUS_INVALID,
                    "Max points count limit of %zu reached: see max_points_count", most);
    }
    return check_new_vectors(t, m, body);
}

static status check_operation(task *t, const strict_mode *m, const json *operation) {
    const json *first = NULL;
    TRY(json_type_of(operation) == JSON_OBJECT ? json_children(t, operation, &first) : STATUS_OK);
    JSON_EACH (body, first) {
        request_check *check = body == json_get(operation, "upsert")           ? check_upsert
                               : body == json_get(operation, "update_vectors") ? check_new_vectors
                                                                               : check_edit;
        TRY(check(t, m, body));
    }
    return STATUS_OK;
}

static status check_operations(task *t, const strict_mode *m, const json *body) {
    return check_each(t, m, json_get(body, "operations"), check_operation);
}

static status check_new_index(task *t, const strict_mode *m, const json *body) {
    const json *key = json_get(body, "field_name");
    size_t count = key && json_type_of(key) == JSON_STRING &&
                   declared_index_at(m->snapshot, json_text(key)).type == PAYLOAD_UNDECLARED;
    scanner keys = scan_inside(scan_document(snapshot_payload_schema(m->snapshot)));
    for (span name, schema; count > 0 && scan_member(&keys, &name, &schema);) {
        count++;
    }
    return check_bound(t, m->config, "max_payload_index_count", "payload indexes", (double)count);
}

/* NULL for a route that strict mode leaves alone. The first that fits counts. */
static request_check *check_of(const route *served) {
    static const struct {
        const char *method, *path; /* below the collection; it fits longer ones if it ends in * */
        request_check *check;
    } checks[] = {{"PUT", "/index", check_new_index},
                  {"PUT", "/points", check_upsert},
                  {"PUT", "/points/vectors", check_new_vectors},
                  {"PUT", "/points/payload", check_edit},
                  {"POST", "/points/batch", check_operations},
                  {"POST", "/points/delete", check_edit},
                  {"POST", "/points/payload*", check_edit},
                  {"POST", "/points/vectors/delete", check_edit},
                  {"GET", "/points/{id}", check_retrieval},
                  {"POST", "/points", check_retrieval},
                  {"POST", "/points/count", check_count},
                  {"POST", "/points/query/matrix", NULL},
                  {"POST", "/points/query*", check_search},
                  {"POST", "/points/search*", check_search},
                  {"POST", "/points/recommend*", check_search},
                  {"POST", "/points/discover*", check_search},
                  {"POST", "/points/scroll", check_search},
                  {"POST", "/facet", check_search}};
    const char *path = strchr(served->path, '}') + 1;
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        size_t length = strcspn(checks[i].path, "*");
        if (strcmp(served->method, checks[i].method) == 0 &&
            strncmp(path, checks[i].path, length + (checks[i].path[length] != '*')) == 0) {
            return checks[i].check;
        }
    }
    return NULL;
}

static status check_rate(task *t, request *r, collection *c, const json *config, const json *body) {
    bool writes = request_route(r)->flags & ROUTE_WRITES;
    const char *setting = writes ? "write_rate_limit" : "read_rate_limit";
    size_t per_minute = bound_of(config, setting);
    size_t operations = max_size(length_of(json_get(body, writes ? "operations" : "searches")), 1);
    double wait = per_minute == SIZE_MAX
                      ? 0
                      : rate_limit_take(collection_rate_limit(c, writes), per_minute, operations);
    if (wait == 0) {
        return STATUS_OK;
    }
    reply_too_many_requests(r, wait);
    return fail(t, STATUS_BUSY,
                "Rate limiting exceeded: %s rate limit exceeded: %s is %zu a minute%s",
                writes ? "Write" : "Read", setting, per_minute,
                operations > per_minute ? ", which is less than this one request" : "");
}

static status admit(task *t, request *r, const target *aim, span config, request_check *check) {
    strict_mode m = {.snapshot = aim->snapshot};
    const json *body = NULL;
    TRY(json_parse(t, config, &m.config));
    TRY(request_json(t, r, &body));
    const char *unindexed = request_route(r)->flags & ROUTE_WRITES ? "unindexed_filtering_update"
                                                                   : "unindexed_filtering_retrieve";
    m.filters = (filter_rules){aim->snapshot, bound_of(m.config, "filter_max_conditions"),
                               bound_of(m.config, "condition_max_size"),
                               is_literal(json_get(m.config, unindexed), "false")};
    const char *timeout = request_parameter(r, "timeout");
    TRY(check_bound(t, m.config, "max_timeout", "timeout", timeout ? strtod(timeout, NULL) : 0));
    TRY(check(t, &m, body));
    return check_rate(t, r, aim->collection, m.config, body);
}

status strict_mode_admit(task *t, request *r, const target *aim) {
    span config = config_setting(aim->snapshot, "strict_mode_config");
    if (!span_equals(scan_find(config, span_of("enabled")), span_of("true"))) {
        return STATUS_OK;
    }
    request_check *check = check_of(request_route(r));
    task_mark mark = task_take_mark(t);
    status result = check ? admit(t, r, aim, config, check) : STATUS_OK;
    task_rewind(t, mark);
    return result;
}
