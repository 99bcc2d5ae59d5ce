/* mma.sync. Each shape places element i of a lane's fragment by the formulas under "Matrix
 * Fragments for mma" in the PTX manual, whose groupID and threadID_in_group are g and t here. */
#include "emulator.hpp"
#include "mma_emulated.h"

namespace {
using emulator::LANES;
constexpr unsigned COLUMNS = 8;

struct place {
    unsigned row, column;
};

struct int8_values {
    using sum = int;
    static int element(const uint32_t *words, unsigned i) {
        return static_cast<int8_t>(words[i / 4] >> i % 4 * 8);
    }
};

struct fp16_values {
    using sum = float;
    static float element(const uint32_t *words, unsigned i) {
        uint32_t half = words[i / 2] >> i % 2 * 16;
        uint32_t magnitude = (half & 0x7fff) << 13;
        float value = (half & 0x7c00) == 0x7c00 ? __uint_as_float(magnitude | 0x7f800000)
                                                : __uint_as_float(magnitude) * 0x1p112F;
        return half & 0x8000 ? -value : value;
    }
};

struct m8n8k16 : int8_values {
    static constexpr unsigned ROWS = 8, DEPTH = 16;
    static place a(unsigned g, unsigned t, unsigned i) {
        return {g, t * 4 + i};
    }
    static place b(unsigned g, unsigned t, unsigned i) {
        return {t * 4 + i, g};
    }
};

struct m16n8k32 : int8_values {
    static constexpr unsigned ROWS = 16, DEPTH = 32;
    static place a(unsigned g, unsigned t, unsigned i) {
        return {i < 4 || (i >= 8 && i < 12) ? g : g + 8, t * 4 + (i & 3) + (i < 8 ? 0 : 16)};
    }
    static place b(unsigned g, unsigned t, unsigned i) {
        return {t * 4 + (i & 3) + (i < 4 ? 0 : 16), g};
    }
};

struct m16n8k8 : fp16_values {
    static constexpr unsigned ROWS = 16, DEPTH = 8;
    static place a(unsigned g, unsigned t, unsigned i) {
        return {i < 2 ? g : g + 8, t * 2 + (i & 1)};
    }
    static place b(unsigned g, unsigned t, unsigned i) {
        return {t * 2 + i, g};
    }
};

struct m16n8k16 : fp16_values {
    static constexpr unsigned ROWS = 16, DEPTH = 16;
    static place a(unsigned g, unsigned t, unsigned i) {
        return {i < 2 || (i >= 4 && i < 6) ? g : g + 8, t * 2 + (i & 1) + (i < 4 ? 0 : 8)};
    }
    static place b(unsigned g, unsigned t, unsigned i) {
        return {t * 2 + (i & 1) + (i < 2 ? 0 : 8), g};
    }
};

template <typename Shape> struct fragments {
    const uint32_t *a, *b;
    typename Shape::sum *c;
    bool done;
};

template <typename Shape> void multiply_for_warp(fragments<Shape> *const *lanes) {
    typename Shape::sum a[Shape::ROWS][Shape::DEPTH], b[COLUMNS][Shape::DEPTH];
    for (unsigned lane = 0; lane < LANES; lane++) {
#pragma GCC unroll 16
        for (unsigned i = 0; i < Shape::ROWS * Shape::DEPTH / LANES; i++) {
            place at = Shape::a(lane >> 2, lane % 4, i);
            a[at.row][at.column] = Shape::element(lanes[lane]->a, i);
        }
#pragma GCC unroll 8
        for (unsigned i = 0; i < Shape::DEPTH * COLUMNS / LANES; i++) {
            place at = Shape::b(lane >> 2, lane % 4, i);
            b[at.column][at.row] = Shape::element(lanes[lane]->b, i);
        }
    }
    for (unsigned lane = 0; lane < LANES; lane++) {
        for (unsigned i = 0; i < Shape::ROWS * COLUMNS / LANES; i++) {
            place at = {(lane >> 2) + (i < 2 ? 0 : 8), lane % 4 * 2 + (i & 1)};
            typename Shape::sum sum = lanes[lane]->c[i];
            for (unsigned k = 0; k < Shape::DEPTH; k++) {
                sum += a[at.row][k] * b[at.column][k];
            }
            lanes[lane]->c[i] = sum;
        }
        lanes[lane]->done = true;
    }
}

/* The first lane to go on does the whole product, while the others' fragments are still there. */
template <typename Shape>
void multiply(typename Shape::sum *c, const uint32_t *a, const uint32_t *b) {
    fragments<Shape> own = {a, b, c, false};
    const uint64_t *brought = emulator::meet_warp(~0U, reinterpret_cast<uintptr_t>(&own));
    if (own.done) {
        return;
    }
    fragments<Shape> *lanes[LANES];
    memcpy(lanes, brought, sizeof lanes);
    for (const fragments<Shape> *lane : lanes) {
        if (!emulator::thread_memory.holds(lane)) {
            emulator::reject("mma.sync needs the whole warp");
        }
    }
    multiply_for_warp(lanes);
}

void require_ampere() {
    if (!has_ampere_mma()) {
        emulator::reject("this shape of mma.sync needs compute capability 8.0");
    }
}
} // namespace

bool has_ampere_mma() {
    static const bool has = [] {
        cudaDeviceProp properties;
        cudaGetDeviceProperties(&properties, 0);
        return properties.major >= 8;
    }();
    return has;
}

void mma_m8n8k16_s8(int &c0, int &c1, uint32_t a, uint32_t b) {
    int c[2] = {c0, c1};
    multiply<m8n8k16>(c, &a, &b);
    c0 = c[0];
    c1 = c[1];
}

void mma_m16n8k8_f16(float (&c)[4], uint32_t a0, uint32_t a1, uint32_t b) {
    const uint32_t a[2] = {a0, a1};
    multiply<m16n8k8>(c, a, &b);
}

void mma_m16n8k32_s8(int (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
    require_ampere();
    multiply<m16n8k32>(c, a, b);
}

void mma_m16n8k16_f16(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
    require_ampere();
    multiply<m16n8k16>(c, a, b);
}

uint32_t pack_halves(float first, float second) {
    const _Float16 halves[2] = {static_cast<_Float16>(first), static_cast<_Float16>(second)};
    uint32_t word = 0;
    memcpy(&word, halves, sizeof word);
    return word;
}
