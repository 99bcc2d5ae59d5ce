/* Quantisation. Each margin here is a step of the proof in docs/search.md. */
#include "core/vectors/dense/codes.h"

#include "core/base/random.h"

enum {
    ROW_RANGE = 127,
    QUERY_RANGE = 123 /* 128, less what rounding can add to eight codes */
};

/* Covers the float32 sums of squares below, and the rounding of the terms they go into. */
static const float LENGTH_MARGIN = 1.01F;
/* Sixteen float32 roundings. */
static const float ROUNDING = 0x1p-20F;

static inline float larger(float a, float b) {
    return a > b ? a : b;
}

static float median(datatype type, const void *const *rows, size_t dimension) {
    float values[DENSE_CENTRE_SAMPLES];
    for (size_t count = 0; count < DENSE_CENTRE_SAMPLES; count++) {
        float value = dense_cell(type, rows[count], dimension);
        size_t at = count;
        for (; at > 0 && values[at - 1] > value; at--) {
            values[at] = values[at - 1];
        }
        values[at] = value;
    }
    return values[DENSE_CENTRE_SAMPLES / 2];
}

dense_layout dense_layout_of(const vector_spec *spec, size_t chunk_shift) {
    size_t lines = divide_up(spec->size, OCTET);
    return (dense_layout){.formula = metric_of(spec->distance)->formula,
                          .size = spec->size,
                          .lines = lines,
                          .panel_bytes = {sizeof(dense_high_panel) + lines * PANEL_LINE_BYTES,
                                          sizeof(dense_low_panel) + lines * PANEL_LINE_BYTES},
                          .chunk_shift = chunk_shift,
                          .datatype = spec->datatype};
}

bool dense_is_codable(const vector_spec *spec) {
    return metric_of(spec->distance)->is_quantisable && spec->size <= DENSE_MOST_CODED_SIZE;
}

/* The median, because one wild row would drag a mean away from all the others. */
void dense_choose_frame(instruction_set isa, const dense_layout *layout, const void *const *samples,
                        float *room, dense_frame *frame) {
    for (size_t i = 0; i < layout->size; i++) {
        room[i] = median(layout->datatype, samples, i);
    }
    dense_frame_at(isa, layout->size, room, frame);
}

void dense_frame_at(instruction_set isa, size_t size, float *room, dense_frame *frame) {
    const float *centre = room;
    float *direction = room + size;
    double length = sqrt(dense_sum(isa, DENSE_PRODUCT, centre, centre, size));
    uint64_t name = 0;
    for (size_t i = 0; i < size; i++) {
        direction[i] = length > 0 ? (float)(centre[i] / length) : 0;
        uint32_t bits = 0;
        memcpy(&bits, &centre[i], sizeof bits);
        name = mix_bits(name + bits + 1);
    }
    *frame = (dense_frame){centre, direction, length,
                           dense_sum(isa, DENSE_PRODUCT, centre, direction, size), name};
}

/* A vector less a centre, or as it is if the centre is NULL. */
typedef struct {
    const void *values;
    const float *centre;
    size_t size;
    datatype type;
} difference;

/* Strips of a fixed length, padded with zeros, let the compiler vectorise the loops over them. */
static inline void load_strip(const difference *d, size_t first, float *restrict strip) {
    const float *floats = d->values;
    if (first + STRIP > d->size || d->type != DATATYPE_FLOAT32) {
        for (size_t i = 0; i < STRIP; i++) {
            size_t at = first + i;
            strip[i] = at < d->size
                           ? dense_cell(d->type, d->values, at) - (d->centre ? d->centre[at] : 0)
                           : 0;
        }
    } else if (d->centre) {
        for (size_t i = 0; i < STRIP; i++) {
            strip[i] = floats[first + i] - d->centre[first + i];
        }
    } else {
        memcpy(strip, floats + first, STRIP * sizeof *strip);
    }
}

static float largest_magnitude(const difference *d) {
    float lanes[STRIP] = {0};
    for (size_t first = 0; first < d->size; first += STRIP) {
        float strip[STRIP];
        load_strip(d, first, strip);
        for (size_t i = 0; i < STRIP; i++) {
            lanes[i] = larger(fabsf(strip[i]), lanes[i]);
        }
    }
    float largest = 0;
    for (size_t i = 0; i < STRIP; i++) {
        largest = larger(lanes[i], largest);
    }
    return largest;
}

/* Of the sums that dense.h bounds. */
static float largest_strip_sum(const difference *d) {
    float largest = 0;
    for (size_t first = 0; first < d->size; first += STRIP) {
        float strip[STRIP];
        float above[QUAD] = {0};
        float below[QUAD] = {0};
        load_strip(d, first, strip);
        for (size_t quad = 0; quad < STRIP; quad += QUAD) {
            for (size_t i = 0; i < QUAD; i++) {
                above[i] += larger(strip[quad + i], 0);
                below[i] += larger(-strip[quad + i], 0);
            }
        }
        largest = larger(largest, larger(larger(above[0] + above[1], above[2] + above[3]),
                                         larger(below[0] + below[1], below[2] + below[3])));
    }
    return largest;
}

static float root_of_sum(const float *lanes) {
    float sum = 0;
    for (size_t i = 0; i < STRIP; i++) {
        sum += lanes[i];
    }
    return sqrtf(sum);
}

/* Squares are summed in units of the scale, where nothing overflows or underflows. */
typedef struct {
    float scale, inverse;
    float whole[STRIP], missed[STRIP], coarsely_missed[STRIP];
} quantiser;

/* A vector too small to scale is all residual. */
static quantiser quantiser_of(float scale) {
    return scale < 0x1p-107F ? (quantiser){0} : (quantiser){.scale = scale, .inverse = 1 / scale};
}

ALWAYS_INLINE void quantise_strip(quantiser *restrict q, const difference *d, size_t first,
                                  int8_t *restrict codes) {
    const float rounder = 0x1.8p23F; /* adding it leaves no bits for a fraction */
    int present = (int)min_size(d->size - first, STRIP);
    float strip[STRIP];
    load_strip(d, first, strip);
    for (int i = 0; i < STRIP; i++) {
        float value = strip[i] * q->inverse;
        float code = value + rounder - rounder;
        float coarse = (float)((((int)code & -HALF_BYTE_VALUES) + COARSE_MIDDLE) & -(i < present));
        q->whole[i] += value * value;
        q->missed[i] += (value - code) * (value - code);
        q->coarsely_missed[i] += (value - coarse) * (value - coarse);
        codes[i] = (int8_t)code;
    }
}

static float residual_of(const quantiser *q, const float *missed) {
    return root_of_sum(missed) + ROUNDING * root_of_sum(q->whole);
}

/* Turns a length in units of the scale into an upper bound. */
static float bound_of(const quantiser *q, float length) {
    return q->scale * (LENGTH_MARGIN * length) + DENSE_UNDERFLOW;
}

static void store_line(const int8_t *codes, char *high_word, char *low_word) {
    uint32_t quads[2];
    memcpy(quads, codes, sizeof quads);
    quads[0] ^= CODE_OFFSET * 0x01010101U;
    quads[1] ^= CODE_OFFSET * 0x01010101U;
    memcpy(high_word, &(uint32_t){DENSE_SECOND_QUAD(quads[1], quads[0])}, QUAD);
    memcpy(low_word, &(uint32_t){DENSE_FIRST_QUAD(quads[1], quads[0])}, QUAD);
}

static void code_row(const difference *centred, size_t lane, dense_high_panel *high,
                     dense_low_panel *low) {
    quantiser q = quantiser_of(largest_magnitude(centred) / ROW_RANGE);
    for (size_t first = 0; first < centred->size; first += STRIP) {
        int8_t codes[STRIP];
        quantise_strip(&q, centred, first, codes);
        for (size_t i = 0; i < STRIP && first + i < centred->size; i += OCTET) {
            size_t at = (first + i) / OCTET * PANEL_LINE_BYTES + lane * QUAD;
            store_line(codes + i, (char *)(high + 1) + at, (char *)(low + 1) + at);
        }
    }
    float residual = residual_of(&q, q.missed);
    high->scale[lane] = q.scale;
    high->residual[lane] = bound_of(&q, residual_of(&q, q.coarsely_missed));
    high->length[lane] = bound_of(&q, root_of_sum(q.whole) + residual);
    low->residual[lane] = bound_of(&q, residual);
}

void dense_code_panel(instruction_set isa, const dense_layout *layout, const dense_frame *frame,
                      const void *cells, char *const panels[DENSE_PLANES]) {
    const void *rows[PANEL_ROWS];
    for (size_t i = 0; i < PANEL_ROWS; i++) {
        rows[i] = (const char *)cells + dense_stored_bytes(layout, i);
    }
    double sums[PANEL_ROWS];
    const float *against = layout->formula == DENSE_EUCLID ? frame->centre : frame->direction;
    dense_sums(
        isa,
        &(dense_pairs){layout->formula, layout->size, against, rows, PANEL_ROWS, layout->datatype},
        sums);
    dense_high_panel *high = (void *)panels[HIGH_PLANE];
    for (size_t i = 0; i < PANEL_ROWS; i++) {
        code_row(&(difference){rows[i], frame->centre, layout->size, layout->datatype}, i, high,
                 (void *)panels[LOW_PLANE]);
        high->bias[i] = (float)(layout->formula == DENSE_EUCLID ? -sums[i] / 2 * (1 - ROUNDING)
                                                                : sums[i] - frame->along);
    }
}

dense_terms dense_code_query(instruction_set isa, const dense_view *view, const float *query,
                             float *centred, int8_t *codes) {
    const dense_frame *frame = view->frame;
    size_t size = view->layout.size;
    dense_formula formula = view->layout.formula;
    double to_centre = dense_sum(isa, formula, query, frame->centre, size);
    double length =
        formula == DENSE_EUCLID ? 0 : sqrt(dense_sum(isa, DENSE_PRODUCT, query, query, size));
    float weight = formula == DENSE_EUCLID
                       ? 1
                       : (float)dense_sum(isa, DENSE_PRODUCT, query, frame->direction, size);
    const float *removed = formula == DENSE_EUCLID ? frame->centre : frame->direction;
    for (size_t i = 0; i < size; i++) {
        centred[i] = (float)(query[i] - (double)weight * removed[i]);
    }
    difference whole = {centred, NULL, size, DATATYPE_FLOAT32};
    quantiser q = quantiser_of(largest_strip_sum(&whole) / QUERY_RANGE);
    for (size_t first = 0; first < size; first += STRIP) {
        quantise_strip(&q, &whole, first, codes + first);
    }
    float residual = residual_of(&q, q.missed);
    dense_terms terms = {.scale = q.scale,
                         .length = bound_of(&q, root_of_sum(q.whole) + residual),
                         .weight = weight};
    terms.offset = formula == DENSE_EUCLID ? -to_centre / 2 * (1 - DENSE_SUM_ERROR)
                                           : to_centre + DENSE_SUM_ERROR * length * frame->length;
    terms.rounding = ROUNDING * (terms.length + (float)length) + DENSE_UNDERFLOW;
    terms.residual = bound_of(&q, residual) + terms.rounding;
    for (size_t i = 0; i < size; i++) {
        terms.code_sum += codes[i];
    }
    return terms;
}
