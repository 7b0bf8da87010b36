/* The named strings that a tree commits with, such as an engine's offsets. */
#ifndef CKPT_TREE_META_H
#define CKPT_TREE_META_H

#include "base/buffer.h"

/* Checks `pairs`, which is name, value, ..., NULL or is NULL, and appends their stored form. */
ckpt_status ckpt_meta_encode(const char *const *pairs, ckpt_buffer *bytes, ckpt_error **error);

/* `visit` may be NULL. */
void ckpt_meta_visit(const char *bytes, size_t size, ckpt_meta_fn visit, void *context);

#endif
