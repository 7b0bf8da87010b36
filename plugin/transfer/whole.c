#include "transfer/whole.h"

#include "transfer/prefetch.h"

#include <stdlib.h>
#include <string.h>

ckpt_whole_check *
ckpt_whole_check_new(uint64_t length)
{
    return calloc(1, sizeof(ckpt_whole_check) +
                         ckpt_pieces(length, CKPT_BLOCK_BYTES) * sizeof(uint32_t));
}

bool
ckpt_whole_check_add(ckpt_whole_check *check, const ckpt_range *range)
{
    ckpt_checker *checker = &check->checker;

    memcpy(check->crcs + range->start / CKPT_BLOCK_BYTES, range->crcs,
           ckpt_pieces(range->length, CKPT_BLOCK_BYTES) * sizeof *range->crcs);
    if (checker->is_known)
        return false;
    ckpt_checker_learn(checker, &range->op);
    return checker->label.part_bytes > 0 && checker->size == range->source->length;
}

static ckpt_status
read_again(ckpt_store *store, const ckpt_source *source, ckpt_bytes_fn write, void *context,
           const ckpt_deadline *deadline, ckpt_error **error)
{
    char *block = malloc(CKPT_BLOCK_BYTES);
    ckpt_status status = block ? CKPT_OK : ckpt_no_memory(error);
    ckpt_prefetcher prefetcher;

    ckpt_prefetcher_init(&prefetcher, store, source);
    for (uint64_t at = 0; status == CKPT_OK && at < source->length; at += CKPT_BLOCK_BYTES) {
        size_t size = ckpt_min(CKPT_BLOCK_BYTES, source->length - at);

        status = ckpt_prefetcher_read(&prefetcher, at, block, size, deadline, error);
        if (status == CKPT_OK)
            status = write(context, at, block, size, error);
    }
    ckpt_prefetcher_destroy(&prefetcher);
    free(block);
    return status;
}

ckpt_status
ckpt_whole_check_end(const ckpt_whole_check *check, ckpt_store *store, const ckpt_source *source,
                     ckpt_bytes_fn write, void *context, const ckpt_deadline *deadline,
                     ckpt_error **error)
{
    const ckpt_checker *checker = &check->checker;
    uint64_t checked = 0;

    if (checker->label.length == 0 ||
        (checker->size == source->length &&
         ckpt_checker_passes_whole(checker, check->crcs, check->checksum, &checked))) {
        store->observer->unchecked_bytes += source->length - checked;
        return CKPT_OK;
    }
    store->observer->retries++;
    return read_again(store, source, write, context, deadline, error);
}
