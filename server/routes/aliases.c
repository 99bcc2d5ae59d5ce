/* Listing and changing aliases. catalog_find() is what honours them. */
#include "server/routes/fields.h"
#include "server/routes/target.h"

static alias_table *aliases_of(const request *r) {
    return catalog_aliases(request_services(r)->collections);
}

/* Those of one collection, or with NULL of all. */
static status reply_aliases(task *t, request *r, const char *collection) {
    alias *aliases = NULL;
    size_t count = 0;
    TRY(aliases_list(t, aliases_of(r), &aliases, &count));
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_begin_array(json_name(w, "aliases"));
    for (size_t i = 0; i < count; i++) {
        if (!collection || strcmp(aliases[i].collection, collection) == 0) {
            json_begin_object(w);
            json_put_string(json_name(w, "alias_name"), aliases[i].name);
            json_put_string(json_name(w, "collection_name"), aliases[i].collection);
            json_end_object(w);
        }
    }
    json_end_array(w);
    json_end_object(w);
    return STATUS_OK;
}

static status list_aliases(task *t, request *r) {
    return reply_aliases(t, r, NULL);
}

static status list_aliases_of_collection(task *t, request *r) {
    const char *name = NULL;
    TRY(aliases_resolve(t, aliases_of(r), request_path_part(r, "name"), &name));
    return reply_aliases(t, r, name);
}

static status read_action(task *t, const json *node, alias_change *out) {
    static const struct {
        const char *action, *fields, *name, *argument;
    } forms[] = {[ALIAS_CREATE] = {"create_alias", "alias_name collection_name", "alias_name",
                                   "collection_name"},
                 [ALIAS_DELETE] = {"delete_alias", "alias_name", "alias_name", NULL},
                 [ALIAS_RENAME] = {"rename_alias", "old_alias_name new_alias_name",
                                   "old_alias_name", "new_alias_name"}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const json *body = json_get(node, forms[i].action);
        if (!body) {
            continue;
        }
        const char *argument = forms[i].argument;
        out->action = (alias_action)i;
        TRY(json_only_keys(t, node, "an action", forms[i].action));
        TRY(json_only_keys(t, body, forms[i].action, forms[i].fields));
        TRY(json_as_string(t, json_get(body, forms[i].name), forms[i].name, &out->name));
        return argument ? json_as_string(t, json_get(body, argument), argument, &out->argument)
                        : STATUS_OK;
    }
    return json_refuse(t, node, "an action", "create_alias, delete_alias or rename_alias");
}

static status change_aliases(task *t, request *r) {
    const json *body = NULL;
    const json *item = NULL;
    alias_change *changes = NULL;
    size_t count = 0;
    TRY(request_json(t, r, &body));
    TRY(json_only_keys(t, body, "the request", "actions"));
    TRY(read_list(t, json_get(body, "actions"), "actions", &item, &count));
    TRY(TASK_NEW(t, changes, count));
    for (size_t i = 0; i < count; i++, item = json_next(item)) {
        status read = read_action(t, item, &changes[i]);
        if (read != STATUS_OK) {
            return fail_within(t, read, "actions[%zu]", i);
        }
    }
    TRY(aliases_change(t, aliases_of(r), changes, count));
    json_put_bool(reply_result(r), true);
    return STATUS_OK;
}

const route alias_routes[] = {
    {"GET", "/aliases", list_aliases, 0, ""},
    {"GET", "/collections/{name}/aliases", list_aliases_of_collection, 0, ""},
    {"POST", "/collections/aliases", change_aliases, ROUTE_WRITES, ""},
    {0},
};
