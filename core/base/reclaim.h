/* Memory that can be made again is given up before an allocation is refused at the limit. */
#pragma once

#include <stdbool.h>

/* Frees something, or returns false if it has nothing left. It runs inside any allocation of any
 * thread, so it must not allocate, nor take a lock under which anyone allocates. */
typedef bool reclaimer(void);

/* There is one at a time. */
void memory_set_reclaimer(reclaimer *reclaim);
