#include "core/store/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/bitmap.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/store/folder.h"
#include "core/store/mapping.h"

enum { BLOCKS_A_STEP = 64 };

static size_t block_count(const mapped_file *f) {
    return divide_up(f->content_bytes, CHECKSUM_BLOCK_BYTES);
}

static const char *block_checksums(const mapped_file *f) {
    return f->data + f->content_bytes + f->section_count * sizeof(section_place);
}

static status fail_malformed(task *t) {
    return fail(t, STATUS_DAMAGED, "a file is damaged: it is cut short, or its end is malformed");
}

static status read_trailer(task *t, mapped_file *f) {
    sections_trailer end;
    memcpy(&end, f->data + f->size - sizeof end, sizeof end);
    if (memcmp(end.mark, SECTIONS_MARK, sizeof end.mark) != 0 || end.content_bytes > f->size ||
        end.section_count > f->size) {
        return fail_malformed(t);
    }
    f->content_bytes = end.content_bytes;
    f->section_count = end.section_count;
    f->checksum = end.checksum;
    size_t tables = f->section_count * sizeof(section_place) + block_count(f) * sizeof(uint64_t);
    span covered = {f->data + f->content_bytes, tables + offsetof(sections_trailer, checksum)};
    if (f->content_bytes + tables + sizeof end != f->size ||
        stored_checksum(covered, 0) != end.checksum) {
        return fail_malformed(t);
    }
    return STATUS_OK;
}

static status read_tables(task *t, mapped_file *f) {
    TRY(read_trailer(t, f));
    f->sections = memory_allocate(f->section_count, sizeof *f->sections);
    f->verified_blocks = memory_allocate_zeroed(bitmap_words(block_count(f)), sizeof(uint64_t));
    if (!f->sections || !f->verified_blocks) {
        return fail_memory(t);
    }
    memcpy(f->sections, f->data + f->content_bytes, f->section_count * sizeof *f->sections);
    for (const section_place *s = f->sections; s < f->sections + f->section_count; s++) {
        if (s->offset % SECTION_ALIGNMENT != 0 || s->offset > f->content_bytes ||
            s->size > f->content_bytes - s->offset) {
            return fail_malformed(t);
        }
    }
    return STATUS_OK;
}

static status map_range(task *t, const char *path, file_range range, size_t slack, mapped_file *f) {
    struct stat info;
    if (fstat(range.file, &info) != 0) {
        return fail_with_errno(t, errno, "read a file's size");
    }
    size_t rest = (size_t)info.st_size - min_size(range.offset, (size_t)info.st_size);
    f->size = range.size = range.size == SIZE_MAX ? rest : range.size;
    if (!S_ISREG(info.st_mode) || f->size < sizeof(sections_trailer) || f->size > rest) {
        return fail_malformed(t);
    }
    TRY(mapping_create(t, path, range, slack, &f->mapping));
    f->data = mapping_data(f->mapping);
    return read_tables(t, f);
}

static status hand_over(status result, mapped_file *f, mapped_file **out) {
    if (result == STATUS_OK) {
        *out = f;
    } else {
        mapped_file_close(f);
    }
    return result;
}

status mapped_file_open(task *t, const char *path, size_t slack, mapped_file **out) {
    return mapped_file_open_part(t, path, 0, SIZE_MAX, slack, out);
}

status mapped_file_open_part(task *t, const char *path, size_t offset, size_t size, size_t slack,
                             mapped_file **out) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return errno == ENOENT ? fail(t, STATUS_DAMAGED, "a file is damaged: it is missing")
                               : fail_with_errno(t, errno, "open a file");
    }
    mapped_file *f = memory_allocate_zeroed(1, sizeof *f);
    status result =
        f ? map_range(t, path, (file_range){file, offset, size}, slack, f) : fail_memory(t);
    close(file);
    return hand_over(result, f, out);
}

status mapped_file_adopt(task *t, char *bytes, size_t size, mapped_file **out) {
    mapped_file *f = memory_allocate_zeroed(1, sizeof *f);
    if (!f) {
        memory_free(bytes);
        return fail_memory(t);
    }
    f->data = bytes;
    f->size = size;
    return hand_over(read_tables(t, f), f, out);
}

void mapped_file_close(mapped_file *f) {
    if (!f) {
        return;
    }
    if (f->mapping) {
        mapping_destroy(f->mapping);
    } else {
        memory_free((void *)f->data);
    }
    memory_free(f->sections);
    memory_free((void *)f->verified_blocks);
    memory_free(f);
}

static bool is_verified(const mapped_file *f, size_t number) {
    return atomic_load_explicit(&f->verified_blocks[number / 64], memory_order_relaxed) >>
               (number % 64) &
           1;
}

static bool verify_block(const mapped_file *f, size_t number) {
    size_t start = number * CHECKSUM_BLOCK_BYTES;
    span bytes = {f->data + start, min_size(CHECKSUM_BLOCK_BYTES, f->content_bytes - start)};
    uint64_t expected = 0;
    memcpy(&expected, block_checksums(f) + number * sizeof expected, sizeof expected);
    if (stored_checksum(bytes, number) != expected) {
        mapped_file_report(f, "a block fails its checksum");
        return false;
    }
    f->verified_blocks[number / 64] |= UINT64_C(1) << (number % 64);
    return true;
}

bool mapped_file_verify_blocks(const mapped_file *f, const void *bytes, size_t size) {
    size_t start = (size_t)((const char *)bytes - f->data);
    size_t end = divide_up(min_size(start + size, f->content_bytes), CHECKSUM_BLOCK_BYTES);
    for (size_t number = start / CHECKSUM_BLOCK_BYTES; number < end; number++) {
        if (!is_verified(f, number) && (f->damage || !verify_block(f, number))) {
            return false;
        }
    }
    return true;
}

typedef struct {
    const task *task;
    const mapped_file *file;
    size_t first, end;
    bool is_afresh;
} block_range;

static void check_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const block_range *range = context;
    size_t first = range->first + index * BLOCKS_A_STEP;
    for (size_t number = first;
         number < min_size(first + BLOCKS_A_STEP, range->end) && !task_is_over(range->task);
         number++) {
        if (range->is_afresh || !is_verified(range->file, number)) {
            verify_block(range->file, number);
        }
    }
}

static status check_range(task *t, block_range range) {
    parallel_for(t, divide_up(range.end - range.first, BLOCKS_A_STEP), check_step, &range);
    const char *damage = mapped_file_damage(range.file);
    TRY(damage ? fail(t, STATUS_DAMAGED, "a file is damaged: %s", damage) : task_check(t));
    if (range.first == 0 && range.end == block_count(range.file)) {
        mapped_file_trust((mapped_file *)range.file);
    }
    return STATUS_OK;
}

status mapped_file_check(task *t, const mapped_file *f, span bytes) {
    size_t start = (size_t)(bytes.data - f->data);
    size_t end = divide_up(min_size(start + bytes.size, f->content_bytes), CHECKSUM_BLOCK_BYTES);
    return f->is_verified
               ? STATUS_OK
               : check_range(t, (block_range){t, f, start / CHECKSUM_BLOCK_BYTES, end, false});
}

status mapped_file_check_afresh(task *t, const mapped_file *f) {
    return check_range(t, (block_range){t, f, 0, block_count(f), true});
}

void mapped_file_trust(mapped_file *f) {
    f->is_verified = true;
}

void mapped_file_report(const mapped_file *f, const char *damage) {
    ((mapped_file *)f)->damage = damage;
}

/* A cut inside a page leaves zeros and raises no signal, but any cut takes the last byte. */
const char *mapped_file_damage(const void *file) {
    const mapped_file *f = file;
    if (f->mapping &&
        (((const volatile char *)f->data)[f->size - 1] == 0 || mapping_is_lost(f->mapping))) {
        return "it was cut short, or the disk could not read it";
    }
    return f->mapping && mapping_was_written(f->mapping) ? "another program has written to it"
                                                         : f->damage;
}

void mapped_files_notice_writes(void) {
    mapping_notice_writes();
}

size_t mapped_file_count(void) {
    return mapping_count();
}
