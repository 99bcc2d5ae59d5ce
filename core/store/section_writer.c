/* The first section to outgrow its buffer goes straight to the start of the file. Later ones wait
 * in unlinked files, and are copied behind it at the end. */
#include "core/store/section_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/base/buffer.h"
#include "core/base/memory.h"
#include "core/store/folder.h"

/* The file is written in whole huge pages, so that the kernel can cache it in them. */
enum { PAGE_BYTES = 2 << 20, SPILL_BYTES = 512 << 10 };

typedef struct {
    buffer pending;
    size_t size;
    int spill; /* holds what came before `pending`; -1 if nothing did */
} section;

struct section_writer {
    const char *folder;
    char *path; /* NULL until the file exists, and once it is handed over */
    int file;
    size_t written;    /* to the file */
    buffer next_bytes; /* of the file */
    buffer checksums;
    section *direct;
    size_t bytes, count;
    section sections[];
};

status section_writer_create(task *t, const char *folder, size_t sections, section_writer **out) {
    section_writer *w = memory_allocate_zeroed(1, sizeof *w + sections * sizeof *w->sections);
    if (!w) {
        return fail_memory(t);
    }
    w->folder = folder;
    w->file = -1;
    w->count = sections;
    for (size_t i = 0; i < sections; i++) {
        w->sections[i].spill = -1;
    }
    *out = w;
    return STATUS_OK;
}

static void free_section(section *s) {
    buffer_free(&s->pending);
    if (s->spill >= 0) {
        close(s->spill);
        s->spill = -1;
    }
}

void section_writer_destroy(section_writer *w) {
    if (!w) {
        return;
    }
    for (size_t i = 0; i < w->count; i++) {
        free_section(&w->sections[i]);
    }
    if (w->file >= 0) {
        close(w->file);
    }
    if (w->path) {
        unlink(w->path);
    }
    memory_free(w->path);
    buffer_free(&w->next_bytes);
    buffer_free(&w->checksums);
    memory_free(w);
}

/* With `path` NULL, the file has no name. */
static status create_file(task *t, const char *folder, int *file, char **path) {
    const char *name = NULL;
    task_mark mark = task_take_mark(t);
    TRY(folder_temporary_path(t, folder, &name));
    if (path && !(*path = memory_copy_text(span_of(name)))) {
        return fail_memory(t);
    }
    *file = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (*file < 0) {
        return fail_with_errno(t, errno, "create a file");
    }
    if (!path) {
        unlink(name);
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

static status checksum_blocks(task *t, section_writer *w, span bytes) {
    for (size_t at = 0; at < bytes.size; at += CHECKSUM_BLOCK_BYTES) {
        span block = {bytes.data + at, min_size(CHECKSUM_BLOCK_BYTES, bytes.size - at)};
        uint64_t checksum = stored_checksum(block, w->checksums.size / sizeof checksum);
        buffer_append(&w->checksums, &checksum, sizeof checksum);
    }
    return buffer_status(t, &w->checksums);
}

static status write_out(task *t, section_writer *w, span bytes) {
    if (w->file < 0) {
        TRY(create_file(t, w->folder, &w->file, &w->path));
    }
    TRY(file_write(t, w->file, bytes));
    /* The disk starts on it now, so that the sync finds little to do. */
    sync_file_range(w->file, (off_t)w->written, (off_t)bytes.size, SYNC_FILE_RANGE_WRITE);
    w->written += bytes.size;
    return STATUS_OK;
}

static status append_to_file(task *t, section_writer *w, span bytes) {
    while (bytes.size > 0) {
        span page = {bytes.data, min_size(bytes.size, PAGE_BYTES - w->next_bytes.size)};
        bytes = (span){bytes.data + page.size, bytes.size - page.size};
        if (page.size < PAGE_BYTES) {
            buffer_append(&w->next_bytes, page.data, page.size);
            TRY(buffer_status(t, &w->next_bytes));
            page = buffer_span(&w->next_bytes);
        }
        if (page.size == PAGE_BYTES) {
            TRY(checksum_blocks(t, w, page));
            TRY(write_out(t, w, page));
            w->next_bytes.size = 0;
        }
    }
    return STATUS_OK;
}

static status spill(task *t, section_writer *w, section *s, span bytes) {
    if (!w->direct) {
        w->direct = s;
        TRY(append_to_file(t, w, buffer_span(&s->pending)));
        buffer_free(&s->pending);
        return append_to_file(t, w, bytes);
    }
    if (s->spill < 0) {
        TRY(create_file(t, w->folder, &s->spill, NULL));
    }
    TRY(file_write(t, s->spill, buffer_span(&s->pending)));
    s->pending.size = 0;
    return file_write(t, s->spill, bytes);
}

status section_write(task *t, section_writer *w, size_t section_number, const void *bytes,
                     size_t size) {
    section *s = &w->sections[section_number];
    s->size += size;
    w->bytes += size;
    if (s == w->direct) {
        return append_to_file(t, w, (span){bytes, size});
    }
    if (s->pending.size + size > SPILL_BYTES) {
        return spill(t, w, s, (span){bytes, size});
    }
    buffer_append(&s->pending, bytes, size);
    return buffer_status(t, &s->pending);
}

size_t section_size(const section_writer *w, size_t section_number) {
    return w->sections[section_number].size;
}

size_t section_writer_bytes(const section_writer *w) {
    return w->bytes;
}

static status copy_section(task *t, section_writer *w, section *s, uint64_t *offset) {
    static const char zeros[SECTION_ALIGNMENT];
    size_t end = w->written + w->next_bytes.size;
    *offset = round_up(end, SECTION_ALIGNMENT);
    TRY(append_to_file(t, w, (span){zeros, *offset - end}));
    size_t spilled = s->size - s->pending.size;
    task_mark mark = task_take_mark(t);
    char *page = NULL;
    TRY(TASK_RESERVE(t, page, min_size(spilled, SPILL_BYTES)));
    for (size_t done = 0; done < spilled; done += SPILL_BYTES) {
        size_t size = min_size(SPILL_BYTES, spilled - done);
        TRY(task_check(t));
        TRY(file_range_read(t, (file_range){s->spill, done, size}, page));
        TRY(append_to_file(t, w, (span){page, size}));
    }
    task_rewind(t, mark);
    TRY(append_to_file(t, w, buffer_span(&s->pending)));
    free_section(s);
    return STATUS_OK;
}

/* Leaves the last of the file's bytes in `next_bytes`. */
static status end_contents(task *t, section_writer *w) {
    section_place *places = NULL;
    task_mark mark = task_take_mark(t);
    TRY(TASK_NEW(t, places, w->count));
    for (size_t i = 0; i < w->count; i++) {
        section *s = &w->sections[i];
        places[i].size = s->size;
        TRY(s != w->direct && s->size > 0 ? copy_section(t, w, s, &places[i].offset) : STATUS_OK);
    }
    buffer *last = &w->next_bytes;
    size_t tables_start = last->size;
    sections_trailer end = {w->written + last->size, w->count, 0, SECTIONS_MARK};
    TRY(checksum_blocks(t, w, buffer_span(last)));
    buffer_append(last, places, w->count * sizeof *places);
    buffer_append(last, w->checksums.data, w->checksums.size);
    buffer_append(last, &end, offsetof(sections_trailer, checksum));
    TRY(buffer_status(t, last));
    end.checksum = stored_checksum((span){last->data + tables_start, last->size - tables_start}, 0);
    buffer_append(last, &end.checksum, sizeof end.checksum);
    buffer_append(last, end.mark, sizeof end.mark);
    task_rewind(t, mark);
    return buffer_status(t, last);
}

static status map_written(task *t, section_writer *w, size_t slack, mapped_file **out,
                          char **path) {
    TRY(write_out(t, w, buffer_span(&w->next_bytes)));
    TRY(mapped_file_open(t, w->path, slack, out));
    mapped_file_trust(*out);
    *path = w->path;
    w->path = NULL;
    return STATUS_OK;
}

status section_writer_finish(task *t, section_writer *w, size_t slack, mapped_file **out,
                             char **path) {
    TRY(end_contents(t, w));
    return map_written(t, w, slack, out, path);
}

status section_writer_finish_unless_small(task *t, section_writer *w, mapped_file **out,
                                          char **path) {
    TRY(end_contents(t, w));
    if (w->written > 0) {
        return map_written(t, w, 0, out, path);
    }
    /* A copy, since a buffer that has grown is not aligned for the kernels. */
    char *bytes = memory_allocate(max_size(w->next_bytes.size, 4096), 1);
    TRY(bytes ? STATUS_OK : fail_memory(t));
    memcpy(bytes, w->next_bytes.data, w->next_bytes.size);
    TRY(mapped_file_adopt(t, bytes, w->next_bytes.size, out));
    mapped_file_trust(*out);
    *path = NULL;
    return STATUS_OK;
}
