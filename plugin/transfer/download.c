#include "transfer/download.h"

#include "base/fileio.h"
#include "transfer/span.h"
#include "transfer/whole.h"

#include <stdlib.h>
#include <string.h>

/* Requests under way at once: twice the default number of connections, to keep them busy. */
enum { MAX_RANGES = 128 };

/* So many long files take turns, since a file takes only one write at a time. */
enum { INTERLEAVED_FILES = 16 };

static const char TARGET[] = "the restored file";

typedef struct target {
    size_t index;
    int fd;
    uint64_t offset;
    uint64_t requested;
    uint64_t checked;
    ckpt_status status; /* Its own failure, if any; otherwise CKPT_CANCELLED. */
    size_t users;       /* One per range in flight, plus one while more are to be requested. */
    char etag[CKPT_ETAG_SIZE];
    ckpt_whole_check *whole; /* For a plain object. */
    STAILQ_ENTRY(target) link;
    /* The kernel lets one thread write a file at a time, and has the others spin meanwhile. */
    pthread_mutex_t writing;
} target;

typedef struct {
    ckpt_range range; /* First member, so an ended operation can be cast to this. */
    target *file;     /* NULL for a span. */
} piece;

/*
 * Several packed sources, read in one request. The bytes are buffered, so no file needs to be open
 * during the request, and files are written on the caller's thread, not the event loop.
 */
typedef struct {
    piece piece; /* First member, for the same cast. */
    ckpt_source whole;
    const ckpt_source *const *members;
    size_t count;
    ckpt_spool spool;
} span;

typedef struct {
    const ckpt_source *sources;
    const ckpt_sink *sink;
    const ckpt_deadline *deadline;
    ckpt_batch batch;
    CKPT_ARRAY(const ckpt_source *) rereads; /* Their span failed, so each is read alone. */
    STAILQ_HEAD(, target) turns;             /* The files with ranges still to request. */
    size_t turn_count;
    size_t spans;
    size_t open_files;
    char *block;
    ckpt_error *error; /* The first failure. */
} download;

static void
note_failure(download *job, ckpt_error *error)
{
    if (job->error)
        ckpt_error_free(error);
    else
        job->error = error;
    job->batch.cancelled = job->error != NULL;
}

static void
note_file_failure(download *job, target *file, ckpt_error *error)
{
    if (error && file->status == CKPT_CANCELLED)
        file->status = error->status;
    note_failure(job, error);
}

static target *
open_target(download *job, size_t index)
{
    target *file = calloc(1, sizeof *file);
    ckpt_error *error = NULL;

    if (!file) {
        (void)ckpt_no_memory(&error);
    } else {
        *file = (target){.index = index, .fd = -1, .status = CKPT_CANCELLED, .users = 1};

        int number = job->sink->open(job->sink->context, index, &file->fd, &file->offset);
        if (number == 0) {
            pthread_mutex_init(&file->writing, NULL);
            job->open_files++;
            return file;
        }
        ckpt_error_set_errno(&error, number, "opening %s", TARGET);
    }
    note_failure(job, error);
    free(file);
    return NULL;
}

static ckpt_status
write_target(const target *file, uint64_t position, const void *data, size_t size,
             ckpt_error **error)
{
    return file->fd < 0
               ? CKPT_OK
               : ckpt_write_at(file->fd, data, size, file->offset + position, TARGET, error);
}

static ckpt_status
write_again(void *file, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    return write_target(file, position, data, size, error);
}

static void
release_target(download *job, target *file)
{
    if (--file->users > 0)
        return;

    const ckpt_source *source = &job->sources[file->index];
    ckpt_error *damage = NULL;
    if (file->whole && file->checked == source->length &&
        ckpt_whole_check_end(file->whole, job->batch.store, source, write_again, file,
                             job->deadline, &damage) != CKPT_OK)
        file->checked = 0;
    note_file_failure(job, file, damage);
    free(file->whole);

    bool whole = file->checked == source->length;
    ckpt_status status = whole                            ? CKPT_OK
                         : file->status == CKPT_NOT_FOUND ? CKPT_DAMAGED
                                                          : file->status;
    int number =
        job->sink->close ? job->sink->close(job->sink->context, file->index, file->fd, status) : 0;
    job->open_files--;
    pthread_mutex_destroy(&file->writing);
    if (number != 0) {
        ckpt_error *error = NULL;
        ckpt_error_set_errno(&error, number, "closing %s", TARGET);
        note_failure(job, error);
    }
    free(file);
}

static ckpt_status
write_piece(void *range, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    const piece *each = range;

    pthread_mutex_lock(&each->file->writing);
    ckpt_status status = write_target(each->file, each->range.start + position, data, size, error);
    pthread_mutex_unlock(&each->file->writing);
    return status;
}

static void
note_no_memory(download *job)
{
    ckpt_error *error = NULL;

    (void)ckpt_no_memory(&error);
    note_failure(job, error);
}

static void
write_whole(download *job, const ckpt_source *source, const void *bytes)
{
    target *file = open_target(job, (size_t)(source - job->sources));
    ckpt_error *error = NULL;

    if (!file)
        return;
    if (write_target(file, 0, bytes, source->length, &error) == CKPT_OK)
        file->checked = source->length;
    note_file_failure(job, file, error);
    release_target(job, file);
}

static void
unpack(download *job, const span *each, const ckpt_source *member)
{
    uint64_t start = member->offset - each->whole.offset;
    const ckpt_source **reread;

    if (start + member->length <= each->piece.range.op.received &&
        ckpt_spool_read(&each->spool, start, job->block, member->length, NULL) == CKPT_OK &&
        ckpt_crc(0, job->block, member->length) ==
            ckpt_crc_join(member->crcs, member->halvings, 0, member->length))
        write_whole(job, member, job->block);
    else if ((reread = ckpt_array_push(&job->rereads)))
        *reread = member;
    else
        note_no_memory(job);
}

static void
end_span(download *job, span *each)
{
    ckpt_op *op = &each->piece.range.op;

    /* If the object is missing or changed, reread each source alone, for a more precise error. */
    if (op->error && op->error->status != CKPT_NOT_FOUND && op->error->status != CKPT_CONFLICT) {
        note_failure(job, op->error);
        op->error = NULL;
    }
    for (size_t i = 0; i < each->count && !job->error; i++)
        unpack(job, each, each->members[i]);
    ckpt_op_clear(op);
    ckpt_spool_clear(&each->spool);
    free(each);
    job->spans--;
}

/* Keeps the CRCs of a plain object's range. The first range also tells whether to ask the store for
 * its own checksum. */
static void
note_plain_range(download *job, const piece *each)
{
    target *file = each->file;

    if (!ckpt_whole_check_add(file->whole, &each->range))
        return;

    piece *lookup = calloc(1, sizeof *lookup);
    if (!lookup) {
        note_no_memory(job);
        file->checked = 0;
        return;
    }
    lookup->file = file;
    lookup->range.op = (ckpt_op){.kind = CKPT_OP_STAT,
                                 .url = each->range.source->url,
                                 .wants_checksum = true,
                                 .deadline_ms = job->deadline->at_ms};
    file->users++;
    ckpt_batch_submit(&job->batch, &lookup->range.op);
}

static void
end_lookup(download *job, piece *lookup)
{
    ckpt_op *op = &lookup->range.op;
    target *file = lookup->file;

    if (!op->error && strcmp(op->object.etag, file->etag) != 0)
        ckpt_error_set_at(&op->error, CKPT_CONFLICT, op->url,
                          "was replaced while it was being read");
    if (op->error)
        file->checked = 0;
    memcpy(file->whole->checksum, op->object.checksum, sizeof file->whole->checksum);
    note_file_failure(job, file, op->error);
    op->error = NULL;
}

/* Waits for one range to end. After a failure, all are cancelled and so end soon. */
static void
reap(download *job)
{
    ckpt_deadline untimed = ckpt_deadline_untimed(job->deadline);
    ckpt_error *error = NULL;
    bool resubmitted = false;
    ckpt_op *op;

    if (ckpt_batch_next(&job->batch, job->error ? NULL : &untimed, &op, &error) != CKPT_OK) {
        note_failure(job, error);
        return;
    }

    piece *each = (piece *)op;
    if (!each->file) {
        end_span(job, (span *)each);
        return;
    }
    if (op->kind == CKPT_OP_STAT) {
        end_lookup(job, each);
    } else if (ckpt_range_classify(&each->range, &job->batch, each->file->etag, &resubmitted,
                                   &error) != CKPT_OK) {
        note_file_failure(job, each->file, error);
    } else if (resubmitted) {
        return;
    } else {
        each->file->checked += each->range.length;
        if (each->file->whole)
            note_plain_range(job, each);
    }
    release_target(job, each->file);
    ckpt_op_clear(op);
    free(each);
}

static void
request_next_range(download *job, target *file)
{
    const ckpt_source *source = &job->sources[file->index];
    piece *each = malloc(sizeof *each);

    if (!each) {
        note_no_memory(job);
        return;
    }
    each->file = file;
    each->range = (ckpt_range){
        .op.consume_blocks = file->fd >= 0,
        .op.deadline_ms = job->deadline->at_ms,
        .source = source,
        .start = file->requested,
        .length = ckpt_min(source->length - file->requested, CKPT_RANGE_BYTES),
        .consume = write_piece,
        .op.wants_sums = file->whole != NULL,
        .finds_crcs = file->whole != NULL,
    };
    file->requested += each->range.length;
    file->users++;
    ckpt_range_submit(&each->range, &job->batch, file->etag);
}

static bool
may_go_on(download *job)
{
    ckpt_error *ended = NULL;

    ckpt_deadline_check(job->deadline, &ended);
    note_failure(job, ended);
    return !job->error;
}

/* Requests the next range of the file whose turn it is, or waits until there is room for that. */
static void
advance(download *job)
{
    target *file = STAILQ_FIRST(&job->turns);

    if (!file || (job->batch.outstanding >= MAX_RANGES && !job->error)) {
        reap(job);
        return;
    }
    STAILQ_REMOVE_HEAD(&job->turns, link);
    if (!job->error)
        request_next_range(job, file);
    if (!job->error && file->requested < job->sources[file->index].length) {
        STAILQ_INSERT_TAIL(&job->turns, file, link);
    } else {
        job->turn_count--;
        release_target(job, file);
    }
}

static void
start_source(download *job, const ckpt_source *source)
{
    /* Keep one file in reserve: an inline or packed source may open its own meanwhile. */
    while (job->open_files > 0 && job->open_files + 1 >= job->batch.store->max_open_files)
        advance(job);
    while (job->turn_count >= INTERLEAVED_FILES)
        advance(job);
    if (job->error)
        return;
    if (!source->url) {
        write_whole(job, source, source->bytes);
        return;
    }

    target *file = open_target(job, (size_t)(source - job->sources));
    if (file && !source->crcs && source->length > 0 &&
        !(file->whole = ckpt_whole_check_new(source->length)))
        note_no_memory(job);
    if (file && source->length == 0) {
        release_target(job, file);
    } else if (file) {
        STAILQ_INSERT_HEAD(&job->turns, file, link);
        job->turn_count++;
        while (job->batch.outstanding >= MAX_RANGES)
            reap(job);
        advance(job);
    }
}

static ckpt_status
keep_bytes(void *range, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    return ckpt_spool_write(&((span *)range)->spool, position, data, size, error);
}

static void
start_span(download *job, const ckpt_source *whole, const ckpt_source *const *members, size_t count)
{
    ckpt_pool *pool = job->batch.store->pool;
    ckpt_error *error = NULL;

    while (job->batch.outstanding >= MAX_RANGES ||
           (job->spans > 0 && !ckpt_pool_can_spare(pool, whole->length)))
        reap(job);

    span *each = malloc(sizeof *each);
    if (!each) {
        note_no_memory(job);
        return;
    }
    *each = (span){.whole = *whole, .members = members, .count = count, .spool.pool = pool};
    each->piece.range = (ckpt_range){
        .op.deadline_ms = job->deadline->at_ms,
        .source = &each->whole,
        .length = whole->length,
        .consume = keep_bytes,
    };
    if (ckpt_spool_extend(&each->spool, whole->length, job->deadline, &error) == CKPT_OK) {
        job->spans++;
        each->piece.range.op.consume_blocks = each->spool.has_spilled;
        ckpt_range_submit(&each->piece.range, &job->batch, "");
    } else {
        note_failure(job, error);
        ckpt_spool_clear(&each->spool);
        free(each);
    }
}

static bool
fits_a_span(const ckpt_source *source)
{
    return source->is_packed && source->length > 0 && source->length <= CKPT_BLOCK_BYTES;
}

static void
start_packed(download *job, const ckpt_source **packed, size_t count)
{
    ckpt_sources_sort(packed, count);
    for (size_t first = 0, taken; first < count && may_go_on(job); first += taken) {
        ckpt_source whole;

        taken = ckpt_span_find(packed + first, count - first, &whole);
        if (taken == 1)
            start_source(job, packed[first]);
        else
            start_span(job, &whole, packed + first, taken);
    }
}

ckpt_status
ckpt_download(ckpt_store *store, const ckpt_source *sources, size_t count, const ckpt_sink *sink,
              const ckpt_deadline *deadline, ckpt_error **error)
{
    download job = {.sources = sources, .sink = sink, .deadline = deadline};
    CKPT_ARRAY(const ckpt_source *) packed = {0};

    ckpt_batch_init(&job.batch, store);
    STAILQ_INIT(&job.turns);
    for (size_t i = 0; i < count && may_go_on(&job); i++) {
        const ckpt_source **slot;

        if (!fits_a_span(&sources[i]))
            start_source(&job, &sources[i]);
        else if ((slot = ckpt_array_push(&packed)))
            *slot = &sources[i];
        else
            note_no_memory(&job);
    }
    while (job.turn_count > 0)
        advance(&job);
    if (packed.count > 0 && !(job.block = malloc(CKPT_BLOCK_BYTES)))
        note_no_memory(&job);
    else if (packed.count > 0)
        start_packed(&job, packed.items, packed.count);
    while (job.batch.outstanding > 0 || job.turn_count > 0 ||
           (job.rereads.count > 0 && !job.error)) {
        if (job.rereads.count > 0 && !job.error)
            start_source(&job, job.rereads.items[--job.rereads.count]);
        else
            advance(&job);
    }
    free((void *)packed.items);
    free((void *)job.rereads.items);
    free(job.block);
    ckpt_batch_destroy(&job.batch);

    ckpt_status status = ckpt_error_copy(job.error, error);
    ckpt_error_free(job.error);
    return status;
}

void
ckpt_sources_free(ckpt_source *sources, size_t count)
{
    for (size_t i = 0; sources && i < count; i++)
        free((char *)sources[i].url);
    free(sources);
}
