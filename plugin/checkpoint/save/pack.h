/*
 * Packing small streams into common objects. A location fills one pack for each scope, and sends it
 * when it is full, when someone waits for a handle in it, or when the location is freed.
 */
#ifndef CKPT_CHECKPOINT_SAVE_PACK_H
#define CKPT_CHECKPOINT_SAVE_PACK_H

#include "checkpoint/save/pending.h"

#define CKPT_LARGEST_PACKED CKPT_BLOCK_BYTES

typedef struct ckpt_packer ckpt_packer;

/* `resolver` is borrowed until ckpt_packer_close(). Returns NULL when out of memory. */
ckpt_packer *ckpt_packer_new(const ckpt_resolver *resolver, uint64_t owner);

/* Copies in a stream that is all in `part`'s spool. A failure leaves the pack's others alone. */
ckpt_status ckpt_packer_add(ckpt_packer *packer, ckpt_scope scope, const ckpt_part *part,
                            const ckpt_deadline *deadline, ckpt_handle **handle,
                            ckpt_error **error);

/* Sends what is left, and releases the location's reference. */
void ckpt_packer_close(ckpt_packer *packer);

#endif
