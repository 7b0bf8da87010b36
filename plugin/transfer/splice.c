#include "transfer/splice.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A copied part takes no memory, so it can be this many times the size of a sent one. */
    COPIED_PART_FACTOR = 8,
    /* The same in a stream that goes on, whose later parts are as large and do take memory. */
    CONTINUED_PART_FACTOR = 4,
};

/* The limit of one CopyObject. AWS states it in gigabytes, so take the smaller meaning. */
#define LARGEST_COPY UINT64_C(5000000000)

typedef struct {
    ckpt_writer *writer;
    const ckpt_source *source;
    const char *etag;
    const ckpt_deadline *deadline;
} splice;

static ckpt_answer
part_copies(const splice *run)
{
    return ckpt_store_answer(run->writer->uploader->store, run->writer->plan.url,
                             CKPT_HAS_PART_COPY);
}

static bool
can_copy(const splice *run)
{
    return ckpt_store_can_copy(run->writer->uploader->store, run->source->url,
                               run->writer->plan.url);
}

static uint64_t
count_parts(const splice *run, uint64_t factor)
{
    const ckpt_options *options = run->writer->uploader->store->options;
    uint64_t most = ckpt_min(factor * options->part_bytes, 4 * CKPT_GIB);

    return ckpt_max(ckpt_min(ckpt_pieces(run->source->length, most), options->max_parts / 2), 1);
}

static void
send_copies(const splice *run, uint64_t count, uint64_t part_bytes, bool ends_stream)
{
    ckpt_writer *writer = run->writer;
    ckpt_part *part = &writer->part;

    for (uint64_t i = 0; !writer->error && i < count; i++) {
        part->source = strdup(run->source->url);
        part->source_etag = run->etag ? strdup(run->etag) : NULL;
        part->offset = writer->position;
        part->length = ckpt_min(part_bytes, run->source->length - writer->position);
        writer->position += part->length;
        if (!part->source || (run->etag && !part->source_etag))
            (void)ckpt_no_memory(&writer->error);
        else
            ckpt_writer_send_part(writer, ends_stream && i == count - 1);
    }
}

/* Returns false, with the writer unused again, if the store turns out to lack part copies. */
static bool
copy_in_parts(const splice *run, uint64_t count, uint64_t part_bytes, bool ends_stream)
{
    ckpt_writer *writer = run->writer;
    ckpt_answer known = part_copies(run);

    if (known == CKPT_ABSENT)
        return false;
    send_copies(run, count, part_bytes, ends_stream);
    if (known == CKPT_UNKNOWN)
        ckpt_writer_wait(writer, CKPT_UPLOAD_STARTED, run->deadline, NULL);
    if (!writer->error || writer->error->status != CKPT_UNSUPPORTED ||
        part_copies(run) != CKPT_ABSENT)
        return true;

    /* The next upload has the same record, which this one deletes as it ends. */
    ckpt_upload_plan plan = writer->plan;
    ckpt_sums *sums = writer->sums;
    ckpt_upload_wait(writer->upload, CKPT_UPLOAD_ENDED, run->deadline, NULL);
    ckpt_writer_clear(writer);
    ckpt_writer_init(writer, writer->uploader, &plan, writer->small_bytes);
    writer->sums = sums;
    return false;
}

/* Appends what the writer does not have yet, by reading it. */
static void
read_the_rest(const splice *run)
{
    ckpt_writer *writer = run->writer;
    ckpt_prefetcher prefetcher;

    ckpt_prefetcher_init(&prefetcher, writer->uploader->store, run->source);
    ckpt_text_copy(prefetcher.etag, sizeof prefetcher.etag, run->etag ? run->etag : "");
    prefetcher.is_measured = run->etag != NULL;
    ckpt_writer_copy_from(writer, &prefetcher, writer->position, run->deadline, NULL);
    ckpt_prefetcher_destroy(&prefetcher);
}

ckpt_status
ckpt_splice_whole(ckpt_writer *writer, const ckpt_source *source, const char *etag,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    const splice run = {writer, source, etag, deadline};
    uint64_t count = count_parts(&run, COPIED_PART_FACTOR);

    /* Only a copy takes the whole pack, whose length we do not know. */
    if (source->is_packed) {
        send_copies(&run, 1, source->length, true);
        return ckpt_writer_result(writer, error);
    }

    /* Split evenly, so that no part is below the minimum size for one that is not the last. */
    if (can_copy(&run) && count > 1 &&
        copy_in_parts(&run, count, ckpt_pieces(source->length, count), true))
        return ckpt_writer_result(writer, error);
    if (can_copy(&run) && source->length <= LARGEST_COPY) {
        send_copies(&run, 1, source->length, true);
        return ckpt_writer_result(writer, error);
    }
    read_the_rest(&run);
    return ckpt_writer_end(writer, error);
}

ckpt_status
ckpt_splice_start(ckpt_writer *writer, const ckpt_source *source, const char *etag,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    const splice run = {writer, source, etag, deadline};
    uint64_t count = count_parts(&run, CONTINUED_PART_FACTOR);

    /* Later parts must equal the copied ones. That leaves fewer than `count` bytes to be read. */
    if (source->length >= CKPT_SMALLEST_PART && can_copy(&run)) {
        writer->part_bytes = source->length / count;
        if (ckpt_writer_choose_form(writer, source->length + 1, deadline) == CKPT_OK &&
            !writer->is_one_request && !copy_in_parts(&run, count, source->length / count, false))
            writer->part_bytes = writer->uploader->store->options->part_bytes;
    }
    if (writer->position < source->length)
        read_the_rest(&run);
    return ckpt_writer_result(writer, error);
}
