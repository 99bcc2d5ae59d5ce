/* Snapshots of a collection or a decoder: create, list, download, delete, upload and recover. */
#include <errno.h>
#include <unistd.h>

#include "core/collection/catalog.h"
#include "core/decoder/catalog.h"
#include "core/store/archive.h"
#include "core/store/folder.h"
#include "server/http/request.h"

static status read_owner(task *t, request *r, stored_kind kind, archive_owner *out) {
    *out = (archive_owner){request_services(r)->folder, kind, request_path_part(r, "name")};
    return check_stored_name(t, out->name);
}

static status write_contents(task *t, request *r, const archive_owner *owner, const char *path) {
    if (owner->kind == STORED_COLLECTION) {
        return catalog_back_up(t, request_services(r)->collections, owner->name, path);
    }
    database *reader = NULL;
    TRY(decoder_catalog_open_reader(t, request_services(r)->decoders, owner->name, &reader));
    status result = database_copy(t, reader, path);
    database_close(reader);
    return result;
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
    TRY(write_contents(t, r, owner, draft));
    TRY(archive_keep(t, owner, draft, &entry));
    put_entry(reply_result(r), &entry);
    return STATUS_OK;
}

/* Snapshots outlast their owner, so only a name with neither is unknown. */
static status list_snapshots(task *t, request *r, const archive_owner *owner) {
    archive_entry *entries = NULL;
    size_t count = 0;
    const char *path = NULL;
    TRY(archive_list(t, owner, &entries, &count));
    TRY(folder_path_of(t, owner->folder, owner->kind, owner->name, &path));
    if (count == 0 && access(path, F_OK) != 0) {
        return fail(t, STATUS_NOT_FOUND, "none of the %s is named \"%s\"",
                    stored_kind_folder(owner->kind), owner->name);
    }
    json_writer *w = reply_result(r);
    json_begin_array(w);
    for (size_t i = 0; i < count; i++) {
        put_entry(w, &entries[i]);
    }
    json_end_array(w);
    return STATUS_OK;
}

static status download_snapshot(task *t, request *r, const archive_owner *owner) {
    int file = -1;
    TRY(archive_open(t, owner, request_path_part(r, "file"), &file));
    reply_header(r, "Content-Disposition", "attachment");
    return reply_file(t, r, file, "application/octet-stream");
}

static status delete_snapshot(task *t, request *r, const archive_owner *owner) {
    TRY(archive_delete(t, owner, request_path_part(r, "file")));
    json_put_bool(reply_result(r), true);
    return STATUS_OK;
}

static status restore(task *t, request *r, const archive_owner *owner, file_range archive,
                      const char *checksum) {
    const services *s = request_services(r);
    const char *path = NULL;
    status result = archive_unpack(t, owner, archive, checksum, &path);
    if (result == STATUS_OK) {
        result = owner->kind == STORED_DECODER
                     ? decoder_catalog_restore(t, s->decoders, owner->name, path)
                     : catalog_restore(t, s->collections, owner->name, path);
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

static status recover_snapshot(task *t, request *r, const archive_owner *owner) {
    const json *body = NULL;
    const char *location = NULL;
    const char *checksum = NULL;
    TRY(request_json(t, r, &body));
    TRY(json_only_keys(t, body, "the request", "location checksum priority api_key"));
    TRY(json_as_string(t, json_get(body, "location"), "location", &location));
    TRY(json_option_string(t, body, "checksum", &checksum));
    if (strchr(location, '/')) {
        return fail(t, STATUS_INVALID,
                    "location: expected the name of a listed snapshot; URLs and paths are not "
                    "supported, so send any other file to snapshots/upload");
    }
    int file = -1;
    TRY(archive_open(t, owner, location, &file));
    off_t size = lseek(file, 0, SEEK_END);
    status result = size < 0 ? fail_with_errno(t, errno, "read the snapshot")
                             : restore(t, r, owner, (file_range){file, 0, (size_t)size}, checksum);
    close(file);
    return result;
}

/* Defines ACTION_of_collection and ACTION_of_decoder. */
#define HANDLER(action, owner_name, kind)                                                          \
    static status action##_of_##owner_name(task *t, request *r) {                                  \
        archive_owner owner;                                                                       \
        TRY(read_owner(t, r, kind, &owner));                                                       \
        return action(t, r, &owner);                                                               \
    }
#define HANDLERS(action)                                                                           \
    HANDLER(action, collection, STORED_COLLECTION) HANDLER(action, decoder, STORED_DECODER)

HANDLERS(create_snapshot)
HANDLERS(list_snapshots)
HANDLERS(download_snapshot)
HANDLERS(delete_snapshot)
HANDLERS(upload_snapshot)
HANDLERS(recover_snapshot)

enum { LONG_WRITE = ROUTE_WRITES | ROUTE_UNTIMED };

const route snapshot_routes[] = {
    {"POST", "/collections/{name}/snapshots", create_snapshot_of_collection, LONG_WRITE, ""},
    {"GET", "/collections/{name}/snapshots", list_snapshots_of_collection, 0, ""},
    {"GET", "/collections/{name}/snapshots/{file}", download_snapshot_of_collection, ROUTE_UNTIMED,
     ""},
    {"DELETE", "/collections/{name}/snapshots/{file}", delete_snapshot_of_collection, ROUTE_WRITES,
     ""},
    {"POST", "/collections/{name}/snapshots/upload", upload_snapshot_of_collection,
     LONG_WRITE | ROUTE_SPOOLED, "checksum priority"},
    {"PUT", "/collections/{name}/snapshots/recover", recover_snapshot_of_collection, LONG_WRITE,
     ""},
    {"POST", "/decoders/{name}/snapshots", create_snapshot_of_decoder, LONG_WRITE, ""},
    {"GET", "/decoders/{name}/snapshots", list_snapshots_of_decoder, 0, ""},
    {"GET", "/decoders/{name}/snapshots/{file}", download_snapshot_of_decoder, ROUTE_UNTIMED, ""},
    {"DELETE", "/decoders/{name}/snapshots/{file}", delete_snapshot_of_decoder, ROUTE_WRITES, ""},
    {"POST", "/decoders/{name}/snapshots/upload", upload_snapshot_of_decoder,
     LONG_WRITE | ROUTE_SPOOLED, "checksum priority"},
    {"PUT", "/decoders/{name}/snapshots/recover", recover_snapshot_of_decoder, LONG_WRITE, ""},
    {0},
};
