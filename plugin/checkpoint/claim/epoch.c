#include "checkpoint/claim/epoch.h"

#include "base/digest.h"
#include "base/text.h"
#include "checkpoint/claim/register.h"
#include "checkpoint/format/layout.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char LETTERS[] = "CKE";

enum { SIZE_LIMIT = 4096 };

/* The job that the storage's epoch is for. A tool may open a storage on one checkpoint of it. */
static void
find_own_job(const ckpt_storage *storage, char job[CKPT_LONGEST_URL])
{
    ckpt_text_copy(job, CKPT_LONGEST_URL, storage->job_url);
    if (strcmp(ckpt_url_name(job), CKPT_METADATA) == 0)
        *strrchr(job, '/') = '\0';
    if (ckpt_is_checkpoint_folder(job))
        *strrchr(job, '/') = '\0';
}

uint64_t
ckpt_epoch_in(const ckpt_storage *storage, const char *job)
{
    char own[CKPT_LONGEST_URL];

    if (!storage->epoch || !storage->job_url)
        return 0;
    find_own_job(storage, own);
    return ckpt_url_equal(own, job) ? storage->epoch : 0;
}

static ckpt_op
fetch_op(const char *job)
{
    return (ckpt_op){.kind = CKPT_OP_FETCH,
                     .url = ckpt_format("%s/" CKPT_CLAIMS "/" CKPT_EPOCH, job),
                     .length = SIZE_LIMIT};
}

/* Gives 0 for a job that nobody has acquired. */
static ckpt_status
decode(ckpt_store *store, ckpt_op *fetch, const ckpt_deadline *deadline, uint64_t *epoch,
       ckpt_error **error)
{
    ckpt_cursor content;
    ckpt_status status = ckpt_register_accept(store, fetch, LETTERS, deadline, &content, error);

    *epoch = status == CKPT_OK ? ckpt_cursor_integer(&content, 8) : 0;
    return status;
}

static ckpt_status
compare(ckpt_store *store, ckpt_op *fetch, uint64_t ours, const ckpt_deadline *deadline,
        ckpt_error **error)
{
    int job_length = (int)(strlen(fetch->url) - strlen("/" CKPT_CLAIMS "/" CKPT_EPOCH));
    uint64_t newest;
    ckpt_status status = decode(store, fetch, deadline, &newest, error);

    if (status != CKPT_OK || newest == ours)
        return status;
    if (ours == 0)
        return ckpt_fail(error, CKPT_CONFLICT,
                         "this writer has no epoch, and was superseded: %.*s is owned by epoch "
                         "%" PRIu64 "; acquire the job, or set the option epoch",
                         job_length, fetch->url, newest);
    if (ours > newest)
        return ckpt_fail(error, CKPT_CONFLICT,
                         "%.*s has never had epoch %" PRIu64 "; acquire the job", job_length,
                         fetch->url, ours);
    return ckpt_fail(error, CKPT_CONFLICT,
                     "epoch %" PRIu64 " was superseded: %.*s is owned by epoch %" PRIu64, ours,
                     job_length, fetch->url, newest);
}

static void
remember(ckpt_storage *storage, uint64_t epoch, const ckpt_op *fetch)
{
    pthread_mutex_lock(&storage->mutex);
    storage->checked_epoch = epoch;
    memcpy(storage->epoch_etag, fetch->object.etag, CKPT_ETAG_SIZE);
    pthread_mutex_unlock(&storage->mutex);
}

void
ckpt_epoch_check_begin(ckpt_storage *storage, ckpt_epoch_request *request)
{
    char own[CKPT_LONGEST_URL];

    *request =
        (ckpt_epoch_request){.storage = storage, .epoch = storage->job_url ? storage->epoch : 0};
    ckpt_batch_init(&request->batch, storage->store);
    if (request->epoch) {
        find_own_job(storage, own);
        request->op = fetch_op(own);
    }
    if (request->op.url)
        ckpt_batch_submit(&request->batch, &request->op);
}

ckpt_status
ckpt_epoch_check_end(ckpt_epoch_request *request, ckpt_status status, const ckpt_deadline *deadline,
                     ckpt_error **error)
{
    ckpt_op *op = NULL;

    if (status == CKPT_OK && request->epoch)
        status = request->op.url ? ckpt_batch_next(&request->batch, deadline, &op, error)
                                 : ckpt_no_memory(error);
    ckpt_batch_destroy(&request->batch);
    if (op)
        status = compare(request->storage->store, op, request->epoch, deadline, error);
    if (op && status == CKPT_OK)
        remember(request->storage, request->epoch, op);
    ckpt_ops_release(&request->op, 1);
    return status;
}

ckpt_status
ckpt_epoch_check(ckpt_storage *storage, const char *job, const ckpt_deadline *deadline,
                 ckpt_error **error)
{
    ckpt_epoch_request own;
    ckpt_status status = CKPT_OK;

    ckpt_epoch_check_begin(storage, &own);
    if (job && ckpt_epoch_in(storage, job) == 0) {
        ckpt_op op = fetch_op(job);

        status = op.url ? ckpt_store_run_all(storage->store, &op, 1, deadline, error)
                        : ckpt_no_memory(error);
        if (status == CKPT_OK)
            status = compare(storage->store, &op, 0, deadline, error);
        ckpt_ops_release(&op, 1);
    }
    return ckpt_epoch_check_end(&own, status, deadline, error);
}

ckpt_status
ckpt_epoch_check_listed(ckpt_storage *storage, const char *job, const ckpt_entry *listed,
                        const ckpt_deadline *deadline, ckpt_error **error)
{
    uint64_t ours = ckpt_epoch_in(storage, job);

    pthread_mutex_lock(&storage->mutex);
    bool is_unchanged =
        ours && ours == storage->checked_epoch && ckpt_entry_has_etag(listed, storage->epoch_etag);
    pthread_mutex_unlock(&storage->mutex);
    return is_unchanged ? CKPT_OK : ckpt_epoch_check(storage, listed ? job : NULL, deadline, error);
}

ckpt_status
ckpt_epoch_explain(ckpt_storage *storage, const char *job, ckpt_status status,
                   const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_error *cause = NULL;

    if (status == CKPT_CONFLICT &&
        ckpt_epoch_check(storage, job, deadline, &cause) == CKPT_CONFLICT)
        ckpt_error_copy(cause, error);
    ckpt_error_free(cause);
    return status;
}

static ckpt_status
raise_epoch(void *context, ckpt_cursor *old, ckpt_buffer *next, ckpt_error **error)
{
    uint64_t *epoch = context;

    *epoch = ckpt_cursor_integer(old, 8);
    if (*epoch >= INT64_MAX)
        return ckpt_fail(error, CKPT_TOO_LARGE, "the job has used the highest epoch there is");
    ckpt_buffer_add_integer(next, ++*epoch, 8);
    return CKPT_OK;
}

ckpt_status
ckpt_epoch_advance(ckpt_storage *storage, const ckpt_deadline *deadline, uint64_t *epoch,
                   ckpt_error **error)
{
    ckpt_register stored = {
        .store = storage->store, .letters = LETTERS, .fetch = fetch_op(storage->job_url)};
    ckpt_status status = ckpt_register_update(&stored, raise_epoch, epoch, deadline, error);

    if (status == CKPT_OK)
        remember(storage, *epoch, &stored.fetch);
    ckpt_register_clear(&stored);
    return status;
}
