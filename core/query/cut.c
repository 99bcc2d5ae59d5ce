/* The stages that only shorten a list. */
#include "core/query/operators.h"

status run_threshold(task *t, query_context *run, const query_node *node, const point_list *inputs,
                     point_list *out) {
    (void)t;
    (void)run;
    threshold_stage threshold = node->threshold;
    *out = (point_list){inputs->points, 0};
    for (size_t i = 0; i < inputs->count; i++) {
        float score = inputs->points[i].score;
        if (threshold.prefers_low ? score < threshold.bound : score > threshold.bound) {
            out->points[out->count++] = inputs->points[i];
        }
    }
    return STATUS_OK;
}

status run_page(task *t, query_context *run, const query_node *node, const point_list *inputs,
                point_list *out) {
    (void)t;
    (void)run;
    size_t skipped = min_size(node->page.offset, inputs->count);
    *out =
        (point_list){inputs->points + skipped, min_size(node->page.limit, inputs->count - skipped)};
    return STATUS_OK;
}
