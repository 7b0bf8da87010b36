/* Downloads many sources into many files, keeping connections busy across files and ranges. */
#ifndef CKPT_TRANSFER_DOWNLOAD_H
#define CKPT_TRANSFER_DOWNLOAD_H

#include "transfer/range.h"

ckpt_status ckpt_download(ckpt_store *store, const ckpt_source *sources, size_t count,
                          const ckpt_sink *sink, const ckpt_deadline *deadline, ckpt_error **error);

/* Frees an array of sources that own their URLs. */
void ckpt_sources_free(ckpt_source *sources, size_t count);

#endif
