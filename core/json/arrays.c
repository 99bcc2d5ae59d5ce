/* Arrays of numbers, read straight from their checked text. */
#include <math.h>

#include "core/json/digits.h"
#include "core/json/node.h"
#include "core/json/number.h"
#include "core/json/text.h"

typedef struct {
    const char *at, *end;
    number_kind kind;
    char *cell;
    size_t count; /* cells read by the last read_item() */
} cell_reader;

static status refuse_cell(task *t, const cell_reader *r) {
    const char *end = r->at + 1;
    while (end < r->end && *end != ',' && *end != ']') {
        end++;
    }
    return fail(t, STATUS_INVALID, "expected %s, got %s", number_kind_wording(r->kind),
                *r->at == '[' ? "an array" : excerpt_of(span_between(r->at, end)).text);
}

/* The fast path inside an array of leaves. */
static void read_short_leaves(cell_reader *r) {
    const char *at = r->at;
    uint32_t *leaves = (uint32_t *)r->cell;
    size_t count = 0;
    for (;;) {
        uint64_t word = load_word(at, r->end);
        unsigned length = short_integer_length(word);
        if (length == 0) {
            break;
        }
        leaves[count++] = (uint32_t)leading_digit_value(word, length);
        at += length + 1;
        if (*at == ' ') {
            at++;
        }
    }
    r->at = at;
    r->cell = (char *)(leaves + count);
    r->count += count;
}

/* Reads the next value, flattening up to `deepest` levels of arrays. */
static status read_item(task *t, cell_reader *r, size_t deepest) {
    size_t depth = 0;
    size_t bytes = number_bytes(r->kind);
    r->count = 0;
    for (;;) {
        char c = *r->at;
        if (c == ',' || is_json_space(c)) {
            r->at++;
            continue;
        }
        if (c == ']' || (c == '[' && depth < deepest)) {
            depth = c == '[' ? depth + 1 : depth - 1;
            r->at++;
            if (c == '[' && r->kind == NUMBERS_LEAF) {
                read_short_leaves(r);
            }
        } else {
            const char *after = number_read(r->at, r->end, '.', r->kind, r->cell);
            if (!after && (c != 'n' || !number_store(NAN, r->kind, r->cell))) {
                return refuse_cell(t, r);
            }
            r->at = after ? after : r->at + strlen("null");
            r->at += *r->at == ',';
            r->cell += bytes;
            r->count++;
        }
        if (depth == 0) {
            return STATUS_OK;
        }
    }
}

static status begin_reading(task *t, const json *node, const char *what, cell_reader *r) {
    if (json_type_of(node) != JSON_ARRAY) {
        json_refuse(t, node, what, "an array of numbers");
        return STATUS_INVALID;
    }
    r->at = node->source.data;
    r->end = r->at + node->source.size;
    r->cell = task_allocate(t, node->cells, number_bytes(r->kind));
    return r->cell ? STATUS_OK : STATUS_NO_MEMORY;
}

status json_as_row(task *t, const json *node, const char *what, number_kind kind, matrix *out) {
    cell_reader r = {.kind = kind};
    TRY(begin_reading(t, node, what, &r));
    *out = (matrix){kind, 1, node->cells, r.cell};
    if (read_item(t, &r, 1) != STATUS_OK) {
        return fail_within(t, STATUS_INVALID, "%s[%zu]", what, r.count);
    }
    return STATUS_OK;
}

status json_as_matrix(task *t, const json *node, const char *what, number_kind kind, matrix *out) {
    cell_reader r = {.kind = kind};
    TRY(begin_reading(t, node, what, &r));
    *out = (matrix){kind, node->size, 0, r.cell};
    r.at++;
    for (size_t row = 0; row < out->rows; row++) {
        if (read_item(t, &r, SIZE_MAX) != STATUS_OK) {
            return fail_within(t, STATUS_INVALID, "%s: row %zu, column %zu", what, row, r.count);
        }
        if (row > 0 && r.count != out->columns) {
            return fail(t, STATUS_INVALID, "%s: row %zu: expected %zu values as in row 0, got %zu",
                        what, row, out->columns, r.count);
        }
        out->columns = r.count;
    }
    return STATUS_OK;
}
