/* The best rows of each shard, merged by score and then by the order of their placeholders: so ties
 * fall as they would on one node. */
#include "core/cluster/shards/operations.h"
#include "core/compute/operations/dense_score.h"
#include "core/segment/ordinals.h"

enum { ROUND_BYTES = 4 << 20, ROUND_HITS = 1 << 20 };

typedef struct {
    uint64_t ordinal;
    float score;
    uint32_t unused;
} sent_hit;

static status put_hits(task *t, const vector_field *field, const search_query *query, buffer *out) {
    const snapshot *s = field->snapshot;
    sent_hit *sent = NULL;
    task_mark mark = task_take_mark(t);
    TRY(TASK_RESERVE(t, sent, query->hit_count));
    for (size_t i = 0; i < query->hit_count; i++) {
        hit found = query->hits[i];
        uint32_t row =
            snapshot_row_of_slot(s, field, snapshot_slot_of_row(s, field->held, found.row));
        sent[i] = (sent_hit){ordinal_of_row(field, row), found.score, 0};
    }
    wire_put_array(out, sent, query->hit_count, sizeof *sent);
    task_rewind(t, mark);
    return STATUS_OK;
}

typedef struct {
    const sent_hit *next;
    size_t left;
} hit_list;

/* Searches by examples rank the two zeros as equal, and the kernels do not. */
typedef enum { HIGHEST_FIRST, LOWEST_FIRST, HIGHEST_VALUE_FIRST } hit_order;

static bool comes_before(hit_order order, const sent_hit *a, const sent_hit *b) {
    dense_formula formula = order == LOWEST_FIRST ? DENSE_EUCLID : DENSE_PRODUCT;
    uint64_t x = dense_key(formula, a->score, 0);
    uint64_t y = dense_key(formula, b->score, 0);
    bool is_tie = order == HIGHEST_VALUE_FIRST ? a->score == b->score : x == y;
    return is_tie ? a->ordinal < b->ordinal : x < y;
}

/* Takes one list from each reply. */
static status merge_hits(task *t, const vector_field *field, hit_order order, wire_reader *replies,
                         search_query *query) {
    hit_list lists[MOST_SHARDS];
    size_t shards = shard_count(field);
    size_t room = query->hit_count;
    row_mask live;
    TRY(snapshot_live_rows(t, field->snapshot, field, &live));
    for (size_t i = 0; i < shards; i++) {
        lists[i].next = wire_take_list(&replies[i], sizeof(sent_hit), &lists[i].left);
        TRY(wire_status(t, &replies[i]));
    }
    for (query->hit_count = 0; query->hit_count < room; query->hit_count++) {
        hit_list *best = NULL;
        for (hit_list *l = lists; l < lists + shards; l++) {
            best = l->left > 0 && (!best || comes_before(order, l->next, best->next)) ? l : best;
        }
        if (!best) {
            break;
        }
        uint32_t row = live_row_of_ordinal(field, live, best->next->ordinal);
        TRY(row != NO_ROW ? STATUS_OK : fail_malformed_message(t));
        query->hits[query->hit_count] = (hit){row, best->next->score};
        *best = (hit_list){best->next + 1, best->left - 1};
    }
    return STATUS_OK;
}

static status put_searches(task *t, const vector_field *field, const search_params *params,
                           const search_query *queries, size_t count, buffer *out) {
    size_t bytes = row_bytes(&field->spec);
    char *cells = NULL;
    uint64_t words[] = {params->exact, params->probes, params->rescore, params->breadth};
    buffer_append(out, words, sizeof words);
    wire_put_double(out, params->oversampling);
    TRY(TASK_RESERVE(t, cells, count * bytes));
    for (size_t i = 0; i < count; i++) {
        memcpy(cells + i * bytes, queries[i].cells, bytes);
    }
    TRY(put_queries(t, field, (shard_queries){cells, count, params->proximity}, out));
    for (const search_query *q = queries; q < queries + count; q++) {
        bool has_own_mask = q == queries || q->mask.bits != q[-1].mask.bits;
        wire_put(out, q->hit_count);
        wire_put(out, has_own_mask);
        TRY(has_own_mask ? put_row_set(t, field, q->mask, out) : STATUS_OK);
    }
    return STATUS_OK;
}

status serve_top(task *t, call *c) {
    const vector_field *field = NULL;
    search_params params;
    shard_queries given;
    search_query *queries = NULL;
    row_mask mask = {0};
    TRY(take_field(t, c, &field));
    params.exact = wire_take(&c->in);
    params.probes = wire_take(&c->in);
    params.rescore = wire_take(&c->in);
    params.breadth = wire_take(&c->in);
    params.oversampling = wire_take_double(&c->in);
    TRY(take_queries(t, field, &c->in, &given));
    params.proximity = given.proximity;
    TRY(TASK_RESERVE(t, queries, given.count));
    for (size_t i = 0; i < given.count; i++) {
        size_t limit = wire_take(&c->in);
        TRY(wire_take(&c->in) ? take_held_rows(t, field, &c->in, &mask, NULL)
                              : wire_status(t, &c->in));
        queries[i] = (search_query){(const char *)given.cells + i * row_bytes(&field->spec), mask,
                                    .limit = limit};
    }
    TRY(search_top(t, field->held, &params, queries, given.count));
    for (size_t i = 0; i < given.count; i++) {
        TRY(put_hits(t, field, &queries[i], c->out));
    }
    return STATUS_OK;
}

static size_t round_size(const vector_field *field, const search_query *queries, size_t count) {
    size_t taken = 0;
    for (size_t bytes = 0, hits = 0; taken < count && bytes < ROUND_BYTES && hits < ROUND_HITS;
         taken++) {
        bytes += vector_bytes(&field->spec, queries[taken].cells, 1);
        hits += queries[taken].hit_count;
    }
    return taken;
}

status gather_top(task *t, const vector_field *field, const search_params *params,
                  search_query *queries, size_t count) {
    hit_order order = distance_prefers_low(field->spec.distance) ? LOWEST_FIRST : HIGHEST_FIRST;
    task_mark mark = task_take_mark(t);
    for (size_t round = 0; count > 0; queries += round, count -= round) {
        buffer *request = NULL;
        wire_reader *replies = NULL;
        round = round_size(field, queries, count);
        TRY(shard_request(t, CALL_TOP, field, &request));
        TRY(put_searches(t, field, params, queries, round, request));
        TRY(scatter(t, field, request, &replies));
        for (size_t i = 0; i < round; i++) {
            TRY(merge_hits(t, field, order, replies, &queries[i]));
        }
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

status gather_examples(task *t, const vector_field *field, const examples_source *source,
                       search_query *query) {
    size_t count = source->vectors.rows;
    buffer *request = NULL;
    wire_reader *replies = NULL;
    task_mark mark = task_take_mark(t);
    TRY(shard_request(t, CALL_EXAMPLES, field, &request));
    TRY(put_queries(
        t, field, (shard_queries){source->vectors.data, count, source->params.proximity}, request));
    wire_put(request, source->rule);
    wire_put(request, source->positives);
    wire_put_array(request, source->weights, source->rule == RULE_WEIGHTED_SUM ? count : 0,
                   sizeof(double));
    wire_put(request, query->limit);
    TRY(put_row_set(t, field, query->mask, request));
    TRY(scatter(t, field, request, &replies));
    TRY(merge_hits(t, field, HIGHEST_VALUE_FIRST, replies, query));
    task_rewind(t, mark);
    return STATUS_OK;
}

status serve_examples(task *t, call *c) {
    const vector_field *field = NULL;
    shard_queries given;
    search_query query = {0};
    TRY(take_field(t, c, &field));
    TRY(take_queries(t, field, &c->in, &given));
    examples_source source = {.vectors = {.rows = given.count, .data = (void *)given.cells},
                              .params.proximity = given.proximity};
    source.rule = (example_rule)wire_take_below(&c->in, RULE_CONTEXT + 1);
    source.positives = wire_take(&c->in);
    source.weights =
        wire_take_array(&c->in, source.rule == RULE_WEIGHTED_SUM ? given.count : 0, sizeof(double));
    query.limit = max_size(wire_take(&c->in), 1);
    bool is_paired =
        source.rule < RULE_DISCOVER || given.count % 2 == (source.rule == RULE_DISCOVER);
    TRY(is_paired ? take_held_rows(t, field, &c->in, &query.mask, NULL)
                  : fail_malformed_message(t));
    TRY(search_by_examples(t, field->held, &source, &query));
    return put_hits(t, field, &query, c->out);
}
