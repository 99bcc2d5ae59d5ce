#include "core/index/ivf/training.h"

#include <math.h>

#include "core/base/clock.h"
#include "core/index/ivf/following.h"
#include "core/index/kmeans/kmeans.h"
#include "core/index/kmeans/sample.h"
#include "core/index/tuning.h"

enum {
    MOST_LISTS = 1 << 20,
    /* A list or a word trained on more rows, or for longer, gains no recall. */
    ROWS_A_LIST = 128,
    ROWS_A_WORD = 128,
    LIST_ITERATIONS = 15,
    WORD_ITERATIONS = 10,
    /* From here on the trials are kept out of training, to be as new to the index as a query. */
    HELD_OUT_FROM = 1000
};

/* With this, ten iterations leave less inertia than twenty-five plain ones. */
static const double WORD_OVERSHOOT = 0.8;

static status plan_codes(task *t, const index_settings *settings, index_facts *out) {
    if (out->type == INDEX_IVF_FLAT) {
        return settings->subvectors == 0 && settings->bits == 0
                   ? STATUS_OK
                   : fail(t, STATUS_INVALID,
                          "ivf_flat has no codes: leave out subvectors and bits, or use type "
                          "ivf_pq");
    }
    out->bits = settings->bits ? settings->bits : settings->subvectors ? 8 : 4;
    if (out->bits != 4 && out->bits != 8) {
        return fail(t, STATUS_INVALID, "bits: expected 4 or 8, got %zu", settings->bits);
    }
    /* Two bits a dimension. */
    size_t usual = divide_up(out->size, out->bits / 2);
    out->subvectors = settings->subvectors ? settings->subvectors : min_size(usual, 4096);
    size_t most = min_size(out->size, 4096);
    if (out->subvectors > most) {
        return fail(t, STATUS_INVALID,
                    "subvectors: expected 1 to %zu for vectors of %zu dimensions, got %zu; try %zu",
                    most, (size_t)out->size, settings->subvectors, min_size(usual, most));
    }
    return STATUS_OK;
}

static index_type type_named(const char *name) {
    index_type type = INDEX_IVF_FLAT;
    while (type < INDEX_PQ && strcmp(index_type_name(type), name) != 0) {
        type++;
    }
    return type;
}

status ivf_plan(task *t, const vector_field *field, const index_settings *settings,
                index_facts *out) {
    index_type type = type_named(settings->type);
    size_t rows = field->live_rows;
    size_t usual_lists = ivf_usual_lists(rows);
    if (type == INDEX_PQ && settings->lists > 1) {
        return fail(t, STATUS_INVALID,
                    "pq has one list, got lists %zu: leave it out, or use type ivf_pq",
                    settings->lists);
    }
    if (settings->lists > MOST_LISTS) {
        return fail(t, STATUS_INVALID, "lists: expected 1 to %d, got %zu; try %zu", MOST_LISTS,
                    settings->lists, usual_lists);
    }
    *out = (index_facts){.type = type,
                         .size = field->spec.size,
                         .lists = type == INDEX_PQ  ? 1
                                  : settings->lists ? settings->lists
                                                    : usual_lists,
                         .seed = settings->seed,
                         .trained_points = rows,
                         .probes = 1};
    return plan_codes(t, settings, out);
}

typedef struct {
    const vector_view *view;
    const uint32_t *rows; /* in random order */
    size_t count;
    _Atomic double *share_done;
} training_rows;

static status train_lists(task *t, const training_rows *source, index_model *model) {
    index_facts *facts = &model->facts;
    size_t room = min_size(facts->lists, source->count);
    TRY(centroid_set_create(t, 1, facts->size, room, &model->centroids));
    /* The sample is freed before the next is drawn, so that training never holds two. */
    task_mark mark = task_take_mark(t);
    row_batch batch;
    centroid_set found;
    size_t iterations = 0;
    kmeans_options options = {.k = room,
                              .parts = 1,
                              .iterations = LIST_ITERATIONS,
                              .seed = facts->seed,
                              .spherical =
                                  metric_of(source->view->distance)->is_normalised && room > 1,
                              .progress = {source->share_done, 0, 0.4}};
    TRY(gather_rows(t, source->view, source->rows,
                    min_size(source->count, (room + 64) * ROWS_A_LIST), &batch));
    TRY(kmeans(t, &batch, &options, &found, &iterations));
    facts->lists = model->centroids.counts[0] = found.counts[0];
    memcpy(model->centroids.values, found.values, facts->lists * facts->size * sizeof(float));
    task_rewind(t, mark);
    return STATUS_OK;
}

static status gather_residuals(task *t, const training_rows *source, const index_model *model,
                               row_batch *out) {
    enum { SLICE_ROWS = 1024 };
    size_t count = min_size(source->count, (size_t)ROWS_A_WORD << max_size(model->shape.bits, 6));
    encoder lists_only;
    uint32_t lists[SLICE_ROWS];
    TRY(encoder_create(t, model, &lists_only));
    TRY(row_batch_create(t, count, model->shape.parts * model->shape.part_size, out));
    task_mark mark = task_take_mark(t);
    for (size_t done = 0; done < count; done += SLICE_ROWS) {
        row_batch batch;
        row_batch residuals;
        TRY(gather_rows(t, source->view, source->rows + done, min_size(SLICE_ROWS, count - done),
                        &batch));
        TRY(encoder_residuals(t, &lists_only, &batch, lists, &residuals));
        memcpy(row_batch_at(out, done), residuals.cells, residuals.block.bytes);
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

static status train_codebooks(task *t, const training_rows *source, index_model *model) {
    row_batch residuals;
    size_t iterations = 0;
    kmeans_options options = {.k = (size_t)1 << model->shape.bits,
                              .parts = model->shape.parts,
                              .iterations = WORD_ITERATIONS,
                              .overshoot = WORD_OVERSHOOT,
                              .seed = model->facts.seed,
                              .progress = {source->share_done, 0.4, 0.5}};
    TRY(gather_residuals(t, source, model, &residuals));
    return kmeans(t, &residuals, &options, &model->codebooks, &iterations);
}

/* The index is loaded from its stored form, so that it is tuned exactly as it will be used. */
static status learn(task *t, const training_rows *source, const vector_spec *spec,
                    const index_facts *plan, vector_index **out) {
    task_mark mark = task_take_mark(t);
    index_model model = {.facts = *plan, .shape = index_code_shape(plan, spec->distance)};
    span stored;
    TRY(train_lists(t, source, &model));
    if (model.shape.parts > 0) {
        TRY(train_codebooks(t, source, &model));
    }
    TRY(index_model_write(t, &model, &stored));
    TRY(ivf_open(t, spec, stored, out));
    task_rewind(t, mark);
    return STATUS_OK;
}

static status fill_and_tune(task *t, ivf_index *index, const index_order *order,
                            const uint32_t *trial_rows, size_t trials, span *stored) {
    /* Files that an earlier index left with this very model would do, but it is about to replace
     * them. */
    index->has_read_files = true;
    index->base.settings.recall = order->settings->recall;
    TRY(ivf_catch_up(t, index, order->field, (progress){order->share_done, 0.5, 0.8}));
    TRY(tuning_choose(t, &index->base, order->field, trial_rows, trials));
    index_facts *facts = &index->model.facts;
    index_effort usual = index->base.tuning.efforts[0];
    facts->probes = usual.breadth ? usual.breadth : facts->lists;
    facts->rescore = usual.rescore;
    facts->recall = index->base.tuning.recall;
    return index_model_write(t, &index->model, stored);
}

status ivf_build(task *t, const index_order *order, vector_index **out, span *stored) {
    const vector_field *field = order->field;
    double start = clock_seconds();
    index_facts plan;
    row_mask live;
    uint32_t *rows = NULL;
    TRY(ivf_plan(t, field, order->settings, &plan));
    TRY(snapshot_live_rows(t, field->snapshot, field, &live));
    TRY(shuffle_rows(t, &live, live.count, plan.seed, &rows));
    size_t trials = min_size(max_size(live.count / 5, min_size(live.count, 30)), TUNING_TRIALS);
    size_t held_out = live.count >= HELD_OUT_FROM && live.count - trials >= plan.lists ? trials : 0;
    training_rows source = {field->view, rows + held_out, live.count - held_out, order->share_done};

    vector_index *built = NULL;
    TRY(learn(t, &source, &field->spec, &plan, &built));
    ivf_index *index = (ivf_index *)built;
    index->model.facts.training_seconds = clock_seconds() - start;
    status result = fill_and_tune(t, index, order, rows, trials, stored);
    if (result != STATUS_OK) {
        ivf_destroy(built);
        return result;
    }
    *out = built;
    return STATUS_OK;
}
