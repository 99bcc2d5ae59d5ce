/* The requests of densities and decoders. All is read as doubles; the core checks the shapes. */
#pragma once

#include "core/decoder/posterior.h"
#include "server/routes/array_body.h"

status read_kernel_method(task *t, const json *options, kernel_method *out);
/* `clamp`, `method` and `rate_scale`. */
status read_intensity_options(task *t, const json *options, intensity_options *out);

/* An .npz has no way to list an electrode without arrays, so it is taken to have at least
 * `electrodes`. */
status read_recording(task *t, const array_body *body, size_t electrodes, recording *out);
status read_decoding_request(task *t, const array_body *body, size_t electrodes, bool is_local,
                             decoding_request *out);
/* `position_time` and `position`. */
status read_track(task *t, const array_body *body, track *out);
/* All but the likelihood. */
status read_posterior_request(task *t, const array_body *body, const decoder *d,
                              posterior_request *out);
status read_log_likelihood(task *t, const array_body *body, size_t bins, matrix *out);
