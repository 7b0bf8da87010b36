#include "transfer/writer.h"

#include "base/crc.h"
#include "base/fileio.h"
#include "transfer/upload/probe.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define COPY_BYTES (256 * CKPT_KIB)

void
ckpt_writer_init(ckpt_writer *writer, ckpt_uploader *uploader, const ckpt_upload_plan *plan,
                 uint64_t small_bytes)
{
    *writer = (ckpt_writer){
        .uploader = uploader,
        .plan = *plan,
        .small_bytes = small_bytes,
        .part_bytes = uploader->store->options->part_bytes,
        .part.spool.pool = uploader->store->pool,
    };
}

ckpt_status
ckpt_writer_open(ckpt_writer *writer, bool is_whole)
{
    ckpt_upload_plan plan = writer->plan;
    char label[CKPT_SUMS_LABEL_SIZE];

    if (writer->upload)
        return CKPT_OK;
    if (writer->sums) {
        writer->sums->part_bytes = is_whole || writer->part.source ? 0 : writer->part_bytes;
        ckpt_sums_render(writer->sums, label);
        plan.sums = label;
    }
    plan.if_absent &= is_whole || !plan.is_unique;
    plan.keeps_bytes &= writer->position < CKPT_SMALLEST_PART;
    return ckpt_upload_new(writer->uploader, &plan, &writer->upload, &writer->error);
}

ckpt_status
ckpt_writer_send_part(ckpt_writer *writer, bool last)
{
    ckpt_status status = ckpt_writer_open(writer, last);

    if (status != CKPT_OK)
        return status;
    writer->parts_sent++;
    writer->sent_bytes += writer->part.length;
    writer->crc_room = 0;
    return ckpt_upload_add(writer->upload, &writer->part, last, &writer->error);
}

/* Gives a part's size. The first is at least `small_bytes`, so a small stream is never split. */
static ckpt_status
measure_part(ckpt_writer *writer, size_t index, uint64_t *bytes)
{

    ckpt_status status = ckpt_part_size(writer->uploader->store->options, writer->part_bytes, index,
                                        bytes, &writer->error);
    if (status == CKPT_OK && index == 0)
        *bytes = ckpt_max(*bytes, writer->small_bytes);
    return status;
}

void
ckpt_writer_expect(ckpt_writer *writer, uint64_t more)
{
    uint64_t equal_parts = writer->uploader->store->options->max_parts / 2;
    uint64_t needed =
        ckpt_pieces(ckpt_pieces(writer->position + more, equal_parts), CKPT_BLOCK_BYTES) *
        CKPT_BLOCK_BYTES;

    if (writer->parts_sent == 0)
        writer->part_bytes = ckpt_max(writer->part_bytes, ckpt_min(needed, CKPT_LARGEST_PART));
}

ckpt_status
ckpt_writer_choose_form(ckpt_writer *writer, uint64_t more, const ckpt_deadline *deadline)
{
    const ckpt_upload_plan *plan = &writer->plan;
    bool holds = true;

    if (!writer->error && writer->parts_sent == 0 && !writer->is_one_request &&
        ((plan->if_absent && !plan->is_unique) || plan->if_match) &&
        !writer->uploader->store->options->single_writer &&
        writer->position + more > ckpt_max(writer->part_bytes, writer->small_bytes))
        ckpt_probe_conditional_complete(writer->uploader, plan, deadline, &holds, &writer->error);
    if (!holds) {
        writer->is_one_request = true;
        writer->part_bytes = CKPT_LARGEST_PART;
    }
    if (!writer->error && writer->is_one_request && writer->position + more > CKPT_LARGEST_PART)
        ckpt_error_set(&writer->error, CKPT_UNSUPPORTED,
                       "%s is over 5 GiB, and this store ignores the condition of an upload in "
                       "parts; " CKPT_SINGLE_WRITER_ADVICE,
                       plan->url);
    return ckpt_writer_result(writer, NULL);
}

/* Fails early, before uploading them, if `more` bytes would not fit in the parts that the options
 * give a stream of unknown length. */
static void
check_fit(ckpt_writer *writer, uint64_t more)
{
    const ckpt_options *options = writer->uploader->store->options;

    for (uint64_t size; !writer->error && writer->position + more >
                                              ckpt_max(writer->capacity, writer->small_bytes);) {
        if (ckpt_part_size(options, options->part_bytes, writer->counted_parts++, &size,
                           &writer->error) == CKPT_OK)
            writer->capacity += size;
    }
}

/* Sends a full part only once more bytes arrive, since until then it may be the last part. */
static ckpt_status
find_room(ckpt_writer *writer, uint64_t *room)
{
    ckpt_status status = measure_part(writer, writer->parts_sent, room);

    if (status == CKPT_OK && writer->part.length == *room &&
        (status = ckpt_writer_send_part(writer, false)) == CKPT_OK)
        status = measure_part(writer, writer->parts_sent, room);
    if (status == CKPT_OK)
        *room -= writer->part.length;
    return status;
}

/* The sums may be ahead of the writer, or have stopped at a range of a file that it never read. */
static void
extend_sums(ckpt_writer *writer, uint64_t position, const void *data, size_t size)
{
    ckpt_sums *sums = writer->sums;

    if (sums && position <= sums->length && sums->length - position < size)
        ckpt_sums_add(sums, (const char *)data + (sums->length - position),
                      size - (sums->length - position));
}

static ckpt_status
append(ckpt_writer *writer, const void *data, size_t size, const ckpt_deadline *deadline)
{
    ckpt_part *part = &writer->part;
    unsigned halvings = writer->plan.halvings;
    size_t blocks = ckpt_block_count(halvings, part->length + size);

    if (blocks > writer->crc_room) {
        size_t room = ckpt_max(blocks + 7, 2 * writer->crc_room);
        uint32_t *crcs = realloc(part->crcs, room * sizeof *crcs);
        if (!crcs)
            return ckpt_no_memory(&writer->error);
        part->crcs = crcs;
        writer->crc_room = room;
    }
    ckpt_crc_blocks(part->crcs, halvings, part->length, data, size);
    extend_sums(writer, writer->sent_bytes + part->length, data, size);
    part->length += size;
    return ckpt_spool_append(&part->spool, data, size, deadline, &writer->error);
}

static ckpt_status
append_from_file(ckpt_writer *writer, int fd, uint64_t offset, uint64_t length,
                 const ckpt_deadline *deadline)
{
    char *piece = malloc(ckpt_min(length, COPY_BYTES));
    ckpt_status status = piece ? CKPT_OK : ckpt_no_memory(&writer->error);

    for (uint64_t done = 0, size; status == CKPT_OK && done < length; done += size) {
        size = ckpt_min(length - done, COPY_BYTES);
        status = ckpt_read_at(fd, piece, size, offset + done, "the source file", &writer->error);
        if (status == CKPT_OK)
            status = append(writer, piece, size, deadline);
    }
    free(piece);
    return status;
}

/* A part is either a file range or buffered bytes. To append to a file range, buffer it first. */
ckpt_status
ckpt_writer_buffer_part(ckpt_writer *writer, const ckpt_deadline *deadline)
{
    ckpt_part range = writer->part;

    if (!range.file)
        return CKPT_OK;
    writer->part = (ckpt_part){.spool.pool = range.spool.pool};

    ckpt_status status = append_from_file(writer, ckpt_open_file_fd(range.file), range.offset,
                                          range.length, deadline);
    ckpt_part_clear(&range);
    return status;
}

ckpt_status
ckpt_writer_result(ckpt_writer *writer, ckpt_error **error)
{
    if (writer->error) {
        ckpt_part_clear(&writer->part);
        if (writer->upload)
            ckpt_upload_abort(writer->upload);
    }
    return ckpt_error_copy(writer->error, error);
}

ckpt_status
ckpt_writer_write(ckpt_writer *writer, const void *data, size_t size, const ckpt_deadline *deadline,
                  ckpt_error **error)
{
    const char *at = data;

    check_fit(writer, size);
    ckpt_writer_choose_form(writer, size, deadline);
    for (uint64_t room; !writer->error && size > 0;) {
        if (ckpt_deadline_check(deadline, &writer->error) != CKPT_OK ||
            find_room(writer, &room) != CKPT_OK ||
            ckpt_writer_buffer_part(writer, deadline) != CKPT_OK)
            break;

        /* Use small steps, so that the bytes are still in the CPU cache between CRC and copy. */
        size_t step = ckpt_min(ckpt_min(size, room), COPY_BYTES);
        if (append(writer, at, step, deadline) == CKPT_OK)
            writer->position += step;
        at += step;
        size -= step;
    }
    return ckpt_writer_result(writer, error);
}

static ckpt_status
check_range(int fd, uint64_t offset, uint64_t length, ckpt_error **error)
{
    struct stat facts;

    if (fstat(fd, &facts) != 0)
        return ckpt_fail_errno(error, errno, "examining the source file");
    if (!S_ISREG(facts.st_mode))
        return ckpt_fail(error, CKPT_INVALID, "the source is not a regular file");
    if (offset > (uint64_t)facts.st_size || length > (uint64_t)facts.st_size - offset)
        return ckpt_fail(error, CKPT_IO,
                         "the source file ends early: it has %" PRIu64 " bytes, not %" PRIu64
                         " from %" PRIu64,
                         (uint64_t)facts.st_size, length, offset);
    return CKPT_OK;
}

/* A label goes with the first request, so it can cover only the first part of a file. */
static void
sum_first_part(ckpt_writer *writer, int fd, uint64_t offset, uint64_t length)
{
    if (!writer->sums || writer->parts_sent > 0 || writer->sums->length != writer->position)
        return;

    char *piece = malloc(COPY_BYTES);
    if (!piece)
        (void)ckpt_no_memory(&writer->error);
    for (uint64_t done = 0, size; piece && !writer->error && done < length; done += size) {
        size = ckpt_min(length - done, COPY_BYTES);
        if (ckpt_read_at(fd, piece, size, offset + done, "the source file", &writer->error) ==
            CKPT_OK)
            ckpt_sums_add(writer->sums, piece, size);
    }
    free(piece);
}

ckpt_status
ckpt_writer_write_file(ckpt_writer *writer, int fd, uint64_t offset, uint64_t length,
                       const ckpt_deadline *deadline, ckpt_error **error)
{
    bool small = length <= writer->small_bytes && writer->position + length <= writer->small_bytes;
    ckpt_open_file *file = NULL;

    if (!writer->error)
        check_range(fd, offset, length, &writer->error);
    check_fit(writer, length);
    ckpt_writer_expect(writer, length);
    ckpt_writer_choose_form(writer, length, deadline);
    for (uint64_t room; !writer->error && length > 0;) {
        if (ckpt_deadline_check(deadline, &writer->error) != CKPT_OK ||
            find_room(writer, &room) != CKPT_OK)
            break;

        uint64_t step = ckpt_min(length, room);
        if (small || writer->part.length > 0) {
            if (ckpt_writer_buffer_part(writer, deadline) == CKPT_OK)
                append_from_file(writer, fd, offset, step, deadline);
        } else if (file || ckpt_open_file_new(writer->uploader, fd, deadline, &file,
                                              &writer->error) == CKPT_OK) {
            sum_first_part(writer, fd, offset, step);
            writer->part.file = ckpt_open_file_retain(file);
            writer->part.offset = offset;
            writer->part.length = step;
        }
        writer->position += writer->error ? 0 : step;
        offset += step;
        length -= step;
    }
    ckpt_open_file_release(file);
    return ckpt_writer_result(writer, error);
}

ckpt_status
ckpt_writer_copy_from(ckpt_writer *writer, ckpt_prefetcher *source, uint64_t start,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    char *piece = malloc(COPY_BYTES);

    if (!piece && !writer->error)
        (void)ckpt_no_memory(&writer->error);
    ckpt_writer_expect(writer, source->source.length - start);
    for (uint64_t at = start; piece && !writer->error && at < source->source.length;
         at += COPY_BYTES) {
        size_t size = ckpt_min(COPY_BYTES, source->source.length - at);

        if (ckpt_prefetcher_read(source, at, piece, size, deadline, &writer->error) == CKPT_OK)
            ckpt_writer_write(writer, piece, size, deadline, NULL);
    }
    free(piece);
    return ckpt_writer_result(writer, error);
}

ckpt_status
ckpt_writer_take(ckpt_writer *writer, void *bytes, ckpt_error **error)
{
    if (!writer->error)
        ckpt_spool_read(&writer->part.spool, 0, bytes, writer->position, &writer->error);
    ckpt_part_clear(&writer->part);
    return ckpt_writer_result(writer, error);
}

ckpt_status
ckpt_writer_wait(ckpt_writer *writer, ckpt_upload_stage stage, const ckpt_deadline *deadline,
                 ckpt_error **error)
{
    if (!writer->error && writer->upload)
        ckpt_upload_wait(writer->upload, stage, deadline, &writer->error);
    return ckpt_writer_result(writer, error);
}

ckpt_status
ckpt_writer_end(ckpt_writer *writer, ckpt_error **error)
{
    if (!writer->error)
        ckpt_writer_send_part(writer, true);
    return ckpt_writer_result(writer, error);
}

void
ckpt_writer_clear(ckpt_writer *writer)
{
    ckpt_part_clear(&writer->part);
    ckpt_upload_release(writer->upload);
    writer->upload = NULL;
    ckpt_error_clear(&writer->error);
}
