/* Qdrant's searches: points/query, the older points/search, and the batch of each. */
#include "core/base/limit.h"
#include "core/query/diversify.h"
#include "server/routes/fields.h"
#include "server/routes/query_plan.h"

typedef struct {
    uint32_t *slots;
    float *scores;
    size_t count;
} answer;

static bool can_share_search(const query_plan *a, const query_plan *b) {
    return a->field == b->field && a->params.exact == b->params.exact &&
           a->params.probes == b->params.probes && a->params.rescore == b->params.rescore;
}

/* Neighbouring plans that differ only in vector, filter and limit share a pass over the rows. */
static status find_hits(task *t, const query_plan *plans, size_t count, search_query *searches) {
    size_t held = 0;
    for (size_t i = 0; i < count; i++) {
        const query_plan *plan = &plans[i];
        size_t wanted = max_size(plan->candidates + (plan->own_row != NO_ROW), 1);
        searches[i] = (search_query){.cells = plan->cells, .mask = plan->mask, .limit = wanted};
        held += plan->field ? min_size(wanted, plan->mask.count) : wanted;
    }
    TRY(limit_check(t, LIMIT_RESULTS, held));
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && can_share_search(&plans[first], &plans[end])) {
            end++;
        }
        if (plans[first].field) {
            TRY(search_top(t, plans[first].field, &plans[first].params, searches + first,
                           end - first));
        }
    }
    return STATUS_OK;
}

/* As in Qdrant, a score equal to the threshold does not pass. */
static bool meets_threshold(const query_plan *plan, float score) {
    if (!plan->has_threshold) {
        return true;
    }
    return distance_prefers_low(plan->field->spec.distance) ? score < plan->threshold
                                                            : score > plan->threshold;
}

static status refine_hits(task *t, const snapshot *s, const query_plan *plan,
                          const search_query *search, answer *out) {
    hit *hits = search->hits;
    size_t count = 0;
    for (size_t i = 0; i < search->hit_count && count < plan->candidates; i++) {
        if (hits[i].row != plan->own_row && meets_threshold(plan, hits[i].score)) {
            hits[count++] = hits[i];
        }
    }
    out->count = min_size(count, plan->end);
    if (plan->is_diverse) {
        TRY(diversify(t, plan->field, plan->diversity, hits, count, out->count));
    }
    TRY(TASK_RESERVE(t, out->slots, out->count));
    TRY(TASK_RESERVE(t, out->scores, out->count));
    for (size_t i = 0; i < out->count; i++) {
        out->slots[i] = snapshot_slot_of_row(s, plan->field, hits[i].row);
        out->scores[i] = hits[i].score;
    }
    return STATUS_OK;
}

static status list_by_id(task *t, const snapshot *s, const query_plan *plan, answer *out) {
    TRY(list_points(t, s, plan->body, (id_range){.limit = plan->end}, &out->slots, &out->count));
    TRY(TASK_RESERVE(t, out->scores, out->count));
    for (size_t i = 0; i < out->count; i++) {
        out->scores[i] = 1;
    }
    return STATUS_OK;
}

static status answer_all(task *t, const snapshot *s, const query_plan *plans, size_t count,
                         answer **out) {
    search_query *searches = NULL;
    TRY(TASK_NEW(t, searches, count));
    TRY(TASK_NEW(t, *out, count));
    TRY(find_hits(t, plans, count, searches));
    for (size_t i = 0; i < count; i++) {
        TRY(plans[i].field ? refine_hits(t, s, &plans[i], &searches[i], &(*out)[i])
                           : list_by_id(t, s, &plans[i], &(*out)[i]));
    }
    return STATUS_OK;
}

typedef struct {
    plan_reader *read;
    bool is_batch;
    bool wraps_points; /* {points: [...]} rather than the bare list */
} dialect;

static status read_plans(task *t, const json *body, const snapshot *s, dialect form,
                         query_plan **plans, size_t *count) {
    const json *item = body;
    *count = 1;
    if (form.is_batch) {
        TRY(check_fields(t, body, "the request", "searches"));
        TRY(read_list(t, json_get(body, "searches"), "searches", &item, count));
    }
    TRY(TASK_NEW(t, *plans, *count));
    for (size_t i = 0; i < *count; i++, item = json_next(item)) {
        status read = form.read(t, item, s, &(*plans)[i]);
        if (read != STATUS_OK) {
            return form.is_batch ? fail_within(t, read, "searches[%zu]", i) : read;
        }
    }
    return STATUS_OK;
}

static status put_hits(task *t, request *r, json_writer *w, const snapshot *s,
                       const query_plan *plan, const answer *found) {
    json_begin_array(w);
    for (size_t i = plan->offset; i < found->count; i++) {
        TRY(put_point(t, w, s, found->slots[i], &plan->form, &found->scores[i]));
        TRY(reply_flush(t, r));
    }
    json_end_array(w);
    return STATUS_OK;
}

static status run_searches(task *t, request *r, dialect form) {
    target aim;
    const json *body = NULL;
    query_plan *plans = NULL;
    answer *answers = NULL;
    size_t count = 0;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(read_plans(t, body, aim.snapshot, form, &plans, &count));
    TRY(answer_all(t, aim.snapshot, plans, count, &answers));

    json_writer *w = reply_result(r);
    if (form.is_batch) {
        json_begin_array(w);
    }
    for (size_t i = 0; i < count; i++) {
        if (form.wraps_points) {
            json_begin_object(w);
            json_name(w, "points");
        }
        TRY(put_hits(t, r, w, aim.snapshot, &plans[i], &answers[i]));
        if (form.wraps_points) {
            json_end_object(w);
        }
    }
    if (form.is_batch) {
        json_end_array(w);
    }
    return STATUS_OK;
}

static status query_one(task *t, request *r) {
    return run_searches(t, r, (dialect){read_query, .wraps_points = true});
}

static status query_batch(task *t, request *r) {
    return run_searches(t, r, (dialect){read_query, .is_batch = true, .wraps_points = true});
}

static status search_one(task *t, request *r) {
    return run_searches(t, r, (dialect){.read = read_search});
}

static status search_batch(task *t, request *r) {
    return run_searches(t, r, (dialect){read_search, .is_batch = true});
}

const route query_routes[] = {
    {"POST", "/collections/{name}/points/query", query_one, 0, ""},
    {"POST", "/collections/{name}/points/query/batch", query_batch, 0, ""},
    {"POST", "/collections/{name}/points/search", search_one, 0, ""},
    {"POST", "/collections/{name}/points/search/batch", search_batch, 0, ""},
    {0},
};
