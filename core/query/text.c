/* BM25 over a payload key, by one pass over the column of its text index. The pass gathers the
 * statistics and notes the matches, which are scored afterwards. */
#include "core/base/bitmap.h"
#include "core/filter/column_set.h"
#include "core/filter/declared_index.h"
#include "core/payload/scan.h"
#include "core/query/key_values.h"
#include "core/query/operators.h"
#include "core/query/shortlist.h"

enum { STEPS_BETWEEN_CHECKS = 4096 };

typedef struct {
    uint32_t slot, length, term, frequency;
} match;

typedef struct {
    const text_source *source;
    value_set *terms;
    size_t term_count;
    const uint64_t *choices, *corpus; /* slots */
    buffer *matches;                  /* of the choices, by rising slot */
    /* Of the corpus: the points that have a token, their tokens, and the holders of each term. */
    size_t documents, tokens;
    size_t *holders;
    /* Of the point that is being read. */
    uint32_t *frequencies, *terms_met;
} text_scan;

static void add_term(void *context, span token) {
    text_scan *scan = context;
    scan->term_count +=
        value_set_add(scan->terms, (key_value){{CELL_TEXT, 0}, token}) == scan->term_count;
}

static status find_terms(task *t, text_scan *scan, const column_key *key) {
    analyzer *words = NULL;
    TRY(value_set_create(t, &scan->terms));
    TRY(column_key_analyzer(t, key, &words));
    if (!analyze(words, scan->source->text, TEXT_QUERY, add_term, scan)) {
        return fail_memory(t);
    }
    TRY(value_set_status(t, scan->terms));
    TRY(TASK_NEW(t, scan->holders, scan->term_count));
    TRY(TASK_NEW(t, scan->frequencies, scan->term_count));
    return TASK_RESERVE(t, scan->terms_met, scan->term_count);
}

/* `terms_of_codes` holds a term's number plus one, or zero. */
static void read_document(text_scan *scan, const column *c, const uint32_t *terms_of_codes,
                          size_t item, uint32_t slot) {
    uint32_t length = 0;
    size_t met = 0;
    for (size_t at = column_start(c, item), end = column_start(c, item + 1); at < end; at++) {
        if (c->types[at] != CELL_TEXT) {
            continue;
        }
        length++;
        uint32_t term = terms_of_codes[c->low[at]];
        if (term > 0 && scan->frequencies[term - 1]++ == 0) {
            scan->terms_met[met++] = term - 1;
        }
    }
    bool counts = length > 0 && bitmap_get(scan->corpus, slot);
    scan->documents += counts;
    scan->tokens += counts ? length : 0;
    for (size_t i = 0; i < met; i++) {
        uint32_t term = scan->terms_met[i];
        scan->holders[term] += counts;
        if (bitmap_get(scan->choices, slot)) {
            buffer_append(scan->matches, &(match){slot, length, term, scan->frequencies[term]},
                          sizeof(match));
        }
        scan->frequencies[term] = 0;
    }
}

static status read_column(task *t, text_scan *scan, const column *c, slot_range range) {
    uint32_t *terms_of_codes = NULL;
    TRY(TASK_NEW(t, terms_of_codes, c->texts.count));
    for (uint32_t term = 0; term < scan->term_count; term++) {
        uint32_t code = lexicon_find(&c->texts, value_set_at(scan->terms, term).text);
        if (code != NO_CODE) {
            terms_of_codes[code] = term + 1;
        }
    }
    for (size_t item = 0; item < range.count; item++) {
        uint32_t slot = (uint32_t)(range.first + item);
        TRY(item % STEPS_BETWEEN_CHECKS == 0 ? task_check(t) : STATUS_OK);
        if (bitmap_get(scan->corpus, slot) || bitmap_get(scan->choices, slot)) {
            read_document(scan, c, terms_of_codes, item, slot);
        }
    }
    return buffer_status(t, scan->matches);
}

static status read_columns(task *t, text_scan *scan, const snapshot *s, const column_key *key) {
    task_mark mark = task_take_mark(t);
    for (size_t i = 0; i < snapshot_range_count(s) && scan->term_count > 0; i++) {
        slot_range range = snapshot_range(s, i);
        const column *c = NULL;
        TRY(column_open(t, s, range, key, &c));
        TRY(c->has_values ? read_column(t, scan, c, range) : STATUS_OK);
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

static status score_matches(task *t, const text_scan *scan, shortlist *best) {
    double *rarities = NULL;
    TRY(TASK_RESERVE(t, rarities, scan->term_count));
    for (size_t term = 0; term < scan->term_count; term++) {
        rarities[term] = log((scan->documents + 1.0) / (scan->holders[term] + 0.5));
    }
    double k = scan->source->k;
    double b = scan->documents > 0 ? scan->source->b : 0;
    double mean_length = (double)max_size(scan->tokens, 1) / (double)max_size(scan->documents, 1);
    const match *matches = (const match *)scan->matches->data;
    size_t count = scan->matches->size / sizeof *matches;
    double score = 0;
    for (size_t i = 0; i < count; i++) {
        TRY(i % STEPS_BETWEEN_CHECKS == 0 ? task_check(t) : STATUS_OK);
        match m = matches[i];
        double saturation = k * (1 - b + b * m.length / mean_length);
        score += rarities[m.term] * m.frequency * (k + 1) / (m.frequency + saturation);
        if (i + 1 == count || matches[i + 1].slot != m.slot) {
            shortlist_offer(best, &(hit){m.slot, finite_score(score)});
            score = 0;
        }
    }
    return STATUS_OK;
}

static status find_column(task *t, const snapshot *s, const char *key, column_key *out) {
    declared_index index = declared_index_at(s, span_of(key));
    *out = declared_index_column(index, span_of(key));
    if (index.type != PAYLOAD_TEXT ||
        !(declared_index_flag(index, "scoring", false) ||
          scan_is_object(scan_find(index.params, span_of("scoring"))))) {
        return fail(t, STATUS_INVALID,
                    "using: a text query needs a text index with `scoring` on `%s`", key);
    }
    return STATUS_OK;
}

status run_text(task *t, query_context *run, const query_node *node, const ranking *inputs,
                ranking *out) {
    (void)inputs;
    text_scan scan = {.source = &node->text};
    column_key key;
    size_t choices = 0;
    size_t corpus = 0;
    TRY(find_column(t, run->snapshot, node->text.key, &key));
    TRY(query_choices(t, run, node->filter, node->excluded, &scan.choices, &choices));
    TRY(query_hold(t, run, min_size(node->limit, choices)));
    TRY(filter_slots(t, run->snapshot, node->text.corpus, &scan.corpus, &corpus));
    TRY(buffer_create(t, &scan.matches));
    TRY(find_terms(t, &scan, &key));
    TRY(choices > 0 ? read_columns(t, &scan, run->snapshot, &key) : STATUS_OK);

    shortlist best = {sizeof(hit), node->limit, .compare = compare_hits};
    TRY(shortlist_start(t, &best));
    TRY(score_matches(t, &scan, &best));
    return shortlist_rank(t, &best, out);
}
