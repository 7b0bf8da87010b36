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

    return status == CKPT_OK
               ? ckpt_storage_probe_conditions(tasks->storage, tasks->folder, deadline, error)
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

static ckpt_status
check_usable(ckpt_tasks *tasks, const char *name, ckpt_error **error)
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
static ckpt_status
make_url(const ckpt_tasks *tasks, const char *name, uint64_t version, char **url,
         ckpt_error **error)
{
    char hash[CKPT_SHA256_HEX];
    ckpt_status status = ckpt_sha256_hex(name, strlen(name), hash, error);

    if (status == CKPT_OK && !(*url = ckpt_format("%s/%s.%" PRIu64, tasks->folder, hash, version)))
        status = ckpt_no_memory(error);
    return status;
}

typedef struct {
    char etag[CKPT_ETAG_SIZE]; /* Empty if there is no record. */
    bool is_checked;           /* Our epoch held when it was current, or at the write before it. */
} sighting;

/* Running out of memory is harmless: the next write costs an extra round trip. */
static void
remember(ckpt_tasks *tasks, const char *url, const char *etag, bool is_checked)
{
    pthread_mutex_lock(&tasks->mutex);
    ckpt_index_node *node = ckpt_index_add(&tasks->etags, url);
    if (node && !node->value)
        node->value = calloc(1, sizeof(sighting));

    sighting *last = node ? node->value : NULL;
    if (last) {
        last->is_checked = is_checked || (last->is_checked && strcmp(last->etag, etag) == 0);
        ckpt_text_copy(last->etag, sizeof last->etag, etag);
    }
    pthread_mutex_unlock(&tasks->mutex);
}

static sighting
recall(ckpt_tasks *tasks, const char *url)
{
    pthread_mutex_lock(&tasks->mutex);
    const sighting *last = ckpt_index_get(&tasks->etags, url);
    sighting copy = last ? *last : (sighting){0};
    pthread_mutex_unlock(&tasks->mutex);
    return copy;
}

/* The write of one task checkpoint: a PUT and, if its condition fails, a stat and another PUT. */
typedef struct {
    ckpt_op op; /* Must be first: a finished op is cast back to its task_write. */
    char *url;
    ckpt_buffer bytes;
    ckpt_body body;
    ckpt_labels labels;
    ckpt_buffer placeholder;
    char etag[CKPT_ETAG_SIZE];
    bool awaits_check; /* The PUT goes out after the next check of the epoch. */
    unsigned conflicts;
} task_write;

typedef struct {
    ckpt_tasks *tasks;
    const ckpt_deadline *deadline;
    uint64_t give_up_ms;
    ckpt_batch batch;
    bool may_have_stored;
} write_run;

static ckpt_status
encode(task_write *write, const ckpt_task_checkpoint *checkpoint, ckpt_error **error)
{
    ckpt_buffer *bytes = &write->bytes;
    int64_t time_ms = checkpoint->time_ms ? checkpoint->time_ms : ckpt_unix_time_us() / 1000;
    ckpt_status status = ckpt_random_hex(write->labels.token, CKPT_TASK_TOKEN_DIGITS, error);

    /* The random token gives every write a different ETag, even for the same data. */
    ckpt_envelope_begin(bytes, CKPT_TASK_LETTERS);
    ckpt_buffer_add(bytes, write->labels.token, CKPT_TASK_TOKEN_DIGITS);
    ckpt_buffer_add_integer(bytes, (uint64_t)time_ms, 8);
    ckpt_buffer_add_integer(bytes, checkpoint->version, 8);
    ckpt_buffer_add_integer(bytes, strlen(checkpoint->task), 4);
    ckpt_buffer_add_text(bytes, checkpoint->task);
    ckpt_buffer_add(bytes, checkpoint->data, checkpoint->length);
    ckpt_buffer_add_crc(bytes);
    return status == CKPT_OK ? ckpt_buffer_check(bytes, error) : status;
}

/* `bytes` are those of a PUT, or NULL for a stat. */
static void
submit(write_run *run, task_write *write, const ckpt_buffer *bytes)
{
    ckpt_op_clear(&write->op);
    write->op =
        (ckpt_op){.kind = CKPT_OP_STAT, .url = write->url, .deadline_ms = run->deadline->at_ms};
    if (bytes) {
        write->body = ckpt_body_of(bytes->data, bytes->length);
        write->op.kind = CKPT_OP_PUT;
        write->op.body = &write->body;
        write->op.labels = bytes == &write->bytes ? &write->labels : NULL;
        write->op.if_absent = !write->etag[0];
        write->op.if_match = write->etag[0] ? write->etag : NULL;
        write->op.delay_ms = write->conflicts > 1 ? ckpt_backoff_ms(write->conflicts / 4) : 0;
    }
    ckpt_batch_submit(&run->batch, &write->op);
}

static bool
puts_checkpoint(const ckpt_op *op)
{
    return op->kind == CKPT_OP_PUT && op->labels;
}

/* Goes on from write->etag, which no check of the epoch has followed yet. */
static ckpt_status
prepare_write(write_run *run, task_write *write, ckpt_error **error)
{
    char token[CKPT_TASK_TOKEN_DIGITS + 1];

    /* Where conditions may be ignored, a placeholder could replace a checkpoint. */
    write->awaits_check = write->etag[0] || run->tasks->storage->options.single_writer;
    if (write->awaits_check)
        return CKPT_OK;

    ckpt_status status = ckpt_random_hex(token, CKPT_TASK_TOKEN_DIGITS, error);
    ckpt_buffer_reset(&write->placeholder);
    ckpt_envelope_begin(&write->placeholder, CKPT_TASK_LETTERS);
    ckpt_buffer_add(&write->placeholder, token, CKPT_TASK_TOKEN_DIGITS);
    ckpt_buffer_add_crc(&write->placeholder);
    if (status == CKPT_OK && (status = ckpt_buffer_check(&write->placeholder, error)) == CKPT_OK)
        submit(run, write, &write->placeholder);
    return status;
}

static ckpt_status
advance_write(write_run *run, task_write *write, ckpt_error **error)
{
    const ckpt_op *op = &write->op;
    ckpt_status status = ckpt_op_status(op);

    run->may_have_stored |= puts_checkpoint(op) && (status == CKPT_OK || op->in_doubt);
    if (status == CKPT_OK &&
        (puts_checkpoint(op) || strcmp(op->object.labels.token, write->labels.token) == 0)) {
        remember(run->tasks, write->url, op->object.etag, true);
        return CKPT_OK;
    }
    if (status != CKPT_OK && status != CKPT_CONFLICT && status != CKPT_NOT_FOUND)
        return ckpt_error_copy(op->error, error);
    if (ckpt_clock_ms() >= run->give_up_ms)
        return ckpt_fail(error, CKPT_TIMED_OUT, "others keep replacing %s", write->url);

    if (op->kind == CKPT_OP_PUT && status != CKPT_OK) {
        write->conflicts++;
        submit(run, write, NULL);
        return CKPT_OK;
    }
    memcpy(write->etag, op->object.etag, sizeof write->etag);
    return prepare_write(run, write, error);
}

/* One check of the epoch serves all the writes that wait for one. */
static ckpt_status
send_waiting(write_run *run, task_write *writes, size_t count, ckpt_error **error)
{
    ckpt_storage *storage = run->tasks->storage;
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        if (!writes[i].awaits_check)
            continue;
        if (run->batch.outstanding == 0)
            status = ckpt_epoch_check(storage, storage->job_url, run->deadline, error);
        writes[i].awaits_check = false;
        if (status == CKPT_OK)
            submit(run, &writes[i], &writes[i].bytes);
    }
    return status;
}

static ckpt_status
write_group(write_run *run, task_write *writes, const ckpt_task_checkpoint *checkpoints,
            size_t count, ckpt_error **error)
{
    const ckpt_storage *storage = run->tasks->storage;
    ckpt_deadline untimed = ckpt_deadline_untimed(run->deadline);
    ckpt_status status = ckpt_deadline_check(run->deadline, error);

    run->give_up_ms = ckpt_store_give_up_ms(storage->store, run->deadline->at_ms);
    for (size_t i = 0; status == CKPT_OK && i < count; i++)
        status = encode(&writes[i], &checkpoints[i], error);

    /* With single_writer no condition is sent, so only a check can stop an earlier owner. */
    bool checks_each_write = storage->options.single_writer && storage->epoch;
    ckpt_batch_init(&run->batch, storage->store);
    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        sighting last = recall(run->tasks, writes[i].url);

        memcpy(writes[i].etag, last.etag, sizeof last.etag);
        if (last.is_checked && !checks_each_write)
            submit(run, &writes[i], &writes[i].bytes);
        else
            status = prepare_write(run, &writes[i], error);
    }
    for (ckpt_op *op; status == CKPT_OK;) {
        if (run->batch.outstanding == 0)
            status = send_waiting(run, writes, count, error);
        if (status != CKPT_OK || run->batch.outstanding == 0)
            break;
        if ((status = ckpt_batch_next(&run->batch, &untimed, &op, error)) == CKPT_OK)
            status = advance_write(run, (task_write *)op, error);
    }
    ckpt_batch_destroy(&run->batch);

    for (size_t i = 0; i < count; i++) {
        const ckpt_op *op = &writes[i].op;

        run->may_have_stored |= puts_checkpoint(op) && (!op->error || op->in_doubt);
        ckpt_op_clear(&writes[i].op);
        ckpt_buffer_free(&writes[i].bytes);
        ckpt_buffer_free(&writes[i].placeholder);
    }
    return status;
}

static ckpt_status
check_writes(ckpt_tasks *tasks, task_write *writes, const ckpt_task_checkpoint *checkpoints,
             size_t count, ckpt_error **error)
{
    ckpt_index seen = {0};
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        const ckpt_task_checkpoint *each = &checkpoints[i];

        status = check_usable(tasks, each->task, error);
        if (status == CKPT_OK && each->length > CKPT_TASK_LARGEST_DATA)
            status = ckpt_fail(error, CKPT_TOO_LARGE, "a task checkpoint may have at most 16 MiB");
        if (status == CKPT_OK)
            status = make_url(tasks, each->task, each->version, &writes[i].url, error);
        if (status == CKPT_OK && ckpt_index_get(&seen, writes[i].url))
            status = ckpt_fail(error, CKPT_INVALID, "the task '%.200s' is in one write twice",
                               each->task);
        if (status == CKPT_OK)
            status = ckpt_index_put_key(&seen, writes[i].url, error);
    }
    ckpt_index_clear(&seen, false);
    return status;
}

ckpt_status
ckpt_tasks_write(ckpt_tasks *tasks, const ckpt_task_checkpoint *checkpoints, size_t count,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    write_run run = {.tasks = tasks, .deadline = deadline};
    task_write *writes = calloc(count + 1, sizeof *writes);
    ckpt_status status =
        writes ? check_writes(tasks, writes, checkpoints, count, error) : ckpt_no_memory(error);

    if (status == CKPT_OK)
        status = ckpt_storage_probe_conditions(tasks->storage, tasks->folder, deadline, error);
    for (size_t first = 0, end = 0; status == CKPT_OK && first < count; first = end) {
        for (size_t bytes = 0;
             end < ckpt_min(count, first + CKPT_TASK_GROUP_COUNT) && bytes < CKPT_TASK_GROUP_BYTES;)
            bytes += checkpoints[end++].length;
        status = write_group(&run, writes + first, checkpoints + first, end - first, error);
    }
    if (status != CKPT_OK && run.may_have_stored)
        status = ckpt_error_wrap(error, CKPT_OUTCOME_UNKNOWN,
                                 "it is not known which task checkpoints are stored");
    for (size_t i = 0; writes && i < count; i++)
        free(writes[i].url);
    free(writes);
    return status;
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

        if ((status = check_usable(tasks, names[i], error)) == CKPT_OK)
            status = make_url(tasks, names[i], version, &url, error);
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
            remember(tasks, ops[i].url, ops[i].object.etag, false);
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
    return ckpt_folder_remove_all(tasks->storage->store, tasks->folder, NULL, &(uint64_t){0},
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
