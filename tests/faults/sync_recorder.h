/* Records what a power cut would spare, if RECORDER_DATA names a data folder and RECORDER_LEDGER a
 * directory to record in. power_cut.py reads it. */
#pragma once

#include <stdatomic.h>

/* Any thread. For the Nth sync, N.names holds the inode that was synced, then a line of
 * "INODE PATH" for all that is in the data folder. N.bytes holds the file's contents. */
void record_sync(int file, atomic_int *count);
