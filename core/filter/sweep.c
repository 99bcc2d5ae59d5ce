#include "core/filter/sweep.h"

#include "core/base/bitmap.h"
#include "core/base/pool.h"

/* A multiple of 64, so that no two threads share a word. */
enum { BITS_PER_STEP = 1 << 16 };

typedef struct {
    uint64_t *bits;
    size_t count;
    const matcher *matcher;
    const uint64_t *cell_bits;
    const uint32_t *starts;
} sweep;

static void run_sweep(const task *t, parallel_step *step, sweep s) {
    parallel_for(t, divide_up(s.count, BITS_PER_STEP), step, &s);
}

static void test_cells(void *context, size_t step, size_t worker) {
    (void)worker;
    const sweep *s = context;
    size_t end = min_size((step + 1) * BITS_PER_STEP, s->count);
    for (size_t first = step * BITS_PER_STEP; first < end; first += 64) {
        if (s->bits[first / 64] != 0) {
            s->bits[first / 64] &= matcher_test_cells(s->matcher, first, min_size(end - first, 64));
        }
    }
}

static inline bool any_bit_between(const uint64_t *bits, size_t first, size_t end) {
    if (end - first >= 64) {
        return bitmap_next(bits, end, first) < end;
    }
    const uint64_t *word = bits + first / 64;
    uint64_t window = word[0] >> (first % 64) | word[1] << 1 << (63 - first % 64);
    return (window & ((UINT64_C(1) << (end - first)) - 1)) != 0;
}

static uint64_t owners_of_any(const uint64_t *cell_bits, const uint32_t *starts, size_t count) {
    uint64_t owners = 0;
    for (size_t item = count; item-- > 0;) {
        owners += owners + any_bit_between(cell_bits, starts[item], starts[item + 1]);
    }
    return owners;
}

static void test_owners(void *context, size_t step, size_t worker) {
    (void)worker;
    const sweep *s = context;
    size_t end = min_size((step + 1) * BITS_PER_STEP, s->count);
    for (size_t first = step * BITS_PER_STEP; first < end; first += 64) {
        const uint32_t *starts = s->starts + first;
        size_t count = min_size(end - first, 64);
        uint64_t *word = &s->bits[first / 64];
        bool may_pass = *word != 0 && any_bit_between(s->cell_bits, starts[0], starts[count]);
        *word &= may_pass ? owners_of_any(s->cell_bits, starts, count) : 0;
    }
}

void keep_owners(const task *t, const uint64_t *cell_bits, const uint32_t *starts, size_t count,
                 uint64_t *bits) {
    run_sweep(t, test_owners, (sweep){bits, count, .cell_bits = cell_bits, .starts = starts});
}

status sweep_column(task *t, const matcher *m, const column *values, size_t count, uint64_t *bits) {
    if (!values->starts) {
        run_sweep(t, test_cells, (sweep){bits, count, .matcher = m});
        return STATUS_OK;
    }
    size_t cells = values->starts[count];
    size_t words = bitmap_words(cells) + SWEEP_SPARE_WORDS;
    uint64_t *cell_bits = NULL;
    TRY(TASK_RESERVE(t, cell_bits, words));
    memset(cell_bits, 0xff, words * sizeof *cell_bits);
    run_sweep(t, test_cells, (sweep){cell_bits, cells, .matcher = m});
    keep_owners(t, cell_bits, values->starts, count, bits);
    return STATUS_OK;
}
