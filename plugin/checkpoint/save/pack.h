/*
 * Packs small streams into larger objects. A location fills one pack per scope, and uploads it when
 * it is full, when a caller waits for one of its handles, or when the location is freed.
 */
#ifndef CKPT_CHECKPOINT_SAVE_PACK_H
#define CKPT_CHECKPOINT_SAVE_PACK_H

#include "checkpoint/save/pending.h"

#define CKPT_LARGEST_PACKED CKPT_BLOCK_BYTES

typedef struct ckpt_packer ckpt_packer;

/* `resolver` is borrowed until ckpt_packer_close(). Returns NULL when out of memory. */
ckpt_packer *ckpt_packer_new(const ckpt_resolver *resolver, uint64_t owner);

/* Appends a stream, all of which is in `part`'s spool, to the pack. A failure does not affect the
 * streams already packed. */
ckpt_status ckpt_packer_add(ckpt_packer *packer, const ckpt_extent *state, const ckpt_part *part,
                            const ckpt_deadline *deadline, ckpt_handle **handle,
                            ckpt_error **error);

/* Uploads the open packs, and releases the location's reference to the packer. */
void ckpt_packer_close(ckpt_packer *packer);

#endif
