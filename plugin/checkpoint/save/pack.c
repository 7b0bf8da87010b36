#include "checkpoint/save/pack.h"

#include "checkpoint/format/names.h"

#include <stdlib.h>

/* A pack is one line of the manifest, and a reader parses a line at a time. */
enum { MAX_STREAMS = 50000 };

typedef struct {
    ckpt_upload *upload; /* NULL until there is something to pack. */
    size_t streams;
    ckpt_part part;
    char name[CKPT_NAME_DIGITS + 1];
} pack;

struct ckpt_packer {
    atomic_size_t references;
    const ckpt_resolver *resolver;
    uint64_t owner;

    /* `busy` guards the packs, and `monitor` guards only `busy`. An add can block on memory for
     * long, and threads queued behind it must be able to time out, which a plain lock forbids. */
    ckpt_monitor monitor;
    bool busy;
    pack packs[CKPT_SCOPE_SHARED + 1];
};

ckpt_packer *
ckpt_packer_new(const ckpt_resolver *resolver, uint64_t owner)
{
    ckpt_packer *made = calloc(1, sizeof *made);

    if (made) {
        made->references = 1;
        made->resolver = resolver;
        made->owner = owner;
        ckpt_monitor_init(&made->monitor);
    }
    return made;
}

static ckpt_status
enter(ckpt_packer *packer, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    ckpt_lock(&packer->monitor);
    while (status == CKPT_OK && packer->busy)
        status = ckpt_wait(&packer->monitor, deadline, error);
    packer->busy |= status == CKPT_OK;
    ckpt_unlock(&packer->monitor);
    return status;
}

static void
leave(ckpt_packer *packer)
{
    ckpt_lock(&packer->monitor);
    packer->busy = false;
    ckpt_notify(&packer->monitor);
    ckpt_unlock(&packer->monitor);
}

/* Uploads the pack. An empty one gets no last part, so releasing its upload aborts it. */
static void
send_pack(pack *open)
{
    if (open->part.length > 0)
        ckpt_upload_add(open->upload, &open->part, true, NULL);
    ckpt_part_clear(&open->part);
    ckpt_upload_release(open->upload);
    open->upload = NULL;
    open->streams = 0;
}

static ckpt_status
open_pack(const ckpt_packer *packer, pack *open, const ckpt_extent *extent, ckpt_error **error)
{
    ckpt_storage *storage = packer->resolver->storage;
    size_t blocks =
        ckpt_pieces(storage->options.pack_bytes + CKPT_LARGEST_PACKED, CKPT_BLOCK_BYTES);
    ckpt_status status = ckpt_name_make(packer->resolver, extent->scope, open->name, error);
    char *url = ckpt_resolver_default_url(packer->resolver, extent);

    open->part.spool.pool = storage->store->pool;
    open->part.crcs = calloc(blocks, sizeof *open->part.crcs);
    if (status == CKPT_OK && (!url || !open->part.crcs))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = ckpt_upload_new(&storage->uploader,
                                 &(ckpt_upload_plan){.url = url, .owner = packer->owner},
                                 &open->upload, error);
    if (status != CKPT_OK)
        ckpt_part_clear(&open->part);
    free(url);
    return status;
}

static ckpt_status
append(ckpt_part *target, const ckpt_part *source, const ckpt_deadline *deadline,
       ckpt_error **error)
{
    uint32_t *last_crc = &target->crcs[target->length / CKPT_BLOCK_BYTES];
    uint32_t last_crc_before = *last_crc;
    ckpt_status status = ckpt_spool_extend(&target->spool, source->length, deadline, error);
    char piece[16 * CKPT_KIB];

    for (uint64_t at = 0; status == CKPT_OK && at < source->length; at += sizeof piece) {
        size_t size = ckpt_min(sizeof piece, source->length - at);

        status = ckpt_spool_read(&source->spool, at, piece, size, error);
        if (status == CKPT_OK) {
            ckpt_crc_blocks(target->crcs, 0, target->length + at, piece, size);
            status = ckpt_spool_write(&target->spool, target->length + at, piece, size, error);
        }
    }
    if (status == CKPT_OK) {
        target->length += source->length;
    } else {
        *last_crc = last_crc_before;
        ckpt_spool_truncate(&target->spool, target->length);
    }
    return status;
}

/* Sends the pack of `upload` if it is still open. With NULL, sends every open pack. */
static ckpt_status
send_packs(ckpt_packer *packer, const ckpt_upload *upload, const ckpt_deadline *deadline,
           ckpt_error **error)
{
    ckpt_status status = enter(packer, deadline, error);

    if (status != CKPT_OK)
        return status;
    for (size_t i = 0; i < CKPT_COUNT(packer->packs); i++) {
        if (!upload || packer->packs[i].upload == upload)
            send_pack(&packer->packs[i]);
    }
    leave(packer);
    return CKPT_OK;
}

static void
release_packer(ckpt_packer *packer)
{
    if (packer && --packer->references == 0) {
        ckpt_monitor_destroy(&packer->monitor);
        free(packer);
    }
}

static ckpt_status
flush_handle(const ckpt_handle *handle, const ckpt_deadline *deadline, ckpt_error **error)
{
    return send_packs(handle->packer, handle->upload, deadline, error);
}

static void
release_handle(ckpt_handle *handle)
{
    release_packer(handle->packer);
    ckpt_pending_release(handle);
}

static const ckpt_pending_write pending_pack = {
    .flush = flush_handle,
    .wait = ckpt_pending_wait,
    .crcs = ckpt_pending_crcs,
    .release = release_handle,
};

ckpt_status
ckpt_packer_add(ckpt_packer *packer, const ckpt_extent *state, const ckpt_part *part,
                const ckpt_deadline *deadline, ckpt_handle **handle, ckpt_error **error)
{
    pack *open = &packer->packs[state->scope];
    ckpt_handle *made = NULL;
    ckpt_status status = enter(packer, deadline, error);

    if (status != CKPT_OK)
        return status;

    ckpt_extent extent = *state;
    extent.kind = CKPT_HANDLE_PACKED;
    extent.name = open->name;
    extent.offset = open->part.length;
    if (!open->upload)
        status = open_pack(packer, open, &extent, error);
    if (status == CKPT_OK && !(made = ckpt_handle_with_crcs(&extent, part->crcs)))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK && (status = append(&open->part, part, deadline, error)) == CKPT_OK) {
        ckpt_handle_attach(made, packer->resolver->storage, open->upload);
        made->pending = &pending_pack;
        made->packer = packer;
        packer->references++;
        open->streams++;
        *handle = made;
    } else {
        ckpt_handle_release(made);
    }
    if (open->part.length >= packer->resolver->storage->options.pack_bytes ||
        open->streams == MAX_STREAMS)
        send_pack(open);
    leave(packer);
    return status;
}

void
ckpt_packer_close(ckpt_packer *packer)
{
    if (packer)
        send_packs(packer, NULL, NULL, NULL);
    release_packer(packer);
}
