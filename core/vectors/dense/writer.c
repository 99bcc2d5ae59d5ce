/* Writes dense rows into segments, and codes them a batch at a time. */
#include "core/base/buffer.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/vectors/dense/codes.h"
#include "core/vectors/dense/datatype.h"
#include "core/vectors/dense/part.h"

enum { BATCH_BYTES = 2 << 20, STEP_PANELS = 8 };

/* Rows this many times farther from a centre than they need be, squared, lose a bit of precision.
 */
static const double MOST_SPREAD_GROWTH = 4;

typedef struct {
    vector_writer base;
    instruction_set isa;
    dense_layout layout;
    bool is_coded, has_frame, is_frame_checked;
    dense_frame frame;
    double spread;
    buffer packed, batch, planes[DENSE_PLANES];
    float room[]; /* for the frame, and for a rival */
} dense_writer;

status dense_create_writer(task *t, const vector_spec *spec, const vector_part *neighbour,
                           vector_writer **out) {
    bool is_coded = dense_is_codable(spec);
    dense_writer *w =
        memory_allocate(1, sizeof *w + (is_coded ? 4 * spec->size * sizeof(float) : 0));
    if (!w) {
        return fail_memory(t);
    }
    *w = (dense_writer){
        {&dense_vectors}, t->runtime->isa, dense_layout_of(spec, 0), .is_coded = is_coded};
    if (neighbour && is_coded) {
        const dense_part *part = (const dense_part *)neighbour;
        memcpy(w->room, part->frame.centre, spec->size * sizeof(float));
        dense_frame_at(w->isa, spec->size, w->room, &w->frame);
        w->spread = part->spread;
        w->has_frame = true;
    }
    *out = &w->base;
    return STATUS_OK;
}

void dense_destroy_writer(vector_writer *base) {
    dense_writer *w = (dense_writer *)base;
    buffer_free(&w->packed);
    buffer_free(&w->batch);
    buffer_free(&w->planes[HIGH_PLANE]);
    buffer_free(&w->planes[LOW_PLANE]);
    memory_free(w);
}

static size_t row_size(const dense_writer *w) {
    return dense_stored_bytes(&w->layout, 1);
}

static double spread_about(const dense_writer *w, const void *const *samples, const float *centre) {
    double sums[DENSE_CENTRE_SAMPLES];
    dense_sums(w->isa,
               &(dense_pairs){DENSE_EUCLID, w->layout.size, centre, samples, DENSE_CENTRE_SAMPLES,
                              w->layout.datatype},
               sums);
    double total = 0;
    for (size_t i = 0; i < DENSE_CENTRE_SAMPLES; i++) {
        total += sums[i];
    }
    return total / DENSE_CENTRE_SAMPLES;
}

/* Parts with one centre are searched in one call, so a part keeps the centre that it was given
 * unless its first rows lie far from it. */
static void check_frame(dense_writer *w, const char *cells, size_t rows) {
    size_t size = w->layout.size;
    const void *samples[DENSE_CENTRE_SAMPLES];
    for (size_t i = 0; i < DENSE_CENTRE_SAMPLES; i++) {
        samples[i] = cells + i * rows / DENSE_CENTRE_SAMPLES * row_size(w);
    }
    dense_frame rival;
    dense_choose_frame(w->isa, &w->layout, samples, w->room + 2 * size, &rival);
    double spread = spread_about(w, samples, rival.centre);
    if (!w->has_frame ||
        (rows >= DENSE_CENTRE_SAMPLES && spread_about(w, samples, w->frame.centre) >
                                             MOST_SPREAD_GROWTH * fmax(spread, w->spread))) {
        memcpy(w->room, rival.centre, size * sizeof(float));
        dense_frame_at(w->isa, size, w->room, &w->frame);
        w->spread = spread;
    }
    w->has_frame = w->is_frame_checked = true;
}

typedef struct {
    const dense_writer *writer;
    const char *cells;
    size_t panels;
} batch;

static void code_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const batch *b = context;
    const dense_layout *layout = &b->writer->layout;
    for (size_t i = index * STEP_PANELS; i < min_size((index + 1) * STEP_PANELS, b->panels); i++) {
        char *panels[DENSE_PLANES];
        for (dense_plane p = 0; p < DENSE_PLANES; p++) {
            panels[p] = b->writer->planes[p].data + i * layout->panel_bytes[p];
        }
        dense_code_panel(b->writer->isa, layout, &b->writer->frame,
                         b->cells + dense_stored_bytes(layout, i * PANEL_ROWS), panels);
    }
}

/* `cells` goes on to the end of a panel. */
static status write_panels(task *t, dense_writer *w, vector_sink to, const void *cells,
                           size_t rows) {
    if (!w->is_frame_checked) {
        check_frame(w, cells, rows);
    }
    batch b = {w, cells, divide_up(rows, PANEL_ROWS)};
    for (dense_plane p = 0; p < DENSE_PLANES; p++) {
        if (!buffer_room(&w->planes[p], dense_plane_bytes(&w->layout, p, rows))) {
            return fail_memory(t);
        }
    }
    parallel_for(t, divide_up(b.panels, STEP_PANELS), code_step, &b);
    for (dense_plane p = 0; p < DENSE_PLANES; p++) {
        TRY(section_write(t, to.file, to.first + DENSE_FIRST_PLANE_SECTION + p, w->planes[p].data,
                          dense_plane_bytes(&w->layout, p, rows)));
    }
    return STATUS_OK;
}

static status write_stored(task *t, dense_writer *w, vector_sink to, const void *cells,
                           size_t rows) {
    span rest = {cells, rows * row_size(w)};
    TRY(section_write(t, to.file, to.first + DENSE_CELL_SECTION, rest.data, rest.size));
    size_t batch_rows = round_up(divide_up(BATCH_BYTES, row_size(w)), PANEL_ROWS);
    size_t batch_bytes = batch_rows * row_size(w);
    while (w->is_coded && rest.size > 0) {
        span next = {rest.data, min_size(rest.size, batch_bytes - w->batch.size)};
        rest = (span){rest.data + next.size, rest.size - next.size};
        if (next.size < batch_bytes) {
            buffer_append(&w->batch, next.data, next.size);
            TRY(buffer_status(t, &w->batch));
            next = buffer_span(&w->batch);
        }
        if (next.size == batch_bytes) {
            TRY(write_panels(t, w, to, next.data, batch_rows));
            w->batch.size = 0;
        }
    }
    return STATUS_OK;
}

status dense_write_rows(task *t, vector_writer *base, vector_sink to, const void *cells,
                        size_t rows) {
    dense_writer *w = (dense_writer *)base;
    const dense_layout *layout = &w->layout;
    if (layout->datatype == DATATYPE_FLOAT32) {
        return write_stored(t, w, to, cells, rows);
    }
    size_t most = divide_up(BATCH_BYTES, row_size(w));
    for (size_t done = 0; done < rows; done += most) {
        size_t some = min_size(most, rows - done);
        char *packed = buffer_room(&w->packed, some * row_size(w));
        if (!packed) {
            return fail_memory(t);
        }
        dense_pack(layout->datatype, layout->size, (const float *)cells + done * layout->size, some,
                   packed);
        TRY(write_stored(t, w, to, packed, some));
    }
    return STATUS_OK;
}

status dense_end_part(task *t, vector_writer *base, vector_sink to) {
    dense_writer *w = (dense_writer *)base;
    if (!w->is_coded) {
        return STATUS_OK;
    }
    size_t rows = w->batch.size / row_size(w);
    if (rows > 0) {
        size_t padding = (round_up(rows, PANEL_ROWS) - rows) * row_size(w);
        char *room = buffer_room(&w->batch, padding);
        if (!room) {
            return fail_memory(t);
        }
        memset(room, 0, padding);
        TRY(write_panels(t, w, to, w->batch.data, rows));
    }
    w->batch.size = 0;
    w->is_frame_checked = false;
    size_t section = to.first + DENSE_FRAME_SECTION;
    dense_frame_header header = {DENSE_PANEL_LAYOUT, w->spread};
    TRY(section_write(t, to.file, section, &header, sizeof header));
    return section_write(t, to.file, section, w->frame.centre, w->layout.size * sizeof(float));
}
