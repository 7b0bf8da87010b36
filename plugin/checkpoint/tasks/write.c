#include "checkpoint/tasks/write.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/tasks/record.h"
#include "objects/envelope.h"
#include "storage/conditions.h"

#include <stdlib.h>
#include <string.h>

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
        ckpt_tasks_remember(run->tasks, write->url, op->object.etag, true);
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
        ckpt_task_sighting last = ckpt_tasks_recall(run->tasks, writes[i].url);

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

        status = ckpt_tasks_check_usable(tasks, each->task, error);
        if (status == CKPT_OK && each->length > CKPT_TASK_LARGEST_DATA)
            status = ckpt_fail(error, CKPT_TOO_LARGE, "a task checkpoint may have at most 16 MiB");
        if (status == CKPT_OK)
            status = ckpt_tasks_url(tasks, each->task, each->version, &writes[i].url, error);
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
        status = ckpt_storage_probe_conditions(tasks->storage, tasks->folder, CKPT_HAS_IF_MATCH,
                                               deadline, error);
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
