#include "core/filter/matcher.h"

#include <stdlib.h>

/* Keys that lie within this span are looked up in a table; others by bisection. */
enum { MOST_TABLE_BYTES = 1 << 18 };

struct matcher {
    const condition *test;
    const column *column;
    uint64_t (*test_cells)(const matcher *m, size_t first, size_t count);
    key_run runs[CELL_TYPES]; /* no key outside them is wanted */
    /* The verdict on each key of a run, and then on all other keys. */
    uint8_t *verdicts[CELL_TYPES];
    bool is_inverted[CELL_TYPES];
    cell *wanted; /* sorted, and each only once */
    size_t wanted_count;
    bool lacks_text;    /* some operand is not in the column at all */
    size_t *last_value; /* for each wanted word, where the last value that had it began */
};

static int compare_cells(const void *left, const void *right) {
    const cell *a = left;
    const cell *b = right;
    return a->type != b->type ? (int)a->type - (int)b->type : (a->key > b->key) - (a->key < b->key);
}

static const cell *find_wanted(const matcher *m, size_t at) {
    cell value = {m->column->types[at], m->column->keys[at]};
    if (value.key - m->runs[value.type].first >= m->runs[value.type].count) {
        return NULL;
    }
    return bsearch(&value, m->wanted, m->wanted_count, sizeof value, compare_cells);
}

/* The first two have no branch that depends on the data. */

static uint64_t test_by_runs(const matcher *m, size_t first, size_t count) {
    const uint8_t *types = m->column->types + first;
    const uint64_t *keys = m->column->keys + first;
    uint64_t passed = 0;
#pragma GCC unroll 8
    for (size_t i = count; i-- > 0;) {
        const key_run *run = &m->runs[types[i]];
        passed += passed + (keys[i] - run->first < run->count);
    }
    return passed;
}

static uint64_t test_by_table(const matcher *m, size_t first, size_t count) {
    const uint8_t *types = m->column->types + first;
    const uint64_t *keys = m->column->keys + first;
    uint64_t passed = 0;
#pragma GCC unroll 8
    for (size_t i = count; i-- > 0;) {
        const key_run *run = &m->runs[types[i]];
        passed += passed + m->verdicts[types[i]][min_size(keys[i] - run->first, run->count)];
    }
    return passed;
}

static uint64_t test_by_bisection(const matcher *m, size_t first, size_t count) {
    uint64_t passed = 0;
    for (size_t at = first + count; at-- > first;) {
        passed += passed + ((find_wanted(m, at) != NULL) != m->is_inverted[m->column->types[at]]);
    }
    return passed;
}

static status gather_wanted(task *t, matcher *m) {
    TRY(TASK_RESERVE(t, m->wanted, m->test->count));
    size_t found = 0;
    for (size_t i = 0; i < m->test->count; i++) {
        cell value = m->test->operands[i].cell;
        if (value.type == CELL_TEXT) {
            value.key = lexicon_find(&m->column->texts, m->test->operands[i].text);
        }
        if (value.type == CELL_TEXT && value.key == NO_CODE) {
            m->lacks_text = true;
        } else {
            m->wanted[found++] = value;
        }
    }
    qsort(m->wanted, found, sizeof *m->wanted, compare_cells);
    for (size_t i = 0; i < found; i++) {
        cell value = m->wanted[i];
        key_run *run = &m->runs[value.type];
        if (run->count == 0) {
            run->first = value.key;
        }
        if (value.key - run->first >= run->count) {
            run->count = value.key - run->first + 1;
            m->wanted[m->wanted_count++] = value;
        }
    }
    return STATUS_OK;
}

static status fill_tables(task *t, matcher *m) {
    for (size_t type = 0; type < CELL_TYPES; type++) {
        TRY(TASK_RESERVE(t, m->verdicts[type], m->runs[type].count + 1));
        memset(m->verdicts[type], m->is_inverted[type], m->runs[type].count + 1);
    }
    for (size_t i = 0; i < m->wanted_count; i++) {
        cell value = m->wanted[i];
        m->verdicts[value.type][value.key - m->runs[value.type].first] ^= 1;
    }
    return STATUS_OK;
}

static status prepare_membership(task *t, matcher *m) {
    TRY(gather_wanted(t, m));
    bool is_except = m->test->kind == CONDITION_EXCEPT;
    size_t spanned = 0;
    for (size_t type = 0; type < CELL_TYPES; type++) {
        m->is_inverted[type] = is_except && type != CELL_ABSENT && type != CELL_NULL;
        spanned += min_size(m->runs[type].count, SIZE_MAX / CELL_TYPES);
    }
    if (spanned == m->wanted_count && !is_except) {
        m->test_cells = test_by_runs;
        return STATUS_OK;
    }
    m->test_cells = spanned <= MOST_TABLE_BYTES ? test_by_table : test_by_bisection;
    return spanned <= MOST_TABLE_BYTES ? fill_tables(t, m) : STATUS_OK;
}

status matcher_create(task *t, const condition *test, const column *c, matcher **out) {
    matcher *m = NULL;
    TRY(TASK_NEW(t, m, 1));
    m->test = test;
    m->column = c;
    *out = m;
    switch (test->kind) {
    case CONDITION_IN_REGION: return STATUS_OK;
    case CONDITION_BETWEEN:
        memcpy(m->runs, test->runs, sizeof m->runs);
        m->test_cells = test_by_runs;
        return STATUS_OK;
    case CONDITION_ALL_WORDS:
        if (test->count > 1) {
            TRY(gather_wanted(t, m));
            return TASK_NEW(t, m->last_value, m->wanted_count);
        }
        return prepare_membership(t, m);
    default: return prepare_membership(t, m);
    }
}

bool matcher_is_per_cell(const matcher *m) {
    return m->test_cells != NULL;
}

uint64_t matcher_test_cells(const matcher *m, size_t first, size_t count) {
    return m->test_cells(m, first, count);
}

static bool has_passing_cell(const matcher *m, size_t first, size_t end) {
    for (size_t at = first; at < end; at += 64) {
        if (m->test_cells(m, at, min_size(end - at, 64)) != 0) {
            return true;
        }
    }
    return false;
}

static bool has_place_in_region(const matcher *m, size_t first, size_t end) {
    const uint64_t *keys = m->column->keys;
    for (size_t at = first; at < end; at += 2) {
        place p = {double_of_key(keys[at]), double_of_key(keys[at + 1])};
        if (region_contains(m->test->region, p)) {
            return true;
        }
    }
    return false;
}

static bool has_value_with_all_words(matcher *m, size_t first, size_t end) {
    memset(m->last_value, 0xff, m->wanted_count * sizeof *m->last_value);
    size_t value = first;
    size_t seen = 0;
    for (size_t at = first; at < end; at++) {
        const cell *word = find_wanted(m, at);
        if (word && m->last_value[word - m->wanted] != value) {
            m->last_value[word - m->wanted] = value;
            if (++seen == m->wanted_count) {
                return true;
            }
        } else if (m->column->types[at] != CELL_TEXT) {
            value = at + 1;
            seen = 0;
        }
    }
    return false;
}

bool matcher_accepts_item(matcher *m, size_t item) {
    size_t first = column_start(m->column, item);
    size_t end = column_start(m->column, item + 1);
    if (m->test_cells) {
        return has_passing_cell(m, first, end);
    }
    if (m->test->kind == CONDITION_IN_REGION) {
        return has_place_in_region(m, first, end);
    }
    return !m->lacks_text && has_value_with_all_words(m, first, end);
}
