#include "checkpoint/tasks/tasks.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "checkpoint/catalog/initialize.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/tasks/fence.h"
#include "checkpoint/tasks/record.h"
#include "objects/envelope.h"
#include "storage/conditions.h"
#include "store/folder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

ckpt_status
ckpt_tasks_open(ckpt_storage *storage, ckpt_tasks **tasks, ckpt_error **error)
{
    ckpt_status status = ckpt_storage_check_persistent(storage, "a task checkpoint", error);

    if (status != CKPT_OK)
        return status;
    ckpt_tasks *made = calloc(1, sizeof *made);
    if (!made || !(made->folder = ckpt_url_child(storage->job_url, CKPT_TASKS))) {
        free(made);
        return ckpt_no_memory(error);
    }
    made->storage = ckpt_storage_retain(storage);
    pthread_mutex_init(&made->mutex, NULL);
    *tasks = made;
    return CKPT_OK;
}

ckpt_status
ckpt_tasks_create_resources(ckpt_tasks *tasks, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = ckpt_storage_initialize(tasks->storage, deadline, error);

    return status == CKPT_OK ? ckpt_storage_probe_conditions(tasks->storage, tasks->folder,
                                                             CKPT_HAS_IF_MATCH, deadline, error)
                             : status;
}

ckpt_status
ckpt_tasks_register(ckpt_tasks *tasks, const char *name, ckpt_error **error)
{
    if (strlen(name) > CKPT_TASK_LONGEST_NAME)
        return ckpt_fail(error, CKPT_TOO_LARGE, "a task's name may have at most 64 KiB");

    pthread_mutex_lock(&tasks->mutex);
    ckpt_status status = ckpt_index_put_key(&tasks->registered, name, error);
    pthread_mutex_unlock(&tasks->mutex);
    return status;
}

ckpt_status
ckpt_tasks_check_usable(ckpt_tasks *tasks, const char *name, ckpt_error **error)
{
    pthread_mutex_lock(&tasks->mutex);
    bool registered = name && ckpt_index_get(&tasks->registered, name);
    pthread_mutex_unlock(&tasks->mutex);

    if (!tasks->started)
        return ckpt_fail(error, CKPT_INVALID, "the task checkpoint manager is not started");
    return registered ? CKPT_OK
                      : ckpt_fail(error, CKPT_INVALID, "the task '%.200s' is not registered",
                                  name ? name : "(NULL)");
}

/* The key is a hash of the task's name, because no encoding fits every name into every store's
 * keys. The name itself is stored in the object. */
ckpt_status
ckpt_tasks_url(const ckpt_tasks *tasks, const char *name, uint64_t version, char **url,
               ckpt_error **error)
{
    char hash[CKPT_SHA256_HEX];
    ckpt_status status = ckpt_sha256_hex(name, strlen(name), hash, error);

    if (status == CKPT_OK && !(*url = ckpt_format("%s/%s.%" PRIu64, tasks->folder, hash, version)))
        status = ckpt_no_memory(error);
    return status;
}

/* Running out of memory is harmless: the next write costs an extra round trip. */
void
ckpt_tasks_remember(ckpt_tasks *tasks, const char *url, const char *etag, bool is_checked)
{
    pthread_mutex_lock(&tasks->mutex);
    ckpt_index_node *node = ckpt_index_add(&tasks->etags, url);
    if (node && !node->value)
        node->value = calloc(1, sizeof(ckpt_task_sighting));

    ckpt_task_sighting *last = node ? node->value : NULL;
    if (last) {
        last->is_checked = is_checked || (last->is_checked && strcmp(last->etag, etag) == 0);
        ckpt_text_copy(last->etag, sizeof last->etag, etag);
    }
    pthread_mutex_unlock(&tasks->mutex);
}

ckpt_task_sighting
ckpt_tasks_recall(ckpt_tasks *tasks, const char *url)
{
    pthread_mutex_lock(&tasks->mutex);
    const ckpt_task_sighting *last = ckpt_index_get(&tasks->etags, url);
    ckpt_task_sighting copy = last ? *last : (ckpt_task_sighting){0};
    pthread_mutex_unlock(&tasks->mutex);
    return copy;
}

/* The caller sets checkpoint->task and ->version. CKPT_DAMAGED if the stored ones differ, and
 * CKPT_NOT_FOUND for a placeholder. */
static ckpt_status
decode(ckpt_cursor *content, ckpt_task_checkpoint *checkpoint, const char *url, ckpt_error **error)
{
    if (ckpt_cursor_bytes(content, CKPT_TASK_TOKEN_DIGITS) && content->left == 0)
        return CKPT_NOT_FOUND;
    checkpoint->time_ms = (int64_t)ckpt_cursor_integer(content, 8);

    uint64_t version = ckpt_cursor_integer(content, 8);
    uint64_t name_length = ckpt_cursor_integer(content, 4);
    const char *name = ckpt_cursor_bytes(content, name_length);
    if (!name || version != checkpoint->version || name_length != strlen(checkpoint->task) ||
        memcmp(name, checkpoint->task, name_length) != 0)
        return ckpt_fail(error, CKPT_DAMAGED, "%s is not the checkpoint of the task '%.200s'", url,
                         checkpoint->task);
    checkpoint->data = content->at;
    checkpoint->length = content->left;
    return CKPT_OK;
}

/* Each fetch gets an equal share of the memory budget, and fails with CKPT_TOO_LARGE above it. */
static ckpt_status
fetch_group(ckpt_store *store, ckpt_op *ops, size_t count, const ckpt_deadline *deadline,
            ckpt_error **error)
{
    uint64_t share =
        ckpt_min(store->options->memory_budget_bytes / count, CKPT_TASK_LARGEST_OBJECT);
    ckpt_deadline untimed = ckpt_deadline_untimed(deadline);
    ckpt_status status = ckpt_deadline_check(deadline, error);
    ckpt_batch batch;

    ckpt_batch_init(&batch, store);
    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        ops[i].length = count == 1 ? CKPT_TASK_LARGEST_OBJECT : share;
        ops[i].deadline_ms = deadline->at_ms;
        ckpt_batch_submit(&batch, &ops[i]);
    }
    for (ckpt_op *op; status == CKPT_OK && batch.outstanding > 0;) {
        status = ckpt_batch_next(&batch, &untimed, &op, error);
        if (status == CKPT_OK && ckpt_op_status(op) != CKPT_NOT_FOUND &&
            ckpt_op_status(op) != CKPT_TOO_LARGE)
            status = ckpt_error_copy(op->error, error);
    }
    ckpt_batch_destroy(&batch);
    return status;
}

/* Fetches up to *width objects, starting at ops[0]. If any exceeds its share of memory, reduces
 * *width and tries again. */
static ckpt_status
fetch_ahead(ckpt_store *store, ckpt_op *ops, size_t count, size_t *width,
            const ckpt_deadline *deadline, ckpt_error **error)
{
    for (;; *width = ckpt_max(*width / 4, 1)) {
        size_t taken = ckpt_min(*width, count);
        ckpt_status status = fetch_group(store, ops, taken, deadline, error);
        bool fit = true;

        for (size_t i = 0; i < taken; i++)
            fit &= ckpt_op_status(&ops[i]) != CKPT_TOO_LARGE;
        if (status != CKPT_OK || fit || taken == 1)
            return status;
        for (size_t i = 0; i < taken; i++)
            ckpt_op_clear(&ops[i]);
        *width = taken;
    }
}

ckpt_status
ckpt_tasks_read(ckpt_tasks *tasks, const char *const *names, size_t count, uint64_t version,
                ckpt_task_fn visit, void *context, const ckpt_deadline *deadline,
                ckpt_error **error)
{
    ckpt_store *store = tasks->storage->store;
    ckpt_op *ops = calloc(count + 1, sizeof *ops);
    ckpt_status status = ops ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        char *url = NULL;

        if ((status = ckpt_tasks_check_usable(tasks, names[i], error)) == CKPT_OK)
            status = ckpt_tasks_url(tasks, names[i], version, &url, error);
        ops[i] = (ckpt_op){.kind = CKPT_OP_FETCH, .url = url};
    }
    for (size_t i = 0, fetched = 0, width = CKPT_TASK_GROUP_COUNT; status == CKPT_OK && i < count;
         i++) {
        ckpt_task_checkpoint checkpoint = {sizeof checkpoint, names[i], version, .data = NULL};
        ckpt_cursor content;

        if (i == fetched) {
            status = fetch_ahead(store, ops + i, count - i, &width, deadline, error);
            fetched += width;
        }
        if (status == CKPT_OK)
            status =
                ckpt_envelope_accept(store, &ops[i], CKPT_TASK_LETTERS, deadline, &content, error);
        if (status == CKPT_OK)
            status = decode(&content, &checkpoint, ops[i].url, error);
        if (status == CKPT_OK || status == CKPT_NOT_FOUND) {
            ckpt_tasks_remember(tasks, ops[i].url, ops[i].object.etag, false);
            visit(context, i, status == CKPT_OK ? &checkpoint : NULL);
            status = CKPT_OK;
        }
        ckpt_op_clear(&ops[i]);
    }
    ckpt_ops_release(ops, count);
    free(ops);
    return status;
}

ckpt_status
ckpt_tasks_clear(ckpt_tasks *tasks, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = ckpt_epoch_check(tasks->storage, tasks->storage->job_url, deadline, error);

    if (status != CKPT_OK)
        return status;
    pthread_mutex_lock(&tasks->mutex);
    ckpt_index_clear(&tasks->etags, true);
    pthread_mutex_unlock(&tasks->mutex);

    /* MinIO ignores If-Match on an absent key, so a deleted record would let an earlier owner in.
     */
    if (tasks->storage->epoch)
        return ckpt_tasks_fence(tasks->storage, true, deadline, error);
    return ckpt_folder_remove_all(tasks->storage->store, tasks->folder, NULL, NULL, &(uint64_t){0},
                                  deadline, error);
}

void
ckpt_tasks_free(ckpt_tasks *tasks)
{
    ckpt_index_clear(&tasks->registered, false);
    ckpt_index_clear(&tasks->etags, true);
    pthread_mutex_destroy(&tasks->mutex);
    free(tasks->folder);
    ckpt_storage_release(tasks->storage);
    free(tasks);
}
