/* The list scan against plain double precision, and with it the CPU's other index loops. */
#include "core/base/bitmap.h"
#include "core/base/random.h"
#include "core/compute/operations/dense_score.h"
#include "core/index/kmeans/centroids.h"
#include "core/selftest/graph.h"
#include "core/selftest/selftest.h"

enum { SIZE = 19 };

static void fill_randomly(float *values, size_t count, uint64_t seed) {
    random_source random = {seed};
    for (size_t i = 0; i < count; i++) {
        values[i] = (float)(random_uniform(&random) - 0.3);
    }
}

/* Three lists, the last longer than a block of a GPU takes. Row r is at place r, but every tenth
 * place is empty. */
enum {
    LISTS = 3,
    GROUPS = 38,
    PLACES = GROUPS * GROUP_ROWS,
    SEEN_ROWS = PLACES - 7,
    CODE_PARTS = 17, /* at 8 bits, more than a GPU's table holds at once */
    CODE_PART_SIZE = 2,
    WANTED = 9,
    ALL = PLACES / 2 + 100, /* more than the mask lets by */
    CHUNK_SHIFT = 11
};
enum { CENTROID_BLOCK, CODEBOOK_BLOCK, ROW_BLOCK, CODE_BLOCK, MASK_BLOCK, CELL_BLOCK, BLOCKS };
static const uint32_t list_starts[LISTS + 1] = {0, 1, 3, GROUPS};

typedef struct {
    code_shape shape;
    block blocks[BLOCKS];
    float query[SIZE];
} scan_sample;

static status make_scan_sample(task *t, scan_sample *out) {
    static const size_t floats[BLOCKS] = {LISTS * SIZE, CODE_PARTS * CODE_PART_SIZE * 256,
                                          PLACES,       PLACES * 5,
                                          PLACES / 32,  PLACES * SIZE};
    for (size_t i = 0; i < BLOCKS; i++) {
        row_batch batch;
        TRY(row_batch_create(t, 1, floats[i], &batch));
        fill_randomly(batch.cells, floats[i], i);
        for (uint32_t place = 0; i == ROW_BLOCK && place < PLACES; place++) {
            memcpy(batch.cells + place, &(uint32_t){place % 10 == 9 ? LIST_NO_ROW : place},
                   sizeof place);
        }
        out->blocks[i] = batch.block;
    }
    fill_randomly(out->query, SIZE, BLOCKS);
    return STATUS_OK;
}

static double plain_cost(const scan_sample *s, size_t row) {
    code_shape shape = s->shape;
    size_t list = (row >= GROUP_ROWS) + (row >= 3 * GROUP_ROWS);
    const float *codebooks = s->blocks[CODEBOOK_BLOCK].data;
    const uint8_t *codes = (const uint8_t *)s->blocks[CODE_BLOCK].data +
                           row / GROUP_ROWS * GROUP_ROWS * code_bytes(shape) + row % GROUP_ROWS;
    float decoded[SIZE];
    memcpy(decoded,
           shape.parts ? (const float *)s->blocks[CENTROID_BLOCK].data + list * SIZE
                       : (const float *)s->blocks[CELL_BLOCK].data + row * SIZE,
           sizeof decoded);
    for (size_t part = 0; part < shape.parts; part++) {
        size_t code = codes[part * shape.bits / 8 * GROUP_ROWS] >> part * shape.bits % 8 &
                      ((1U << shape.bits) - 1);
        for (size_t first = part * SIZE / shape.parts, at = first;
             at < (part + 1) * SIZE / shape.parts; at++) {
            decoded[at] += codebooks[((part * shape.part_size + at - first) << shape.bits) + code];
        }
    }
    double sum = 0;
    for (size_t at = 0; at < SIZE; at++) {
        sum += dense_term(!shape.by_product, s->query[at], decoded[at]);
    }
    return shape.by_product ? -sum : shape.parts ? sum : sqrt(sum);
}

/* Each key is of a visible row and has its cost, and no row left out is clearly better. */
static bool are_right_keys(const scan_sample *s, const list_query *query, const uint64_t *keys) {
    double tolerance = s->shape.bits == 4 ? 0.1 : 1e-5; /* each part is rounded to 7 bits */
    bool given[PLACES] = {0};
    double worst = -INFINITY;
    for (size_t i = 0; i < query->wanted; i++) {
        uint32_t row = (uint32_t)keys[i];
        double cost = keys[i] == DENSE_NO_KEY ? INFINITY : dense_key_score(DENSE_COST, keys[i]);
        worst = fmax(worst, cost);
        if (keys[i] == DENSE_NO_KEY) {
            continue;
        }
        if (row >= PLACES || given[row] || !(fabs(cost - plain_cost(s, row)) <= tolerance)) {
            return false;
        }
        given[row] = true;
    }
    for (size_t row = 0; row < PLACES; row++) {
        bool visible =
            row % 10 != 9 && row < SEEN_ROWS && (row < GROUP_ROWS || row >= 3 * GROUP_ROWS) &&
            (query->mask_block == LIST_NO_MASK || bitmap_get(s->blocks[MASK_BLOCK].data, row));
        if (given[row] ? !visible : visible && plain_cost(s, row) < worst - tolerance) {
            return false;
        }
    }
    return true;
}

static status check_scan(task *t, size_t bits, bool by_product) {
    static const uint32_t probed[] = {2, 0};
    scan_sample s = {
        .shape = {SIZE, bits ? CODE_PARTS : 0, bits ? CODE_PART_SIZE : 0, bits, by_product}};
    TRY(make_scan_sample(t, &s));
    /* The places that pad a short part hold zeros. */
    for (size_t part = 0; part < s.shape.parts; part++) {
        size_t used = (part + 1) * SIZE / CODE_PARTS - part * SIZE / CODE_PARTS;
        memset((float *)s.blocks[CODEBOOK_BLOCK].data + ((part * CODE_PART_SIZE + used) << bits), 0,
               (CODE_PART_SIZE - used) * sizeof(float) << bits);
    }
    list_query queries[] = {{WANTED, 0, LIST_NO_MASK, s.query, probed, 2},
                            {ALL, WANTED, MASK_BLOCK, s.query, probed, 2}};
    uint64_t keys[WANTED + ALL];
    list_scan_arguments a = {
        s.shape,    SEEN_ROWS,       1,       (const uint32_t *const[]){list_starts},
        CELL_BLOCK, CHUNK_SHIFT,     queries, COUNT_OF(queries),
        keys,       DATATYPE_FLOAT32};
    TRY(compute_run(t, &(kernel_call){.op = OP_LIST_SCAN,
                                      .blocks = s.blocks,
                                      .block_count = BLOCKS,
                                      .list_scan = &a,
                                      .output = keys,
                                      .output_bytes = sizeof keys}));
    if (!are_right_keys(&s, &queries[0], keys) || !are_right_keys(&s, &queries[1], keys + WANTED)) {
        return fail(t, STATUS_INVALID, "wrong candidates with %zu-bit codes", bits);
    }
    return STATUS_OK;
}

status selftest_list_scan(task *t) {
    for (size_t bits = 0; bits <= 8; bits += 4) {
        TRY(check_scan(t, bits, false));
        TRY(check_scan(t, bits, true));
    }
    return t->backend == BACKEND_CPU ? selftest_graph(t) : STATUS_OK;
}
