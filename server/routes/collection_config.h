/* A collection's `config`: its metadata, its strict mode, and Qdrant's tuning. No answer depends on
 * the tuning. It is checked, kept and shown so that clients and migrations find what they set. */
#pragma once

#include "core/collection/collection.h"
#include "core/json/writer.h"

#define VECTOR_TUNING "hnsw_config quantization_config on_disk memory"
#define COLLECTION_PARAMS                                                                          \
    "shard_number replication_factor write_consistency_factor on_disk_payload payload id_tracker"
#define COLLECTION_SETTINGS                                                                        \
    "vectors sparse_vectors metadata strict_mode_config hnsw_config wal_config optimizers_config " \
    "optimizer_config quantization_config rescoring_strategy"

/* Merges in the settings of a request's body. `params` is the object that has COLLECTION_PARAMS. */
status config_update(task *t, collection *c, const json *body, const json *params);

/* JSON text; empty if it was never set. */
span config_setting(const snapshot *s, const char *name);

/* These three write members into an object that is open. */
void put_config_members(json_writer *w, const snapshot *s);
/* `group` is "vectors" or "sparse_vectors". */
void put_vector_tuning(json_writer *w, const snapshot *s, const char *group, const char *name);
/* `warnings`, if some setting promises what akin does not do. */
void put_config_warnings(json_writer *w, const snapshot *s);
/* The whole of `config.params`. */
void put_collection_params(json_writer *w, const snapshot *s);
