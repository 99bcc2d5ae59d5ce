/* A mark, and then for each member a header, its name, its target and its contents. */
#include "core/store/bundle.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/base/buffer.h"

static const char MARK[] = "akin bundle 1\n";

enum { CHUNK_BYTES = 1 << 20 };

typedef struct {
    uint32_t kind;
    uint16_t name_bytes, target_bytes;
    uint64_t content_bytes;
} header;

static void close_deferred(void *file) {
    close(*(int *)file);
}

static status open_whole(task *t, const char *path, int flags, file_range *out) {
    int *file = NULL;
    TRY(TASK_NEW(t, file, 1));
    *file = open(path, flags | O_CLOEXEC, 0644);
    if (*file < 0) {
        return fail_with_errno(t, errno, "open the snapshot");
    }
    TRY(task_defer(t, close_deferred, file));
    off_t size = lseek(*file, 0, SEEK_END);
    *out = (file_range){*file, 0, (size_t)size};
    return size < 0 ? fail_with_errno(t, errno, "read the snapshot") : STATUS_OK;
}

static status append_range(task *t, file_range from, int to) {
    char *chunk = NULL;
    TRY(TASK_RESERVE(t, chunk, min_size(from.size, CHUNK_BYTES)));
    for (size_t done = 0; done < from.size; done += CHUNK_BYTES) {
        size_t size = min_size(CHUNK_BYTES, from.size - done);
        TRY(task_check(t));
        TRY(file_range_read(t, (file_range){from.file, from.offset + done, size}, chunk));
        TRY(file_write(t, to, (span){chunk, size}));
    }
    return STATUS_OK;
}

status bundle_create(task *t, const char *path, int *bundle) {
    file_range empty = {0};
    TRY(open_whole(t, path, O_WRONLY | O_CREAT | O_EXCL, &empty));
    *bundle = empty.file;
    return file_write(t, *bundle, span_of(MARK));
}

status bundle_add(task *t, int bundle, bundle_member member, const char *path) {
    file_range contents = {0};
    TRY(path ? open_whole(t, path, O_RDONLY, &contents) : STATUS_OK);
    header h = {member.kind, (uint16_t)strlen(member.name), (uint16_t)strlen(member.target),
                contents.size};
    TRY(file_write(t, bundle, (span){(const char *)&h, sizeof h}));
    TRY(file_write(t, bundle, span_of(member.name)));
    TRY(file_write(t, bundle, span_of(member.target)));
    return append_range(t, contents, bundle);
}

static status take_range(task *t, file_range *rest, size_t size, file_range *out) {
    if (size > rest->size) {
        return fail(t, STATUS_DAMAGED, "it is damaged: a member is cut short");
    }
    *out = (file_range){rest->file, rest->offset, size};
    *rest = (file_range){rest->file, rest->offset + size, rest->size - size};
    return STATUS_OK;
}

/* They are terminated. */
static status take_bytes(task *t, file_range *rest, size_t size, const char **out) {
    file_range range;
    char *bytes = NULL;
    TRY(take_range(t, rest, size, &range));
    TRY(TASK_NEW(t, bytes, size + 1));
    *out = bytes;
    return file_range_read(t, range, bytes);
}

static status take_member(task *t, file_range *rest, bundle_member *out) {
    file_range range;
    header h;
    TRY(take_range(t, rest, sizeof h, &range));
    TRY(file_range_read(t, range, &h));
    if (h.kind >= MEMBER_KINDS) {
        return fail(t, STATUS_DAMAGED, "it has a member of an unknown kind, %u", h.kind);
    }
    out->kind = (member_kind)h.kind;
    TRY(take_bytes(t, rest, h.name_bytes, &out->name));
    TRY(take_bytes(t, rest, h.target_bytes, &out->target));
    return take_range(t, rest, h.content_bytes, &out->contents);
}

status bundle_read(task *t, const char *path, const bundle_member **members, size_t *count) {
    file_range rest = {0};
    const char *mark = NULL;
    buffer *list = NULL;
    TRY(open_whole(t, path, O_RDONLY, &rest));
    TRY(take_bytes(t, &rest, min_size(strlen(MARK), rest.size), &mark));
    if (strcmp(mark, MARK) != 0) {
        return fail(t, STATUS_NOT_FOUND, "it is not a snapshot of a whole server");
    }
    TRY(buffer_create(t, &list));
    while (rest.size > 0) {
        bundle_member member;
        TRY(task_check(t));
        TRY(take_member(t, &rest, &member));
        buffer_append(list, &member, sizeof member);
    }
    *members = (const bundle_member *)list->data;
    *count = list->size / sizeof **members;
    return buffer_status(t, list);
}

status bundle_extract(task *t, const bundle_member *member, const char *path) {
    file_range copy = {0};
    task_mark mark = task_take_mark(t);
    status result = open_whole(t, path, O_WRONLY | O_CREAT | O_EXCL, &copy);
    if (result == STATUS_OK) {
        result = append_range(t, member->contents, copy.file);
    }
    task_rewind(t, mark);
    return result;
}
