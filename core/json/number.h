/* Numbers from text, correctly rounded, and the rules of each number_kind. */
#pragma once

#include "core/base/matrix.h"

/* Reads [+-]digits[.digits][e[+-]digits], ".5", "5.", nan, inf or infinity into one cell of the
 * kind. `point` is the decimal mark. Returns the end of the number, or NULL if there is none or the
 * kind refuses it. Nothing from `end` on is read. */
const char *number_read(const char *at, const char *end, char point, number_kind kind, void *cell);

/* Stores a value in one cell of the kind; false if the kind refuses it. */
bool number_store(double value, number_kind kind, void *cell);
/* Returns how many were stored before the first that the kind refuses. */
size_t number_store_all(const double *values, size_t count, number_kind kind, void *cells);

/* The whole text is digits, and they fit. */
bool number_read_u64(span text, uint64_t *out);

/* What the kind accepts, to follow "expected" in a message. */
const char *number_kind_wording(number_kind kind);
