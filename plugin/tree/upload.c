/*
 * Records go out in scan order, but a file's record needs its handle's checksums, which may be
 * known only once it is sent. So entries wait in a window. It is wide, so that one slow upload does
 * not stall the rest, and bounded, since the handles of small files hold their bytes.
 */
#include "tree/upload.h"

#include "tree/attributes.h"
#include "tree/chunker.h"
#include "tree/immutable.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WINDOW_ENTRIES = 4096, WINDOW_BYTES = 4 << 20 };

/* The most checksums in a record's handle, whose other fields take 64 bytes. */
enum { MAX_BLOCKS = (TREE_MAX_HANDLE - 64) / 4 };

/* Below these sizes, a list of chunks costs more than compressing or reusing them saves. */
enum { SMALLEST_COMPRESSED = 1 << 10, SMALLEST_CHUNKED = 4 << 20 };

typedef struct {
    ckpt_tree_entry *entry;
    ckpt_handle *handle; /* Of content that is stored whole. */
    ckpt_buffer chunks;  /* Of any other. */
    uint64_t reused_bytes;
    uint8_t digest[TREE_DIGEST_SIZE];
    uint8_t stamp[TREE_STAMP_SIZE];
    size_t held_bytes;
} pending_entry;

typedef struct {
    ckpt_tree_call *call;
    const ckpt_save_request *request;
    const ckpt_tree_scan *scan;
    ckpt_chunker chunker; /* It also has the output, the base and a buffer. */
    ckpt_compressor compressor;
    ckpt_immutable_files immutable;
    ckpt_tree_writer writer;
    uint32_t version;
    bool is_file_counted; /* A sparse file counts as reused once, whatever its extents. */

    pending_entry window[WINDOW_ENTRIES]; /* A ring. */
    size_t oldest;
    size_t count;
    size_t held_bytes;
} uploader;

static bool
is_incremental(const uploader *upload)
{
    return upload->request->flags & CKPT_SAVE_INCREMENTAL;
}

/* An immutable file gains nothing from chunks, unless the base has it in that form already. */
static bool
wants_chunks(const uploader *upload, const ckpt_tree_entry *entry)
{
    uint64_t size = ckpt_tree_stored_bytes(entry);

    return ckpt_chunk_bits(size) != 0 &&
           ((upload->chunker.compressor && size >= SMALLEST_COMPRESSED) ||
            ckpt_base_find(upload->chunker.base, size, true, NULL) ||
            (is_incremental(upload) && size >= SMALLEST_CHUNKED &&
             !ckpt_immutable_matches(&upload->immutable, entry->path)));
}

static ckpt_status
send_whole(uploader *upload, const ckpt_content *content, pending_entry *pending,
           ckpt_error **error)
{
    const ckpt_deadline *deadline = upload->call->deadline;
    ckpt_stream *stream = NULL;

    if (content->size > MAX_BLOCKS * upload->call->storage->options.checksum_block_bytes)
        return ckpt_fail(error, CKPT_TOO_LARGE,
                         "it needs over 32 MiB of checksums; raise the option checksum_block");

    ckpt_status status = ckpt_tree_output_open_stream(upload->chunker.output, &stream);
    if (status != CKPT_OK)
        return status;

    /* An incremental save cannot have the file read later, when its bytes may differ from those
     * that were hashed. */
    if (is_incremental(upload)) {
        status = ckpt_content_hash(content, upload->chunker.buffer, stream, deadline,
                                   pending->digest, error);
        pending->entry->digest = pending->digest;
    } else if (content->bytes) {
        status = ckpt_stream_write(stream, content->bytes, content->size, deadline, error);
    } else {
        status = ckpt_stream_write_file(stream, content->fd, content->offset, content->size,
                                        deadline, error);
    }
    if (status == CKPT_OK)
        status = ckpt_stream_finish(stream, false, deadline, &pending->handle, error);
    ckpt_stream_close(stream);
    return status;
}

static ckpt_status
reuse_whole(uploader *upload, const ckpt_stored_content *known, pending_entry *pending)
{
    pending->handle = ckpt_handle_retain(known->handle);
    pending->entry->digest = memcpy(pending->digest, known->digest, TREE_DIGEST_SIZE);
    pending->reused_bytes = known->size;
    ckpt_tree_skip(upload->call, known->size);
    return ckpt_tree_output_declare(upload->chunker.output, upload->chunker.base->completed,
                                    known->handle);
}

/* Stamps the file if it is immutable, and gives what the base has with that stamp, or NULL. */
static const ckpt_stored_content *
recognise(uploader *upload, const ckpt_content *content, pending_entry *pending)
{
    const ckpt_base *base = upload->chunker.base;

    if (content->bytes ||
        !ckpt_immutable_stamp(&upload->immutable, content->fd, pending->entry, pending->stamp))
        return NULL;
    pending->entry->stamp = pending->stamp;

    const uint8_t *digest = ckpt_stamps_find(&base->stamps, pending->stamp);
    const ckpt_stored_content *known =
        digest ? ckpt_base_find(base, content->size, false, digest) : NULL;
    if (digest && !known)
        known = ckpt_base_find(base, content->size, true, digest);
    if (known)
        upload->call->totals.unread_bytes += content->size;
    return known;
}

static ckpt_status
store_content(uploader *upload, const ckpt_content *content, pending_entry *pending,
              ckpt_error **error)
{
    const ckpt_base *base = upload->chunker.base;
    const ckpt_stored_content *known = recognise(upload, content, pending);
    bool may_match = !known && ckpt_base_find(base, content->size, false, NULL);
    uint8_t digest[TREE_DIGEST_SIZE];
    ckpt_status status;

    if (may_match) {
        status = ckpt_content_hash(content, upload->chunker.buffer, NULL, upload->call->deadline,
                                   digest, error);
        if (status != CKPT_OK)
            return status;
        known = ckpt_base_find(base, content->size, false, digest);
    }
    if (known && known->handle)
        return reuse_whole(upload, known, pending);
    if (wants_chunks(upload, pending->entry)) {
        pending->entry->digest = pending->digest;
        return ckpt_chunker_store(&upload->chunker, content, known, &pending->chunks,
                                  pending->digest, &pending->reused_bytes, error);
    }
    status = send_whole(upload, content, pending, error);
    if (status == CKPT_OK && may_match && memcmp(digest, pending->digest, sizeof digest) != 0)
        return ckpt_scan_fail_changed(pending->entry->path, error);
    return status;
}

static ckpt_status
start_content(uploader *upload, const ckpt_scanned_entry *scanned, pending_entry *pending,
              ckpt_error **error)
{
    const ckpt_tree_entry *entry = &scanned->entry;
    ckpt_content content = {upload->scan ? NULL : upload->request->blob, -1, entry->offset,
                            entry->attributes.size};
    ckpt_tree_totals *totals = &upload->call->totals;
    ckpt_status status =
        upload->scan ? ckpt_scan_open_file(upload->scan, scanned, &content.fd, error) : CKPT_OK;

    if (status != CKPT_OK)
        return status;
    status = store_content(upload, &content, pending, error);
    if (upload->scan)
        close(content.fd);

    totals->reused_bytes += pending->reused_bytes;
    if (pending->reused_bytes == content.size && !upload->is_file_counted) {
        totals->reused_files++;
        upload->is_file_counted = true;
    }
    return status == CKPT_OK ? status : ckpt_tree_wrap(error, status, "'%s'", entry->path);
}

/* Declares the file's handle, and makes its bytes the entry's payload. */
static ckpt_status
attach_handle(uploader *upload, pending_entry *pending, ckpt_error **error)
{
    ckpt_tree_entry *entry = pending->entry;
    ckpt_status status = ckpt_handle_wait(pending->handle, true, upload->call->deadline, error);

    if (status == CKPT_OK)
        status = ckpt_handle_encode(pending->handle, &entry->payload, &entry->payload_size, error);
    if (status == CKPT_OK && pending->reused_bytes == 0)
        status = ckpt_tree_output_declare(upload->chunker.output, NULL, pending->handle);
    return status == CKPT_OK ? status : ckpt_tree_wrap(error, status, "'%s'", entry->path);
}

static void
drop_oldest(uploader *upload)
{
    pending_entry *pending = &upload->window[upload->oldest];

    upload->oldest = (upload->oldest + 1) % WINDOW_ENTRIES;
    upload->count--;
    upload->held_bytes -= pending->held_bytes;
    ckpt_handle_release(pending->handle);
    ckpt_buffer_free(&pending->chunks);
    free(pending->entry);
}

static ckpt_status
write_oldest(uploader *upload, ckpt_error **error)
{
    pending_entry *pending = &upload->window[upload->oldest];
    ckpt_tree_entry *entry = pending->entry;
    ckpt_status status = pending->handle ? attach_handle(upload, pending, error) : CKPT_OK;

    if (pending->chunks.data) {
        entry->payload = pending->chunks.data;
        entry->payload_size = pending->chunks.length;
    }

    /* Commit nothing that a restore would refuse. */
    const char *fault = ckpt_tree_entry_fault(entry);
    if (status == CKPT_OK && fault)
        status = ckpt_tree_fail(error, CKPT_TOO_LARGE,
                                "'%s' could not be restored from a _metadata that %s", entry->path,
                                fault);
    if (status == CKPT_OK)
        status = ckpt_tree_write_entry(&upload->writer, entry);
    drop_oldest(upload);
    return status;
}

static ckpt_status
add_entry(void *context, const ckpt_scanned_entry *scanned, ckpt_error **error)
{
    uploader *upload = context;
    const ckpt_tree_entry *entry = &scanned->entry;
    uint64_t size = ckpt_tree_stored_bytes(entry);
    pending_entry *pending = &upload->window[(upload->oldest + upload->count++) % WINDOW_ENTRIES];

    *pending = (pending_entry){.entry = ckpt_tree_entry_copy(entry)};
    if (!pending->entry)
        return ckpt_no_memory(error);
    upload->is_file_counted &= entry->kind == TREE_EXTENT;
    upload->call->totals.files += ckpt_tree_is_file(entry);
    upload->call->totals.bytes += size;

    ckpt_status status = size > 0 ? start_content(upload, scanned, pending, error) : CKPT_OK;
    pending->held_bytes = strlen(entry->path) + entry->payload_size + pending->chunks.length +
                          (size <= ckpt_storage_inline_limit(upload->call->storage) ? size : 0);
    upload->held_bytes += pending->held_bytes;
    while (status == CKPT_OK &&
           (upload->count == WINDOW_ENTRIES || upload->held_bytes > WINDOW_BYTES))
        status = write_oldest(upload, error);
    return status;
}

static ckpt_status
raise_version(void *context, const ckpt_scanned_entry *scanned, ckpt_error **error)
{
    uploader *upload = context;
    const ckpt_tree_entry *entry = &scanned->entry;

    (void)error;
    if (ckpt_tree_stored_bytes(entry) == 0)
        return CKPT_OK;
    if (wants_chunks(upload, entry))
        upload->version = TREE_VERSION_CHUNKS;
    else if (upload->version < TREE_VERSION_STAMPS &&
             ckpt_immutable_matches(&upload->immutable, entry->path))
        upload->version = TREE_VERSION_STAMPS;
    return CKPT_OK;
}

/* A blob is a tree with one file. */
static ckpt_status
visit_entries(uploader *upload, ckpt_tree_scan *scan, ckpt_scan_fn visit, ckpt_error **error)
{
    if (scan)
        return ckpt_scan_each(scan, visit, upload, error);

    ckpt_scanned_entry file = {
        .entry = {TREE_FILE, CKPT_BLOB_NAME, .attributes = ckpt_attributes_of_new(0600)}};
    const ckpt_scanned_entry root = {
        .entry = {TREE_FOLDER_END, "", .attributes = ckpt_attributes_of_new(0755)}};

    file.entry.attributes.size = upload->request->blob_size;
    ckpt_status status = visit(upload, &file, error);
    return status == CKPT_OK ? visit(upload, &root, error) : status;
}

ckpt_status
ckpt_upload_tree(const ckpt_save_request *request, ckpt_tree_scan *scan, const ckpt_base *base,
                 const ckpt_buffer *meta, ckpt_tree_output *output, ckpt_error **error)
{
    uploader *upload = calloc(1, sizeof *upload);

    if (!upload)
        return ckpt_no_memory(error);
    upload->call = output->call;
    upload->request = request;
    upload->scan = scan;
    upload->chunker = (ckpt_chunker){
        output, base, request->flags & CKPT_SAVE_COMPRESS ? &upload->compressor : NULL,
        malloc(CKPT_CONTENT_BUFFER_BYTES)};
    upload->immutable =
        ckpt_immutable_prepare(scan && is_incremental(upload) ? request->immutable : NULL);
    upload->writer = (ckpt_tree_writer){.write = ckpt_tree_output_write, .context = output};
    upload->version = meta->length > 0 ? TREE_VERSION_CHUNKS
                      : scan           ? scan->version
                                       : TREE_VERSION_PLAIN;
    output->scope = is_incremental(upload) ? CKPT_SCOPE_SHARED : CKPT_SCOPE_EXCLUSIVE;

    uint64_t total_bytes = scan ? scan->total_bytes : request->blob_size;
    ckpt_status status = upload->chunker.buffer ? CKPT_OK : ckpt_no_memory(error);
    ckpt_tree_enter_stage(upload->call, CKPT_STAGE_WRITING, output->location->resolver.folder,
                          total_bytes);
    if (status == CKPT_OK && (is_incremental(upload) || upload->chunker.compressor))
        status = visit_entries(upload, scan, raise_version, error);
    if (status == CKPT_OK)
        status = ckpt_tree_write_header(&upload->writer, upload->version, total_bytes, meta->data,
                                        meta->length);
    if (status == CKPT_OK)
        status = visit_entries(upload, scan, add_entry, error);
    while (status == CKPT_OK && upload->count > 0)
        status = write_oldest(upload, error);

    while (upload->count > 0)
        drop_oldest(upload);
    ckpt_compressor_clear(&upload->compressor);
    free(upload->chunker.buffer);
    free(upload);
    return status;
}
