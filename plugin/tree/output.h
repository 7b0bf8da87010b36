/* Where a tree is saved to: a checkpoint that this process commits, or a part that another will. */
#ifndef CKPT_TREE_OUTPUT_H
#define CKPT_TREE_OUTPUT_H

#include "checkpoint/save/metadata.h"
#include "checkpoint/save/stream.h"
#include "tree/call.h"

/* The most that the records of one part may take. */
#define CKPT_PART_RECORDS_LIMIT (64 * CKPT_MIB)

typedef struct {
    ckpt_tree_call *call;
    ckpt_location *location;
    ckpt_scope scope;
    ckpt_error **error;
    ckpt_metadata *metadata; /* If NULL it is a part, and the rest takes its place. */

    ckpt_buffer records;
    CKPT_ARRAY(ckpt_handle *) uploads;
} ckpt_tree_output;

/* The `write` of a ckpt_tree_writer. */
ckpt_status ckpt_tree_output_write(void *output, const void *bytes, size_t size);

ckpt_status ckpt_tree_output_open_stream(const ckpt_tree_output *output, ckpt_stream **stream);

/* `origin` is NULL for state that was written for this output. */
ckpt_status ckpt_tree_output_declare(ckpt_tree_output *output, const ckpt_completed *origin,
                                     ckpt_handle *handle);

/* Waits until a part's state is durable. */
ckpt_status ckpt_tree_output_wait(const ckpt_tree_output *output);

/* Frees only what a part has gathered. */
void ckpt_tree_output_clear(ckpt_tree_output *output);

#endif
