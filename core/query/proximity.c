#include "core/query/proximity.h"

status proximity_parse(task *t, const json *options, const json *params, const proximity **out) {
    (void)options;
    *out = NULL;
    bool is_asked = json_get(params, "proximity") || json_get(params, "in_bag") ||
                    json_get(params, "tree_weights");
    return is_asked ? fail(t, STATUS_INVALID, "params: only plain counts of leaves are supported")
                    : STATUS_OK;
}

bool proximity_equals(const proximity *a, const proximity *b) {
    return a == b;
}

status proximity_view(task *t, const vector_field *field, const proximity *p,
                      const vector_view **out) {
    *out = field->view;
    (void)t;
    (void)p;
    return STATUS_OK;
}
