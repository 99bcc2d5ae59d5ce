#include "core/decoder/series.h"

/* A row is rebuilt about SIZE_RATIO / 2 times for each size of part that it passes through. */
enum { SIZE_RATIO = 16, MOST_ROWS_FITTED_WHOLE = 128 };

static size_t parts_end(const series *s) {
    return s->part_count > 0 ? s->parts[s->part_count - 1].end : s->first;
}

/* The lowest boundary between parts after the row `from`. */
static size_t next_boundary(const series *s, size_t from, size_t end, bool is_ring) {
    size_t next = end;
    for (size_t i = 0, size = TILE_SAMPLES; i < PART_SIZES; i++, size *= SIZE_RATIO) {
        size_t newer = end - (end - s->base_end) % size;
        size_t older = s->base + round_up(s->first - s->base + 1, size);
        next = newer > from ? min_size(next, newer) : next;
        next = is_ring && older > from ? min_size(next, older) : next;
    }
    return next;
}

static part reuse(const series *old, size_t first, size_t end) {
    for (const part *p = old->parts; p < old->parts + old->part_count; p++) {
        if (p->first == first && p->end == end) {
            return *p;
        }
    }
    return (part){.first = first, .end = end};
}

void series_plan(const series *old, const series_change *change, series *out) {
    *out = (series){.end = old->end + change->added, .base = old->base, .base_end = old->base_end};
    out->first = out->end - change->rows;
    size_t end = out->first + change->ready;
    bool is_small = change->ready <= MOST_ROWS_FITTED_WHOLE;
    if (change->refits_all || is_small || 2 * (end - parts_end(old)) >= change->ready) {
        out->base = out->first;
        out->base_end = end;
    }
    for (size_t from = out->first; from < end;) {
        size_t to = next_boundary(out, from, end, change->is_ring && !is_small);
        out->parts[out->part_count++] =
            change->refits_all ? (part){.first = from, .end = to} : reuse(old, from, to);
        from = to;
    }
}

status part_build(task *t, const sample_set *rows, const position_bins *bins, part *p) {
    *p = (part){.first = p->first, .end = p->end};
    TRY(arena_create(t, &p->memory));
    TRY(cloud_build(t, p->memory, rows, &p->cloud));
    if (rows->count == 0) {
        return STATUS_OK;
    }
    for (size_t i = 0; i < rows->count; i++) {
        p->weight += rows->weights[i];
    }
    double *sums = NULL;
    position_source source = {&p->cloud, p->cloud.log2_unit};
    TRY(ARENA_NEW(t, p->memory, sums, bins->count));
    p->log2_sums = sums;
    return position_sum(
        t, &(position_sum_request){&source, 1, bins->axes, bins->centers, bins->count}, sums);
}

status series_finish(task *t, arena *home, size_t bins, series *s) {
    const double *terms[MOST_PARTS];
    size_t count = 0;
    for (const part *p = s->parts; p < s->parts + s->part_count; p++) {
        TRY(arena_hold(t, home, p->memory));
        s->kept += p->cloud.count;
        s->weight += p->weight;
        terms[count] = p->log2_sums;
        count += p->cloud.count > 0;
    }
    if (count <= 1) {
        s->log2_sums = count > 0 ? terms[0] : NULL;
        return STATUS_OK;
    }
    double *sums = NULL;
    TRY(ARENA_NEW(t, home, sums, bins));
    for (size_t bin = 0; bin < bins; bin++) {
        double top = terms[0][bin];
        for (size_t i = 1; i < count; i++) {
            top = terms[i][bin] > top ? terms[i][bin] : top;
        }
        double sum = 0;
        for (size_t i = 0; i < count; i++) {
            sum += terms[i][bin] > top - 64 ? exp2(terms[i][bin] - top) : terms[i][bin] == top;
        }
        sums[bin] = top + log2(sum);
    }
    s->log2_sums = sums;
    return STATUS_OK;
}

const part *series_last_kept(const series *s) {
    const part *p = &s->parts[s->part_count - 1];
    while (p->cloud.count == 0) {
        p--;
    }
    return p;
}

size_t series_sources(const series *s, double log2_scale, position_source *out) {
    size_t count = 0;
    for (const part *p = s->parts; p < s->parts + s->part_count; p++) {
        if (p->cloud.count > 0) {
            out[count++] = (position_source){&p->cloud, p->cloud.log2_unit + log2_scale};
        }
    }
    return count;
}

status series_sum(task *t, const series *s, size_t axes, const double *targets, size_t count,
                  double *out) {
    position_source sources[MOST_PARTS];
    position_sum_request request = {sources, series_sources(s, 0, sources), axes, targets, count};
    return position_sum_directly(t, &request, out);
}
