/* A file of sections, mapped for reading. Any thread may read it. Each block is verified before its
 * first use. Damage never stops a reader: it is recorded, for task_check_reads() to find. */
#pragma once

#include <stdatomic.h>

#include "core/base/task.h"
#include "core/store/sections.h"

typedef struct {
    const char *data;
    size_t size, content_bytes, section_count;
    uint64_t checksum; /* of the trailer, and so of the whole file */
    section_place *sections;
    struct mapping *mapping; /* NULL if the bytes are on the heap */
    atomic_bool is_verified;
    const char *_Atomic damage;
    _Atomic uint64_t *verified_blocks;
} mapped_file;

/* `slack` bytes after any section can be read, and mean nothing. The caller owns the result, which
 * holds no descriptor. A missing file is damage. */
status mapped_file_open(task *t, const char *path, size_t slack, mapped_file **out);
/* The same for `size` bytes of a larger file, from a multiple of the page size. */
status mapped_file_open_part(task *t, const char *path, size_t offset, size_t size, size_t slack,
                             mapped_file **out);
/* The same over bytes from memory_allocate(), which it takes even on failure. */
status mapped_file_adopt(task *t, char *bytes, size_t size, mapped_file **out);
/* NULL is allowed. */
void mapped_file_close(mapped_file *f);

/* Empty if there is none of that number. Its bytes are not verified yet. */
static inline span mapped_section(const mapped_file *f, size_t number) {
    section_place place = number < f->section_count ? f->sections[number] : (section_place){0};
    return (span){f->data + place.offset, place.size};
}

bool mapped_file_verify_blocks(const mapped_file *f, const void *bytes, size_t size);

/* Whether these bytes of the sections are as they were written. */
static inline bool mapped_file_verify(const mapped_file *f, const void *bytes, size_t size) {
    return atomic_load_explicit(&f->is_verified, memory_order_relaxed) ||
           mapped_file_verify_blocks(f, bytes, size);
}

/* The same for many bytes, on all threads. */
status mapped_file_check(task *t, const mapped_file *f, span bytes);
/* Every block, even those verified before: a page may have been read from the disk again since. */
status mapped_file_check_afresh(task *t, const mapped_file *f);
/* For a file that this process has just written. */
void mapped_file_trust(mapped_file *f);

/* For a reader that finds verified bytes malformed. `damage` is a literal. */
void mapped_file_report(const mapped_file *f, const char *damage);
/* A damage_finder. */
const char *mapped_file_damage(const void *f);
/* From now on, each file that another program has written to is damaged. One system call. */
void mapped_files_notice_writes(void);
/* The kernel limits a process's mappings, so idle collections are closed as this rises. */
size_t mapped_file_count(void);
