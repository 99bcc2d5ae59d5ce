/* Classes of characters, and the ways to make two spellings of a word one. */
#pragma once

#include "core/base/buffer.h"

bool is_letter(uint32_t code);
bool is_letter_or_digit(uint32_t code);
bool is_combining_mark(uint32_t code);
bool is_white_space(uint32_t code);
/* Of a script that is written without spaces, such as Chinese, Japanese and Thai. */
bool is_unspaced(uint32_t code);

size_t count_characters(span text);
/* All of the text if it has no more than that. */
span first_characters(span text, size_t count);

/* Each of these appends to `out`, which must not hold `text`. */
typedef void text_mapping(span text, buffer *out);

/* By Unicode's rules, which give a final Σ its own form. */
void append_lower_case(span text, buffer *out);
/* Lower case that does not depend on a letter's place: ς becomes σ, and İ becomes i. */
void append_folded_case(span text, buffer *out);
/* Latin letters lose their accents and ligatures. Other scripts stay as they are. */
void append_folded_to_ascii(span text, buffer *out);
/* Compatibility decomposition (NFKD), less the marks that a script's writers often leave out. */
void append_decomposed(span text, buffer *out);
