/* Two overviews of a collection: facets, and the distance matrix of a sample. */
#include "core/query/distance_matrix.h"
#include "core/query/facets.h"
#include "server/routes/fields.h"
#include "server/routes/target.h"
#include "server/routes/vector_specs.h"

enum { DEFAULT_SAMPLE = 10, DEFAULT_NEIGHBORS = 3 };

static status count_facets(task *t, request *r) {
    target aim;
    const json *body = NULL;
    facet_query asked = {.limit = DEFAULT_LIMIT};
    bool is_exact = true; /* whatever is asked */
    const facet *found = NULL;
    size_t count = 0;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request", "key limit filter exact"));
    TRY(read_path(t, json_get(body, "key"), "key", &asked.key));
    TRY(read_positive(t, body, "limit", &asked.limit));
    TRY(json_option_bool(t, body, "exact", &is_exact));
    TRY(filter_parse(t, json_get(body, "filter"), &asked.filter));
    TRY(facets_count(t, aim.snapshot, &asked, &found, &count));

    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_begin_array(json_name(w, "hits"));
    for (size_t i = 0; i < count; i++) {
        json_begin_object(w);
        json_put_key_value(json_name(w, "value"), found[i].value);
        json_put_u64(json_name(w, "count"), found[i].count);
        json_end_object(w);
        TRY(reply_flush(t, r));
    }
    json_end_array(w);
    json_end_object(w);
    return STATUS_OK;
}

static status find_matrix(task *t, request *r, target *aim, distance_matrix *out) {
    const json *body = NULL;
    const char *name = NULL;
    distance_matrix_query asked = {.sample = DEFAULT_SAMPLE, .limit = DEFAULT_NEIGHBORS};
    TRY(target_open(t, r, aim));
    TRY(request_json(t, r, &body));
    TRY(check_fields(t, body, "the request", "sample limit filter using"));
    TRY(json_option_size(t, body, "sample", &asked.sample));
    if (asked.sample < 2) {
        return json_refuse(t, json_get(body, "sample"), "sample", "2 or more");
    }
    TRY(read_positive(t, body, "limit", &asked.limit));
    TRY(json_option_string(t, body, "using", &name));
    TRY(snapshot_field(t, aim->snapshot, name, &aim->field));
    TRY(filter_parse(t, json_get(body, "filter"), &asked.filter));
    asked.field = aim->field->index;
    asked.uses_idf = aim->field->spec.form == FORM_SPARSE && vector_uses_idf(aim->field);
    return distance_matrix_find(t, aim->snapshot, &asked, out);
}

/* One neighbour of one point of the sample. */
typedef struct {
    const distance_matrix *matrix;
    size_t row;
    point_id neighbor;
    float score;
} matrix_entry;

static void put_pair(json_writer *w, matrix_entry e) {
    json_begin_object(w);
    json_put_point_id(json_name(w, "a"), e.matrix->ids[e.row]);
    json_put_point_id(json_name(w, "b"), e.neighbor);
    json_put_float(json_name(w, "score"), e.score);
    json_end_object(w);
}

static void put_row(json_writer *w, matrix_entry e) {
    json_put_u64(w, e.row);
}

static void put_column(json_writer *w, matrix_entry e) {
    json_put_u64(w, distance_matrix_place(e.matrix, e.neighbor));
}

static void put_score(json_writer *w, matrix_entry e) {
    json_put_float(w, e.score);
}

static status put_entries(task *t, request *r, json_writer *w, const snapshot *s,
                          const distance_matrix *m, void (*put)(json_writer *, matrix_entry)) {
    json_begin_array(w);
    for (size_t row = 0; row < m->count; row++) {
        point_list neighbors = m->neighbors[row].list;
        for (size_t i = 0; i < neighbors.count; i++) {
            scored_point next = neighbors.points[i];
            put(w, (matrix_entry){m, row, snapshot_point_id(s, next.slot), next.score});
        }
        TRY(reply_flush(t, r));
    }
    json_end_array(w);
    return STATUS_OK;
}

static status matrix_pairs(task *t, request *r) {
    target aim;
    distance_matrix m = {0};
    TRY(find_matrix(t, r, &aim, &m));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    TRY(put_entries(t, r, json_name(w, "pairs"), aim.snapshot, &m, put_pair));
    json_end_object(w);
    return STATUS_OK;
}

static status matrix_offsets(task *t, request *r) {
    target aim;
    distance_matrix m = {0};
    TRY(find_matrix(t, r, &aim, &m));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    TRY(put_entries(t, r, json_name(w, "offsets_row"), aim.snapshot, &m, put_row));
    TRY(put_entries(t, r, json_name(w, "offsets_col"), aim.snapshot, &m, put_column));
    TRY(put_entries(t, r, json_name(w, "scores"), aim.snapshot, &m, put_score));
    json_begin_array(json_name(w, "ids"));
    for (size_t i = 0; i < m.count; i++) {
        json_put_point_id(w, m.ids[i]);
        TRY(reply_flush(t, r));
    }
    json_end_array(w);
    json_end_object(w);
    return STATUS_OK;
}

const route query_summary_routes[] = {
    {"POST", "/collections/{name}/facet", count_facets, 0, ""},
    {"POST", "/collections/{name}/points/search/matrix/pairs", matrix_pairs, 0, ""},
    {"POST", "/collections/{name}/points/search/matrix/offsets", matrix_offsets, 0, ""},
    {0},
};
