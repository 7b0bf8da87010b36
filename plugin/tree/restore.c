#include "tree/restore.h"

#include "base/clock.h"
#include "checkpoint/catalog/one_job.h"
#include "checkpoint/restore/sound.h"
#include "tree/download.h"
#include "tree/meta.h"
#include "tree/targets.h"

#include <errno.h>
#include <unistd.h>

enum { MAX_ATTEMPTS = 10 };

typedef struct {
    ckpt_tree_call *call;
    const ckpt_restore_request *request;
    ckpt_targets targets;
    ckpt_buffer meta;
} restore_run;

static ckpt_status
restore_folders(restore_run *run, const ckpt_completed *completed, ckpt_error **error)
{
    ckpt_targets *targets = &run->targets;
    ckpt_status status = ckpt_targets_stage(targets, completed, error);

    if (status == CKPT_OK)
        status = ckpt_download_tree(run->call, completed, &targets->selection, &targets->refusals,
                                    &run->meta, error);
    return status == CKPT_OK
               ? ckpt_targets_publish(targets, run->request->flags & CKPT_RESTORE_SYNC, error)
               : status;
}

static ckpt_status
restore_blob(restore_run *run, const ckpt_completed *completed, ckpt_error **error)
{
    ckpt_destination file = {"", .fd = (int)run->request->blob_fd};
    ckpt_selection selection = {&file, 1, .is_blob = true};

    if (ftruncate(file.fd, 0) != 0)
        return ckpt_fail_errno(error, errno, "emptying the file for the blob");

    ckpt_status status = ckpt_download_tree(run->call, completed, &selection,
                                            &run->targets.refusals, &run->meta, error);
    if (status == CKPT_OK && !file.is_found)
        return ckpt_fail(error, CKPT_INVALID, "it holds a folder, and no blob");
    return status;
}

static ckpt_status
read_meta(restore_run *run, const ckpt_completed *completed, ckpt_error **error)
{
    ckpt_tree_reader reader;
    ckpt_status status =
        ckpt_tree_reader_open_header(completed, run->call->deadline, &reader, error);

    ckpt_buffer_add(&run->meta, reader.parser.meta, reader.parser.meta_size);
    ckpt_tree_reader_close(&reader);
    return status == CKPT_OK ? ckpt_buffer_check(&run->meta, error) : status;
}

static ckpt_status
restore_one(restore_run *run, const ckpt_completed *completed, ckpt_error **error)
{
    const ckpt_restore_request *request = run->request;

    run->call->totals = (ckpt_tree_totals){0};
    ckpt_buffer_reset(&run->meta);
    ckpt_tree_enter_stage(run->call, CKPT_STAGE_FOUND, completed->info.pointer, 0);

    ckpt_status status = request->folder ? restore_folders(run, completed, error)
                         : request->flags & CKPT_RESTORE_BLOB ? restore_blob(run, completed, error)
                                                              : read_meta(run, completed, error);
    return status == CKPT_OK
               ? status
               : ckpt_tree_wrap(error, status, "restoring '%s'", completed->info.pointer);
}

/* If retention removes the checkpoint meanwhile, it starts over with the successor. */
static ckpt_status
restore_latest(restore_run *run, char *url, ckpt_completed **completed, ckpt_error **error)
{
    const ckpt_restore_request *request = run->request;
    const ckpt_query query = {sizeof query, .flags = CKPT_QUERY_SOUND, .context = request->context,
                              .report = request->report};
    bool wants_sound = request->flags & CKPT_RESTORE_SOUND;
    const ckpt_search search = {&url, 1, .query = wants_sound ? &query : NULL,
                                .check = wants_sound ? ckpt_check_candidate : NULL};

    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        ckpt_error *failure = NULL;
        bool is_new;
        ckpt_status status = ckpt_latest_of_one_job(
            run->call->storage, &search, run->call->deadline, completed, &is_new, &failure);

        /* With no successor, the removal of the last one is the better explanation. */
        if (status != CKPT_OK && (status != CKPT_NOT_FOUND || attempt == 0))
            ckpt_error_copy(failure, error);
        ckpt_error_free(failure);
        if (status != CKPT_OK)
            return is_new && attempt == 0 && (request->flags & CKPT_RESTORE_IF_EXISTS) ? CKPT_OK
                                                                                       : status;
        if ((status = restore_one(run, *completed, error)) == CKPT_OK)
            return status;
        ckpt_completed_release(*completed);
        *completed = NULL;
        if (status != CKPT_NOT_FOUND)
            return status;
    }
    return ckpt_fail(error, CKPT_CONFLICT,
                     "checkpoints are replaced faster than they can be read; try again, or have "
                     "the job keep more checkpoints");
}

ckpt_status
ckpt_tree_restore(ckpt_tree_call *call, char *url, const ckpt_restore_request *request,
                  ckpt_completed **completed, ckpt_error **error)
{
    restore_run run = {call, .request = request};
    uint64_t started_us = ckpt_clock_us();
    ckpt_status status =
        request->folder ? ckpt_targets_open(call, request, &run.targets, error) : CKPT_OK;

    if (status == CKPT_OK)
        status = restore_latest(&run, url, completed, error);
    ckpt_targets_close(&run.targets);
    if (*completed && (request->folder || request->flags & CKPT_RESTORE_BLOB))
        call->storage->observer.last_restore_us = ckpt_clock_us() - started_us;
    if (*completed)
        ckpt_meta_visit(run.meta.data, run.meta.length, request->take_meta, request->context);
    ckpt_buffer_free(&run.meta);
    return status;
}

ckpt_status
ckpt_tree_describe(const ckpt_completed *completed, ckpt_meta_fn visit, void *context,
                   const ckpt_deadline *deadline, ckpt_tree_totals *totals, ckpt_error **error)
{
    ckpt_tree_reader reader;
    ckpt_tree_entry entry;
    ckpt_status status = (totals ? ckpt_tree_reader_open : ckpt_tree_reader_open_header)(
        completed, deadline, &reader, error);

    while (status == CKPT_OK && totals && !reader.parser.is_finished &&
           (status = ckpt_tree_reader_next(&reader, &entry)) == CKPT_OK) {
        totals->files += ckpt_tree_is_file(&entry);
        totals->bytes += ckpt_tree_stored_bytes(&entry);
    }
    if (status == CKPT_OK)
        ckpt_meta_visit(reader.parser.meta, reader.parser.meta_size, visit, context);
    ckpt_tree_reader_close(&reader);
    return status;
}
