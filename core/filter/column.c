#include "core/filter/column.h"

#include "core/base/memory.h"
#include "core/filter/declared_index.h"
#include "core/payload/datetime.h"
#include "core/payload/path.h"
#include "core/payload/scan.h"

enum { SLOTS_BETWEEN_CHECKS = 4096 };

typedef struct {
    column *column;
    const column_key *key;
    size_t expected_cells;
    buffer text;
    analyzer *words;
    bool failed;
} builder;

static bool resize_halves(uint32_t **halves, size_t capacity) {
    uint32_t *resized = memory_resize(*halves, capacity, sizeof *resized);
    *halves = resized ? resized : *halves;
    return resized != NULL;
}

static bool resize_cells(column *c, size_t capacity) {
    uint8_t *types = capacity < UINT32_MAX ? memory_resize(c->types, capacity, 1) : NULL;
    c->types = types ? types : c->types;
    if (!types || !resize_halves(&c->low, capacity) ||
        (c->high && !resize_halves(&c->high, capacity))) {
        return false;
    }
    c->cell_capacity = capacity;
    return true;
}

static size_t grown(size_t count) {
    return count + count / 4 + 64;
}

static void add_cell(builder *b, cell value) {
    column *c = b->column;
    if (b->failed || (c->cells == c->cell_capacity &&
                      !resize_cells(c, max_size(grown(c->cells), b->expected_cells)))) {
        b->failed = true;
        return;
    }
    if (value.key > UINT32_MAX && !c->high) {
        c->high = memory_allocate_zeroed(c->cell_capacity, sizeof *c->high);
        b->failed = !c->high;
    }
    if (c->high) {
        c->high[c->cells] = (uint32_t)(value.key >> 32);
    }
    c->low[c->cells] = (uint32_t)value.key;
    c->types[c->cells++] = (uint8_t)value.type;
    c->types_seen |= 1U << value.type;
}

static void add_text(builder *b, span text) {
    uint32_t code = lexicon_add(&b->column->texts, text);
    b->failed |= code == NO_CODE;
    add_cell(b, (cell){CELL_TEXT, code});
}

static void read_value(builder *b, span value) {
    if (scan_is_string(value)) {
        add_text(b, scan_text(value, &b->text));
    } else {
        add_cell(b, cell_of_value(value));
    }
}

static void read_datetime(builder *b, span value) {
    int64_t microseconds = 0;
    if (scan_is_string(value) && datetime_parse(scan_text(value, &b->text), &microseconds)) {
        add_cell(b, cell_of_integer(microseconds));
    }
}

static void read_integer(builder *b, span value) {
    cell number = scan_is_number(value) ? cell_as_integer(cell_of_value(value)) : (cell){0};
    if (cell_is_integer(number)) {
        add_cell(b, number);
    }
}

bool uuid_key_of(span text, uuid_key *out) {
    point_id id = {0};
    bool is_uuid = point_id_parse_uuid(text, &id);
    *out = (uuid_key){id.high, id.low};
    return is_uuid;
}

static void read_uuid(builder *b, span value) {
    uuid_key key;
    if (scan_is_string(value) && uuid_key_of(scan_text(value, &b->text), &key)) {
        add_text(b, (span){(const char *)&key, sizeof key});
    }
}

static void add_token(void *b, span token) {
    add_text(b, token);
}

static void read_words(builder *b, span value) {
    if (scan_is_string(value)) {
        bool is_whole = analyze(b->words, scan_text(value, &b->text), TEXT_DOCUMENT, add_token, b);
        b->failed |= !is_whole;
        add_cell(b, (cell){CELL_OTHER, 0});
    }
}

static void read_place(builder *b, span value) {
    span latitude = scan_find(value, span_of("lat"));
    span longitude = scan_find(value, span_of("lon"));
    if (scan_is_number(latitude) && scan_is_number(longitude)) {
        add_cell(b, cell_of_double((double)cell_number(cell_of_value(latitude))));
        add_cell(b, cell_of_double((double)cell_number(cell_of_value(longitude))));
    }
}

static void read_count(builder *b, span value) {
    add_cell(b,
             (cell){CELL_NATURAL, scan_is_array(value) ? scan_count(value) : !scan_is_null(value)});
}

static void read_object(builder *b, span value) {
    if (scan_is_object(value)) {
        add_cell(b, (cell){CELL_OTHER, 0});
    }
}

static void read_found_value(void *context, span value) {
    static void (*const readers[])(builder *, span) = {
        [READ_VALUES] = read_value, [READ_INTEGERS] = read_integer,
        [READ_UUIDS] = read_uuid,   [READ_DATETIMES] = read_datetime,
        [READ_WORDS] = read_words,  [READ_PLACES] = read_place,
        [READ_COUNTS] = read_count, [READ_OBJECTS] = read_object};
    builder *b = context;
    reading how = b->key->reading;
    if (scan_is_array(value) && how != READ_COUNTS) {
        scanner elements = scan_inside(value);
        for (span element; scan_element(&elements, &element);) {
            readers[how](b, element);
        }
    } else if (how != READ_OBJECTS) {
        readers[how](b, value);
    }
}

static bool reserve_start(column *c) {
    if (c->starts && c->items < c->item_capacity) {
        return true;
    }
    size_t capacity = grown(c->items);
    uint32_t *starts = memory_resize(c->starts, capacity + 1, sizeof *starts);
    if (!starts) {
        return false;
    }
    for (size_t item = 0; !c->starts && item <= c->items; item++) {
        starts[item] = (uint32_t)item;
    }
    c->starts = starts;
    c->item_capacity = capacity;
    return true;
}

static bool has_stand_in(reading how) {
    return how != READ_PLACES && how != READ_OBJECTS;
}

static void end_item(builder *b, size_t first_cell) {
    column *c = b->column;
    reading how = b->key->reading;
    /* A stand-in for a missing value keeps most columns at one cell an item, the fastest kind. */
    if (c->cells == first_cell && has_stand_in(how)) {
        add_cell(b, (cell){how == READ_COUNTS ? CELL_NATURAL : CELL_ABSENT, 0});
    }
    bool needs_start = c->starts || c->cells != first_cell + 1;
    if (b->failed || (needs_start && !reserve_start(c))) {
        b->failed = true;
        return;
    }
    c->items++;
    if (needs_start) {
        c->starts[c->items] = (uint32_t)c->cells;
    }
}

static void note_value(void *found, span value) {
    (void)value;
    *(bool *)found = true;
}

/* Stores the items that came before the first value. */
static void store_blank_items(builder *b) {
    column *c = b->column;
    size_t blanks = c->items;
    for (c->items = 0; c->items < blanks && !b->failed;) {
        end_item(b, c->cells);
    }
    if (b->failed) {
        size_t slots = c->slots;
        column_free(c);
        *c = (column){.slots = slots, .items = blanks};
    }
    c->has_values = !b->failed;
}

static void read_item(void *context, span object) {
    builder *b = context;
    column *c = b->column;
    if (!c->has_values) {
        bool found = false;
        path_visit(object, b->key->path, note_value, &found);
        if (!found) {
            c->items++;
            return;
        }
        store_blank_items(b);
    }
    if (!b->failed) {
        size_t first_cell = c->cells;
        path_visit(object, b->key->path, read_found_value, b);
        end_item(b, first_cell);
    }
}

const column *column_of_nothing(reading how) {
    static uint8_t absent = CELL_ABSENT;
    static uint8_t natural = CELL_NATURAL;
    static uint32_t zeros[2];
    static const column no_cells = {.items = 1, .starts = zeros};
    static const column no_value = {
        .items = 1, .cells = 1, .types = &absent, .low = zeros, .types_seen = 1U << CELL_ABSENT};
    static const column none_counted = {
        .items = 1, .cells = 1, .types = &natural, .low = zeros, .types_seen = 1U << CELL_NATURAL};
    return !has_stand_in(how) ? &no_cells : how == READ_COUNTS ? &none_counted : &no_value;
}

/* One level of nesting: it hands the objects of the arrays at `path` to the level within. */
typedef struct {
    span path;
    value_visitor *visit;
    void *context;
} nesting;

static void visit_objects(void *context, span value) {
    const nesting *level = context;
    scanner elements = scan_inside(scan_is_array(value) ? value : span_of("[]"));
    for (span element; scan_element(&elements, &element);) {
        if (scan_is_object(element)) {
            level->visit(level->context, element);
        }
    }
}

static void enter_nesting(void *context, span object) {
    const nesting *level = context;
    path_visit(object, level->path, visit_objects, context);
}

static void visit_items(span payload, const column_key *within, value_visitor *visit,
                        void *context) {
    if (!within) {
        visit(context, payload);
        return;
    }
    nesting level = {within->path, visit, context};
    visit_items(payload, within->within, enter_nesting, &level);
}

static status read_slots(task *t, builder *b, const snapshot *s, slot_range range) {
    column *c = b->column;
    TRY(b->key->reading == READ_WORDS ? column_key_analyzer(t, b->key, &b->words) : STATUS_OK);
    for (; c->slots < range.count; c->slots++) {
        if (c->slots % SLOTS_BETWEEN_CHECKS == 0) {
            TRY(task_check(t));
        }
        size_t items = c->items;
        span payload = scan_document(snapshot_point(s, (uint32_t)(range.first + c->slots)).payload);
        visit_items(payload, b->key->within, read_item, b);
        if (b->failed || b->text.failed) {
            c->items = items;
            c->cells = c->has_values ? column_start(c, items) : 0;
            return fail_memory(t);
        }
    }
    return STATUS_OK;
}

status column_extend(task *t, column *c, const column_key *key, const snapshot *s,
                     slot_range range) {
    builder b = {.column = c, .key = key, .expected_cells = range.count};
    status result = read_slots(t, &b, s, range);
    buffer_free(&b.text);
    return result;
}

size_t column_bytes(const column *c) {
    size_t cell_bytes = sizeof *c->types + sizeof *c->low * (c->high ? 2 : 1);
    return c->item_capacity * sizeof *c->starts + c->cell_capacity * cell_bytes +
           lexicon_bytes(&c->texts);
}

void column_free(column *c) {
    memory_free(c->starts);
    memory_free(c->types);
    memory_free(c->low);
    memory_free(c->high);
    lexicon_free(&c->texts);
    *c = (column){0};
}
