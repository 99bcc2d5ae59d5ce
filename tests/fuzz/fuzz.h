/* What the fuzz targets share. A target may refuse its input, with a reason; it may not crash,
 * leak, or accept it and then break a promise. */
#pragma once

#include "core/collection/catalog.h"
#include "core/json/text.h"

/* X(name) stands for fuzz_name(), whose seeds are in corpus/name. */
#define FUZZ_TARGETS(X) FILE_TARGETS(X) REQUEST_TARGETS(X)
#define FILE_TARGETS(X)                                                                            \
    X(csv)                                                                                         \
    X(fvecs)                                                                                       \
    X(gzip) X(json_lines) X(model) X(npy) X(npz) X(ragged) X(segment) X(snapshot) X(word2vec)
#define REQUEST_TARGETS(X) X(chord) X(filter) X(json) X(number) X(phrase)

typedef status fuzz_target(task *t, span input);

#define DECLARE_TARGET(name) fuzz_target fuzz_##name;
FUZZ_TARGETS(DECLARE_TARGET)

#define require(condition) ((condition) ? (void)0 : fuzz_abort(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_abort(const char *condition, const char *file, int line);

/* Aborts unless the text is empty, or a JSON object that is fit to send to a client. */
void require_payload(task *t, span text);

/* An empty data folder and its catalog, which both go when the task finishes. */
status fuzz_catalog(task *t, const char **folder, catalog **out);

/* Restores a snapshot file as "c". If that is not refused, aborts unless each point can be read. */
status fuzz_restore(task *t, catalog *cat, const char *path);

/* libFuzzer's entry. The variable AKIN_FUZZ_TARGET chooses the target. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* How many inputs the target has not refused. */
size_t fuzz_accepted_count(void);
