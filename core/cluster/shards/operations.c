#include "core/cluster/shards/operations.h"

shard_functions shard_operations(void) {
    return (shard_functions){.read = gather_read,
                             .top = gather_top,
                             .top_by_examples = gather_examples,
                             .open_view = open_sharded_view,
                             .total_classes = gather_classes,
                             .count_documents = gather_documents,
                             .log_densities = gather_densities,
                             .log_kernels = gather_kernels};
}
