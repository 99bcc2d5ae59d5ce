/* The scan of inverted lists: a cost table for each probed list, then a sum for each row. */
#include "core/base/bitmap.h"
#include "core/base/pool.h"
#include "core/compute/crossovers.h"
#include "core/cpu/cpu.h"
#include "core/cpu/dense/best.h"
#include "core/cpu/dense/sums.h"
#include "core/cpu/index/loops.h"

typedef struct {
    float *target;  /* parts x part_size */
    float *costs;   /* parts x (1 << bits) */
    uint8_t *table; /* the costs rounded, for 4 bits */
    byte_table_scale scale;
    float base; /* the part of the cost that the list's centroid accounts for */
} tables;

typedef struct {
    const task *task;
    const list_scan_arguments *a;
    const block *blocks;
    const index_loops *loops;
    size_t shares; /* steps for each query; each takes that share of every list */
    best_keys *best;
    tables *scratch; /* by worker */
} scan;

typedef struct {
    const scan *scan;
    const list_query *query;
    best_keys *best;
    tables *tables;
} probe;

static void make_tables(const probe *p, size_t list) {
    const scan *s = p->scan;
    code_shape shape = s->a->shape;
    tables *made = p->tables;
    const float *cells = p->query->cells;
    const float *centroid = (const float *)s->blocks[LIST_BLOCK_CENTROIDS].data + list * shape.size;
    made->base = shape.by_product ? (float)-dense_sum(s->task->runtime->isa, DENSE_PRODUCT, cells,
                                                      centroid, shape.size)
                                  : 0;
    if (shape.by_product && list != p->query->lists[0]) {
        return; /* a product's tables are the same for every list */
    }
    code_target(shape, cells, shape.by_product ? NULL : centroid, made->target);
    s->loops->code_costs(&shape, s->blocks[LIST_BLOCK_CODEBOOKS].data, made->target, made->costs);
    if (shape.bits == 4) {
        made->scale = s->loops->round_costs(shape.parts, made->costs, made->table);
    }
}

static float worst_cost(const probe *p) {
    uint64_t worst = best_worst(p->best);
    return worst == DENSE_NO_KEY ? INFINITY : dense_key_score(DENSE_COST, worst);
}

static uint32_t drop_hidden(const probe *p, const uint32_t *rows, uint32_t places) {
    size_t mask_block = p->query->mask_block;
    const uint64_t *mask = mask_block == LIST_NO_MASK ? NULL : p->scan->blocks[mask_block].data;
    for (uint32_t rest = places; rest != 0; rest &= rest - 1) {
        int place = __builtin_ctz(rest);
        if (rows[place] >= p->scan->a->rows || (mask && !bitmap_get(mask, rows[place]))) {
            places &= ~(1U << place);
        }
    }
    return places;
}

static void offer(const probe *p, const uint32_t *rows, const float *costs, uint32_t places) {
    uint64_t keys[GROUP_ROWS];
    size_t count = 0;
    uint64_t worst = best_worst(p->best);
    for (; places != 0; places &= places - 1) {
        int place = __builtin_ctz(places);
        keys[count] = dense_key(DENSE_COST, costs[place] + 0.0F, rows[place]);
        count += keys[count] < worst;
    }
    if (count > 0) {
        best_offer(p->best, keys, count);
    }
}

static void scan_nibbles(const probe *p, const uint32_t *rows, const uint8_t *codes,
                         size_t groups) {
    const tables *made = p->tables;
    size_t bytes = code_bytes(p->scan->a->shape);
    float least = made->base + made->scale.least;
    float limit = NAN;
    uint16_t most = 0;
    for (; groups > 0; groups--, rows += GROUP_ROWS, codes += bytes * GROUP_ROWS) {
        if (worst_cost(p) != limit) {
            limit = worst_cost(p);
            /* Widened by what rounding can move, so that the keys alone decide. */
            float units =
                (limit - least + (fabsf(limit) + fabsf(least)) * 0x1p-21F) / made->scale.step + 1;
            if (units < 0) {
                return;
            }
            most = units < UINT16_MAX ? (uint16_t)units : UINT16_MAX;
        }
        uint16_t sums[GROUP_ROWS];
        uint32_t places = p->scan->loops->sum_group(codes, bytes, made->table, most, sums);
        if (places != 0) {
            float costs[GROUP_ROWS];
            for (size_t place = 0; place < GROUP_ROWS; place++) {
                costs[place] = least + made->scale.step * (float)sums[place];
            }
            offer(p, rows, costs, drop_hidden(p, rows, places));
        }
    }
}

/* Tables of 256 entries fit no register, and gathers are no faster than these plain loads. */
static void scan_bytes(const probe *p, const uint32_t *rows, const uint8_t *codes, size_t groups) {
    enum { AT_ONCE = 8 };
    size_t parts = p->scan->a->shape.parts;
    for (; groups > 0; groups--, rows += GROUP_ROWS, codes += parts * GROUP_ROWS) {
        float costs[GROUP_ROWS];
        float limit = worst_cost(p);
        uint32_t places = 0;
        for (size_t first = 0; first < GROUP_ROWS; first += AT_ONCE) {
            float sums[AT_ONCE] = {0};
            for (size_t part = 0; part < parts; part++) {
                _Pragma("GCC unroll 8") for (size_t i = 0; i < AT_ONCE; i++) {
                    sums[i] += p->tables->costs[part * 256 + codes[part * GROUP_ROWS + first + i]];
                }
            }
            for (size_t i = 0; i < AT_ONCE; i++) {
                costs[first + i] = p->tables->base + sums[i];
                places |= (uint32_t)(costs[first + i] <= limit) << (first + i);
            }
        }
        offer(p, rows, costs, drop_hidden(p, rows, places));
    }
}

static void scan_floats(const probe *p, const uint32_t *rows, size_t groups) {
    const list_scan_arguments *a = p->scan->a;
    size_t row_bytes = dense_row_bytes(a->datatype, a->shape.size);
    for (; groups > 0; groups--, rows += GROUP_ROWS) {
        uint32_t places = drop_hidden(p, rows, UINT32_MAX);
        const void *cells[GROUP_ROWS];
        dense_pairs pairs = {a->shape.by_product ? DENSE_PRODUCT : DENSE_EUCLID,
                             a->shape.size,
                             p->query->cells,
                             cells,
                             0,
                             a->datatype};
        for (uint32_t rest = places; rest != 0; rest &= rest - 1) {
            size_t row = rows[__builtin_ctz(rest)];
            const void *chunk =
                p->scan->blocks[a->first_chunk_block + (row >> a->chunk_shift)].data;
            cells[pairs.count] = dense_row_in(chunk, a->chunk_shift, row_bytes, row);
            __builtin_prefetch(cells[pairs.count++]);
        }
        double sums[GROUP_ROWS];
        float costs[GROUP_ROWS];
        dense_sums(p->scan->task->runtime->isa, &pairs, sums);
        const double *sum = sums;
        for (uint32_t rest = places; rest != 0; rest &= rest - 1, sum++) {
            float score = dense_score_of_sum(pairs.formula, *sum);
            costs[__builtin_ctz(rest)] = pairs.formula == DENSE_EUCLID ? score : -score;
        }
        offer(p, rows, costs, places);
    }
}

static void scan_share(const probe *p, size_t list, size_t segment, size_t share) {
    const scan *s = p->scan;
    const uint32_t *starts = s->a->starts[segment] + list;
    size_t first = starts[0] + (starts[1] - starts[0]) * share / s->shares;
    size_t groups = starts[0] + (starts[1] - starts[0]) * (share + 1) / s->shares - first;
    const block *pair = s->blocks + LIST_BLOCK_SEGMENTS + 2 * segment;
    if (groups == 0) {
        return;
    }
    const uint32_t *rows = (const uint32_t *)pair[0].data + first * GROUP_ROWS;
    if (s->a->shape.parts == 0) {
        scan_floats(p, rows, groups);
        return;
    }
    const uint8_t *codes =
        (const uint8_t *)pair[1].data + first * GROUP_ROWS * code_bytes(s->a->shape);
    (s->a->shape.bits == 4 ? scan_nibbles : scan_bytes)(p, rows, codes, groups);
}

static void scan_step(void *context, size_t index, size_t worker) {
    const scan *s = context;
    size_t query = index / s->shares;
    probe p = {s, &s->a->queries[query], &s->best[query], &s->scratch[worker]};
    for (size_t i = 0; i < p.query->list_count; i++) {
        if (s->a->shape.parts > 0) {
            make_tables(&p, p.query->lists[i]);
        }
        for (size_t segment = 0; segment < s->a->segment_count; segment++) {
            scan_share(&p, p.query->lists[i], segment, index % s->shares);
        }
    }
}

status cpu_list_scan(task *t, const kernel_call *call) {
    const list_scan_arguments *a = call->list_scan;
    bool shared = call->cpu_seconds >= LIST_SCAN_SHARED_FROM_SECONDS * (double)a->query_count;
    scan s = {.task = t,
              .a = a,
              .blocks = call->blocks,
              .loops = index_loops_for(t->runtime->isa),
              .shares = shared ? divide_up(parallel_width(t), a->query_count) : 1};
    TRY(TASK_RESERVE(t, s.best, a->query_count));
    TRY(TASK_NEW(t, s.scratch, parallel_width(t)));
    for (tables *made = s.scratch; made < s.scratch + parallel_width(t); made++) {
        TRY(TASK_RESERVE(t, made->target, a->shape.parts * a->shape.part_size));
        TRY(TASK_RESERVE(t, made->costs, a->shape.parts << a->shape.bits));
        /* An odd number of parts leaves the last half byte a table of zeros. */
        TRY(TASK_NEW(t, made->table, (a->shape.parts + 1) * 16));
    }
    for (size_t i = 0; i < a->query_count; i++) {
        uint64_t *keys = a->keys + a->queries[i].first_key;
        best_start(&s.best[i], memset(keys, 0xff, a->queries[i].wanted * sizeof *keys),
                   a->queries[i].wanted);
    }
    parallel_for(t, a->query_count * s.shares, scan_step, &s);
    return STATUS_OK;
}
