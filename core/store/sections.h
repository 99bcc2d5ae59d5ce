/* The container of segments and indexes: numbered sections, checksummed in blocks. A file is
 *
 *     the sections, each aligned | where each lies | a checksum for each block | the trailer
 */
#pragma once

#include "core/base/common.h"

#define SECTIONS_MARK "akinseg2"

enum { SECTION_ALIGNMENT = 256, CHECKSUM_BLOCK_BYTES = 64 << 10 };

typedef struct {
    uint64_t offset, size;
} section_place;

typedef struct {
    uint64_t content_bytes, section_count;
    uint64_t checksum; /* of all that lies between the sections and itself */
    char mark[8];
} sections_trailer;
