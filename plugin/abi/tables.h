/* The tables that the entry point gives out. */
#ifndef CKPT_ABI_TABLES_H
#define CKPT_ABI_TABLES_H

#include <ckpt/plugin.h>

extern const ckpt_storage_api ckpt_storage_table;
extern const ckpt_location_api ckpt_location_table;
extern const ckpt_stream_api ckpt_stream_table;
extern const ckpt_metadata_api ckpt_metadata_table;
extern const ckpt_completed_api ckpt_completed_table;
extern const ckpt_handle_api ckpt_handle_table;
extern const ckpt_reader_api ckpt_reader_table;
extern const ckpt_tasks_api ckpt_tasks_table;
extern const ckpt_snapshot_api ckpt_snapshot_table;
extern const ckpt_objects_api ckpt_objects_table;
extern const ckpt_unclaimed_api ckpt_unclaimed_table;
extern const ckpt_mirror_api ckpt_mirror_table;
extern const ckpt_tree_api ckpt_tree_table;

__attribute__((visibility("default"))) const ckpt_plugin *ckpt_plugin_v1(void);

#endif
