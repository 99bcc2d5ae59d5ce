/* A list of points in a reply, with what put them in that order. */
#pragma once

#include "server/routes/point_reply.h"

typedef struct {
    point_form point;
    bool with_prefetch_scores;
} ranking_form;

/* An array, which is sent as it grows. */
status put_ranking(task *t, request *r, json_writer *w, const snapshot *s, const ranking *found,
                   const ranking_form *form);
