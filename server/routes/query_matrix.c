/* Many queries with one filter and one limit: a matrix in, and two matrices out. */
#include "core/payload/scan.h"
#include "server/formats/array_reply.h"
#include "server/formats/matrix_request.h"
#include "server/routes/point_reply.h"
#include "server/routes/query_neighbors.h"

#define OPTIONS                                                                                    \
    "using filter limit params exact probes rescore input with_payload " PROXIMITY_OPTIONS

/* The texts share one buffer, which may move until the last is written. */
static status select_payloads(task *t, const point_form *form, span *payloads, size_t count) {
    buffer *texts = NULL;
    TRY(buffer_create(t, &texts));
    for (size_t i = 0; i < count; i++) {
        size_t start = texts->size;
        TRY(payload_select(t, form->selector, payloads[i], &(json_writer){.out = texts}));
        payloads[i].size = texts->size - start;
    }
    for (size_t i = 0, at = 0; i < count; at += payloads[i++].size) {
        payloads[i].data = texts->data + at;
    }
    return STATUS_OK;
}

static status reply_hits(task *t, request *r, const snapshot *s, const hit_matrix *found,
                         const point_form *form) {
    size_t count = found->rows * found->columns;
    point_id *ids = NULL;
    float *scores = NULL;
    span *payloads = NULL;
    TRY(TASK_RESERVE(t, ids, count));
    TRY(TASK_RESERVE(t, scores, count));
    TRY(TASK_RESERVE(t, payloads, form->with_payload ? count : 0));
    for (size_t row = 0, i = 0; row < found->rows; row++) {
        for (size_t rank = 0; rank < found->columns; rank++, i++) {
            scored_point next = found->hits[row].points[rank];
            point p = snapshot_point(s, next.slot);
            ids[i] = p.id;
            scores[i] = next.score;
            if (form->with_payload) {
                payloads[i] = scan_document(p.payload);
            }
        }
    }
    if (form->selector) {
        TRY(select_payloads(t, form, payloads, count));
    }
    reply_array arrays[] = {
        {"ids", ARRAY_POINT_ID, 2, found->rows, found->columns, ids, .is_main = true},
        {"scores", ARRAY_FLOAT, 2, found->rows, found->columns, .data = scores},
        {"payloads", ARRAY_JSON, 2, found->rows, found->columns, .data = payloads},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays) - !form->with_payload);
}

static status query_matrix(task *t, request *r) {
    target aim;
    const json *options = NULL;
    point_form form = {0};
    matrix_query query = {.limit = DEFAULT_LIMIT};
    hit_matrix found;
    TRY(target_open(t, r, &aim));
    TRY(matrix_request_options(t, r, OPTIONS, &options));
    TRY(read_payload_form(t, options, &form));
    TRY(target_matrix_query(t, r, &aim, options, &query));
    TRY(matrix_search(t, aim.snapshot, &query, &found));
    return reply_hits(t, r, aim.snapshot, &found, &form);
}

const route query_matrix_routes[] = {
    {"POST", "/collections/{name}/points/query/matrix", query_matrix, 0, OPTIONS " field"},
    {"POST", "/collections/{name}/points/neighbors", post_neighbors, 0, NEIGHBORS_OPTIONS " field"},
    {0},
};
