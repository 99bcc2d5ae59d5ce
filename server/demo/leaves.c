/* A small forest to try: random trees of four questions each, over three clouds of points. */
#include <stdio.h>

#include "core/base/random.h"
#include "core/collection/catalog.h"
#include "server/demo/demo.h"

#define NAME "forest"

enum { POINTS = 3000, TREES = 64, DEPTH = 4, FEATURES = 3 };

static const char *const payloads[FEATURES] = {"{\"species\":\"oak\"}", "{\"species\":\"ash\"}",
                                               "{\"species\":\"elm\"}"};

/* Each node's question comes from a seed of its own, so the trees need no storage. */
static uint32_t leaf_of(const double *features, uint64_t tree) {
    uint32_t node = 0;
    for (size_t depth = 0; depth < DEPTH; depth++) {
        random_source question = {tree << 32 | node};
        double value = features[random_below(&question, FEATURES)];
        node = 2 * node + (value < 2 * random_uniform(&question) ? 1 : 2);
    }
    return node;
}

static status plant(task *t, collection *c, void *context) {
    (void)context;
    uint32_t *leaves = NULL;
    const void **vectors = NULL;
    point_input *points = NULL;
    TRY(TASK_RESERVE(t, leaves, (size_t)POINTS * TREES));
    TRY(TASK_RESERVE(t, vectors, POINTS));
    TRY(TASK_RESERVE(t, points, POINTS));
    random_source source = {1};
    for (size_t i = 0; i < POINTS; i++) {
        double features[FEATURES];
        for (size_t axis = 0; axis < FEATURES; axis++) {
            features[axis] = (axis == i % FEATURES ? 1.5 : 0.5) + random_normal(&source) / 2;
        }
        for (size_t tree = 0; tree < TREES; tree++) {
            leaves[i * TREES + tree] = leaf_of(features, tree);
        }
        vectors[i] = leaves + i * TREES;
        points[i] = (point_input){point_id_of(i), span_of(payloads[i % FEATURES]), &vectors[i]};
    }
    edit upsert = {.kind = EDIT_UPSERT, .points = points, .point_count = POINTS};
    uint64_t version = 0;
    return collection_edit(t, c, &upsert, 1, &version);
}

status demo_leaves(task *t, const services *served, const char *url) {
    vector_spec spec = {"", DISTANCE_LEAF, .size = TREES};
    collection_plan plan = {.name = NAME, .vectors = &spec, .vector_count = 1, .fill = plant};
    status outcome = catalog_create(t, served->collections, &plan);
    if (outcome != STATUS_OK && outcome != STATUS_EXISTS) {
        return outcome;
    }
    printf("The samples that share most leaves with sample 0, in a forest of %d trees:\n"
           "  curl %s/collections/" NAME "/points/query"
           " -d '{\"query\": 0, \"limit\": 3, \"with_payload\": true}'\n",
           TREES, url);
    return STATUS_OK;
}
