/* The simple layer: finding and restoring a checkpoint. */
#include "host/task.h"

#include <sys/mman.h>
#include <unistd.h>

typedef struct restoring {
    ckpt_restore_request request;
    unsigned flags;
    bool needs_folder;
} restoring;

static void
note_finding(void *task, const ckpt_finding *finding)
{
    if (finding->kind == CKPT_FOUND_DAMAGED)
        task_warn(task, "skipped %s, which cannot be restored: %s", finding->url, finding->reason);
    else if (finding->kind == CKPT_FOUND_SAVEPOINT)
        task_warn(task, "passed over the newer savepoint %s", finding->url);
}

static void
take_meta(void *task, const char *name, const char *value)
{
    result_add_meta(((host_task *)task)->result, name, value);
}

/* A pointer means one checkpoint, so neither another nor none will do. */
static void
run_request(host_task *task, ckpt_restore_request request)
{
    const ckpt_plugin *plugin = task->job->plugin;
    ckpt_completed *completed = NULL;
    ckpt_error *error = NULL;

    request.size = sizeof request;
    request.flags |= request.url == NULL ? CKPT_RESTORE_SOUND | CKPT_RESTORE_IF_EXISTS : 0;
    request.context = task;
    request.progress = task_note_progress;
    request.report = note_finding;
    request.take_meta = take_meta;

    ckpt_status status =
        plugin->tree->restore(task->job->storage, &request, &task->call, NULL, &completed, &error);
    result_take_error(task->result, plugin, status, error);
    if (completed != NULL)
        result_name_checkpoint(task->result, plugin->completed->info(completed));
    if (task->result->lacks_memory)
        result_fail(task->result, CKPT_NO_MEMORY, "there is no memory for the metadata");
    plugin->completed->free(completed);
}

static void
restore_folder(host_task *task, const void *arguments)
{
    const restoring *restore = arguments;

    if (restore->needs_folder && restore->request.folder == NULL)
        result_fail(task->result, CKPT_INVALID, "the argument 'folder' is NULL");
    else if (task_check_flags(task, restore->flags, CKPT_JOB_SYNC))
        run_request(task, restore->request);
}

int
ckpt_job_latest(struct ckpt_job *job, struct ckpt_result **result)
{
    return task_run(job, restore_folder, &(restoring){.needs_folder = false}, result);
}

int
ckpt_job_restore(struct ckpt_job *job, const char *folder, const char *pointer,
                 const char *const *parts, unsigned flags, struct ckpt_result **result)
{
    const ckpt_restore_request request = {
        .flags = CKPT_RESTORE_DELTA | ((flags & CKPT_JOB_SYNC) != 0 ? CKPT_RESTORE_SYNC : 0),
        .url = pointer,
        .folder = folder,
        .only = parts,
    };

    return task_run(job, restore_folder, &(restoring){request, flags, true}, result);
}

/* The blob goes into a file in memory, which the result maps. The mapping has a byte more, since it
 * cannot be empty. */
static void
restore_blob(host_task *task, const void *pointer)
{
    struct ckpt_result *result = task->result;
    int fd = memfd_create("ckpt-blob", MFD_CLOEXEC);

    if (fd < 0) {
        result_fail(result, CKPT_NO_MEMORY, "cannot make a file in memory for the blob: %m");
        return;
    }
    run_request(task,
                (ckpt_restore_request){.flags = CKPT_RESTORE_BLOB, .url = pointer, .blob_fd = fd});
    if (ckpt_result_pointer(result) != NULL) {
        size_t size = (size_t)lseek(fd, 0, SEEK_END);
        void *blob = mmap(NULL, size + 1, PROT_READ, MAP_PRIVATE, fd, 0);

        if (blob == MAP_FAILED)
            result_fail(result, CKPT_NO_MEMORY, "there is no memory for the blob");
        result->blob = blob != MAP_FAILED ? blob : NULL;
        result->blob_size = size;
    }
    close(fd);
}

int
ckpt_job_restore_blob(struct ckpt_job *job, const char *pointer, struct ckpt_result **result)
{
    return task_run(job, restore_blob, pointer, result);
}
