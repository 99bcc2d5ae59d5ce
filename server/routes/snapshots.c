/* Snapshots of a collection, a decoder or the whole server: create, list, download, delete, upload
 * and recover. */
#include <errno.h>
#include <microhttpd.h>
#include <unistd.h>

#include "core/cluster/archives.h"
#include "core/collection/catalog.h"
#include "server/http/request.h"
#include "server/routes/backup.h"

static status name_collection(task *t, request *r, const char *name, archive_owner *out) {
    const services *s = request_services(r);
    *out = (archive_owner){s->folder, STORED_COLLECTION, NULL};
    TRY(check_stored_name(t, name));
    return aliases_resolve(t, catalog_aliases(s->collections), name, &out->name);
}

static status read_collection(task *t, request *r, archive_owner *out) {
    return name_collection(t, r, request_path_part(r, "name"), out);
}

/* A collection is its own only shard. */
static status read_shard(task *t, request *r, archive_owner *out) {
    TRY(read_collection(t, r, out));
    collection *c = NULL;
    TRY(catalog_find(t, request_services(r)->collections, out->name, &c));
    return strcmp(request_path_part(r, "shard"), "0") == 0
               ? STATUS_OK
               : fail(t, STATUS_NOT_FOUND, "Not found: a collection's only shard is 0");
}

static status read_decoder(task *t, request *r, archive_owner *out) {
    *out =
        (archive_owner){request_services(r)->folder, STORED_DECODER, request_path_part(r, "name")};
    return check_stored_name(t, out->name);
}

static status read_server(task *t, request *r, archive_owner *out) {
    (void)t;
    *out = (archive_owner){.folder = request_services(r)->folder};
    return STATUS_OK;
}

static void put_entry(json_writer *w, const archive_entry *entry) {
    struct tm calendar;
    char created[32];
    strftime(created, sizeof created, "%Y-%m-%dT%H:%M:%S", gmtime_r(&entry->created, &calendar));
    json_begin_object(w);
    json_put_string(json_name(w, "name"), entry->name);
    json_put_string(json_name(w, "creation_time"), created);
    json_put_u64(json_name(w, "size"), entry->size);
    json_put_string(json_name(w, "checksum"), entry->checksum[0] ? entry->checksum : NULL);
    json_end_object(w);
}

static status create_snapshot(task *t, request *r, const archive_owner *owner) {
    const char *draft = NULL;
    archive_entry entry;
    TRY(archive_draft(t, owner, &draft));
    TRY(back_up(t, request_services(r), owner, draft));
    TRY(archive_keep(t, owner, draft, &entry));
    put_entry(reply_result(r), &entry);
    return STATUS_OK;
}

static status check_exists(task *t, const archive_owner *owner) {
    const char *path = NULL;
    TRY(folder_path_of(t, owner->folder, owner->kind, owner->name, &path));
    return access(path, F_OK) == 0 ? STATUS_OK
                                   : fail(t, STATUS_NOT_FOUND, "none of the %s is named \"%s\"",
                                          stored_kind_folder(owner->kind), owner->name);
}

/* Snapshots outlast their owner, so only a name with neither is unknown. */
static status list_snapshots(task *t, request *r, const archive_owner *owner) {
    archive_entry *entries = NULL;
    size_t count = 0;
    cluster *cl = request_services(r)->cluster;
    TRY(cl ? cluster_list_archives(t, cl, owner, &entries, &count)
           : archive_list(t, owner, &entries, &count));
    TRY(count == 0 && owner->name ? check_exists(t, owner) : STATUS_OK);
    json_writer *w = reply_result(r);
    json_begin_array(w);
    for (size_t i = 0; i < count; i++) {
        put_entry(w, &entries[i]);
    }
    json_end_array(w);
    return STATUS_OK;
}

static status open_snapshot(task *t, request *r, const archive_owner *owner, const char *name,
                            int *file) {
    cluster *cl = request_services(r)->cluster;
    return cl ? cluster_open_archive(t, cl, owner, name, file) : archive_open(t, owner, name, file);
}

static status download_snapshot(task *t, request *r, const archive_owner *owner) {
    int file = -1;
    TRY(open_snapshot(t, r, owner, request_path_part(r, "file"), &file));
    reply_header(r, "Content-Disposition", "attachment");
    return reply_file(t, r, file, "application/octet-stream");
}

static status delete_snapshot(task *t, request *r, const archive_owner *owner) {
    cluster *cl = request_services(r)->cluster;
    const char *name = request_path_part(r, "file");
    TRY(cl ? cluster_delete_archive(t, cl, owner, name) : archive_delete(t, owner, name));
    json_put_bool(reply_result(r), true);
    return STATUS_OK;
}

static status restore(task *t, request *r, const archive_owner *owner, file_range archive,
                      const char *checksum) {
    const char *path = NULL;
    status result = archive_unpack(t, owner, archive, checksum, &path);
    if (result == STATUS_OK) {
        result = restore_backup(t, request_services(r), owner, path);
    }
    if (result == STATUS_DAMAGED || result == STATUS_INVALID) {
        return fail_within(t, STATUS_INVALID, "the snapshot was refused");
    }
    TRY(result);
    json_put_bool(reply_result(r), true);
    return STATUS_OK;
}

static status upload_snapshot(task *t, request *r, const archive_owner *owner) {
    file_range archive = {0};
    archive.file = request_body_file(r, &archive.size);
    return restore(t, r, owner, archive, request_parameter(r, "checksum"));
}

static bool skip(char **text, const char *start) {
    bool has_it = strncmp(*text, start, strlen(start)) == 0;
    *text += has_it ? strlen(start) : 0;
    return has_it;
}

/* akin fetches nothing, but it knows the URL that a collection's snapshot is downloaded from. */
static status read_url(task *t, request *r, archive_owner *source, const char **location) {
    const char *host = request_header(r, "Host");
    char *name = task_copy_text(t, span_of(*location));
    if (!name) {
        return STATUS_NO_MEMORY;
    }
    bool is_ours = host && (skip(&name, "http://") || skip(&name, "https://")) &&
                   skip(&name, host) && skip(&name, "/collections/");
    char *name_end = strchrnul(name, '/');
    char *file = name_end;
    if (!is_ours || !skip(&file, "/snapshots/")) {
        return fail(t, STATUS_INVALID,
                    "location: expected the name of a listed snapshot, or its URL on this server; "
                    "other URLs and paths are not supported, so send the file to snapshots/upload");
    }
    *name_end = '\0';
    MHD_http_unescape(name);
    MHD_http_unescape(file);
    *location = file;
    return name_collection(t, r, name, source);
}

static status recover_snapshot(task *t, request *r, const archive_owner *owner) {
    const json *body = NULL;
    const char *location = NULL;
    const char *checksum = NULL;
    TRY(request_json(t, r, &body));
    TRY(json_only_keys(t, body, "the request", "location checksum priority api_key"));
    TRY(json_as_string(t, json_get(body, "location"), "location", &location));
    TRY(json_option_string(t, body, "checksum", &checksum));
    archive_owner source = *owner;
    int file = -1;
    TRY(strchr(location, '/') ? read_url(t, r, &source, &location) : STATUS_OK);
    TRY(open_snapshot(t, r, &source, location, &file));
    off_t size = lseek(file, 0, SEEK_END);
    status result = size < 0 ? fail_with_errno(t, errno, "read the snapshot")
                             : restore(t, r, owner, (file_range){file, 0, (size_t)size}, checksum);
    close(file);
    return result;
}

/* Defines ACTION_of_collection, and the same for the other owners. */
#define HANDLER(action, kind)                                                                      \
    static status action##_of_##kind(task *t, request *r) {                                        \
        archive_owner owner;                                                                       \
        TRY(read_##kind(t, r, &owner));                                                            \
        return action(t, r, &owner);                                                               \
    }
#define HANDLERS(action)                                                                           \
    HANDLER(action, collection)                                                                    \
    HANDLER(action, shard) HANDLER(action, decoder) HANDLER(action, server)

HANDLERS(create_snapshot)
HANDLERS(list_snapshots)
HANDLERS(download_snapshot)
HANDLERS(delete_snapshot)
HANDLERS(upload_snapshot)
HANDLERS(recover_snapshot)

enum { LONG_WRITE = ROUTE_WRITES | ROUTE_UNTIMED };

/* clang-format off */
#define ROUTES(path, kind) \
    {"POST", path, create_snapshot_of_##kind, LONG_WRITE | ROUTE_UNLOGGED, ""}, \
    {"GET", path, list_snapshots_of_##kind, 0, ""}, \
    {"GET", path "/{file}", download_snapshot_of_##kind, ROUTE_UNTIMED, ""}, \
    {"DELETE", path "/{file}", delete_snapshot_of_##kind, ROUTE_WRITES | ROUTE_UNLOGGED, ""}, \
    {"POST", path "/upload", upload_snapshot_of_##kind, LONG_WRITE | ROUTE_SPOOLED, \
     "checksum priority"}, \
    {"PUT", path "/recover", recover_snapshot_of_##kind, LONG_WRITE, ""}
/* clang-format on */

const route snapshot_routes[] = {
    ROUTES("/collections/{name}/snapshots", collection),
    ROUTES("/collections/{name}/shards/{shard}/snapshots", shard),
    ROUTES("/decoders/{name}/snapshots", decoder),
    ROUTES("/snapshots", server),
    {0},
};
