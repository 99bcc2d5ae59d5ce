#include "core/filter/slice.h"

status slice_parse(task *t, const json *node, id_slice *out) {
    TRY(json_only_keys(t, node, "slice", "total index"));
    TRY(json_as_u64(t, json_get(node, "total"), "slice.total", &out->total));
    TRY(json_as_u64(t, json_get(node, "index"), "slice.index", &out->index));
    return out->index < out->total ? STATUS_OK
                                   : json_refuse(t, node, "slice", "an index below the total");
}

static uint64_t rotate(uint64_t bits, int by) {
    return bits << by | bits >> (64 - by);
}

static void sip_rounds(uint64_t v[4], int rounds) {
    for (; rounds > 0; rounds--) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

/* SipHash-2-4 (Aumasson and Bernstein, 2012) of whole little-endian words, with a key of zero. */
static uint64_t siphash(const uint64_t *words, size_t count) {
    uint64_t v[4] = {0x736f6d6570736575, 0x646f72616e646f6d, 0x6c7967656e657261,
                     0x7465646279746573};
    for (size_t i = 0; i <= count; i++) {
        uint64_t word = i < count ? words[i] : (uint64_t)count * sizeof *words << 56;
        v[3] ^= word;
        sip_rounds(v, 2);
        v[0] ^= word;
    }
    v[2] ^= 0xff;
    sip_rounds(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

bool slice_contains(id_slice slice, point_id id) {
    uint64_t uuid[] = {__builtin_bswap64(id.high), __builtin_bswap64(id.low)};
    return (id.is_uuid ? siphash(uuid, 2) : siphash(&id.low, 1)) % slice.total == slice.index;
}
