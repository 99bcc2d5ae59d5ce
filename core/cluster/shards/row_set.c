/* A set is a word that is zero if it is all of the live rows, and otherwise a list of pieces. */
#include "core/cluster/shards/row_set.h"

#include "core/base/memory.h"
#include "core/compute/compute.h"
#include "core/segment/cache.h"

/* Below this share of the rows, looking each one up is quicker than keeping a table. */
enum { ROWS_FOR_EACH_LOOKED_UP = 64 };

/* Bit i stands for the live row of rank `first` + i. */
typedef struct {
    uint64_t first, bits;
} piece;

static uint64_t word_of(row_mask mask, size_t rows, size_t word) {
    size_t left = rows - 64 * word;
    return mask.bits ? mask.bits[word] : left < 64 ? (UINT64_C(1) << left) - 1 : UINT64_MAX;
}

/* Takes out the places that are not live, from the highest down. */
static uint64_t close_gaps(uint64_t bits, uint64_t live) {
    for (uint64_t gaps = ~live; gaps != 0 && bits != 0;) {
        uint64_t below = (UINT64_C(1) << (63 - __builtin_clzll(gaps))) - 1;
        bits = (bits & below) | ((bits >> 1) & ~below);
        gaps &= below;
    }
    return bits;
}

/* Puts them back, from the lowest up. */
static uint64_t open_gaps(uint64_t bits, uint64_t live) {
    for (uint64_t gaps = ~live; gaps != 0 && bits != 0; gaps &= gaps - 1) {
        uint64_t below = (gaps & -gaps) - 1;
        bits = (bits & below) | ((bits & ~below) << 1);
    }
    return bits;
}

status put_row_set(task *t, const vector_field *field, row_mask mask, buffer *out) {
    size_t rows = field->view->rows;
    buffer pieces = {0};
    row_mask live;
    wire_put(out, mask.count != field->live_rows);
    if (mask.count == field->live_rows) {
        return STATUS_OK;
    }
    TRY(snapshot_live_rows(t, field->snapshot, field, &live));
    for (size_t word = 0, rank = 0; word < bitmap_words(rows); word++) {
        uint64_t alive = word_of(live, rows, word);
        uint64_t bits = mask.count > 0 ? word_of(mask, rows, word) & alive : 0;
        if (bits != 0) {
            buffer_append(&pieces, &(piece){rank, close_gaps(bits, alive)}, sizeof(piece));
        }
        rank += (size_t)__builtin_popcountll(alive);
    }
    wire_put_span(out, buffer_span(&pieces));
    status result = buffer_status(t, &pieces);
    buffer_free(&pieces);
    return result;
}

status take_row_set(task *t, const vector_field *field, wire_reader *in, row_mask *out) {
    size_t rows = field->view->rows;
    size_t count = 0;
    uint64_t *ranks = NULL;
    uint64_t *bits = NULL;
    TRY(snapshot_live_rows(t, field->snapshot, field, out));
    if (wire_take(in) == 0) {
        return wire_status(t, in);
    }
    const piece *pieces = wire_take_list(in, sizeof *pieces, &count);
    TRY(TASK_NEW(t, ranks, bitmap_words(field->live_rows) + 2));
    TRY(TASK_RESERVE(t, bits, bitmap_words(rows)));
    for (const piece *p = pieces; p < pieces + count; p++) {
        TRY(p->first < field->live_rows ? STATUS_OK : fail_malformed_message(t));
        ranks[p->first / 64] |= p->bits << (p->first % 64);
        ranks[p->first / 64 + 1] |= p->bits >> 1 >> (63 - p->first % 64);
    }
    for (size_t word = 0, rank = 0; word < bitmap_words(rows); word++) {
        uint64_t alive = word_of(*out, rows, word);
        uint64_t next = ranks[rank / 64] >> (rank % 64) | ranks[rank / 64 + 1] << 1
                                                                               << (63 - rank % 64);
        bits[word] = open_gaps(next, alive) & alive;
        rank += (size_t)__builtin_popcountll(alive);
    }
    *out = (row_mask){bits, .count = bitmap_count(bits, rows)};
    return wire_status(t, in);
}

/* For each placeholder, its held row plus two, or one if it has none; zero until it is looked up.
 * Neither changes within a generation. */
typedef struct {
    cache_entry entry;
    size_t count;
    _Atomic uint32_t rows[];
} row_table;

static void destroy_table(cache_entry *entry) {
    memory_free(entry);
}

static status find_table(task *t, const vector_field *field, row_table **out) {
    cache *shared = snapshot_masks(field->snapshot);
    XXH128_hash_t name = XXH3_128bits(&field->index, sizeof field->index);
    cache_entry *entry = NULL;
    TRY(cache_find(t, shared, name, &entry));
    if (!entry) {
        size_t bytes = sizeof(row_table) + field->view->rows * sizeof(uint32_t);
        row_table *table = memory_allocate_zeroed(1, bytes);
        TRY(table ? STATUS_OK : fail_memory(t));
        table->entry = (cache_entry){.name = name, .destroy = destroy_table, .bytes = bytes};
        table->count = field->view->rows;
        entry = &table->entry;
        TRY(cache_add(t, shared, &entry));
    }
    *out = (row_table *)entry;
    return STATUS_OK;
}

static uint32_t held_row(const vector_field *field, row_table *table, uint32_t row) {
    _Atomic uint32_t *known = table && row < table->count ? &table->rows[row] : NULL;
    uint32_t stored = known ? atomic_load_explicit(known, memory_order_relaxed) : 0;
    if (stored == 0) {
        const snapshot *s = field->snapshot;
        stored = snapshot_row_of_slot(s, field->held, snapshot_slot_of_row(s, field, row)) + 2;
        if (known) {
            atomic_store_explicit(known, stored, memory_order_relaxed);
        }
    }
    return stored - 2;
}

status held_rows(task *t, const vector_field *field, row_mask set, row_mask *held, row_mask *own) {
    if (set.count == field->live_rows && !own) {
        return snapshot_live_rows(t, field->snapshot, field->held, held);
    }
    size_t rows = field->view->rows;
    row_table *table = NULL;
    uint64_t *held_bits = NULL;
    uint64_t *own_bits = NULL;
    TRY(set.count > rows / ROWS_FOR_EACH_LOOKED_UP ? find_table(t, field, &table) : STATUS_OK);
    TRY(TASK_NEW(t, held_bits, bitmap_words(field->held->view->rows)));
    TRY(TASK_NEW(t, own_bits, own ? bitmap_words(rows) : 0));
    *held = (row_mask){.bits = held_bits};
    for (size_t word = 0; word < bitmap_words(rows); word++) {
        for (uint64_t bits = word_of(set, rows, word); bits != 0; bits &= bits - 1) {
            uint32_t row = (uint32_t)(64 * word + (size_t)__builtin_ctzll(bits));
            uint32_t found = held_row(field, table, row);
            if (found == NO_ROW) {
                continue;
            }
            bitmap_set(held_bits, found);
            held->count++;
            if (own) {
                bitmap_set(own_bits, row);
            }
        }
    }
    if (own) {
        *own = (row_mask){own_bits, .count = held->count};
    }
    return compute_new_task_id(t, &held->id);
}

status take_held_rows(task *t, const vector_field *field, wire_reader *in, row_mask *held,
                      row_mask *own) {
    row_mask set;
    TRY(take_row_set(t, field, in, &set));
    return held_rows(t, field, set, held, own);
}
