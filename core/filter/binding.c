/* As in Qdrant, an index applies only to the conditions of its own type, and inside `nested` only
 * a text index's analysis does. Any other condition is judged as if there were no index. */
#include "core/filter/binding.h"

#include "core/filter/declared_index.h"

typedef struct {
    task *task;
    buffer *operands;
} token_list;

static void keep_token(void *context, span token) {
    const token_list *list = context;
    operand word = {{CELL_TEXT, 0}, {task_copy_text(list->task, token), token.size}};
    list->operands->failed |= !word.text.data;
    buffer_append(list->operands, &word, sizeof word);
}

static status tokenize(task *t, condition *c) {
    analyzer *words = NULL;
    token_list list = {.task = t};
    TRY(column_key_analyzer(t, &c->key, &words));
    TRY(buffer_create(t, &list.operands));
    /* A phrase is looked for in a document's own run of tokens. */
    text_role role = c->kind == CONDITION_PHRASE ? TEXT_DOCUMENT : TEXT_QUERY;
    if (!analyze(words, c->text, role, keep_token, &list)) {
        return fail_memory(t);
    }
    c->operands = (const operand *)list.operands->data;
    c->count = list.operands->size / sizeof *c->operands;
    return buffer_status(t, list.operands);
}

static void append_whole_path(buffer *path, const column_key *key) {
    if (key->within) {
        append_whole_path(path, key->within);
        buffer_append_text(path, "[].");
    }
    buffer_append(path, key->path.data, key->path.size);
}

static status bind_text(task *t, const snapshot *s, condition *c) {
    buffer *path = NULL;
    TRY(buffer_create(t, &path));
    append_whole_path(path, &c->key);
    TRY(buffer_status(t, path));
    declared_index index = declared_index_at(s, buffer_span(path));
    if (index.type == PAYLOAD_TEXT) {
        c->key.analysis = declared_index_column(index, c->key.path).analysis;
        c->joins_values = !c->key.within;
        if (c->kind == CONDITION_PHRASE && !c->key.within &&
            !declared_index_flag(index, "phrase_matching", false)) {
            c->text.size = 0;
        }
    }
    return tokenize(t, c);
}

static bool are_all_integers(const condition *c) {
    size_t integers = 0;
    while (integers < c->count && cell_is_integer(c->operands[integers].cell)) {
        integers++;
    }
    return integers == c->count && integers > 0;
}

/* An empty list counts as one of strings. */
static bool are_all_strings(const condition *c) {
    size_t strings = 0;
    while (strings < c->count && c->operands[strings].cell.type == CELL_TEXT) {
        strings++;
    }
    return strings == c->count;
}

static status bind_uuids(task *t, condition *c) {
    operand *operands = NULL;
    uuid_key *keys = NULL;
    TRY(TASK_RESERVE(t, operands, c->count));
    TRY(TASK_RESERVE(t, keys, c->count));
    for (size_t i = 0; i < c->count; i++) {
        if (!uuid_key_of(c->operands[i].text, &keys[i])) {
            return STATUS_OK;
        }
        operands[i] = (operand){{CELL_TEXT, 0}, {(const char *)&keys[i], sizeof keys[i]}};
    }
    c->operands = operands;
    c->key.reading = READ_UUIDS;
    return STATUS_OK;
}

static status bind_match(task *t, declared_index index, condition *c) {
    if (index.type == PAYLOAD_INTEGER && are_all_integers(c) &&
        declared_index_flag(index, "lookup", true)) {
        c->key.reading = READ_INTEGERS;
    }
    c->wants_strings = index.type == PAYLOAD_KEYWORD && are_all_strings(c);
    return index.type == PAYLOAD_UUID && are_all_strings(c) ? bind_uuids(t, c) : STATUS_OK;
}

status condition_bind(task *t, const condition *c, const snapshot *s, condition *out) {
    *out = *c;
    out->is_bound = true;
    if (c->is_bound) {
        return STATUS_OK;
    }
    if (c->key.reading == READ_WORDS) {
        return bind_text(t, s, out);
    }
    if (c->key.reading != READ_VALUES || c->key.within) {
        return STATUS_OK;
    }
    declared_index index = declared_index_at(s, c->key.path);
    if (c->kind == CONDITION_AMONG || c->kind == CONDITION_EXCEPT) {
        return bind_match(t, index, out);
    }
    bool is_range = c->kind == CONDITION_BETWEEN && c->runs[CELL_NULL].count == 0;
    if (is_range && index.type == PAYLOAD_INTEGER && declared_index_flag(index, "range", true)) {
        out->key.reading = READ_INTEGERS;
    }
    return STATUS_OK;
}
