/*
 * The prefetcher checks whole state and plain objects. A pack is checked here instead, since
 * reading its many small ranges one by one would take a request for each.
 */
#include "transfer/relay.h"

#include "base/digest.h"

#include <inttypes.h>
#include <stdlib.h>

/* Compares the blocks of `range` that end in the piece at `at`. *crc carries a block that does not.
 */
static bool
passes(const ckpt_source *range, uint32_t *crc, uint64_t at, const char *piece, size_t size)
{
    uint64_t end = ckpt_min(at + size, range->offset + range->length);

    for (uint64_t from = ckpt_max(at, range->offset), step; from < end; from += step) {
        uint64_t within = (from - range->offset) % CKPT_BLOCK_BYTES;
        uint64_t start = from - range->offset - within;
        uint64_t block = ckpt_min(CKPT_BLOCK_BYTES, range->length - start);

        step = ckpt_min(end - from, block - within);
        *crc = ckpt_crc(within ? *crc : 0, piece + (from - at), step);
        if (within + step == block &&
            *crc != ckpt_crc_join(range->crcs, range->halvings, start, block))
            return false;
    }
    return true;
}

/* Sets *damaged to a range that fails its checksum, if there is one. */
static void
read_pack(ckpt_writer *writer, ckpt_prefetcher *source, const ckpt_source *ranges, size_t count,
          const ckpt_deadline *deadline, const ckpt_source **damaged)
{
    char *piece = malloc(CKPT_BLOCK_BYTES);
    uint32_t *crcs = calloc(count, sizeof *crcs);

    *damaged = NULL;
    if (!piece || !crcs)
        (void)ckpt_no_memory(&writer->error);
    for (uint64_t at = 0;
         piece && crcs && !writer->error && !*damaged && at < source->source.length;
         at += CKPT_BLOCK_BYTES) {
        size_t size = ckpt_min(CKPT_BLOCK_BYTES, source->source.length - at);

        if (ckpt_prefetcher_read(source, at, piece, size, deadline, &writer->error) != CKPT_OK)
            break;
        for (size_t i = 0; !*damaged && i < count; i++)
            *damaged = passes(&ranges[i], &crcs[i], at, piece, size) ? NULL : &ranges[i];
        if (!*damaged)
            ckpt_writer_write(writer, piece, size, deadline, NULL);
    }
    free(crcs);
    free(piece);
}

static void
start_over(ckpt_writer *writer, ckpt_prefetcher *source, const ckpt_deadline *deadline)
{
    ckpt_upload_plan plan = writer->plan;

    /* The next upload has the same record, which this one deletes as it ends. */
    if (writer->upload) {
        ckpt_upload_abort(writer->upload);
        ckpt_upload_wait(writer->upload, CKPT_UPLOAD_ENDED, deadline, NULL);
    }
    ckpt_writer_clear(writer);
    ckpt_writer_init(writer, writer->uploader, &plan, 0);
    ckpt_prefetcher_release(source);
    source->batch.store->observer->retries++;
}

static void
relay_pack(ckpt_writer *writer, ckpt_prefetcher *source, const ckpt_source *ranges, size_t count,
           const ckpt_deadline *deadline)
{
    const ckpt_source *damaged;

    read_pack(writer, source, ranges, count, deadline, &damaged);
    for (int mismatches = 1; damaged && mismatches < CKPT_MAX_MISMATCHES; mismatches++) {
        start_over(writer, source, deadline);
        read_pack(writer, source, ranges, count, deadline, &damaged);
    }
    if (damaged)
        ckpt_error_set_at(&writer->error, CKPT_DAMAGED, source->source.url,
                          "is damaged: the state at byte %" PRIu64 " fails its checksum",
                          damaged->offset);
}

ckpt_status
ckpt_relay(ckpt_writer *writer, ckpt_prefetcher *source, const ckpt_source *ranges,
           size_t range_count, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_sums sums = {0};

    /* The source's label describes the source's parts, which the copy's need not match. */
    writer->plan.sums = NULL;
    if (range_count == 0 &&
        ckpt_random_hex(sums.id, CKPT_SUMS_ID_DIGITS, &writer->error) == CKPT_OK)
        writer->sums = &sums;
    if (range_count > 0 && !source->source.crcs)
        relay_pack(writer, source, ranges, range_count, deadline);
    else
        ckpt_writer_copy_from(writer, source, 0, deadline, NULL);

    ckpt_status status = ckpt_writer_end(writer, error);
    writer->sums = NULL;
    return status;
}
