/* Reading points: by id, page by page, and how many. */
#include "core/query/points.h"
#include "server/routes/fields.h"
#include "server/routes/point_reply.h"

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
    point_form form = {.with_payload = true};
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request", "ids " POINT_FORM_FIELDS));
    TRY(read_point_form(t, body, aim.snapshot, &form));
    query_node tree = {.kind = QUERY_IDS};
    point_list *found = NULL;
    TRY(read_ids(t, json_get(body, "ids"), "ids", &tree.ids.ids, &tree.ids.count));
    TRY(query_run(t, aim.snapshot, &tree, 1, &found));
    return put_points(t, r, reply_result(r), aim.snapshot, *found, &form);
}

static status scroll_points(task *t, request *r) {
    target aim;
    const json *body = NULL;
    point_form form = {.with_payload = true};
    size_t page = DEFAULT_LIMIT;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request", "offset limit filter " POINT_FORM_FIELDS));
    TRY(read_point_form(t, body, aim.snapshot, &form));
    TRY(read_positive(t, body, "limit", &page));

    /* The point after the page names the next one. */
    query_node tree = {QUERY_ID_ORDER,
                       .id_order = {.limit = min_size(page, SIZE_MAX - 1) + 1, .is_scroll = true}};
    point_id first;
    if (json_get(body, "offset")) {
        TRY(point_id_from_json(t, json_get(body, "offset"), &first));
        tree.id_order.first = &first;
    }
    point_list *found = NULL;
    TRY(filter_parse(t, json_get(body, "filter"), &tree.id_order.filter));
    TRY(query_run(t, aim.snapshot, &tree, 1, &found));

    json_writer *w = reply_result(r);
    json_begin_object(w);
    point_list shown = {found->points, min_size(found->count, page)};
    TRY(put_points(t, r, json_name(w, "points"), aim.snapshot, shown, &form));
    json_name(w, "next_page_offset");
    if (found->count > page) {
        json_put_point_id(w, snapshot_point(aim.snapshot, found->points[page].slot).id);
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
