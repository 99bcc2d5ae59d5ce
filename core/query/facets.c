#include "core/query/facets.h"

#include "core/query/shortlist.h"

enum { VALUES_BETWEEN_CHECKS = 1 << 16 };

typedef enum { FACET_KEYWORD, FACET_INTEGER, FACET_BOOL, FACET_UUID, FACET_UNDECLARED } facet_type;

typedef struct {
    uint32_t points, last_slot;
} tally;

typedef struct {
    task *task;
    facet_type type;
    value_set *values;
    buffer *tallies; /* one for each of the values */
} counter;

static facet_type type_of_key(const snapshot *s, const char *key) {
    static const char *const names[FACET_UNDECLARED] = {"keyword", "integer", "bool", "uuid"};
    facet_type type = 0;
    while (type < FACET_UNDECLARED && !key_is_declared(s, key, names[type])) {
        type++;
    }
    return type;
}

/* Puts the value in its usual form, whose text may lie in `room`. False if it does not count. */
static bool normalise(const counter *c, key_value *value, char room[POINT_ID_TEXT_BYTES]) {
    cell_type type = value->cell.type;
    point_id id = {0};
    switch (c->type) {
    case FACET_KEYWORD: return type == CELL_TEXT;
    case FACET_INTEGER: return cell_make_integer(&value->cell);
    case FACET_BOOL: return type == CELL_BOOLEAN;
    case FACET_UUID:
        if (type == CELL_TEXT && point_id_parse(c->task, value->text, &id) == STATUS_OK) {
            value->text = span_of(point_id_format(id, room));
        }
        return id.is_uuid;
    default: return type == CELL_TEXT || type == CELL_BOOLEAN || cell_is_integer(value->cell);
    }
}

static uint32_t number_value(void *context, key_value value) {
    counter *c = context;
    char room[POINT_ID_TEXT_BYTES];
    uint32_t number = normalise(c, &value, room) ? value_set_add(c->values, value) : NO_CODE;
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

static status count_values(counter *c, const snapshot *s, const char *key, const filter *wanted) {
    task *t = c->task;
    const uint64_t *slots = NULL;
    size_t passing = 0;
    TRY(filter_slots(t, s, wanted, &slots, &passing));
    if (passing > 0) {
        TRY(key_values_scan(t, s, key, slots, &(value_scan){number_value, count_point, c}));
    }
    TRY(value_set_status(t, c->values));
    return buffer_status(t, c->tallies);
}

/* An empty answer must not hide a misspelt key. */
static status check_key(task *t, const snapshot *s, const char *key) {
    counter all = {t, .type = FACET_UNDECLARED};
    TRY(value_set_create(t, &all.values));
    TRY(buffer_create(t, &all.tallies));
    TRY(count_values(&all, s, key, NULL));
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
    counter c = {t, .type = type_of_key(s, q->key)};
    TRY(value_set_create(t, &c.values));
    TRY(buffer_create(t, &c.tallies));
    TRY(count_values(&c, s, q->key, q->filter));
    size_t distinct = c.tallies->size / sizeof(tally);
    TRY(distinct == 0 && c.type == FACET_UNDECLARED ? check_key(t, s, q->key) : STATUS_OK);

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
