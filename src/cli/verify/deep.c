/*
 * Reads the state for `verify --deep`. All files are read in one parallel call, which stops at the
 * first damage. The unread files are then bisected, until each damaged one has failed alone.
 */
#include "cli/verify/deep.h"

#include "cli/base/progress.h"
#include "cli/base/stored.h"
#include "cli/base/text.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 20, SHA256_BYTES = 32 };

typedef struct deep_read {
    audit *result;
    bool *is_read; /* For each piece. Flink's files are read whole, under their first piece. */

    /* For each source of the current call. */
    size_t *pieces;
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
    work->is_read[work->pieces[index]] = status == CKPT_OK;
    return 0;
}

static ckpt_status
read_once(deep_read *work, const state_file *files, size_t file_count, cli_failure *failure)
{
    const inventory *found = &work->result->found;
    cli_session *session = work->result->session;
    const ckpt_origin origin = {.size = sizeof origin, .completed = found->completed};
    const ckpt_sink sink = {sizeof sink, work, sink_open, sink_close};
    bool is_flink = found->flink.bytes != NULL;
    ckpt_status status = CKPT_OK;
    size_t count = 0;

    for (const state_file *file = files; file < files + file_count; file++) {
        size_t first = (size_t)(file->pieces - found->pieces);
        size_t end = first + (is_flink ? 1 : file->piece_count);

        for (size_t i = first; status == CKPT_OK && audit_has_right_size(file) && i < end; i++) {
            if (work->is_read[i])
                continue;
            work->pieces[count] = i;
            work->urls[count] = file->object.url;
            work->lengths[count] = file->object.size;
            if (!is_flink)
                status = ckpt->completed->handle_at(found->completed, found->pieces[i].index,
                                                    &work->handles[count], &failure->cause);
            count++;
        }
    }
    if (status == CKPT_OK && count > 0)
        status = is_flink ? ckpt->objects->read_into(session->storage, work->urls, work->lengths,
                                                     count, &sink, &session->call, &failure->cause)
                          : ckpt->handle->read_into(work->handles, count, &origin, &sink,
                                                    &session->call, &failure->cause);
    while (!is_flink && count > 0)
        ckpt->handle->free(work->handles[--count]);
    return status;
}

static ckpt_status
read_files(deep_read *work, const state_file *files, size_t count, // NOLINT(misc-no-recursion)
           cli_failure *failure)
{
    ckpt_status status = read_once(work, files, count, failure);

    /* For a handle, CKPT_NOT_FOUND means that the checkpoint was removed. For a file of Flink's, it
     * means that the file is missing. */
    bool is_missing = status == CKPT_NOT_FOUND && work->result->found.flink.bytes != NULL;
    if (status != CKPT_DAMAGED && !is_missing)
        return status;
    if (count == 1)
        return audit_add_failure(work->result, is_missing ? PROBLEM_MISSING : PROBLEM_CORRUPT,
                                 files->object.url, failure);

    failure_clear(failure);
    status = read_files(work, files, count / 2, failure);
    if (status == CKPT_OK)
        status = read_files(work, files + count / 2, count - count / 2, failure);
    return status;
}

static ckpt_status
read_state(audit *result, cli_failure *failure)
{
    size_t room = result->found.piece_count + 1;
    deep_read work = {.result = result,
                      .is_read = calloc(room, sizeof(bool)),
                      .pieces = calloc(room, sizeof(size_t)),
                      .handles = calloc(room, sizeof(ckpt_handle *)),
                      .urls = calloc(room, sizeof(char *)),
                      .lengths = calloc(room, sizeof(uint64_t))};
    ckpt_status status =
        work.is_read && work.pieces && work.handles && work.urls && work.lengths
            ? read_files(&work, result->found.files, result->found.file_count, failure)
            : fail_no_memory(failure);

    free(work.is_read);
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
audit_read_all(audit *result, cli_failure *failure)
{
    const ckpt_checkpoint_info *info = &result->found.info;
    progress_bar *bar = progress_start(result->session->storage, PROGRESS_READING, info->bytes);
    ckpt_status status = CKPT_OK;

    if ((info->flags & CKPT_CHECKPOINT_MANIFEST) != 0)
        status = check_metadata(result, failure);
    if (status == CKPT_OK && result->found.file_count > 0)
        status = read_state(result, failure);
    progress_stop(bar);
    return status;
}
