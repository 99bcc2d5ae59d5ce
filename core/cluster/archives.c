#include "core/cluster/archives.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/cluster/calls.h"

typedef enum { ARCHIVE_LIST, ARCHIVE_SEND, ARCHIVE_DELETE, ARCHIVE_ACTIONS } archive_action;

static status serve_list(task *t, call *c, const archive_owner *owner) {
    archive_entry *entries = NULL;
    size_t count = 0;
    TRY(archive_list(t, owner, &entries, &count));
    for (const archive_entry *e = entries; e < entries + count; e++) {
        wire_put_text(c->out, e->name);
        wire_put(c->out, e->size);
        wire_put(c->out, (uint64_t)e->created);
        wire_put_text(c->out, e->checksum);
    }
    return STATUS_OK;
}

static status serve_file(task *t, call *c, const archive_owner *owner, const char *name) {
    int file = -1;
    TRY(archive_open(t, owner, name, &file));
    status result = call_send_file(t, c, file);
    close(file);
    return result;
}

status serve_archive(task *t, call *c) {
    archive_action action = (archive_action)wire_take_below(&c->in, ARCHIVE_ACTIONS);
    archive_owner owner = {.folder = c->cluster->options.folder};
    owner.kind = (stored_kind)wire_take_below(&c->in, STORED_DECODER + 1);
    owner.name = wire_take_text(&c->in);
    const char *name = wire_take_text(&c->in);
    TRY(wire_status(t, &c->in));
    owner.name = owner.name[0] ? owner.name : NULL;
    TRY(owner.name ? check_stored_name(t, owner.name) : STATUS_OK);
    return action == ARCHIVE_LIST   ? serve_list(t, c, &owner)
           : action == ARCHIVE_SEND ? serve_file(t, c, &owner, name)
                                    : archive_delete(t, &owner, name);
}

static status make_request(task *t, archive_action action, const archive_owner *owner,
                           const char *name, buffer **out) {
    TRY(request_begin(t, CALL_ARCHIVE, out));
    wire_put(*out, action);
    wire_put(*out, owner->kind);
    wire_put_text(*out, owner->name ? owner->name : "");
    wire_put_text(*out, name);
    return STATUS_OK;
}

static status list_all(task *t, cluster *cl, const archive_owner *owner, node_reply **replies,
                       size_t *count) {
    buffer *request = NULL;
    TRY(make_request(t, ARCHIVE_LIST, owner, "", &request));
    return call_all(t, cl, request, replies, count);
}

static archive_entry take_entry(wire_reader *in) {
    archive_entry e = {.name = wire_take_text(in)};
    e.size = wire_take(in);
    e.created = (time_t)wire_take_below(in, UINT32_MAX * UINT64_C(8));
    snprintf(e.checksum, sizeof e.checksum, "%s", wire_take_text(in));
    return e;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const archive_entry *)a)->name, ((const archive_entry *)b)->name);
}

status cluster_list_archives(task *t, cluster *cl, const archive_owner *owner,
                             archive_entry **entries, size_t *count) {
    node_reply *replies = NULL;
    size_t reply_count = 0;
    buffer *all = NULL;
    TRY(list_all(t, cl, owner, &replies, &reply_count));
    TRY(buffer_create(t, &all));
    for (node_reply *reply = replies; reply < replies + reply_count; reply++) {
        while (wire_has_more(&reply->in)) {
            archive_entry e = take_entry(&reply->in);
            buffer_append(all, &e, sizeof e);
        }
        TRY(wire_status(t, &reply->in));
    }
    *entries = (archive_entry *)all->data;
    *count = all->size / sizeof **entries;
    if (*count > 1) {
        qsort(*entries, *count, sizeof **entries, compare_names);
    }
    return buffer_status(t, all);
}

/* Asks the other node that has it. */
static status ask_holder(task *t, cluster *cl, archive_action action, const archive_owner *owner,
                         const char *name, channel **out) {
    node_reply *replies = NULL;
    size_t count = 0;
    buffer *request = NULL;
    TRY(list_all(t, cl, owner, &replies, &count));
    TRY(make_request(t, action, owner, name, &request));
    for (node_reply *reply = replies; reply < replies + count; reply++) {
        while (wire_has_more(&reply->in)) {
            if (strcmp(take_entry(&reply->in).name, name) == 0) {
                return call_node(t, cl, &reply->node, request, out);
            }
        }
    }
    return fail(t, STATUS_NOT_FOUND, "there is no snapshot named \"%s\" on any node that is up",
                name);
}

status cluster_open_archive(task *t, cluster *cl, const archive_owner *owner, const char *name,
                            int *file) {
    channel *from = NULL;
    const char *path = NULL;
    status result = archive_open(t, owner, name, file);
    if (result != STATUS_NOT_FOUND) {
        return result;
    }
    TRY(ask_holder(t, cl, ARCHIVE_SEND, owner, name, &from));
    TRY(archive_draft(t, owner, &path));
    *file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    TRY(*file < 0 ? fail_with_errno(t, errno, "fetch the snapshot") : STATUS_OK);
    result = call_receive_file(t, from, *file);
    if (result != STATUS_OK) {
        close(*file);
        return fail_within(t, result, "the node that has the snapshot");
    }
    lseek(*file, 0, SEEK_SET);
    return STATUS_OK;
}

status cluster_delete_archive(task *t, cluster *cl, const archive_owner *owner, const char *name) {
    channel *from = NULL;
    status result = archive_delete(t, owner, name);
    if (result != STATUS_NOT_FOUND) {
        return result;
    }
    TRY(ask_holder(t, cl, ARCHIVE_DELETE, owner, name, &from));
    return call_receive(t, from, &(wire_reader){0});
}
