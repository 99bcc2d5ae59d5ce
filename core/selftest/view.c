/* A table lives just long enough to give a view. */
#include "core/selftest/view.h"

static void release_view(void *view) {
    ((vector_view *)view)->kind->release(view);
}

status selftest_view(task *t, const vector_spec *spec, const void *cells, size_t rows,
                     vector_view **out) {
    const vector_kind *kind = vector_kind_of(spec);
    vector_table *table = NULL;
    TRY(kind->create(t, spec, &table));
    status outcome = kind->append(t, table, cells, rows);
    if (outcome == STATUS_OK) {
        outcome = kind->view(t, table, out);
    }
    kind->destroy(table);
    return outcome == STATUS_OK ? task_defer(t, release_view, *out) : outcome;
}
