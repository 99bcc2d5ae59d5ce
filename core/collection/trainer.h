/* Builds indexes in the background, each on a thread of its own. A training leaves nothing on disk
 * until it has succeeded, so a crash cannot repeat it. */
#pragma once

#include "core/collection/catalog.h"

typedef struct index_trainer index_trainer;

/* The caller owns the trainer. Its policy goes in the options of a catalog, which it must outlast.
 */
status trainer_create(task *t, size_t auto_points, index_policy *out);
void trainer_destroy(index_trainer *trainer);
/* It trains between these two. Closing cancels what is running, and comes before the catalog's. */
void trainer_open(index_trainer *trainer, catalog *collections);
void trainer_close(index_trainer *trainer);

/* One named vector of a collection. */
typedef struct {
    collection *collection;
    size_t field;
} index_place;

typedef enum { TRAINING_NONE, TRAINING_RUNNING, TRAINING_FAILED } training_state;

typedef struct {
    training_state state;
    index_description description; /* the plan, until the index is ready */
    double share_done;
    bool is_retraining; /* by itself, while the state is that of the index which serves */
    char failure[TASK_MESSAGE_BYTES];
} training_report;

/* Replaces any training of the same place. The index that is there serves until this one is ready.
 * With `wait`, returns when the training has ended, with its outcome. The report is of this
 * training: as it begins, or with `wait` as it ended. */
status trainer_start(task *t, index_trainer *trainer, index_place place,
                     const index_settings *settings, bool wait, training_report *out);

/* False if the place had no training. */
bool trainer_cancel(index_trainer *trainer, index_place place);
/* Cancels the place's training, and removes its index. */
status trainer_remove(task *t, index_trainer *trainer, index_place place, bool *existed);

void trainer_report(index_trainer *trainer, index_place place, training_report *out);

typedef struct {
    const char *vector; /* lasts as long as the collection is held */
    training_report report;
} listed_training;

/* Those of a collection that are running, or have failed. */
status trainer_list(task *t, index_trainer *trainer, const collection *c, listed_training **out,
                    size_t *count);
