#pragma once

#include "server/http/request.h"

#define OUTLIERS_OPTIONS "using filter key"

status post_outliers(task *t, request *r);
