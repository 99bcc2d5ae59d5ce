#include "server/routes/voicing_input.h"

#include "core/json/text.h"

enum { DEFAULT_LIMIT = 10 };

static const json *holder_of(const inquiry *in, const char *name) {
    return json_get(in->body, name) ? in->body : in->parameters;
}

/* An option as it was typed, so that the diagram 022100 stays text. NULL data if it is absent. */
static span option_text(const inquiry *in, const char *name) {
    const json *node = json_get(in->body, name);
    if (node) {
        return json_type_of(node) == JSON_STRING ? json_text(node) : json_source(node);
    }
    const char *text = request_parameter(in->r, name);
    return text ? span_of(text) : (span){0};
}

static status within(task *t, status code, const char *name) {
    return code == STATUS_OK ? code : fail_within(t, code, "%s", name);
}

status inquiry_open(task *t, request *r, const char *known, inquiry *out) {
    *out = (inquiry){.r = r};
    TRY(request_json(t, r, &out->body));
    TRY(json_only_keys(t, out->body, "the body", known));
    TRY(request_parameters_json(t, r, &out->parameters));
    TRY(voicing_set_open(t, request_services(r)->collections, request_path_part(r, "name"),
                         &out->view));
    int format = 0;
    TRY(json_option_choice(t, holder_of(out, "format"), "format", "json text", &format));
    out->as_text = format == 1;
    span hand = option_text(out, "left_handed");
    return hand.data ? flag_parse(t, "left_handed", hand, &out->left_handed) : STATUS_OK;
}

static status read_chord(task *t, const inquiry *in, chord *out) {
    bool in_body = json_get(in->body, "chord");
    span symbol = option_text(in, "chord");
    if ((in_body ? chord_parse : chord_parse_from_url)(t, symbol, out) == STATUS_OK) {
        return STATUS_OK;
    }
    return within(t, voicing_suggest_chord(t, &in->view.set->board, symbol), "chord");
}

static status read_shape(task *t, const inquiry *in, const char *name, shape *out) {
    return within(t, shape_parse(t, &in->view.set->board, option_text(in, name), out), name);
}

static status read_phrase(task *t, const inquiry *in, const char *name, voicing_query *query) {
    const fretboard *board = &in->view.set->board;
    span line = option_text(in, name);
    return within(t,
                  json_get(in->body, name) ? voicing_read_phrase(t, board, line, query)
                                           : voicing_read_url_phrase(t, board, line, query),
                  name);
}

static status read_subject(task *t, const inquiry *in, voicing_query *query) {
    bool by_symbol = option_text(in, "chord").data;
    bool by_shape = option_text(in, "like").data;
    int given = by_symbol + by_shape + (option_text(in, "q").data != NULL);
    if (given != 1) {
        return fail(
            t, STATUS_INVALID,
            "expected exactly one of chord, like and q, such as chord=Cmaj7, got %d of them",
            given);
    }
    query->by_chord = by_symbol;
    return by_symbol  ? read_chord(t, in, &query->chord)
           : by_shape ? read_shape(t, in, "like", &query->like)
                      : read_phrase(t, in, "q", query);
}

/* After the words, which these override. */
static status read_filters_and_style(task *t, const inquiry *in, voicing_query *query) {
    for (condition which = 0; which < CONDITION_COUNT; which++) {
        span value = option_text(in, condition_name(which));
        TRY(value.data ? conditions_set(t, &query->where, which, value) : STATUS_OK);
    }
    query->filter = json_get(holder_of(in, "filter"), "filter");
    int style = query->by_chord ? (int)query->style : STYLE_OPEN;
    TRY(json_option_choice(t, holder_of(in, "style"), "style", STYLE_NAMES, &style));
    query->style = (voicing_style)style;
    return query->by_chord || style == STYLE_OPEN
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "style: orders a chord's voicings, and not like shapes");
}

status inquiry_read_search(task *t, const inquiry *in, voicing_query *query) {
    *query = (voicing_query){.limit = DEFAULT_LIMIT};
    TRY(read_subject(t, in, query));
    TRY(read_filters_and_style(t, in, query));
    TRY(json_option_size(t, holder_of(in, "limit"), "limit", &query->limit));
    TRY(json_option_size(t, holder_of(in, "offset"), "offset", &query->offset));
    return query->limit > 0 ? STATUS_OK
                            : fail(t, STATUS_INVALID, "limit: expected at least 1, got 0");
}

static status read_chord_list(task *t, const json *list, voicing_query *query) {
    size_t count = json_count(list);
    if (count == 0 || count > MAX_PROGRESSION_CHORDS) {
        return fail(t, STATUS_INVALID, "chords: expected 1 to %d, got %zu", MAX_PROGRESSION_CHORDS,
                    count);
    }
    chord *chords = NULL;
    TRY(TASK_RESERVE(t, chords, count));
    const json *first = NULL;
    TRY(json_children(t, list, &first));
    JSON_EACH (item, first) {
        size_t at = query->progression.count++;
        if (json_expect(t, item, "symbol", JSON_STRING) != STATUS_OK ||
            chord_parse(t, json_text(item), &chords[at]) != STATUS_OK) {
            return fail_within(t, STATUS_INVALID, "chords[%zu]", at);
        }
    }
    query->by_chord = true;
    query->chord = chords[0];
    query->progression.chords = chords;
    return STATUS_OK;
}

/* Unlike a search, it ignores no word, since any may be a chord mistyped. */
static status read_chord_line(task *t, const inquiry *in, voicing_query *query) {
    TRY(read_phrase(t, in, "chords", query));
    if (!query->by_chord || query->ignored_count > 0) {
        span unread = query->by_chord ? query->ignored[0] : option_text(in, "chords");
        return fail(t, STATUS_INVALID, "chords: expected a symbol such as Am7, got \"%s\"",
                    excerpt_of(unread).text);
    }
    query->progression.count = max_size(query->progression.count, 1);
    return STATUS_OK;
}

status inquiry_read_progression(task *t, const inquiry *in, voicing_query *query) {
    *query = (voicing_query){0};
    const json *chords = json_get(holder_of(in, "chords"), "chords");
    if (chords && json_type_of(chords) == JSON_ARRAY) {
        TRY(read_chord_list(t, chords, query));
    } else if (chords && json_type_of(chords) == JSON_STRING) {
        TRY(read_chord_line(t, in, query));
    } else {
        return json_refuse(t, chords, "chords",
                           "a list of symbols, or a line such as Dm7 G7 Cmaj7");
    }
    if (option_text(in, "start").data) {
        query->progression.has_start = true;
        TRY(read_shape(t, in, "start", &query->progression.start));
    }
    return read_filters_and_style(t, in, query);
}

status inquiry_read_voicing(task *t, const inquiry *in, voicing *out, bool *has_chord) {
    const voicing_set *set = in->view.set;
    if (!option_text(in, "diagram").data) {
        return fail(t, STATUS_INVALID, "diagram: required, such as diagram=x32010");
    }
    shape s;
    TRY(read_shape(t, in, "diagram", &s));
    voicing_study(&set->board, &set->book, &s, out);
    *has_chord = option_text(in, "chord").data;
    if (!*has_chord) {
        return STATUS_OK;
    }
    chord c;
    TRY(read_chord(t, in, &c));
    return voicing_hear_as(t, out, &c);
}
