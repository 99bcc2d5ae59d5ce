#include "core/query/facets.h"

#include "core/filter/declared_index.h"
#include "core/query/shortlist.h"

enum { VALUES_BETWEEN_CHECKS = 1 << 16 };

typedef struct {
    uint32_t points, last_slot;
} tally;

typedef struct {
    payload_type type;
    value_set *values;
    buffer *tallies; /* one for each of the values */
} counter;

/* An index of a type that has no facets is as good as none. */
static declared_index index_of_key(const snapshot *s, const char *key) {
    declared_index index = declared_index_at(s, span_of(key));
    bool has_facets = index.type == PAYLOAD_KEYWORD || index.type == PAYLOAD_INTEGER ||
                      index.type == PAYLOAD_BOOL || index.type == PAYLOAD_UUID;
    return has_facets ? index : (declared_index){.type = PAYLOAD_UNDECLARED};
}

static bool is_counted(payload_type type, cell value) {
    switch (type) {
    case PAYLOAD_KEYWORD: return value.type == CELL_TEXT;
    case PAYLOAD_BOOL: return value.type == CELL_BOOLEAN;
    default: return value.type == CELL_TEXT || value.type == CELL_BOOLEAN || cell_is_integer(value);
    }
}

static uint32_t number_value(void *context, key_value value) {
    counter *c = context;
    char room[POINT_ID_TEXT_BYTES];
    if (c->type == PAYLOAD_UUID) {
        uuid_key key;
        memcpy(&key, value.text.data, sizeof key);
        value.text = span_of(point_id_format((point_id){key.high, key.low, true}, room));
    }
    uint32_t number = is_counted(c->type, value.cell) ? value_set_add(c->values, value) : NO_CODE;
    if (number == c->tallies->size / sizeof(tally)) {
        buffer_append(c->tallies, &(tally){0, NO_SLOT}, sizeof(tally));
    }
    return c->tallies->failed ? NO_CODE : number;
}

static void count_point(void *context, uint32_t slot, uint32_t number) {
    tally *of_value = (tally *)((counter *)context)->tallies->data + number;
    of_value->points += of_value->last_slot != slot;
    of_value->last_slot = slot;
}

static status count_values(task *t, const snapshot *s, const char *key, const filter *wanted,
                           counter *out) {
    declared_index index = index_of_key(s, key);
    column_key values = declared_index_column(index, span_of(key));
    const uint64_t *slots = NULL;
    size_t passing = 0;
    out->type = index.type;
    TRY(value_set_create(t, &out->values));
    TRY(buffer_create(t, &out->tallies));
    TRY(filter_slots(t, s, wanted, &slots, &passing));
    if (passing > 0) {
        TRY(key_values_scan(t, s, &values, slots, &(value_scan){number_value, count_point, out}));
    }
    TRY(value_set_status(t, out->values));
    return buffer_status(t, out->tallies);
}

/* An empty answer must not hide a misspelt key. */
static status check_key(task *t, const snapshot *s, const char *key) {
    counter all;
    TRY(count_values(t, s, key, NULL, &all));
    if (all.tallies->size == 0 && snapshot_point_count(s) > 0) {
        return fail(t, STATUS_INVALID,
                    "key: no point has a string, an integer or a boolean at `%s`, and the key has "
                    "no keyword, integer, bool or uuid index",
                    key);
    }
    return STATUS_OK;
}

static int compare_facets(const void *a, const void *b, void *context) {
    (void)context;
    const facet *x = a;
    const facet *y = b;
    if (x->count != y->count) {
        return x->count > y->count ? -1 : 1;
    }
    return key_value_compare(x->value, y->value);
}

status facets_count(task *t, const snapshot *s, const facet_query *q, const facet **out,
                    size_t *count) {
    counter c;
    TRY(count_values(t, s, q->key, q->filter, &c));
    size_t distinct = c.tallies->size / sizeof(tally);
    TRY(distinct == 0 && c.type == PAYLOAD_UNDECLARED ? check_key(t, s, q->key) : STATUS_OK);

    shortlist commonest = {sizeof(facet), q->limit, .compare = compare_facets};
    TRY(shortlist_start(t, &commonest));
    const tally *tallies = (const tally *)c.tallies->data;
    for (uint32_t number = 0; number < distinct; number++) {
        TRY(number % VALUES_BETWEEN_CHECKS == 0 ? task_check(t) : STATUS_OK);
        shortlist_offer(&commonest,
                        &(facet){value_set_at(c.values, number), tallies[number].points});
    }
    void *items = NULL;
    TRY(shortlist_finish(t, &commonest, &items, count));
    *out = items;
    return STATUS_OK;
}
