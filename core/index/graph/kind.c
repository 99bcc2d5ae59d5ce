/* The index_kind of graphs. */
#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/index/graph/following.h"
#include "core/index/graph/search.h"
#include "core/index/kmeans/sample.h"
#include "core/index/tuning.h"
#include "core/segment/ordinals.h"

/* A graph is built again once a third of its nodes have lost their rows, or its centre was taken
 * from under an eighth of the points. */
enum { STALE_GROWTH = 8, LEAST_STALE_NODES = 1000 };
static const double STALE_NODES_A_POINT = 1.5;

static void describe_shape(const graph_facts *facts, index_description *out) {
    *out = (index_description){.type = graph_kind.types};
    describe_whole(out, "seed", facts->seed);
    describe_whole(out, "trained_points", facts->trained_points);
}

static status plan(task *t, const vector_field *field, const index_settings *settings,
                   index_description *out) {
    if (settings->lists || settings->subvectors || settings->bits) {
        return fail(t, STATUS_INVALID,
                    "graph has no lists or codebooks: leave out lists, subvectors and bits, or use "
                    "type ivf_pq");
    }
    if (field->spec.size > GRAPH_MOST_SIZE) {
        return fail(t, STATUS_INVALID,
                    "graph takes vectors of up to %d dimensions; use type ivf_pq", GRAPH_MOST_SIZE);
    }
    describe_shape(&(graph_facts){.seed = settings->seed, .trained_points = field->live_rows}, out);
    return STATUS_OK;
}

static void destroy(vector_index *base) {
    graph_index *index = (graph_index *)base;
    graph_release(index->current);
    task_finish(&index->storage);
    memory_free(index);
}

static status open_stored(task *t, const vector_spec *spec, span stored, vector_index **out) {
    graph_index *index = memory_allocate(1, sizeof *index);
    if (!index) {
        return fail_memory(t);
    }
    *index = (graph_index){index_of_kind(&graph_kind), .publishing = PTHREAD_MUTEX_INITIALIZER,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    task_start(&index->storage, t->runtime);
    status result = graph_model_read(&index->storage, spec, stored, &index->model);
    if (result != STATUS_OK) {
        task_describe(t, "%s", index->storage.message);
        destroy(&index->base);
        return result;
    }
    index->base.settings = (index_settings){graph_kind.types, .seed = index->model.facts.seed,
                                            .recall = INDEX_USUAL_RECALL};
    *out = &index->base;
    return STATUS_OK;
}

static status link_and_tune(task *t, graph_index *index, const index_order *order,
                            const uint32_t *rows, span *stored) {
    const vector_field *field = order->field;
    double start = clock_seconds();
    index->base.settings.recall = order->settings->recall;
    TRY(graph_start_empty(t, index, field));
    TRY(graph_catch_up(t, index, field, (progress){order->share_done, 0, 0.95}));
    index->model.facts.training_seconds = clock_seconds() - start;
    TRY(tuning_choose(t, &index->base, field, rows, min_size(field->live_rows, TUNING_TRIALS)));
    return graph_model_write(t, &index->model.facts, index->model.space.centre, stored);
}

static status build(task *t, const index_order *order, vector_index **out, span *stored) {
    const vector_field *field = order->field;
    row_mask live;
    uint32_t *rows = NULL;
    vector_index *built = NULL;
    TRY(snapshot_live_rows(t, field->snapshot, field, &live));
    TRY(shuffle_rows(t, &live, live.count, order->settings->seed, &rows));
    TRY(graph_model_learn(t, field, rows, order->settings->seed, stored));
    TRY(open_stored(t, &field->spec, *stored, &built));
    status result = link_and_tune(t, (graph_index *)built, order, rows, stored);
    if (result != STATUS_OK) {
        destroy(built);
        return result;
    }
    *out = built;
    return STATUS_OK;
}

static status extend(task *t, vector_index *base, const vector_field *field) {
    return graph_catch_up(t, (graph_index *)base, field, (progress){0});
}

/* Dead nodes go whatever `retrain` says, or overwrites would grow the graph for ever. */
static bool is_stale(vector_index *base, const vector_field *field, const index_tuning *tuning) {
    const graph_index *index = (const graph_index *)base;
    (void)tuning;
    size_t trained = index->model.facts.trained_points;
    /* Dead rows that are still in the log would get nodes in a new graph too. */
    bool is_wasteful =
        (double)index->node_count > STALE_NODES_A_POINT * (double)ordinals_count(field);
    bool is_outgrown = !base->settings.keeps_training && field->live_rows / STALE_GROWTH >= trained;
    return index->node_count >= LEAST_STALE_NODES && (is_wasteful || is_outgrown);
}

static size_t host_bytes(const vector_index *base) {
    const graph_index *index = (const graph_index *)base;
    return 4 * index->model.space.size * sizeof(float) + index->heap_bytes;
}

static void describe(const vector_index *base, index_effort usual, index_description *out) {
    const graph_facts *facts = &((const graph_index *)base)->model.facts;
    describe_shape(facts, out);
    if (usual.breadth > 0) {
        describe_whole(out, "hnsw_ef", usual.breadth);
    }
    describe_real(out, "training_seconds", facts->training_seconds);
}

/* Its one centroid. */
static size_t arrays(const vector_index *base, index_array out[INDEX_MOST_ARRAYS]) {
    const graph_space *space = &((const graph_index *)base)->model.space;
    out[0] = (index_array){"centroids", 1, space->row_size, space->centre};
    return 1;
}

const index_kind graph_kind = {
    .types = "graph",
    .layout = GRAPH_MODEL_LAYOUT,
    .misses_of_breadth = 1,
    .misses_in_all = 1,
    .plan = plan,
    .build = build,
    .open = open_stored,
    .destroy = destroy,
    .extend = extend,
    .save = graph_save,
    .is_stale = is_stale,
    .cover = graph_cover,
    .is_steered = graph_is_steered,
    .choose_efforts = graph_choose_efforts,
    .search = graph_search,
    .effort_range = graph_effort_range,
    .host_bytes = host_bytes,
    .describe = describe,
    .arrays = arrays,
};
