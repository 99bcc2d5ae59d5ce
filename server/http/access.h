/* Who may call: keys, origins and host names. */
#pragma once

#include "server/http/request.h"

/* NULL where there is none. Lists are parted by commas or spaces, and `*` allows all. */
typedef struct {
    const char *key, *read_only_key;
    const char *hosts;   /* names besides localhost and addresses; checked only without a key */
    const char *origins; /* of other sites' pages */
} access_rules;

/* Refuses what a page of another site asks for. Grants a listed origin its CORS headers. */
status access_check_site(task *t, request *r, const access_rules *rules, unsigned route_flags);
status access_check_key(task *t, request *r, const access_rules *rules, unsigned route_flags);

/* What a browser asks before a request to another origin. */
status access_answer_preflight(task *t, request *r);
