/* Reciprocal rank fusion (Cormack, Clarke and Buettcher, 2009) and distribution-based score fusion,
 * both with Qdrant's constants. */
#include "core/query/candidates.h"

/* A weight stretches the ranks: at 3, the third point earns what the first does at 1. */
static void add_ranks(candidates *all, point_list list, double k, double weight) {
    for (size_t i = 0; weight > 0 && i < list.count; i++) {
        all->scores[candidates_place(all, list.points[i].slot)] +=
            1 / ((double)(i + 1) / weight + (k - 1));
    }
}

/* Three standard deviations below the mean is 0, and three above is 1. */
static void add_normalised_scores(candidates *all, point_list list, double weight) {
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < list.count; i++) {
        sum += list.points[i].score;
    }
    double mean = sum / (double)max_size(list.count, 1);
    for (size_t i = 0; i < list.count; i++) {
        squares += pow(list.points[i].score - mean, 2);
    }
    double span_of_scores = squares > 0 ? 6 * sqrt(squares / (double)(list.count - 1)) : 1;
    for (size_t i = 0; i < list.count; i++) {
        all->scores[candidates_place(all, list.points[i].slot)] +=
            weight * (0.5 + (list.points[i].score - mean) / span_of_scores);
    }
}

status run_fusion(task *t, query_context *run, const query_node *node, const ranking *inputs,
                  ranking *out) {
    const fusion_stage *fusion = &node->fusion;
    candidates all;
    TRY(candidates_collect(t, run, inputs, node->input_count, &all));
    for (size_t i = 0; i < node->input_count; i++) {
        TRY(task_check(t));
        double weight = fusion->weights ? fusion->weights[i] : 1;
        if (fusion->by_distribution) {
            add_normalised_scores(&all, inputs[i].list, weight);
        } else {
            add_ranks(&all, inputs[i].list, fusion->k, weight);
        }
    }
    return candidates_best(t, &all, node->limit, out);
}
