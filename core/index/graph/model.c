#include "core/index/graph/model.h"

#include <math.h>
#include <stdlib.h>

#include "core/store/database.h"
#include "core/vectors/dense/rows.h"

enum { SAMPLE_ROWS = 2048 };

static int compare_doubles(const void *a, const void *b) {
    double left = *(const double *)a;
    double right = *(const double *)b;
    return (left > right) - (left < right);
}

typedef struct {
    const vector_view *view;
    const uint32_t *rows;
    size_t count;
    double *distances, *sorted;
    float *row;
} sample;

/* The median of those that are not zero, or 1. */
static double typical_distance(instruction_set isa, const sample *s, const float *from) {
    size_t count = 0;
    for (size_t i = 0; i < s->count; i++) {
        const float *row = dense_copy_row(s->view, s->rows[i], s->row);
        s->sorted[count] = s->distances[i] =
            sqrt(dense_sum(isa, DENSE_EUCLID, row, from, s->view->size));
        count += s->distances[i] > 0;
    }
    qsort(s->sorted, count, sizeof *s->sorted, compare_doubles);
    return count > 0 ? s->sorted[count / 2] : 1;
}

status graph_model_learn(task *t, const vector_field *field, const uint32_t *rows, uint64_t seed,
                         span *stored) {
    size_t size = field->spec.size;
    sample s = {field->view, rows, .count = min_size(field->live_rows, SAMPLE_ROWS)};
    float *centre = NULL;
    double *sums = NULL;
    TRY(TASK_NEW(t, centre, size));
    TRY(TASK_NEW(t, sums, size));
    TRY(TASK_RESERVE(t, s.distances, s.count));
    TRY(TASK_RESERVE(t, s.sorted, s.count));
    TRY(TASK_RESERVE(t, s.row, size));
    graph_facts facts = {GRAPH_MODEL_LAYOUT, size, seed, .trained_points = field->live_rows};
    facts.row_length = typical_distance(t->runtime->isa, &s, centre);
    /* A few huge rows would drag the mean away from all the others. */
    double count = 0;
    for (size_t i = 0; i < s.count; i++) {
        const float *row = dense_copy_row(s.view, rows[i], s.row);
        bool is_usual = s.distances[i] <= 16 * facts.row_length;
        count += is_usual;
        for (size_t at = 0; is_usual && at < size; at++) {
            sums[at] += row[at];
        }
    }
    for (size_t at = 0; at < size; at++) {
        centre[at] = (float)(sums[at] / count);
    }
    facts.unit = 1 / typical_distance(t->runtime->isa, &s, centre);
    return graph_model_write(t, &facts, centre, stored);
}

status graph_model_write(task *t, const graph_facts *facts, const float *centre, span *stored) {
    char *bytes = NULL;
    size_t size = sizeof *facts + facts->size * sizeof *centre;
    TRY(TASK_RESERVE(t, bytes, size));
    memcpy(mempcpy(bytes, facts, sizeof *facts), centre, size - sizeof *facts);
    *stored = (span){bytes, size};
    return STATUS_OK;
}

status graph_model_read(task *t, const vector_spec *spec, span stored, graph_model *out) {
    graph_facts facts = {0};
    float *centre = NULL;
    memcpy(&facts, stored.data, min_size(stored.size, sizeof facts));
    if (facts.size != spec->size || facts.size > GRAPH_MOST_SIZE ||
        stored.size != sizeof facts + facts.size * sizeof *centre) {
        return fail(t, STATUS_DAMAGED, "the stored index does not fit its collection");
    }
    TRY(TASK_RESERVE(t, centre, facts.size));
    memcpy(centre, stored.data + sizeof facts, stored.size - sizeof facts);
    TRY(space_start(t, spec->distance, facts.size, facts.seed, &out->space));
    out->facts = facts;
    out->space.centre = centre;
    out->space.unit = facts.unit;
    out->space.row_length = facts.row_length;
    out->checksum = stored_checksum(
        (span){stored.data + sizeof facts, stored.size - sizeof facts},
        stored_checksum((span){stored.data, offsetof(graph_facts, training_seconds)}, 0));
    return STATUS_OK;
}
