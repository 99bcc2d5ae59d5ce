/* How a call ended. The words that go with a failure are in the task's message. */
#pragma once

/* Nodes of a cluster send each other these numbers. */
typedef enum {
    STATUS_OK,
    STATUS_INVALID,      /* bad input */
    STATUS_UNAUTHORIZED, /* no key, or a wrong one */
    STATUS_FORBIDDEN,    /* the key or the origin may not do this */
    STATUS_NOT_FOUND,
    STATUS_EXISTS,
    STATUS_TOO_LARGE, /* past a stated limit */
    STATUS_BUSY,      /* worth retrying later */
    STATUS_NO_MEMORY,
    STATUS_DISK_FULL,
    STATUS_IO,
    STATUS_DAMAGED,     /* stored data failed its checks */
    STATUS_CANCELLED,   /* the client left, or the deadline passed */
    STATUS_IN_DOUBT,    /* a cluster's log may yet take the write */
    STATUS_DEVICE_FULL, /* out of GPU memory: passes */
    STATUS_DEVICE_FAULT /* any other GPU error: lasts until the process ends */
} status;

/* Returns a failure to the caller. Use it only where nothing needs undoing by hand. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        status tried = (call);                                                                     \
        if (tried != STATUS_OK) {                                                                  \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)
