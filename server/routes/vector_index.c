/* k-means, and training, describing and removing a collection's vector index. */
#include "core/cluster/indexes.h"
#include "core/collection/trainer.h"
#include "core/index/kmeans/clustering.h"
#include "server/formats/array_reply.h"
#include "server/routes/fields.h"
#include "server/routes/target.h"

enum { DEFAULT_ITERATIONS = 25 };

static status read_seed(task *t, const json *options, uint64_t *out) {
    const json *seed = json_get(options, "seed");
    return seed ? json_as_u64(t, seed, "seed", out) : STATUS_OK;
}

static status post_kmeans(task *t, request *r) {
    target aim;
    const json *body = NULL;
    kmeans_options options = {.iterations = DEFAULT_ITERATIONS};
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(json_only_keys(t, body, "the body", "k iterations seed batch_size using filter"));
    TRY(json_expect(t, json_get(body, "k"), "k", JSON_NUMBER));
    TRY(read_positive(t, body, "k", &options.k));
    TRY(read_positive(t, body, "iterations", &options.iterations));
    TRY(read_positive(t, body, "batch_size", &options.batch_size));
    TRY(read_seed(t, body, &options.seed));
    TRY(target_select(t, &aim, body));
    TRY(index_check_vector(t, &aim.field->spec));

    clustering found;
    TRY(cluster_rows(t, aim.field, &aim.mask, &options, &found));
    uint64_t iterations = found.iterations;
    reply_array arrays[] = {
        {"centroids", ARRAY_FLOAT, 2, found.count, aim.field->spec.size, found.centroids,
         .is_main = true},
        {"sizes", ARRAY_U32, 1, found.count, .data = found.sizes},
        {"inertia", ARRAY_DOUBLE, .data = &found.inertia},
        {"iterations", ARRAY_U64, .data = &iterations},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

/* `using` comes from the body if there is one, or else from the query string. */
static status open_place(task *t, request *r, const json *body, target *aim, index_place *out) {
    const char *name = request_parameter(r, "using");
    TRY(target_open(t, r, aim));
    TRY(json_option_string(t, body, "using", &name));
    TRY(snapshot_field(t, aim->snapshot, name, &aim->field));
    *out = (index_place){aim->collection, aim->field->index};
    return STATUS_OK;
}

static status fail_without_index(task *t, index_place place) {
    return fail(t, STATUS_NOT_FOUND, "collection %s has no vector index",
                collection_name(place.collection));
}

/* In the newest snapshot, since a training may just have ended. *out is NULL if there is none. */
static status find_index(task *t, index_place place, const vector_field **field,
                         vector_index **out) {
    const snapshot *now = NULL;
    TRY(collection_local_snapshot(t, place.collection, &now));
    *field = snapshot_field_at(now, place.field)->held;
    *out = (*field)->attachments[ATTACHMENT_INDEX];
    return STATUS_OK;
}

static status reply_state(request *r, const training_report *training) {
    static const char *const states[] = {
        [TRAINING_NONE] = "ready", [TRAINING_RUNNING] = "training", [TRAINING_FAILED] = "failed"};
    const index_description *described = &training->description;
    bool is_ready = training->state == TRAINING_NONE;
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_put_string(json_name(w, "state"), states[training->state]);
    json_put_float(json_name(w, "progress"), is_ready ? 1 : (float)training->share_done);
    json_put_string(json_name(w, "type"), described->type);
    for (const struct index_fact *f = described->facts; f < described->facts + described->count;
         f++) {
        switch (f->type) {
        case FACT_WHOLE: json_put_u64(json_name(w, f->name), f->whole); break;
        case FACT_REAL: json_put_float(json_name(w, f->name), (float)f->real); break;
        case FACT_BOOL: json_put_bool(json_name(w, f->name), f->whole); break;
        }
    }
    if (training->is_retraining) {
        json_put_float(json_name(w, "retraining"), (float)training->share_done);
    }
    if (training->state == TRAINING_FAILED) {
        json_put_string(json_name(w, "error"), training->failure);
    }
    json_end_object(w);
    return STATUS_OK;
}

static status put_index(task *t, request *r) {
    target aim;
    index_place place;
    const json *body = NULL;
    index_settings settings = {.recall = INDEX_USUAL_RECALL};
    bool retrains = true;
    TRY(request_json(t, r, &body));
    TRY(json_only_keys(t, body, "the body",
                       "type lists subvectors bits seed recall retrain using"));
    TRY(open_place(t, r, body, &aim, &place));
    TRY(index_check_vector(t, &aim.field->spec));
    TRY(index_read_type(t, body, &settings.type));
    TRY(read_positive(t, body, "lists", &settings.lists));
    TRY(read_positive(t, body, "subvectors", &settings.subvectors));
    TRY(read_positive(t, body, "bits", &settings.bits));
    TRY(read_seed(t, body, &settings.seed));
    TRY(json_option_double(t, body, "recall", &settings.recall));
    TRY(json_option_bool(t, body, "retrain", &retrains));
    settings.keeps_training = !retrains;
    const char *wait = request_parameter(r, "wait");
    bool waits = wait && strcasecmp(wait, "true") == 0;
    cluster *cl = request_services(r)->cluster;
    training_report training;
    TRY(cl ? cluster_cancel_training(t, cl, aim.field, &(bool){0}) : STATUS_OK);
    TRY(trainer_start(t, request_services(r)->trainer, place, &settings, waits, &training));
    /* The index is in the log by now, so a failure is no refusal. */
    return !cl || !waits || cluster_report_index(t, cl, aim.field, true, &training) == STATUS_OK
               ? reply_state(r, &training)
               : STATUS_IN_DOUBT;
}

static status get_index(task *t, request *r) {
    cluster *cl = request_services(r)->cluster;
    target aim;
    index_place place;
    vector_index *index = NULL;
    TRY(open_place(t, r, NULL, &aim, &place));
    training_report training;
    trainer_report(request_services(r)->trainer, place, &training);
    TRY(training.state == TRAINING_NONE ? find_index(t, place, &aim.field, &index) : STATUS_OK);
    TRY(index ? index_describe(t, index, aim.field, &training.description) : STATUS_OK);
    TRY(cl ? cluster_report_index(t, cl, aim.field, false, &training) : STATUS_OK);
    return training.description.count > 0 ? reply_state(r, &training)
                                          : fail_without_index(t, place);
}

static status delete_index(task *t, request *r) {
    cluster *cl = request_services(r)->cluster;
    target aim;
    index_place place;
    bool was_training = false;
    bool existed = false;
    TRY(open_place(t, r, NULL, &aim, &place));
    TRY(cl ? cluster_cancel_training(t, cl, aim.field, &was_training) : STATUS_OK);
    TRY(was_training ? cluster_admit(t, cl, WORK_DELETE) : STATUS_OK);
    TRY(trainer_remove(t, request_services(r)->trainer, place, &existed));
    json_put_bool(reply_result(r), existed || was_training);
    return STATUS_OK;
}

static status get_codebooks(task *t, request *r) {
    target aim;
    index_place place;
    vector_index *index = NULL;
    TRY(open_place(t, r, NULL, &aim, &place));
    TRY(find_index(t, place, &aim.field, &index));
    TRY(index ? STATUS_OK : fail_without_index(t, place));
    index_array learnt[INDEX_MOST_ARRAYS];
    reply_array arrays[INDEX_MOST_ARRAYS];
    size_t count = index_arrays(index, learnt);
    for (size_t i = 0; i < count; i++) {
        arrays[i] =
            (reply_array){learnt[i].name,   ARRAY_FLOAT,      2, learnt[i].rows, learnt[i].columns,
                          learnt[i].values, .is_main = i == 0};
    }
    return reply_arrays(t, r, arrays, count);
}

const route vector_index_routes[] = {
    {"POST", "/collections/{name}/kmeans", post_kmeans, 0, "field"},
    {"PUT", "/collections/{name}/vector-index", put_index, ROUTE_WRITES | ROUTE_UNTIMED, "using"},
    {"GET", "/collections/{name}/vector-index", get_index, 0, "using"},
    {"DELETE", "/collections/{name}/vector-index", delete_index, ROUTE_WRITES, "using"},
    {"GET", "/collections/{name}/vector-index/codebooks", get_codebooks, 0, "using field"},
    {0},
};
