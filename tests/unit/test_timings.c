#include <math.h>

#include "core/selftest/timings.h"
#include "tests/unit/unit.h"

enum { SIZES = 4 };

/* Four timings, from 10 us of work to 10 ms, of a machine whose times are straight lines. */
static double crossover_of(double cpu_rate, double gpu_overhead, double gpu_rate) {
    timing timings[SIZES];
    for (size_t i = 0; i < SIZES; i++) {
        double work = 1e-5 * pow(10, (double)i);
        timings[i] = (timing){work, work * cpu_rate, gpu_overhead + work * gpu_rate};
    }
    return timings_crossover(timings, SIZES);
}

START_TEST(lines_cross_between_two_sizes) {
    ck_assert_double_eq_tol(crossover_of(0.25, 1e-4, 0.05), 5e-4, 1e-12);
}

START_TEST(a_gpu_that_always_wins_still_has_its_overhead) {
    ck_assert_double_eq_tol(crossover_of(2, 4e-6, 0), 2e-6, 1e-12);
}

START_TEST(a_gpu_that_has_not_won_yet_will_at_larger_sizes) {
    ck_assert_double_eq_tol(crossover_of(0.01, 1e-3, 0), 0.1, 1e-9);
    ck_assert_double_eq_tol(crossover_of(0.5, 1e-3, 0.45), 0.02, 1e-9);
}

START_TEST(a_gpu_with_the_slower_arithmetic_never_wins) {
    ck_assert(isinf(crossover_of(0.1, 1e-4, 0.3)));
}

START_TEST(a_lucky_small_call_does_not_move_the_crossover) {
    const timing timings[] = {{1, 2, 1}, {2, 2, 3}, {4, 4, 3}};
    ck_assert_double_eq_tol(timings_crossover(timings, COUNT_OF(timings)), 3, 1e-12);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, lines_cross_between_two_sizes);
    tcase_add_test(tests, a_gpu_that_always_wins_still_has_its_overhead);
    tcase_add_test(tests, a_gpu_that_has_not_won_yet_will_at_larger_sizes);
    tcase_add_test(tests, a_gpu_with_the_slower_arithmetic_never_wins);
    tcase_add_test(tests, a_lucky_small_call_does_not_move_the_crossover);
}
