/*
 * Reads state for `verify`. All wanted pieces are read in one parallel call, which stops at the
 * first damage. The unread pieces are then bisected, until each damaged one has failed alone.
 */
#include "cli/verify/deep.h"

#include "cli/base/progress.h"
#include "cli/base/stored.h"
#include "cli/base/text.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 20, SHA256_BYTES = 32 };

/* Flink's files are read whole, as one piece with no handle. */
typedef struct wanted_piece {
    const state_file *file;
    ckpt_handle *handle;
    piece_key key;
    bool is_read;
} wanted_piece;

typedef struct deep_read {
    audit *result;
    wanted_piece *wanted; /* By file. */
    size_t wanted_count;
    uint64_t wanted_bytes;
    const state_file *last_damaged; /* One problem is enough for a file. */

    /* For each source of the current call. */
    wanted_piece **pieces;
    ckpt_handle **handles;
    const char **urls;
    uint64_t *lengths;
} deep_read;

static int
sink_open(void *context, size_t index, int *fd, uint64_t *offset)
{
    (void)context;
    (void)index;
    *fd = -1;
    *offset = 0;
    return 0;
}

static int
sink_close(void *context, size_t index, int fd, ckpt_status status)
{
    deep_read *work = context;

    (void)fd;
    work->pieces[index]->is_read = status == CKPT_OK;
    return 0;
}

static ckpt_status
read_once(deep_read *work, wanted_piece *pieces, size_t piece_count, cli_failure *failure)
{
    const inventory *found = &work->result->found;
    cli_session *session = work->result->session;
    const ckpt_origin origin = {.size = sizeof origin, .completed = found->completed};
    const ckpt_sink sink = {sizeof sink, work, sink_open, sink_close};
    size_t count = 0;

    for (wanted_piece *piece = pieces; piece < pieces + piece_count; piece++) {
        if (piece->is_read || piece->file == work->last_damaged)
            continue;
        work->pieces[count] = piece;
        work->handles[count] = piece->handle;
        work->urls[count] = piece->file->object.url;
        work->lengths[count++] = piece->file->object.size;
    }
    if (count == 0)
        return CKPT_OK;
    if (found->flink.bytes != NULL)
        return ckpt->objects->read_into(session->storage, work->urls, work->lengths, count, &sink,
                                        &session->call, &failure->cause);
    return ckpt->handle->read_into(work->handles, count, &origin, &sink, &session->call,
                                   &failure->cause);
}

static ckpt_status
add_damage(deep_read *work, const wanted_piece *piece, bool is_missing, cli_failure *failure)
{
    audit *result = work->result;
    ckpt_status status = audit_add_failure(result, is_missing ? PROBLEM_MISSING : PROBLEM_CORRUPT,
                                           piece->file->object.url, failure);
    const char *reason =
        status == CKPT_OK ? result->problems[result->problem_count - 1].reason : NULL;

    if (reason != NULL)
        memo_note_piece(result->memo, &piece->key, is_missing, reason);
    work->last_damaged = piece->file;
    return status;
}

static ckpt_status
read_pieces(deep_read *work, wanted_piece *pieces, size_t count, // NOLINT(misc-no-recursion)
            cli_failure *failure)
{
    ckpt_status status = read_once(work, pieces, count, failure);

    /* For a handle, CKPT_NOT_FOUND means that the checkpoint was removed. For a file of Flink's, it
     * means that the file is missing. */
    bool is_missing = status == CKPT_NOT_FOUND && work->result->found.flink.bytes != NULL;
    if (status != CKPT_DAMAGED && !is_missing)
        return status;
    if (count == 1)
        return add_damage(work, pieces, is_missing, failure);

    failure_clear(failure);
    status = read_pieces(work, pieces, count / 2, failure);
    if (status == CKPT_OK)
        status = read_pieces(work, pieces + count / 2, count - count / 2, failure);
    return status;
}

/* The key covers the handle's checksums, since two checkpoints may expect different bytes. */
static ckpt_status
identify(const audit *result, const state_piece *source, wanted_piece *piece, cli_failure *failure)
{
    const void *bytes = "";
    size_t size = 0;
    ckpt_status status = CKPT_OK;

    if (result->found.flink.bytes == NULL)
        status = ckpt->completed->handle_at(result->completed, source->index, &piece->handle,
                                            &failure->cause);
    if (status == CKPT_OK && piece->handle != NULL)
        status = ckpt->handle->to_bytes(piece->handle, 0, &result->session->call, &bytes, &size,
                                        &failure->cause);
    if (status != CKPT_OK)
        return status;

    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    bool is_hashed = hash != NULL && EVP_DigestInit_ex2(hash, EVP_sha256(), NULL) &&
                     EVP_DigestUpdate(hash, source->url, strlen(source->url) + 1) &&
                     EVP_DigestUpdate(hash, bytes, size) &&
                     EVP_DigestFinal_ex(hash, piece->key.bytes, NULL);
    EVP_MD_CTX_free(hash);
    return is_hashed ? CKPT_OK : fail(failure, CKPT_UNSUPPORTED, "OpenSSL cannot compute SHA-256");
}

/* Forget the wanted pieces from `count` on. */
static void
drop_wanted(deep_read *work, size_t count)
{
    while (work->wanted_count > count)
        ckpt->handle->free(work->wanted[--work->wanted_count].handle);
}

/* Want the pieces of `file` that have not been read, unless one is known to be damaged. */
static ckpt_status
want_file(deep_read *work, const state_file *file, cli_failure *failure)
{
    audit *result = work->result;
    bool is_flink = result->found.flink.bytes != NULL;
    size_t first = work->wanted_count;
    uint64_t bytes = 0;

    for (size_t i = 0; i < (is_flink ? 1 : file->piece_count); i++) {
        wanted_piece *piece = &work->wanted[work->wanted_count++];

        *piece = (wanted_piece){.file = file};

        ckpt_status status = identify(result, &file->pieces[i], piece, failure);
        if (status != CKPT_OK)
            return status;

        const piece_outcome *known = memo_recall_piece(result->memo, &piece->key);
        if (known == NULL) {
            bytes += is_flink ? file->object.size : file->pieces[i].length;
        } else if (known->is_sound) {
            drop_wanted(work, work->wanted_count - 1);
        } else {
            drop_wanted(work, first);
            return audit_add(result, known->is_missing ? PROBLEM_MISSING : PROBLEM_CORRUPT,
                             file->object.url, known->reason, failure);
        }
    }
    work->wanted_bytes += bytes;
    return CKPT_OK;
}

static ckpt_status
read_wanted(deep_read *work, cli_failure *failure)
{
    progress_bar *bar =
        progress_start(work->result->session->storage, PROGRESS_READING, work->wanted_bytes);
    ckpt_status status = read_pieces(work, work->wanted, work->wanted_count, failure);

    progress_stop(bar);
    for (size_t i = 0; i < work->wanted_count; i++) {
        if (work->wanted[i].is_read)
            memo_note_piece(work->result->memo, &work->wanted[i].key, false, NULL);
    }
    return status;
}

static ckpt_status
read_state(audit *result, bool is_deep, cli_failure *failure)
{
    const inventory *found = &result->found;
    size_t room = found->piece_count + 1;
    deep_read work = {.result = result,
                      .wanted = calloc(room, sizeof(wanted_piece)),
                      .pieces = calloc(room, sizeof(wanted_piece *)),
                      .handles = calloc(room, sizeof(ckpt_handle *)),
                      .urls = calloc(room, sizeof(char *)),
                      .lengths = calloc(room, sizeof(uint64_t))};
    bool has_memory = work.wanted && work.pieces && work.handles && work.urls && work.lengths;
    ckpt_status status = has_memory ? CKPT_OK : fail_no_memory(failure);

    for (size_t i = 0; has_memory && status == CKPT_OK && i < found->file_count; i++) {
        const state_file *file = &found->files[i];

        if ((is_deep || file->object.is_modified) && audit_has_right_size(file) &&
            !file->object.is_archived)
            status = want_file(&work, file, failure);
    }
    if (status == CKPT_OK && work.wanted_count > 0)
        status = read_wanted(&work, failure);
    drop_wanted(&work, 0);
    free(work.wanted);
    free(work.pieces);
    free(work.handles);
    free(work.urls);
    free(work.lengths);
    return status;
}

/* The plugin checks the blocks' CRCs on the way. */
static ckpt_status
hash_metadata(const audit *result, char hex[2 * SHA256_BYTES + 1], cli_failure *failure)
{
    const ckpt_call *call = &result->session->call;
    unsigned char digest[SHA256_BYTES];
    ckpt_reader *reader = NULL;
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    void *chunk = malloc(CHUNK_BYTES);
    bool is_hashing = hash != NULL && chunk != NULL && EVP_DigestInit_ex2(hash, EVP_sha256(), NULL);
    ckpt_status status = stored_open_metadata(result->session, result->completed, &reader, failure);

    for (size_t count = 1; status == CKPT_OK && is_hashing && count > 0;) {
        status = ckpt->reader->read(reader, chunk, CHUNK_BYTES, call, &count, &failure->cause);
        is_hashing = EVP_DigestUpdate(hash, chunk, count);
    }
    if (status == CKPT_OK && is_hashing && EVP_DigestFinal_ex(hash, digest, NULL))
        text_hex(digest, sizeof digest, hex);
    else if (status == CKPT_OK)
        status = fail(failure, CKPT_UNSUPPORTED, "OpenSSL cannot compute SHA-256");
    ckpt->reader->close(reader);
    EVP_MD_CTX_free(hash);
    free(chunk);
    return status;
}

static ckpt_status
check_metadata(audit *result, cli_failure *failure)
{
    char actual[2 * SHA256_BYTES + 1] = "";
    const char *expected = ckpt->completed->metadata_sha256(result->completed);
    ckpt_status status = hash_metadata(result, actual, failure);

    if (status == CKPT_OK && (expected == NULL || strcmp(expected, actual) != 0))
        status = fail(failure, CKPT_DAMAGED, "its SHA-256 is not the one in the manifest");
    return status == CKPT_DAMAGED ? audit_add_failure(result, PROBLEM_CORRUPT, NULL, failure)
                                  : status;
}

ckpt_status
audit_read(audit *result, bool is_deep, cli_failure *failure)
{
    bool has_digest = (result->found.info.flags & CKPT_CHECKPOINT_MANIFEST) != 0;
    ckpt_status status = CKPT_OK;

    if (is_deep && has_digest && !result->is_metadata_archived)
        status = check_metadata(result, failure);
    return status == CKPT_OK ? read_state(result, is_deep, failure) : status;
}
