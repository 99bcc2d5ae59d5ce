/* Reading points: by id, page by page, and how many. */
#include "core/query/points.h"
#include "server/routes/fields.h"
#include "server/routes/query_plan.h"

static status get_point(task *t, request *r) {
    target aim;
    point_id id;
    scored_point found = {0};
    TRY(target_open(t, r, &aim));
    TRY(point_id_parse(t, span_of(request_path_part(r, "id")), &id));
    TRY(points_find(t, aim.snapshot, id, &found.slot));
    point_form whole = {.with_payload = true, .with_vectors = true};
    return put_point(t, reply_result(r), aim.snapshot, found, &whole);
}

static status retrieve_points(task *t, request *r) {
    target aim;
    const json *body = NULL;
    ranking_form form = {.point.with_payload = true};
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request", "ids " POINT_FORM_FIELDS));
    TRY(read_point_form(t, body, aim.snapshot, &form.point));
    query_node tree = {.kind = QUERY_IDS};
    ranking *found = NULL;
    TRY(read_ids(t, json_get(body, "ids"), "ids", &tree.ids.ids, &tree.ids.count));
    TRY(query_rank(t, aim.snapshot, &tree, 1, NULL, &found));
    return put_ranking(t, r, reply_result(r), aim.snapshot, found, &form);
}

/* By id, the point after the page names the next one. By value, `start_from` does the paging. */
static status read_scroll_order(task *t, const json *body, size_t page, point_id *first,
                                query_node *out) {
    const json *offset = json_get(body, "offset");
    const json *order = json_get(body, "order_by");
    if (order && offset) {
        return fail(t, STATUS_INVALID,
                    "offset cannot go with order_by: use order_by.start_from, and a filter that "
                    "leaves out the ids already seen");
    }
    if (order) {
        *out = (query_node){QUERY_VALUE_ORDER, .limit = page};
        return read_order_by(t, order, &out->value_order);
    }
    *out = (query_node){QUERY_ID_ORDER, min_size(page, SIZE_MAX - 1) + 1,
                        .id_order = {offset ? first : NULL, .is_scroll = true}};
    return offset ? point_id_from_json(t, offset, first) : STATUS_OK;
}

static status scroll_points(task *t, request *r) {
    target aim;
    const json *body = NULL;
    ranking_form form = {.point.with_payload = true};
    size_t page = DEFAULT_LIMIT;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request", "offset limit filter order_by " POINT_FORM_FIELDS));
    TRY(read_point_form(t, body, aim.snapshot, &form.point));
    TRY(read_positive(t, body, "limit", &page));
    query_node tree;
    point_id first;
    ranking *found = NULL;
    TRY(read_scroll_order(t, body, page, &first, &tree));
    TRY(filter_parse(t, json_get(body, "filter"), &tree.filter));
    TRY(query_rank(t, aim.snapshot, &tree, 1, NULL, &found));

    json_writer *w = reply_result(r);
    json_begin_object(w);
    ranking shown = *found;
    shown.list.count = min_size(shown.list.count, page);
    TRY(put_ranking(t, r, json_name(w, "points"), aim.snapshot, &shown, &form));
    json_name(w, "next_page_offset");
    if (found->list.count > page) {
        json_put_point_id(w, snapshot_point_id(aim.snapshot, found->list.points[page].slot));
    } else {
        json_put_null(w);
    }
    json_end_object(w);
    return STATUS_OK;
}

static status count_points(task *t, request *r) {
    target aim;
    const json *body = NULL;
    const filter *wanted = NULL;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request", "filter exact"));
    TRY(filter_parse(t, json_get(body, "filter"), &wanted));
    size_t count = 0;
    TRY(points_count(t, aim.snapshot, wanted, &count));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_put_u64(json_name(w, "count"), count);
    json_end_object(w);
    return STATUS_OK;
}

const route point_routes[] = {
    {"GET", "/collections/{name}/points/{id}", get_point, 0, ""},
    {"POST", "/collections/{name}/points", retrieve_points, 0, ""},
    {"POST", "/collections/{name}/points/scroll", scroll_points, 0, ""},
    {"POST", "/collections/{name}/points/count", count_points, 0, ""},
    {0},
};
