#include "core/query/key_values.h"

#include <math.h>

#include "core/base/bitmap.h"
#include "core/filter/column_set.h"
#include "core/payload/path.h"
#include "core/payload/scan.h"

enum { CELLS_BETWEEN_CHECKS = 1 << 16 };

static void list_value(void *room, span value) {
    if (!scan_is_array(value)) {
        buffer_append(room, &value, sizeof value);
        return;
    }
    scanner elements = scan_inside(value);
    for (span element; scan_element(&elements, &element);) {
        buffer_append(room, &element, sizeof element);
    }
}

status key_values_of(task *t, span document, const char *key, buffer *room, const span **values,
                     size_t *count) {
    room->size = 0;
    path_visit(scan_document(document), span_of(key), list_value, room);
    *values = (const span *)room->data;
    *count = room->size / sizeof **values;
    return buffer_status(t, room);
}

int compare_numbers(cell a, cell b) {
    if (a.type == b.type) {
        return (a.key > b.key) - (a.key < b.key);
    }
    long double difference = cell_number(a) - cell_number(b);
    return (difference > 0) - (difference < 0);
}

int key_value_compare(key_value a, key_value b) {
    if (a.cell.type != b.cell.type) {
        return a.cell.type < b.cell.type ? -1 : 1;
    }
    if (a.cell.type != CELL_TEXT) {
        return compare_numbers(a.cell, b.cell);
    }
    int order = memcmp(a.text.data, b.text.data, min_size(a.text.size, b.text.size));
    return order ? order : (a.text.size > b.text.size) - (a.text.size < b.text.size);
}

void json_put_exact_number(json_writer *w, long double number) {
    if (number != truncl(number) || number < -0x1p63L || number >= 0x1p64L) {
        json_put_double(w, (double)number);
    } else if (number < 0) {
        json_put_i64(w, (int64_t)number);
    } else {
        json_put_u64(w, (uint64_t)number);
    }
}

void json_put_key_value(json_writer *w, key_value value) {
    switch (value.cell.type) {
    case CELL_TEXT: json_put_span(w, value.text); break;
    case CELL_BOOLEAN: json_put_bool(w, value.cell.key); break;
    default: json_put_exact_number(w, cell_number(value.cell)); break;
    }
}

/* A value is spelt as one byte of its type, and then its text or its key. */
struct value_set {
    lexicon spellings;
    buffer spelling;
    bool failed;
};

static void free_set(void *object) {
    value_set *set = object;
    lexicon_free(&set->spellings);
    buffer_free(&set->spelling);
}

status value_set_create(task *t, value_set **out) {
    TRY(TASK_NEW(t, *out, 1));
    return task_defer(t, free_set, *out);
}

static bool spell(value_set *set, key_value value) {
    char type = (char)value.cell.type;
    span rest = type == CELL_TEXT ? value.text : (span){(char *)&value.cell.key, sizeof(uint64_t)};
    set->spelling.size = 0;
    buffer_append(&set->spelling, &type, 1);
    buffer_append(&set->spelling, rest.data, rest.size);
    set->failed |= set->spelling.failed;
    return !set->failed;
}

uint32_t value_set_find(value_set *set, key_value value) {
    return spell(set, value) ? lexicon_find(&set->spellings, buffer_span(&set->spelling)) : NO_CODE;
}

uint32_t value_set_add(value_set *set, key_value value) {
    uint32_t number =
        spell(set, value) ? lexicon_add(&set->spellings, buffer_span(&set->spelling)) : NO_CODE;
    set->failed |= number == NO_CODE;
    return number;
}

status value_set_status(task *t, const value_set *set) {
    return set->failed ? fail_memory(t) : STATUS_OK;
}

key_value value_set_at(const value_set *set, uint32_t number) {
    span spelling = lexicon_text(&set->spellings, number);
    key_value value = {{(cell_type)spelling.data[0], 0}, {spelling.data + 1, spelling.size - 1}};
    if (value.cell.type != CELL_TEXT) {
        memcpy(&value.cell.key, value.text.data, sizeof value.cell.key);
    }
    return value;
}

/* The classes met so far in one column: of every text, and of some recent other cells. */
enum { RECENT_CELLS = 1024 };
#define UNCLASSIFIED (NO_CODE - 1)

typedef struct {
    const value_scan *scan;
    const column *column;
    uint32_t *of_text;
    struct {
        cell cell;
        uint32_t class;
    } recent[RECENT_CELLS];
} class_cache;

static uint32_t class_of_cell(class_cache *known, size_t at) {
    const value_scan *scan = known->scan;
    cell c = {known->column->types[at], column_cell_key(known->column, at)};
    if (c.type == CELL_ABSENT) {
        return NO_CODE;
    }
    if (c.type == CELL_TEXT) {
        if (known->of_text[c.key] == UNCLASSIFIED) {
            span text = lexicon_text(&known->column->texts, (uint32_t)c.key);
            known->of_text[c.key] = scan->classify(scan->context, (key_value){c, text});
        }
        return known->of_text[c.key];
    }
    size_t place = c.key % RECENT_CELLS;
    if (known->recent[place].cell.type != c.type || known->recent[place].cell.key != c.key) {
        known->recent[place].cell = c;
        known->recent[place].class = scan->classify(scan->context, (key_value){.cell = c});
    }
    return known->recent[place].class;
}

static status scan_column(task *t, const column *c, slot_range range, const uint64_t *items,
                          const value_scan *scan) {
    class_cache *known = NULL;
    TRY(TASK_NEW(t, known, 1));
    TRY(TASK_RESERVE(t, known->of_text, c->texts.count));
    known->scan = scan;
    known->column = c;
    for (size_t code = 0; code < c->texts.count; code++) {
        known->of_text[code] = UNCLASSIFIED;
    }
    size_t cells = 0;
    for (size_t item = 0; (item = bitmap_next(items, range.count, item)) < range.count; item++) {
        for (size_t at = column_start(c, item); at < column_start(c, item + 1); at++) {
            TRY(cells++ % CELLS_BETWEEN_CHECKS == 0 ? task_check(t) : STATUS_OK);
            uint32_t class = class_of_cell(known, at);
            if (class != NO_CODE) {
                scan->visit(scan->context, (uint32_t)(range.first + item), class);
            }
        }
    }
    return STATUS_OK;
}

status key_values_scan(task *t, const snapshot *s, const column_key *key, const uint64_t *slots,
                       const value_scan *scan) {
    task_mark mark = task_take_mark(t);
    for (size_t i = 0; i < snapshot_range_count(s); i++) {
        slot_range range = snapshot_range(s, i);
        const uint64_t *items = slots + range.first / 64;
        if (bitmap_next(items, range.count, 0) == range.count) {
            continue;
        }
        const column *c = NULL;
        TRY(column_open(t, s, range, key, &c));
        TRY(c->has_values ? scan_column(t, c, range, items, scan) : STATUS_OK);
        task_rewind(t, mark);
    }
    return STATUS_OK;
}
