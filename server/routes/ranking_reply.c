#include "server/routes/ranking_reply.h"

#include <stdlib.h>

#include "core/query/key_values.h"

static int compare_slots(const void *a, const void *b) {
    uint32_t x = ((const scored_point *)a)->slot;
    uint32_t y = ((const scored_point *)b)->slot;
    return (x > y) - (x < y);
}

/* Nothing needs the order of the prefetches any more. */
static status sort_inputs_by_slot(task *t, const ranking *parent) {
    for (size_t i = 0; i < parent->input_count; i++) {
        point_list list = parent->inputs[i].list;
        TRY(task_check(t));
        if (list.count > 1) {
            qsort(list.points, list.count, sizeof *list.points, compare_slots);
        }
        TRY(sort_inputs_by_slot(t, &parent->inputs[i]));
    }
    return STATUS_OK;
}

static void put_prefetch_scores(json_writer *w, const ranking *parent, scored_point shown) {
    if (parent->input_count == 0) {
        return;
    }
    json_begin_array(json_name(w, "prefetch"));
    for (size_t i = 0; i < parent->input_count; i++) {
        const ranking *input = &parent->inputs[i];
        const scored_point *found = input->list.count == 0
                                        ? NULL
                                        : bsearch(&shown, input->list.points, input->list.count,
                                                  sizeof shown, compare_slots);
        if (!found) {
            json_put_null(w);
            continue;
        }
        json_begin_object(w);
        json_put_float(json_name(w, "score"), input->is_scored ? found->score : NAN);
        put_prefetch_scores(w, input, shown);
        json_end_object(w);
    }
    json_end_array(w);
}

static status put_block(task *t, json_writer *w, const ranking *found, const ranking_form *form,
                        const point_block *block) {
    size_t first = (size_t)(block->points.points - found->list.points);
    for (size_t i = 0; i < block->points.count; i++) {
        json_begin_object(w);
        TRY(put_point_members(t, w, block, i));
        if (found->order_values) {
            json_put_exact_number(json_name(w, "order_value"), found->order_values[first + i]);
        }
        if (form->with_prefetch_scores) {
            put_prefetch_scores(w, found, block->points.points[i]);
        }
        json_end_object(w);
    }
    return STATUS_OK;
}

status put_ranking(task *t, request *r, json_writer *w, const snapshot *s, const ranking *found,
                   const ranking_form *form) {
    TRY(form->with_prefetch_scores ? sort_inputs_by_slot(t, found) : STATUS_OK);
    json_begin_array(w);
    for (point_list rest = found->list; rest.count > 0;) {
        point_list some = {rest.points, points_a_block(s, rest, &form->point)};
        rest = (point_list){rest.points + some.count, rest.count - some.count};
        point_block block;
        task_mark mark = task_take_mark(t);
        TRY(point_block_read(t, s, some, &form->point, &block));
        TRY(put_block(t, w, found, form, &block));
        task_rewind(t, mark);
        TRY(reply_flush(t, r));
    }
    json_end_array(w);
    return STATUS_OK;
}
