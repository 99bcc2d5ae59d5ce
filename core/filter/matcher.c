#include "core/filter/matcher.h"

#include <endian.h>
#include <stdlib.h>

#include "core/filter/phrase.h"

/* Keys that lie within this span are looked up in a table; others by bisection. */
enum { MOST_TABLE_BYTES = 1 << 18 };

/* Comparing all keys with this many short runs is still faster than one look-up for each. */
enum { MOST_SHORT_RUNS = 4 };

/* The cells of one type with keys from `first` to first + extent, for a column of 32-bit keys. */
typedef struct {
    uint8_t type;
    uint32_t first, extent;
} short_run;

struct matcher {
    const condition *test;
    const column *column;
    uint64_t (*test_cells)(const matcher *m, size_t first, size_t count);
    key_run runs[CELL_TYPES]; /* no key outside them is wanted */
    /* The verdict on each key of a run, and then on all other keys. */
    uint8_t *verdicts[CELL_TYPES];
    bool is_inverted[CELL_TYPES];
    bool has_short_runs; /* they accept the same cells as test_cells */
    short_run short_runs[CELL_TYPES];
    size_t short_run_count;
    cell *wanted; /* sorted, and each only once */
    size_t wanted_count;
    bool lacks_text;    /* some operand is not in the column at all */
    size_t *last_value; /* for each wanted word, where the last value that had it began */
    const phrase *phrase;
};

static int compare_cells(const void *left, const void *right) {
    const cell *a = left;
    const cell *b = right;
    return a->type != b->type ? (int)a->type - (int)b->type : (a->key > b->key) - (a->key < b->key);
}

static const cell *find_wanted(const matcher *m, size_t at) {
    cell value = {m->column->types[at], column_cell_key(m->column, at)};
    if (value.key - m->runs[value.type].first >= m->runs[value.type].count) {
        return NULL;
    }
    return bsearch(&value, m->wanted, m->wanted_count, sizeof value, compare_cells);
}

/* The first three have no branch that depends on the data. */

/* Exactly 64 cells, in loops that the compiler turns into vector instructions. */
static uint64_t test_by_short_runs(const matcher *m, size_t first) {
    const uint8_t *types = m->column->types + first;
    const uint32_t *keys = m->column->low + first;
    uint8_t verdicts[64] = {0};
    for (size_t r = 0; r < m->short_run_count; r++) {
        short_run run = m->short_runs[r];
        for (size_t i = 0; i < 64; i++) {
            verdicts[i] |= (types[i] == run.type) & (keys[i] - run.first <= run.extent);
        }
    }
    uint64_t passed = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < 64; i += 8) {
        uint64_t eight = 0;
        memcpy(&eight, verdicts + i, sizeof eight);
        /* The product has the low bit of each byte in its top byte. */
        passed |= (le64toh(eight) * UINT64_C(0x0102040810204080)) >> 56 << i;
    }
    return passed;
}

static uint64_t test_by_runs(const matcher *m, size_t first, size_t count) {
    const column *c = m->column;
    uint64_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        const key_run *run = &m->runs[c->types[first + i]];
        passed |= (uint64_t)(column_cell_key(c, first + i) - run->first < run->count) << i;
    }
    return passed;
}

static uint64_t test_by_table(const matcher *m, size_t first, size_t count) {
    const column *c = m->column;
    uint64_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t type = c->types[first + i];
        size_t entry =
            min_size(column_cell_key(c, first + i) - m->runs[type].first, m->runs[type].count);
        passed |= (uint64_t)m->verdicts[type][entry] << i;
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

static bool contains_text(const condition *test, span text) {
    span part = test->text;
    if (text.size < part.size) {
        return false;
    }
    return test->kind == CONDITION_PREFIX
               ? memcmp(text.data, part.data, part.size) == 0
               : memmem(text.data, text.size, part.data, part.size) != NULL;
}

static uint64_t test_by_text(const matcher *m, size_t first, size_t count) {
    const column *c = m->column;
    uint64_t passed = 0;
    for (size_t at = first + count; at-- > first;) {
        passed += passed + (c->types[at] == CELL_TEXT &&
                            contains_text(m->test, lexicon_text(&c->texts, c->low[at])));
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

static void add_short_run(matcher *m, size_t type, key_run run) {
    if (run.count > 0 && run.first <= UINT32_MAX && (m->column->types_seen >> type & 1)) {
        uint32_t extent = (uint32_t)min_size(run.count - 1, UINT32_MAX - run.first);
        m->short_runs[m->short_run_count++] = (short_run){type, (uint32_t)run.first, extent};
    }
}

static void prepare_runs(matcher *m) {
    m->test_cells = test_by_runs;
    m->has_short_runs = !m->column->high;
    for (size_t type = 0; type < CELL_TYPES; type++) {
        add_short_run(m, type, m->runs[type]);
    }
}

static status prepare_membership(task *t, matcher *m) {
    TRY(gather_wanted(t, m));
    bool is_except = m->test->kind == CONDITION_EXCEPT;
    size_t spanned = 0;
    for (size_t type = 0; type < CELL_TYPES; type++) {
        m->is_inverted[type] =
            is_except && (m->test->wants_strings ? type == CELL_TEXT : type > CELL_NULL);
        spanned += min_size(m->runs[type].count, SIZE_MAX / CELL_TYPES);
    }
    if (spanned == m->wanted_count && !is_except) {
        prepare_runs(m);
        return STATUS_OK;
    }
    m->has_short_runs = !is_except && !m->column->high && m->wanted_count <= MOST_SHORT_RUNS;
    for (size_t i = 0; m->has_short_runs && i < m->wanted_count; i++) {
        add_short_run(m, m->wanted[i].type, (key_run){m->wanted[i].key, 1});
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
    case CONDITION_PHRASE: return phrase_create(t, test, c, &m->phrase);
    case CONDITION_PREFIX:
    case CONDITION_SUBSTRING: m->test_cells = test_by_text; return STATUS_OK;
    case CONDITION_BETWEEN:
        memcpy(m->runs, test->runs, sizeof m->runs);
        prepare_runs(m);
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
    return count == 64 && m->has_short_runs ? test_by_short_runs(m, first)
                                            : m->test_cells(m, first, count);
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
    const column *c = m->column;
    for (size_t at = first; at < end; at += 2) {
        place p = {double_of_key(column_cell_key(c, at)),
                   double_of_key(column_cell_key(c, at + 1))};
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
        } else if (m->column->types[at] != CELL_TEXT && !m->test->joins_values) {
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
    if (m->test->kind == CONDITION_PHRASE) {
        return m->phrase && phrase_occurs(m->phrase, m->column, first, end);
    }
    return !m->lacks_text && has_value_with_all_words(m, first, end);
}
