/* Runs a target on each file of a folder, whole and cut short, without libFuzzer. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

enum { LARGEST_INPUT = 65536, CUTS = 8 };

static void replay(const char *path) {
    static uint8_t bytes[LARGEST_INPUT];
    FILE *file = fopen(path, "rb");
    require(file);
    size_t whole = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    fprintf(stderr, "%s\n", path);
    for (size_t cut = 1; cut <= CUTS; cut++) {
        /* A copy of the exact size lets a sanitizer see a read past its end. */
        size_t size = whole * cut / CUTS;
        uint8_t *copy = malloc(max_size(size, 1));
        require(copy);
        LLVMFuzzerTestOneInput(memcpy(copy, bytes, size), size);
        free(copy);
    }
}

int main(int argc, char **argv) {
    require(argc == 2);
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/*", argv[1]);
    glob_t found;
    require(glob(pattern, 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        replay(found.gl_pathv[i]);
    }
    globfree(&found);
    /* Seeds that are all refused would start the fuzzer nowhere. */
    require(fuzz_accepted_count() > 0);
    return EXIT_SUCCESS;
}
