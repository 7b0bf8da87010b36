/* Grouping small sources that lie close together in one object, so that one request reads many. */
#ifndef CKPT_TRANSFER_SPAN_H
#define CKPT_TRANSFER_SPAN_H

#include "transfer/range.h"

/* Orders pointers to sources by object and offset. */
void ckpt_sources_sort(const ckpt_source **sources, size_t count);

/* Returns how many leading sorted sources to read in one request. *span gets its range. */
size_t ckpt_span_find(const ckpt_source *const *sources, size_t count, ckpt_source *span);

#endif
