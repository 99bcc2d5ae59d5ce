/* The options of the routes that search, describe and draw voicings. */
#pragma once

#include "core/voicing/query.h"
#include "server/http/request.h"

#define SEARCH_OPTIONS "chord like q limit offset style format left_handed filter" CONDITION_NAMES
#define PROGRESSION_OPTIONS "chords start style format left_handed filter" CONDITION_NAMES
#define DESCRIBE_OPTIONS "diagram chord format left_handed"
#define DRAWING_OPTIONS "diagram chord left_handed"

/* A route's options come from its query string and, in a POST, from its body. */
typedef struct {
    request *r;
    const json *body;
    const json *parameters;
    set_view view;
    bool as_text, left_handed;
} inquiry;

status inquiry_open(task *t, request *r, const char *known, inquiry *out);
status inquiry_read_search(task *t, const inquiry *in, voicing_query *query);
status inquiry_read_progression(task *t, const inquiry *in, voicing_query *query);
/* The shape in `diagram`, heard as `chord` if that is given. */
status inquiry_read_voicing(task *t, const inquiry *in, voicing *out, bool *has_chord);
