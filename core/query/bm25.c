#include "core/query/bm25.h"

#include "core/base/buffer.h"
#include "core/vectors/sparse/sparse.h"

status bm25_read_options(task *t, const json *object, bm25_options *out) {
    const char *language = "english";
    *out = (bm25_options){1.2, 0.75, 256, ANALYZER_DEFAULTS};
    TRY(object ? json_only_keys(t, object, "options", "k b avg_len language " ANALYZER_FIELDS)
               : STATUS_OK);
    TRY(json_option_double(t, object, "k", &out->k));
    TRY(json_option_double(t, object, "b", &out->b));
    TRY(json_option_double(t, object, "avg_len", &out->average_length));
    if (out->k < 0) {
        return json_refuse(t, json_get(object, "k"), "options.k", "0 or more");
    }
    if (out->b < 0 || out->b > 1) {
        return json_refuse(t, json_get(object, "b"), "options.b", "a number from 0 to 1");
    }
    if (out->average_length <= 0) {
        return json_refuse(t, json_get(object, "avg_len"), "options.avg_len", "more than 0");
    }
    TRY(json_option_string(t, object, "language", &language));
    TRY(analyzer_options_set_language(t, language, &out->analysis));
    return analyzer_options_read(t, object, &out->analysis);
}

static uint32_t rotate_left(uint32_t bits, unsigned by) {
    return bits << by | bits >> (32 - by);
}

/* Austin Appleby's MurmurHash3 of 32 bits, with a seed of 0. */
static uint32_t murmur3(span text) {
    uint32_t hash = 0;
    for (size_t at = 0; at < text.size; at += sizeof hash) {
        uint32_t word = 0;
        size_t bytes = min_size(sizeof word, text.size - at);
        memcpy(&word, text.data + at, bytes);
        hash ^= rotate_left(word * 0xcc9e2d51U, 15) * 0x1b873593U;
        hash = bytes == sizeof word ? rotate_left(hash, 13) * 5 + 0xe6546b64U : hash;
    }
    hash ^= (uint32_t)text.size;
    hash = (hash ^ hash >> 16) * 0x85ebca6bU;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
    return hash ^ hash >> 16;
}

/* A token's id is the magnitude of its hash, read as a signed number. */
static void add_token(void *tokens, span token) {
    uint32_t hash = murmur3(token);
    buffer_append(tokens, &(sparse_entry){hash >> 31 ? -hash : hash, 1}, sizeof(sparse_entry));
}

static status count_tokens(task *t, const bm25_options *options, span text, text_role role,
                           buffer *tokens, span **cells) {
    analyzer *a = NULL;
    task_mark mark = task_take_mark(t);
    TRY(analyzer_create(t, &options->analysis, &a));
    TRY(analyze(a, text, role, add_token, tokens) && buffer_room(tokens, 0) ? STATUS_OK
                                                                            : fail_memory(t));
    task_rewind(t, mark);
    return sparse_sum_entries(t, (sparse_entry *)tokens->data, tokens->size / sizeof(sparse_entry),
                              cells);
}

status bm25_embed(task *t, const bm25_options *options, span text, text_role role, span **cells) {
    buffer tokens = {0};
    TRY(task_check(t));
    status result = count_tokens(t, options, text, role, &tokens, cells);
    size_t length = tokens.size / sizeof(sparse_entry);
    buffer_free(&tokens);
    TRY(result);
    double k = options->k;
    double damping = k * (1 - options->b + options->b * (double)length / options->average_length);
    sparse_row row = sparse_row_of(**cells);
    for (size_t i = 0; i < row.count; i++) {
        double count = row.values[i];
        row.values[i] = role == TEXT_QUERY ? 1 : (float)(count * (k + 1) / (count + damping));
    }
    return STATUS_OK;
}
