/* Works out the table of powers exactly, in long arithmetic. */
#include "core/json/powers.h"

#include <pthread.h>

/* 1,152 bits hold 5^324, and leave over 128 after a division by 5^342. The lowest limb is first. */
enum { LIMBS = 18 };

uint128 powers_of_ten[GREATEST_POWER - LEAST_POWER + 1];
atomic_bool powers_of_ten_are_filled;

static uint128 leading_bits(const uint64_t *limbs) {
    size_t top = LIMBS - 1;
    while (limbs[top] == 0) {
        top--;
    }
    int zeros = __builtin_clzll(limbs[top]);
    uint128 upper = (uint128)limbs[top] << 64 | limbs[top - 1];
    return upper << zeros | (uint128)limbs[top - 2] >> (64 - zeros);
}

static void multiply_by_five(uint64_t *limbs) {
    uint128 carry = 0;
    for (size_t i = 0; i < LIMBS; i++) {
        carry += (uint128)limbs[i] * 5;
        limbs[i] = (uint64_t)carry;
        carry >>= 64;
    }
}

static void divide_by_five(uint64_t *limbs) {
    uint128 rest = 0;
    for (size_t i = LIMBS; i-- > 0;) {
        rest = rest << 64 | limbs[i];
        limbs[i] = (uint64_t)(rest / 5);
        rest %= 5;
    }
}

/* Powers of five have the same leading bits as powers of ten. */
static void fill_table(void) {
    uint64_t rising[LIMBS] = {[2] = 1};
    for (int power = 0; power <= GREATEST_POWER; power++) {
        powers_of_ten[power - LEAST_POWER] = leading_bits(rising);
        multiply_by_five(rising);
    }
    uint64_t falling[LIMBS] = {[LIMBS - 1] = UINT64_C(1) << 63};
    for (int power = -1; power >= LEAST_POWER; power--) {
        divide_by_five(falling);
        powers_of_ten[power - LEAST_POWER] = leading_bits(falling);
    }
    atomic_store(&powers_of_ten_are_filled, true);
}

void powers_of_ten_fill(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
}
