/* Queries on their way to the shards, and the weights that depend on all shards' rows. */
#include "core/cluster/shards/operations.h"
#include "core/segment/record.h"
#include "core/vectors/leaf/weighting.h"
#include "core/vectors/sparse/sparse.h"

static status put_plain(task *t, const vector_field *field, shard_queries queries, buffer *out) {
    const proximity *p = queries.proximity;
    span packed;
    TRY(rows_pack(t, &field->spec, queries.cells, queries.count, &packed));
    wire_put_span(out, packed);
    wire_put(out, p != NULL);
    if (p) {
        wire_put(out, (uint64_t)p->kind);
        wire_put_text(out, p->in_bag ? p->in_bag : "");
        wire_put_array(out, p->tree_weights, p->weight_count, sizeof(float));
    }
    return STATUS_OK;
}

static status take_plain(task *t, const vector_field *field, wire_reader *in, shard_queries *out,
                         proximity **made) {
    span packed = wire_take_span(in);
    bool has_proximity = wire_take(in);
    TRY(wire_status(t, in));
    status unpacked = rows_unpack(t, &field->spec, packed, &out->cells, &out->count);
    TRY(unpacked == STATUS_DAMAGED ? fail_malformed_message(t) : unpacked);
    out->proximity = *made = NULL;
    if (!has_proximity) {
        return STATUS_OK;
    }
    TRY(TASK_NEW(t, *made, 1));
    proximity *p = *made;
    p->kind = (int)wire_take_below(in, PROXIMITY_KINDS);
    p->in_bag = wire_take_text(in);
    p->in_bag = p->kind == PROXIMITY_GAP ? p->in_bag : NULL;
    p->tree_weights = wire_take_list(in, sizeof(float), &p->weight_count);
    p->tree_weights = p->weight_count > 0 ? p->tree_weights : NULL;
    out->proximity = p;
    TRY(floats_are_finite(p->tree_weights, p->weight_count) ? wire_status(t, in)
                                                            : fail_malformed_message(t));
    return proximity_check(t, &field->spec, p);
}

static bool needs_sizes(const proximity *p) {
    return p && p->kind != PROXIMITY_COUNT;
}

/* Each shard answers with `count` words. */
static status add_up(task *t, const vector_field *field, const buffer *request, size_t count,
                     uint64_t *sums) {
    wire_reader *replies = NULL;
    TRY(scatter(t, field, request, &replies));
    for (wire_reader *in = replies; in < replies + shard_count(field); in++) {
        const uint64_t *words = wire_take_array(in, count, sizeof *words);
        TRY(wire_status(t, in));
        for (size_t i = 0; i < count; i++) {
            sums[i] += words[i];
        }
    }
    return STATUS_OK;
}

status put_queries(task *t, const vector_field *field, shard_queries queries, buffer *out) {
    size_t cells = queries.count * field->spec.size;
    buffer *request = NULL;
    uint64_t *sizes = NULL;
    task_mark mark = task_take_mark(t);
    TRY(put_plain(t, field, queries, out));
    if (needs_sizes(queries.proximity)) {
        TRY(shard_request(t, CALL_LEAF_SIZES, field, &request));
        TRY(put_plain(t, field, queries, request));
        TRY(TASK_NEW(t, sizes, cells));
        TRY(add_up(t, field, request, cells, sizes));
        wire_put_array(out, sizes, cells, sizeof *sizes);
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status take_queries(task *t, const vector_field *field, wire_reader *in, shard_queries *out) {
    proximity *p = NULL;
    leaf_totals *totals = NULL;
    TRY(take_plain(t, field, in, out, &p));
    if (needs_sizes(p)) {
        TRY(TASK_RESERVE(t, totals, 1));
        *totals =
            (leaf_totals){out->count, out->cells,
                          wire_take_array(in, out->count * field->spec.size, sizeof(uint64_t))};
        p->totals = totals;
    }
    return wire_status(t, in);
}

status serve_leaf_sizes(task *t, call *c) {
    const vector_field *field = NULL;
    const vector_view *view = NULL;
    shard_queries queries;
    uint64_t *sizes = NULL;
    TRY(take_field(t, c, &field));
    TRY(take_plain(t, field, &c->in, &queries, &(proximity *){NULL}));
    TRY(needs_sizes(queries.proximity) ? proximity_view(t, field->held, queries.proximity, &view)
                                       : fail_malformed_message(t));
    TRY(leaf_count_sizes(t, view, queries.cells, queries.count, &sizes));
    wire_put_array(c->out, sizes, queries.count * field->spec.size, sizeof *sizes);
    return STATUS_OK;
}

static size_t document_counts(const void *cells) {
    return sparse_row_of(*(const span *)cells).count + 1;
}

status gather_documents(task *t, const vector_field *field, row_mask corpus, const void *cells,
                        size_t *counts) {
    buffer *request = NULL;
    task_mark mark = task_take_mark(t);
    TRY(shard_request(t, CALL_DOCUMENTS, field, &request));
    TRY(put_queries(t, field, (shard_queries){cells, .count = 1}, request));
    TRY(put_row_set(t, field, corpus, request));
    TRY(add_up(t, field, request, document_counts(cells), counts));
    task_rewind(t, mark);
    return STATUS_OK;
}

status serve_documents(task *t, call *c) {
    const vector_field *field = NULL;
    shard_queries query;
    row_mask corpus;
    size_t *counts = NULL;
    TRY(take_field(t, c, &field));
    TRY(take_queries(t, field, &c->in, &query));
    TRY(field->spec.form == FORM_SPARSE && query.count == 1 ? STATUS_OK
                                                            : fail_malformed_message(t));
    TRY(take_held_rows(t, field, &c->in, &corpus, NULL));
    TRY(TASK_NEW(t, counts, document_counts(query.cells)));
    TRY(sparse_count_documents(t, field->held->view, corpus, query.cells, counts));
    wire_put_array(c->out, counts, document_counts(query.cells), sizeof *counts);
    return STATUS_OK;
}
