/* Reads classes from the key's filter column, so that only the first request parses payloads. */
#include "core/query/class_map.h"

#include <stdlib.h>

#include "core/base/bitmap.h"
#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/filter/column_set.h"
#include "core/json/text.h"

typedef struct {
    cell value;
    span text;     /* of a string */
    uint32_t seen; /* its place in order of appearance */
} found_class;

/* What outlives a column's lock, and so cannot be taken from the task while that is held. */
typedef struct {
    lexicon texts;    /* each segment's column numbers its own */
    buffer *listed;   /* uint32_t: classes, in the order of the slots */
    uint32_t *firsts; /* for each row, where its own are among those */
    buffer *found;    /* found_class */
    buffer *classes;  /* uint32_t */
    buffer *names;    /* JSON texts, each ended by a NUL */
    uint32_t *starts;
    size_t count;
} gathering;

static span text_at(const lexicon *texts, size_t code) {
    const size_t *start = &texts->starts[code];
    return start[1] > start[0] ? (span){texts->bytes + start[0], start[1] - start[0]} : span_of("");
}

/* From a value to its place among the found, plus one. Open addressing, at most half full. */
typedef struct {
    uint32_t *places;
    size_t size;
} value_table;

static uint32_t *place_of(const value_table *table, const found_class *found, cell value) {
    for (size_t i = mix_bits(value.key) + value.type;; i++) {
        uint32_t *place = &table->places[i & (table->size - 1)];
        if (*place == 0 || (found[*place - 1].value.key == value.key &&
                            found[*place - 1].value.type == value.type)) {
            return place;
        }
    }
}

static status grow_table(task *t, value_table *table, const found_class *found, size_t count) {
    size_t size = max_size(4 * table->size, 1024);
    memory_free(table->places);
    *table = (value_table){memory_allocate_zeroed(size, sizeof *table->places), size};
    TRY(table->places ? STATUS_OK : fail_memory(t));
    for (size_t i = 0; i < count; i++) {
        *place_of(table, found, found[i].value) = (uint32_t)i + 1;
    }
    return STATUS_OK;
}

static status find_class(task *t, gathering *g, value_table *table, cell value, uint32_t *out) {
    size_t count = g->found->size / sizeof(found_class);
    if (2 * count >= table->size) {
        TRY(grow_table(t, table, (const found_class *)g->found->data, count));
    }
    uint32_t *place = place_of(table, (const found_class *)g->found->data, value);
    if (*place == 0) {
        buffer_append(g->found, &(found_class){value, .seen = (uint32_t)count},
                      sizeof(found_class));
        TRY(buffer_status(t, g->found));
        *place = (uint32_t)count + 1;
    }
    *out = *place - 1;
    return STATUS_OK;
}

/* A column's values, and for each of its texts the class plus one, once that is known. */
typedef struct {
    const column *column;
    uint32_t *text_classes;
} range_values;

static status find_text_class(task *t, gathering *g, value_table *table, range_values from,
                              size_t code, uint32_t *out) {
    if (from.text_classes[code] == 0) {
        uint32_t own = lexicon_add(&g->texts, text_at(&from.column->texts, code));
        TRY(own == NO_CODE ? fail_memory(t) : find_class(t, g, table, (cell){CELL_TEXT, own}, out));
        from.text_classes[code] = *out + 1;
    }
    *out = from.text_classes[code] - 1;
    return STATUS_OK;
}

static status gather_item(task *t, gathering *g, value_table *table, range_values from,
                          size_t item) {
    const column *c = from.column;
    for (size_t i = column_start(c, item); i < column_start(c, item + 1); i++) {
        cell value = {c->types[i], column_cell_key(c, i)};
        if (value.type == CELL_OTHER) {
            return fail(t, STATUS_INVALID,
                        "expected a string, number or boolean, or a list of those, got an object "
                        "or a list of lists");
        }
        if (value.type != CELL_ABSENT && value.type != CELL_NULL) {
            uint32_t place = 0;
            TRY(value.type == CELL_TEXT ? find_text_class(t, g, table, from, value.key, &place)
                                        : find_class(t, g, table, value, &place));
            buffer_append(g->listed, &place, sizeof place);
        }
    }
    return buffer_status(t, g->listed);
}

static int rank_of(cell value) {
    return value.type == CELL_BOOLEAN ? 0 : value.type == CELL_TEXT ? 2 : 1;
}

static int compare_values(const found_class *a, const found_class *b) {
    if (rank_of(a->value) != rank_of(b->value)) {
        return rank_of(a->value) - rank_of(b->value);
    }
    if (a->value.type == CELL_BOOLEAN) {
        return (int)a->value.key - (int)b->value.key;
    }
    if (a->value.type != CELL_TEXT) {
        long double x = cell_number(a->value);
        long double y = cell_number(b->value);
        return (x > y) - (x < y);
    }
    size_t shared = min_size(a->text.size, b->text.size);
    int order = shared ? memcmp(a->text.data, b->text.data, shared) : 0;
    return order ? order : (a->text.size > b->text.size) - (a->text.size < b->text.size);
}

/* 1 comes before 1.0, and so names their class. */
static int compare_found(const void *left, const void *right) {
    const found_class *a = left;
    const found_class *b = right;
    int order = compare_values(a, b);
    return order ? order : (int)a->value.type - (int)b->value.type;
}

static void write_name(buffer *names, const found_class *found) {
    json_writer w = {.out = names};
    cell value = found->value;
    if (value.type == CELL_TEXT) {
        json_put_span(&w, found->text);
    } else if (value.type == CELL_BOOLEAN) {
        json_put_bool(&w, value.key != 0);
    } else if (value.type == CELL_FLOAT) {
        json_put_double(&w, double_of_key(value.key));
    } else if (value.type == CELL_NEGATIVE) {
        json_put_i64(&w, (int64_t)cell_number(value));
    } else {
        json_put_u64(&w, (uint64_t)cell_number(value));
    }
    buffer_append(names, "", 1);
}

/* Renumbers the classes by value. A list that repeats a value counts once. */
static status put_in_order(task *t, gathering *g, const lexicon *texts, size_t rows) {
    found_class *found = (found_class *)g->found->data;
    size_t count = g->found->size / sizeof *found;
    if (count == 0) {
        return STATUS_OK;
    }
    for (found_class *f = found; f < found + count; f++) {
        if (f->value.type == CELL_TEXT) {
            f->text = text_at(texts, f->value.key);
        }
    }
    qsort(found, count, sizeof *found, compare_found);
    uint32_t *numbers = NULL;
    uint32_t *row_after_last = NULL;
    TRY(TASK_RESERVE(t, numbers, count));
    TRY(TASK_NEW(t, row_after_last, count));
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_values(&found[i - 1], &found[i]) != 0) {
            write_name(g->names, &found[i]);
            g->count++;
        }
        numbers[found[i].seen] = (uint32_t)g->count - 1;
    }
    uint32_t *classes = (uint32_t *)g->classes->data;
    uint32_t kept = 0;
    for (uint32_t row = 0, next = 0; row < rows; row++) {
        for (; next < g->starts[row + 1]; next++) {
            uint32_t number = numbers[classes[next]];
            if (row_after_last[number] != row + 1) {
                row_after_last[number] = row + 1;
                classes[kept++] = number;
            }
        }
        g->starts[row + 1] = kept;
    }
    return buffer_status(t, g->names);
}

typedef struct {
    const vector_field *field;
    row_mask mask;
    const char *key;
    value_table table;
} class_request;

/* Lists the classes of the range's points whose rows pass, and says where for each row. */
static status gather_range(task *t, gathering *g, class_request *asked, slot_range range) {
    const snapshot *s = asked->field->snapshot;
    const uint64_t *live = NULL;
    range_values from;
    TRY(snapshot_live_slots(t, s, &live));
    TRY(column_open(t, s, range, &(column_key){.path = span_of(asked->key), .reading = READ_VALUES},
                    &from.column));
    TRY(TASK_NEW(t, from.text_classes, from.column->texts.count));
    size_t end = from.column->has_values ? range.first + range.count : 0;
    for (size_t slot = range.first; (slot = bitmap_next(live, end, slot)) < end; slot++) {
        uint32_t row = snapshot_row_of_slot(s, asked->field, (uint32_t)slot);
        if (row == NO_ROW || (asked->mask.bits && !bitmap_get(asked->mask.bits, row))) {
            continue;
        }
        g->firsts[row] = (uint32_t)(g->listed->size / sizeof(uint32_t));
        status outcome = gather_item(t, g, &asked->table, from, slot - range.first);
        if (outcome != STATUS_OK) {
            char id[POINT_ID_TEXT_BYTES];
            return fail_within(t, outcome, "point %s",
                               point_id_format(snapshot_point_id(s, (uint32_t)slot), id));
        }
        g->starts[row + 1] = (uint32_t)(g->listed->size / sizeof(uint32_t)) - g->firsts[row];
    }
    return STATUS_OK;
}

static status gather(task *t, class_request *asked, gathering *g) {
    const snapshot *s = asked->field->snapshot;
    size_t rows = asked->field->view->rows;
    TRY(buffer_create(t, &g->listed));
    TRY(TASK_RESERVE(t, g->firsts, rows));
    task_mark mark = task_take_mark(t);
    for (size_t i = 0; i < snapshot_range_count(s); i++) {
        TRY(gather_range(t, g, asked, snapshot_range(s, i)));
        task_rewind(t, mark);
    }
    uint32_t *classes = (uint32_t *)buffer_room(g->classes, g->listed->size);
    TRY(buffer_status(t, g->classes));
    for (size_t row = 0; row < rows; row++) {
        size_t count = g->starts[row + 1];
        for (size_t i = 0; i < count; i++) {
            classes[g->starts[row] + i] = ((const uint32_t *)g->listed->data)[g->firsts[row] + i];
        }
        g->starts[row + 1] += g->starts[row];
    }
    return put_in_order(t, g, &g->texts, rows);
}

status class_map_read(task *t, const vector_field *field, row_mask mask, const char *key,
                      class_map *out) {
    gathering g = {0};
    TRY(buffer_create(t, &g.found));
    TRY(buffer_create(t, &g.classes));
    TRY(buffer_create(t, &g.names));
    TRY(TASK_NEW(t, g.starts, field->view->rows + 1));
    task_mark mark = task_take_mark(t);
    class_request asked = {field, mask, key, {0}};
    status outcome = gather(t, &asked, &g);
    memory_free(asked.table.places);
    lexicon_free(&g.texts);
    task_rewind(t, mark);
    if (outcome != STATUS_OK) {
        return fail_within(t, outcome, "key \"%s\"", excerpt_of(span_of(key)).text);
    }
    span *names = NULL;
    TRY(TASK_RESERVE(t, names, g.count));
    for (size_t i = 0, at = 0; i < g.count; at += names[i++].size + 1) {
        names[i] = span_of(g.names->data + at);
    }
    *out = (class_map){g.count, names, g.starts, (const uint32_t *)g.classes->data};
    return STATUS_OK;
}
