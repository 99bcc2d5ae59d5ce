/* The server's counters. Any thread may read them at any time. */
#pragma once

#include "core/base/histogram.h"
#include "server/http/request.h"

enum { HTTP_CODES = 600 };

typedef struct {
    const route *route;
    size_t parts;
    histogram seconds; /* from the headers' arrival to the reply's end */
    _Atomic uint64_t successes, success_microseconds;
} endpoint;

typedef struct {
    double started; /* on clock_seconds() */
    atomic_size_t connections;
    atomic_size_t queue_depth; /* requests handed to the workers and not yet finished */
    _Atomic uint64_t replies[HTTP_CODES];
    _Atomic uint64_t abandoned; /* requests whose connection ended before their reply did */
    endpoint *endpoints;
    size_t endpoint_count;
    /* On clock_seconds(), of the last write refused so; zero once a later write has worked. */
    _Atomic double disk_full_at, memory_full_at;
} traffic;

const traffic *request_traffic(const request *r);
