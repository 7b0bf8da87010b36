/*
 * Uploads a tree's files and writes its records.
 *
 * Records go out in scan order, but a file's record needs its handle's checksums, which may be
 * known only once it is sent. So entries wait in a window. It is wide, so that one slow upload does
 * not stall the rest, and bounded, since the handles of small files hold their bytes.
 */
#include "cli/tree/upload.h"

#include "cli/tree/hasher.h"
#include "cli/tree/immutable.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WINDOW_ENTRIES = 4096, WINDOW_BYTES = 4 << 20 };

/* The most checksums in a record's handle, whose other fields take 64 bytes. */
enum { MAX_BLOCKS = (TREE_MAX_HANDLE - 64) / 4 };

typedef struct pending_entry {
    tree_entry *entry;
    ckpt_handle *handle; /* Of an extent, or a file that is not empty. */
    bool is_reused;      /* The handle is the base's, and is declared already. */
    unsigned char digest[TREE_DIGEST_SIZE];
    unsigned char stamp[TREE_STAMP_SIZE];
    size_t held_bytes;
} pending_entry;

typedef struct uploader {
    const ckpt_call *call;
    const tree_scan *scan;
    ckpt_location *location;
    ckpt_metadata *metadata;
    cli_failure *failure;
    tree_writer writer;
    uint32_t version;
    uint64_t inline_threshold; /* Files up to this size may be held in memory. */
    uint64_t largest_file;     /* The most that a record's handle has checksums for. */
    progress_bar *bar;

    file_hasher *hasher; /* NULL unless the save is incremental. */
    const save_base *base;
    immutable_files immutable;
    upload_reuse reused;
    bool is_file_counted; /* A sparse file counts as reused once, whatever its extents. */

    pending_entry window[WINDOW_ENTRIES]; /* A ring. */
    size_t oldest;
    size_t count;
    size_t held_bytes;
} uploader;

static ckpt_status
write_metadata(void *context, const void *bytes, size_t size)
{
    uploader *upload = context;

    return ckpt->metadata->write(upload->metadata, bytes, size, upload->call,
                                 &upload->failure->cause);
}

static ckpt_status
send_file(uploader *upload, int fd, pending_entry *pending, cli_failure *failure)
{
    uint32_t scope = upload->hasher != NULL ? CKPT_STATE_SHARED : CKPT_STATE_EXCLUSIVE;
    uint64_t size = pending->entry->attributes.size;
    uint64_t offset = pending->entry->offset;
    ckpt_stream *stream = NULL;

    if (size > upload->largest_file)
        return fail(failure, CKPT_TOO_LARGE,
                    "'%s' needs over 32 MiB of checksums; raise the option checksum_block",
                    pending->entry->path);

    ckpt_status status = ckpt->location->state_stream(upload->location, scope | CKPT_STATE_PACKED,
                                                      &stream, &failure->cause);

    /* An incremental save cannot use write_file(): it reads the file later, when the bytes may
     * differ from those that were hashed. */
    if (status == CKPT_OK && upload->hasher != NULL) {
        status = hasher_read(upload->hasher, fd, offset, size, stream, pending->digest, failure);
        pending->entry->digest = pending->digest;
    } else if (status == CKPT_OK) {
        status = ckpt->stream->write_file(stream, fd, offset, size, upload->call, &failure->cause);
    }
    if (status == CKPT_OK)
        status = ckpt->stream->finish(stream, CKPT_NO_WAIT, upload->call, &pending->handle,
                                      &failure->cause);
    ckpt->stream->close(stream);
    return status == CKPT_OK ? CKPT_OK : fail(failure, status, "'%s'", pending->entry->path);
}

/* Leaves `pending` without a handle if the base lacks the content. */
static ckpt_status
reuse_file(uploader *upload, const unsigned char *digest, pending_entry *pending,
           cli_failure *failure)
{
    tree_entry *entry = pending->entry;
    uint64_t size = entry->attributes.size;
    ckpt_status status =
        base_reuse(upload->base, size, digest, upload->metadata, &pending->handle, failure);

    if (status != CKPT_OK)
        return fail(failure, status, "'%s'", entry->path);
    if (pending->handle != NULL) {
        pending->is_reused = true;
        entry->digest = memcpy(pending->digest, digest, TREE_DIGEST_SIZE);
        upload->reused.files += !upload->is_file_counted;
        upload->is_file_counted = true;
        upload->reused.bytes += size;
        progress_skip(upload->bar, size);
    }
    return CKPT_OK;
}

static ckpt_status
reuse_or_send_file(uploader *upload, int fd, pending_entry *pending, cli_failure *failure)
{
    tree_entry *entry = pending->entry;
    uint64_t size = entry->attributes.size;
    unsigned char digest[TREE_DIGEST_SIZE];
    ckpt_status status =
        hasher_read(upload->hasher, fd, entry->offset, size, NULL, digest, failure);

    if (status != CKPT_OK)
        return fail(failure, status, "'%s'", entry->path);
    status = reuse_file(upload, digest, pending, failure);
    if (status != CKPT_OK || pending->is_reused)
        return status;
    status = send_file(upload, fd, pending, failure);
    if (status == CKPT_OK && memcmp(digest, pending->digest, sizeof digest) != 0)
        return scan_fail_changed(entry->path, failure);
    return status;
}

/* Stamp the file if it is immutable, and reuse it unread if the base has that stamp. */
static ckpt_status
recognise_file(uploader *upload, int fd, pending_entry *pending, cli_failure *failure)
{
    const unsigned char *digest;

    if (!immutable_stamp(&upload->immutable, fd, pending->entry, pending->stamp))
        return CKPT_OK;
    pending->entry->stamp = pending->stamp;
    digest = stamps_find(&upload->base->stamps, pending->stamp);
    if (digest == NULL)
        return CKPT_OK;

    ckpt_status status = reuse_file(upload, digest, pending, failure);
    if (pending->is_reused)
        upload->reused.unread_bytes += pending->entry->attributes.size;
    return status;
}

static ckpt_status
start_file(uploader *upload, const scanned_entry *scanned, pending_entry *pending,
           cli_failure *failure)
{
    int fd;
    ckpt_status status = scan_open_file(upload->scan, scanned, &fd, failure);

    if (status != CKPT_OK)
        return status;
    status = recognise_file(upload, fd, pending, failure);
    if (status == CKPT_OK && !pending->is_reused)
        status = base_has_size(upload->base, scanned->entry.attributes.size)
                     ? reuse_or_send_file(upload, fd, pending, failure)
                     : send_file(upload, fd, pending, failure);
    close(fd);
    return status;
}

/* Declare the file's handle and make its bytes the entry's payload. */
static ckpt_status
attach_handle(uploader *upload, pending_entry *pending, cli_failure *failure)
{
    tree_entry *entry = pending->entry;
    ckpt_status status =
        ckpt->handle->to_bytes(pending->handle, CKPT_BYTES_EARLY, upload->call, &entry->payload,
                               &entry->payload_size, &failure->cause);

    if (status == CKPT_OK && !pending->is_reused)
        status =
            ckpt->metadata->declare(upload->metadata, NULL, &pending->handle, 1, &failure->cause);
    return status == CKPT_OK ? CKPT_OK : fail(failure, status, "'%s'", entry->path);
}

static void
drop_oldest(uploader *upload)
{
    pending_entry *pending = &upload->window[upload->oldest];

    upload->oldest = (upload->oldest + 1) % WINDOW_ENTRIES;
    upload->count--;
    upload->held_bytes -= pending->held_bytes;
    ckpt->handle->free(pending->handle);
    free(pending->entry);
}

/* Commit nothing that a restore would refuse. */
static ckpt_status
check_readable(const tree_entry *entry, cli_failure *failure)
{
    const char *fault = tree_entry_fault(entry);

    if (fault == NULL)
        return CKPT_OK;
    return fail(failure, CKPT_TOO_LARGE, "'%s' could not be restored from a _metadata that %s",
                entry->path, fault);
}

static ckpt_status
write_oldest(uploader *upload, cli_failure *failure)
{
    pending_entry *pending = &upload->window[upload->oldest];
    ckpt_status status = CKPT_OK;

    if (pending->handle != NULL)
        status = attach_handle(upload, pending, failure);
    if (status == CKPT_OK)
        status = check_readable(pending->entry, failure);
    if (status == CKPT_OK)
        status = tree_write_entry(&upload->writer, pending->entry);
    drop_oldest(upload);
    return status;
}

static ckpt_status
start_entry(uploader *upload, const scanned_entry *scanned, cli_failure *failure)
{
    const tree_entry *entry = &scanned->entry;
    uint64_t size = tree_stored_bytes(entry);
    pending_entry *pending = &upload->window[(upload->oldest + upload->count) % WINDOW_ENTRIES];

    *pending = (pending_entry){.entry = tree_entry_copy(entry),
                               .held_bytes = strlen(entry->path) + entry->payload_size +
                                             (size <= upload->inline_threshold ? (size_t)size : 0)};
    upload->count++;
    upload->held_bytes += pending->held_bytes;
    if (pending->entry == NULL)
        return fail_no_memory(failure);

    if (entry->kind != TREE_EXTENT)
        upload->is_file_counted = false;
    return size > 0 ? start_file(upload, scanned, pending, failure) : CKPT_OK;
}

static ckpt_status
add_entry(void *context, const scanned_entry *scanned, cli_failure *failure)
{
    uploader *upload = context;
    ckpt_status status = start_entry(upload, scanned, failure);

    while (status == CKPT_OK &&
           (upload->count == WINDOW_ENTRIES || upload->held_bytes > WINDOW_BYTES))
        status = write_oldest(upload, failure);
    return status;
}

static ckpt_status
allow_for_stamp(void *context, const scanned_entry *scanned, cli_failure *failure)
{
    uploader *upload = context;

    (void)failure;
    if (tree_stored_bytes(&scanned->entry) > 0 &&
        immutable_matches(&upload->immutable, scanned->entry.path))
        upload->version = TREE_VERSION_STAMPS;
    return CKPT_OK;
}

ckpt_status
upload_tree(cli_session *session, tree_scan *scan, const save_base *base, ckpt_location *location,
            ckpt_metadata *metadata, progress_bar *bar, upload_reuse *reused, cli_failure *failure)
{
    uploader *upload = calloc(1, sizeof *upload);
    ckpt_status status;

    if (upload == NULL)
        return fail_no_memory(failure);
    upload->call = &session->call;
    upload->scan = scan;
    upload->base = base;
    upload->location = location;
    upload->metadata = metadata;
    upload->failure = failure;
    upload->bar = bar;
    upload->immutable = immutable_prepare(session->command->immutable);
    upload->version = scan->version;
    upload->writer = (tree_writer){.write = write_metadata, .context = upload};
    upload->inline_threshold = ckpt->storage->inline_limit(session->storage);
    upload->largest_file = MAX_BLOCKS * ckpt->storage->checksum_block(session->storage);

    /* Declare at least once, so that a tree with no handles is recorded as referencing nothing. */
    status = ckpt->metadata->declare(metadata, NULL, NULL, 0, &failure->cause);
    if (status == CKPT_OK && (session->command->flags & FLAG_INCREMENTAL) != 0)
        status = hasher_create(upload->call, &upload->hasher, failure);
    if (status == CKPT_OK && upload->immutable.globs != NULL)
        status = scan_each(scan, allow_for_stamp, upload, failure);
    if (status == CKPT_OK)
        status = tree_write_header(&upload->writer, upload->version, scan->total_bytes);
    if (status == CKPT_OK)
        status = scan_each(scan, add_entry, upload, failure);
    while (status == CKPT_OK && upload->count > 0)
        status = write_oldest(upload, failure);

    while (upload->count > 0)
        drop_oldest(upload);
    *reused = upload->reused;
    hasher_free(upload->hasher);
    free(upload);
    return status;
}
