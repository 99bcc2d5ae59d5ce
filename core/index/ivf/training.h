/* From a client's settings to an index that is stored with its collection. */
#pragma once

#include "core/base/progress.h"
#include "core/collection/collection.h"
#include "core/index/ivf/model.h"

/* Zero asks for a default. */
typedef struct {
    index_type type;
    size_t lists, subvectors, bits;
    uint64_t seed;
} index_settings;

/* Fills in the defaults, and refuses what is impossible with a setting that would do. */
status plan_index(task *t, const vector_field *field, const index_settings *settings,
                  index_facts *out);

typedef struct {
    index_facts facts;
    span stored;
    void *lists; /* for the stored index to start from */
} trained_index;

/* Works on the snapshot, and so blocks nothing. */
status train_index(task *t, const snapshot *s, const vector_field *field, const index_facts *plan,
                   _Atomic double *share_done, trained_index *out);
status install_index(task *t, collection *c, size_t field, const trained_index *trained);
