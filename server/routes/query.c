/* Qdrant's searches: points/query, the older points/search, and the batch of each. */
#include "server/routes/fields.h"
#include "server/routes/query_plan.h"

typedef struct {
    search_reader *read;
    bool is_batch;
    bool wraps_points; /* {points: [...]} rather than the bare list */
} dialect;

typedef struct {
    size_t count;
    query_node *trees;
    point_form *forms;
} search_list;

static status read_searches(task *t, const json *body, const snapshot *s, dialect style,
                            search_list *out) {
    const json *item = body;
    out->count = 1;
    if (style.is_batch) {
        TRY(check_fields(t, body, "the request", "searches"));
        TRY(read_list(t, json_get(body, "searches"), "searches", &item, &out->count));
    }
    TRY(TASK_RESERVE(t, out->trees, out->count));
    TRY(TASK_NEW(t, out->forms, out->count));
    for (size_t i = 0; i < out->count; i++, item = json_next(item)) {
        status read = style.read(t, item, s, &out->trees[i], &out->forms[i]);
        if (read != STATUS_OK) {
            return style.is_batch ? fail_within(t, read, "searches[%zu]", i) : read;
        }
        out->forms[i].with_score = true;
    }
    return STATUS_OK;
}

static status run_searches(task *t, request *r, dialect style) {
    target aim;
    const json *body = NULL;
    search_list searches;
    point_list *answers = NULL;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(read_searches(t, body, aim.snapshot, style, &searches));
    TRY(query_run(t, aim.snapshot, searches.trees, searches.count, &answers));

    json_writer *w = reply_result(r);
    if (style.is_batch) {
        json_begin_array(w);
    }
    for (size_t i = 0; i < searches.count; i++) {
        if (style.wraps_points) {
            json_begin_object(w);
            json_name(w, "points");
        }
        TRY(put_points(t, r, w, aim.snapshot, answers[i], &searches.forms[i]));
        if (style.wraps_points) {
            json_end_object(w);
        }
    }
    if (style.is_batch) {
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
