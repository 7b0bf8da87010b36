/* Readers: a position in one handle's bytes. */
#ifndef CKPT_CHECKPOINT_RESTORE_READER_H
#define CKPT_CHECKPOINT_RESTORE_READER_H

#include "checkpoint/restore/source.h"
#include "transfer/prefetch.h"

struct ckpt_reader {
    ckpt_storage *storage;
    ckpt_handle *handle; /* NULL for a plain object. */
    ckpt_prefetcher prefetcher;
    ckpt_idle_reader idle; /* Used only for a plain object. */
    uint64_t position;

    /* Copied from the resolver, which the host may free before the reader. */
    char *folder;
    char metadata_etag[CKPT_ETAG_SIZE];
};

ckpt_status ckpt_reader_open(const ckpt_resolver *resolver, ckpt_handle *handle,
                             const ckpt_deadline *deadline, ckpt_reader **reader,
                             ckpt_error **error);

/* Opens a reader on a plain object. `position` and `size` are as for open_at() in plugin.h. */
ckpt_status ckpt_reader_open_object(ckpt_storage *storage, const char *url, uint64_t position,
                                    size_t size, const ckpt_deadline *deadline,
                                    ckpt_reader **reader, ckpt_error **error);

ckpt_status ckpt_reader_read(ckpt_reader *reader, void *data, size_t size,
                             const ckpt_deadline *deadline, size_t *count, ckpt_error **error);
ckpt_status ckpt_reader_read_at(ckpt_reader *reader, uint64_t position, void *data, size_t size,
                                const ckpt_deadline *deadline, size_t *count, ckpt_error **error);
ckpt_status ckpt_reader_read_handle(ckpt_reader *reader, const ckpt_deadline *deadline,
                                    ckpt_handle **handle, ckpt_error **error);
ckpt_status ckpt_reader_seek(ckpt_reader *reader, uint64_t position, ckpt_error **error);
void ckpt_reader_close(ckpt_reader *reader);

#endif
