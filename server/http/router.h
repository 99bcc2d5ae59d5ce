/* Paths to routes. A path is split before it is decoded, so %2F stays inside its part. */
#pragma once

#include "server/http/traffic.h"

/* Makes one endpoint of each route. */
status router_build(task *t, const route *const *tables, traffic *out);

/* NULL if there is none. */
endpoint *router_find(const traffic *routes, const char *method, const char *path);
/* Whether the path matches the pattern, with or without more parts. */
bool router_begins_with(const char *path, const char *pattern);
/* The methods that the path takes, as for an Allow header. */
void router_list_methods(const traffic *routes, const char *path, char *out, size_t size);

/* Which part of the pattern is {name}; SIZE_MAX if none. */
size_t router_part_index(const char *pattern, const char *name);
size_t router_count_parts(const char *path);
/* Takes the next part off a path. False at the end. */
bool router_next_part(const char **path, span *part);
