/* Reading points: by id, page by page, and how many. */
#include "core/base/bitmap.h"
#include "server/routes/fields.h"
#include "server/routes/point_reply.h"

static status put_records(task *t, request *r, json_writer *w, const snapshot *s,
                          const point_form *form, const uint32_t *slots, size_t count) {
    json_begin_array(w);
    for (size_t i = 0; i < count; i++) {
        TRY(put_point(t, w, s, slots[i], form, NULL));
        TRY(reply_flush(t, r));
    }
    json_end_array(w);
    return STATUS_OK;
}

static status get_point(task *t, request *r) {
    target aim;
    point_id id;
    uint32_t slot = NO_SLOT;
    TRY(target_open(t, r, &aim));
    TRY(point_id_parse(t, span_of(request_path_part(r, "id")), &id));
    TRY(find_point(t, aim.snapshot, id, &slot));
    point_form whole = {.with_payload = true, .with_vectors = true};
    return put_point(t, reply_result(r), aim.snapshot, slot, &whole, NULL);
}

/* In the order asked, each only once, and without the ids that no point has. */
static status find_slots(task *t, const snapshot *s, const point_id *ids, size_t *count,
                         uint32_t **slots) {
    uint64_t *seen = NULL;
    TRY(TASK_NEW(t, seen, bitmap_words(snapshot_slot_count(s))));
    TRY(TASK_RESERVE(t, *slots, *count));
    size_t found = 0;
    for (size_t i = 0; i < *count; i++) {
        uint32_t slot = snapshot_find(s, ids[i]);
        if (slot != NO_SLOT && !bitmap_get(seen, slot)) {
            bitmap_set(seen, slot);
            (*slots)[found++] = slot;
        }
    }
    *count = found;
    return STATUS_OK;
}

static status retrieve_points(task *t, request *r) {
    target aim;
    const json *body = NULL;
    point_form form = {.with_payload = true};
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request", "ids " POINT_FORM_FIELDS));
    TRY(read_point_form(t, body, aim.snapshot, &form));
    const point_id *ids = NULL;
    uint32_t *slots = NULL;
    size_t count = 0;
    TRY(read_ids(t, json_get(body, "ids"), "ids", &ids, &count));
    TRY(find_slots(t, aim.snapshot, ids, &count, &slots));
    return put_records(t, r, reply_result(r), aim.snapshot, &form, slots, count);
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

    point_id first;
    id_range range = {.limit = min_size(page, snapshot_point_count(aim.snapshot)) + 1};
    if (json_get(body, "offset")) {
        TRY(point_id_from_json(t, json_get(body, "offset"), &first));
        range.first = &first;
    }
    uint32_t *slots = NULL;
    size_t count = 0;
    TRY(list_points(t, aim.snapshot, body, range, &slots, &count));

    json_writer *w = reply_result(r);
    json_begin_object(w);
    TRY(put_records(t, r, json_name(w, "points"), aim.snapshot, &form, slots,
                    min_size(count, page)));
    json_name(w, "next_page_offset");
    if (count > page) {
        json_put_point_id(w, snapshot_point(aim.snapshot, slots[page]).id);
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
    const uint64_t *passing = NULL;
    size_t count = snapshot_point_count(aim.snapshot);
    if (wanted) {
        TRY(filter_slots(t, aim.snapshot, wanted, &passing, &count));
    }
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
