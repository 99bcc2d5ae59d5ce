#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/limit.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/compute/compute.h"
#include "core/cpu/blas.h"
#include "core/cpu/cpu.h"

enum { MEMORY_LIMIT = 512 << 20 };

static runtime shared;
static fuzz_target *target;
static size_t accepted;

void fuzz_abort(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

void require_payload(task *t, span text) {
    const json *object = NULL;
    if (text.size > 0) {
        require(json_parse(t, text, &object) == STATUS_OK);
        require(json_type_of(object) == JSON_OBJECT && !json_holds_non_finite(object));
    }
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void *path) {
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void close_catalog(void *cat) {
    catalog_close(cat);
}

status fuzz_catalog(task *t, const char **folder, catalog **out) {
    const char *parent = getenv("TMPDIR");
    char *path = task_format(t, "%s/akin-fuzz-XXXXXX", parent ? parent : "/tmp");
    require(path && mkdtemp(path));
    *folder = path;
    TRY(task_defer(t, remove_folder, path));
    TRY(catalog_open(t, &(catalog_options){.folder = path}, out));
    return task_defer(t, close_catalog, *out);
}

static fuzz_target *find_target(const char *wanted) {
#define MATCH_TARGET(name)                                                                         \
    if (wanted && strcmp(wanted, #name) == 0) {                                                    \
        return fuzz_##name;                                                                        \
    }
    FUZZ_TARGETS(MATCH_TARGET)
    fuzz_abort("AKIN_FUZZ_TARGET names a target", __FILE__, __LINE__);
}

static void set_up(void) {
    target = find_target(getenv("AKIN_FUZZ_TARGET"));
    log_configure(LOG_ERROR, LOG_AS_TEXT);
    memory_set_limit(MEMORY_LIMIT);
    shared.isa = isa_best();
    for (limit which = 0; which < LIMIT_COUNT; which++) {
        shared.limits[which] = limit_describe(which)->preset;
    }
    task t;
    task_start(&t, &shared);
    require(blas_prepare(&t) == STATUS_OK);
    require(compute_open(&t, &(compute_options){.backend = BACKEND_CPU}, &shared.compute) ==
            STATUS_OK);
    task_finish(&t);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!target) {
        set_up();
    }
    size_t memory_before = memory_in_use();
    task t;
    task_start(&t, &shared);
    status outcome = target(&t, (span){(const char *)data, size});
    require(outcome == STATUS_OK || t.message[0]);
    accepted += outcome == STATUS_OK;
    task_finish(&t);
    require(memory_in_use() == memory_before);
    return 0;
}

size_t fuzz_accepted_count(void) {
    return accepted;
}
