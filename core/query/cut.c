/* The stages that only shorten a list. */
#include "core/query/operators.h"

status run_threshold(task *t, query_context *run, const query_node *node, const ranking *inputs,
                     ranking *out) {
    (void)t;
    (void)run;
    threshold_stage threshold = node->threshold;
    *out = *inputs;
    out->list.count = 0;
    for (size_t i = 0; i < inputs->list.count; i++) {
        float score = inputs->list.points[i].score;
        if ((inputs->prefers_low ? score < threshold.bound : score > threshold.bound) ||
            (threshold.admits_equal && score == threshold.bound)) {
            out->list.points[out->list.count++] = inputs->list.points[i];
        }
    }
    return STATUS_OK;
}

status run_skip(task *t, query_context *run, const query_node *node, const ranking *inputs,
                ranking *out) {
    (void)t;
    (void)run;
    size_t skipped = min_size(node->skipped, inputs->list.count);
    *out = *inputs;
    out->list = (point_list){inputs->list.points + skipped, inputs->list.count - skipped};
    out->order_values = inputs->order_values ? inputs->order_values + skipped : NULL;
    return STATUS_OK;
}
