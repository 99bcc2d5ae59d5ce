#pragma once

#include "server/http/request.h"

/* Brings this node up to date for the request, or refuses it with what the cluster lacks. */
status prepare_in_cluster(task *t, request *r);
