#include "server/routes/backup.h"

#include "core/collection/catalog.h"
#include "core/decoder/catalog.h"
#include "core/store/bundle.h"

static archive_owner owner_of(const services *s, const bundle_member *member) {
    return (archive_owner){s->folder,
                           member->kind == MEMBER_DECODER ? STORED_DECODER : STORED_COLLECTION,
                           member->name};
}

static status back_up_one(task *t, const services *s, const archive_owner *owner,
                          const char *path) {
    if (owner->kind == STORED_COLLECTION) {
        return catalog_back_up(t, s->collections, owner->name, path);
    }
    database *reader = NULL;
    TRY(decoder_catalog_open_reader(t, s->decoders, owner->name, &reader));
    status result = database_copy(t, reader, path);
    database_close(reader);
    return result;
}

/* One that has been dropped meanwhile is left out. One that is damaged fails the whole. */
static status add_member(task *t, const services *s, int bundle, member_kind kind,
                         const char *name) {
    bundle_member member = {kind, name, .target = ""};
    archive_owner owner = owner_of(s, &member);
    const char *path = NULL;
    task_mark mark = task_take_mark(t);
    TRY(archive_draft(t, &owner, &path));
    status result = back_up_one(t, s, &owner, path);
    if (result == STATUS_OK) {
        result = bundle_add(t, bundle, member, path);
    }
    task_rewind(t, mark);
    return result == STATUS_OK || result == STATUS_NOT_FOUND
               ? STATUS_OK
               : fail_within(t, result, "%s/%s", stored_kind_folder(owner.kind), name);
}

static status back_up_all(task *t, const services *s, const char *path) {
    int bundle = -1;
    alias *aliases = NULL;
    catalog_entry *collections = NULL;
    decoder_entry *decoders = NULL;
    size_t count = 0;
    TRY(bundle_create(t, path, &bundle));
    TRY(aliases_list(t, catalog_aliases(s->collections), &aliases, &count));
    for (size_t i = 0; i < count; i++) {
        bundle_member member = {MEMBER_ALIAS, aliases[i].name, .target = aliases[i].collection};
        TRY(bundle_add(t, bundle, member, NULL));
    }
    TRY(catalog_list(t, s->collections, &collections, &count));
    for (size_t i = 0; i < count; i++) {
        TRY(add_member(t, s, bundle, MEMBER_COLLECTION, collections[i].name));
    }
    TRY(decoder_catalog_list(t, s->decoders, &decoders, &count));
    for (size_t i = 0; i < count; i++) {
        TRY(add_member(t, s, bundle, MEMBER_DECODER, decoders[i].name));
    }
    return STATUS_OK;
}

status back_up(task *t, const services *s, const archive_owner *owner, const char *path) {
    return owner->name ? back_up_one(t, s, owner, path) : back_up_all(t, s, path);
}

static status restore_one(task *t, const services *s, const archive_owner *owner,
                          const char *path) {
    return owner->kind == STORED_DECODER
               ? decoder_catalog_restore(t, s->decoders, owner->name, path)
               : catalog_restore(t, s->collections, owner->name, path);
}

static status restore_member(task *t, const services *s, const bundle_member *member) {
    archive_owner owner = owner_of(s, member);
    const char *path = NULL;
    task_mark mark = task_take_mark(t);
    TRY(archive_draft(t, &owner, &path));
    status result = bundle_extract(t, member, path);
    if (result == STATUS_OK) {
        result = restore_one(t, s, &owner, path);
    }
    task_rewind(t, mark);
    return result == STATUS_OK
               ? result
               : fail_within(t, result, "%s/%s", stored_kind_folder(owner.kind), member->name);
}

/* What would otherwise stop a restore halfway. */
static status check_name_is_free(task *t, const services *s, const bundle_member *member) {
    const char *resolved = NULL;
    collection *c = NULL;
    TRY(check_stored_name(t, member->name));
    TRY(aliases_resolve(t, catalog_aliases(s->collections), member->name, &resolved));
    bool is_alias = strcmp(resolved, member->name) != 0;
    if (member->kind == MEMBER_COLLECTION && is_alias) {
        return fail(t, STATUS_EXISTS, "its collection `%s` is an alias here", member->name);
    }
    if (member->kind != MEMBER_ALIAS || is_alias) {
        return STATUS_OK;
    }
    status found = catalog_find(t, s->collections, member->name, &c);
    if (found == STATUS_OK || found == STATUS_DAMAGED) {
        return fail(t, STATUS_EXISTS, "its alias `%s` is a collection here", member->name);
    }
    return found == STATUS_NOT_FOUND ? STATUS_OK : found;
}

/* An alias's collection may have been dropped while the snapshot was being taken. */
static bool has_collection(const bundle_member *members, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (members[i].kind == MEMBER_COLLECTION && strcmp(members[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

static status restore_all(task *t, const services *s, const bundle_member *members, size_t count) {
    alias_change *aliases = NULL;
    size_t alias_count = 0;
    TRY(TASK_RESERVE(t, aliases, count));
    for (size_t i = 0; i < count; i++) {
        TRY(task_check(t));
        TRY(check_name_is_free(t, s, &members[i]));
        if (members[i].kind == MEMBER_ALIAS && has_collection(members, count, members[i].target)) {
            aliases[alias_count++] =
                (alias_change){ALIAS_CREATE, members[i].name, members[i].target};
        }
    }
    for (size_t i = 0; i < count; i++) {
        TRY(members[i].kind == MEMBER_ALIAS ? STATUS_OK : restore_member(t, s, &members[i]));
    }
    return alias_count > 0
               ? aliases_change(t, catalog_aliases(s->collections), aliases, alias_count)
               : STATUS_OK;
}

status restore_backup(task *t, const services *s, const archive_owner *owner, const char *path) {
    const bundle_member *members = NULL;
    size_t count = 0;
    task_mark mark = task_take_mark(t);
    status read = bundle_read(t, path, &members, &count);
    if (read == STATUS_NOT_FOUND) {
        task_rewind(t, mark);
        return owner->name ? restore_one(t, s, owner, path) : STATUS_INVALID;
    }
    TRY(read);
    if (owner->name) {
        return fail(t, STATUS_INVALID, "it is of a whole server: send it to /snapshots/upload");
    }
    return restore_all(t, s, members, count);
}
