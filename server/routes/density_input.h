/* The JSON of densities and decoders. Everything is read as doubles; the core checks the shapes. */
#pragma once

#include "core/decoder/schedule.h"
#include "core/json/json.h"

/* An array, or one number as a list of one. An absent member has no rows. */
status read_numbers(task *t, const json *object, const char *key, number_kind kind, matrix *out);
status read_kernel_method(task *t, const json *options, kernel_method *out);
/* `clamp`, `method` and `rate_scale`. */
status read_intensity_options(task *t, const json *options, intensity_options *out);

/* The body of a PUT, or of an append. */
status read_recording(task *t, const json *body, recording *out);
status read_decoding_request(task *t, const json *body, decoding_request *out);
/* `position_time` and `position`. */
status read_track(task *t, const json *body, track *out);
