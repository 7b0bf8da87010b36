#include "tree/save.h"

#include "base/clock.h"
#include "checkpoint/format/layout.h"
#include "store/batch.h"
#include "tree/commit.h"
#include "tree/emptiness.h"
#include "tree/immutable.h"
#include "tree/meta.h"
#include "tree/ticket.h"
#include "tree/upload.h"

#include <inttypes.h>

typedef struct {
    ckpt_tree_call *call;
    const ckpt_save_request *request;
    ckpt_buffer meta;
    ckpt_tree_scan scan;
    ckpt_base base;
    ckpt_tree_output output;
} save_run;

static bool
has_flag(const save_run *run, uint64_t flag)
{
    return run->request->flags & flag;
}

/* It comes before the claim, so that a tree that cannot be saved uses up no id. */
static ckpt_status
prepare(save_run *run, const char *part, ckpt_error **error)
{
    const ckpt_save_request *request = run->request;
    ckpt_status status = ckpt_immutable_check(request->immutable, error);

    if (status == CKPT_OK)
        status = ckpt_meta_encode(request->meta, &run->meta, error);
    if (status != CKPT_OK || !request->folder)
        return status;
    status = ckpt_scan_tree(run->call, request->folder, &run->scan, error);
    if (status == CKPT_OK && !run->scan.has_content && !has_flag(run, CKPT_SAVE_ALLOW_EMPTY))
        status = ckpt_check_latest_is_empty(run->call, part, error);
    return status;
}

/* Whether the id before ours has a complete checkpoint. An incremental save knows that from its
 * base; another spends one request. */
static bool
follows_finished_save(const save_run *run)
{
    const ckpt_location *location = run->output.location;
    int64_t previous = location->id - 1;

    if (previous < 1)
        return true;
    if (has_flag(run, CKPT_SAVE_INCREMENTAL))
        return run->base.completed && run->base.completed->info.id >= previous;

    ckpt_op op = {.kind = CKPT_OP_STAT,
                  .url = ckpt_format("%s/" CKPT_CHECKPOINT_PREFIX "%" PRId64 "/" CKPT_METADATA,
                                     location->resolver.job, previous)};
    bool is_missing = op.url && ckpt_store_run(run->call->storage->store, &op, run->call->deadline,
                                               NULL) == CKPT_NOT_FOUND;
    ckpt_ops_release(&op, 1);
    return !is_missing;
}

static ckpt_status
upload(save_run *run, ckpt_error **error)
{
    return ckpt_upload_tree(run->request, run->request->folder ? &run->scan : NULL, &run->base,
                            &run->meta, &run->output, error);
}

static ckpt_status
check_unchanged(save_run *run, ckpt_error **error)
{
    return run->request->folder ? ckpt_scan_check_unchanged(&run->scan, error) : CKPT_OK;
}

/* A file that shrinks during its upload fails with an I/O error. The change is the cause to report.
 */
static ckpt_status
explain(save_run *run, ckpt_status status, ckpt_error **error)
{
    ckpt_error *change = NULL;

    if (status == CKPT_IO && check_unchanged(run, &change) == CKPT_IO)
        ckpt_error_copy(change, error);
    ckpt_error_free(change);
    return status;
}

/* Pins it, since this storage may retain before the save commits. */
static ckpt_status
open_base(save_run *run, ckpt_error **error)
{
    ckpt_location *location = run->output.location;
    ckpt_status status = has_flag(run, CKPT_SAVE_INCREMENTAL)
                             ? ckpt_base_open(run->call, false, &run->base, error)
                             : CKPT_OK;

    if (status == CKPT_OK && run->base.completed)
        status = ckpt_pins_add(&location->pins, &run->base.completed->stored.manifest, error);
    if (status == CKPT_OK)
        ckpt_location_publish_pins(location);
    return status;
}

static ckpt_status
fill_location(save_run *run, ckpt_completed **completed, ckpt_error **error)
{
    ckpt_status status = open_base(run, error);

    /* Saves that keep being killed never reach their retention, so each clears up after the last.
     */
    if (status == CKPT_OK && has_flag(run, CKPT_SAVE_CLEAR_DEBRIS) && !follows_finished_save(run))
        ckpt_tree_clear_debris(run->call, run->call->deadline);
    if (status == CKPT_OK)
        status = ckpt_tree_open_metadata(run->output.location, &run->output.metadata, error);
    if (status == CKPT_OK)
        status = upload(run, error);
    if (status == CKPT_OK)
        status = check_unchanged(run, error);
    if (status == CKPT_OK)
        status = ckpt_tree_commit(run->call, run->output.metadata, completed, error);
    if (run->output.metadata)
        ckpt_metadata_close(run->output.metadata);
    return explain(run, status, error);
}

static ckpt_status
finish(save_run *run, ckpt_status status, ckpt_error **error)
{
    ckpt_tree_output_clear(&run->output);
    ckpt_location_release(run->output.location);
    ckpt_base_close(&run->base);
    ckpt_scan_close(&run->scan);
    ckpt_buffer_free(&run->meta);
    if (status == CKPT_OK)
        return status;
    return run->request->folder ? ckpt_tree_wrap(error, status, "saving '%s'", run->request->folder)
                                : ckpt_error_wrap(error, status, "saving a blob");
}

ckpt_status
ckpt_tree_save(ckpt_tree_call *call, const ckpt_save_request *request, ckpt_completed **completed,
               ckpt_error **error)
{
    save_run run = {call, request, .output = {call, .error = error}};
    ckpt_observer *observer = &call->storage->observer;
    uint64_t started_us = ckpt_clock_us();
    ckpt_status status = prepare(&run, "", error);

    if (status == CKPT_OK)
        status = ckpt_tree_claim(call, has_flag(&run, CKPT_SAVE_WITH_ID) ? request->id : -1,
                                 &run.output.location, error);
    if (status != CKPT_OK)
        observer->failed_commits++;
    else if ((status = fill_location(&run, completed, error)) == CKPT_OK)
        observer->last_save_us = ckpt_clock_us() - started_us;
    else
        ckpt_tree_clean_up(call, run.output.location, status,
                           has_flag(&run, CKPT_SAVE_CLEAR_DEBRIS), error);
    return finish(&run, status, error);
}

static ckpt_status
fill_part(save_run *run, const ckpt_ticket *ticket, const char *name, ckpt_error **error)
{
    ckpt_tree_call *call = run->call;
    ckpt_status status = has_flag(run, CKPT_SAVE_INCREMENTAL)
                             ? ckpt_base_open(call, true, &run->base, error)
                             : CKPT_OK;

    if (status == CKPT_OK)
        status = upload(run, error);
    if (status == CKPT_OK)
        status = ckpt_tree_output_wait(&run->output);
    if (status == CKPT_OK)
        status = check_unchanged(run, error);
    if (status == CKPT_OK)
        status = ckpt_ticket_hand_in(call, ticket, name, &run->output.records, error);
    if (status != CKPT_OK) {
        const ckpt_deadline deadline =
            ckpt_deadline_after(call->limits->timeout_ms, call->limits->settle_cancel);

        ckpt_uploader_abort(&call->storage->uploader, run->output.location->owner, &deadline, NULL);
    }
    return explain(run, status, error);
}

ckpt_status
ckpt_tree_save_part(ckpt_tree_call *call, const char *text, const char *name,
                    const ckpt_save_request *request, ckpt_error **error)
{
    save_run run = {call, request, .output = {call, .error = error}};
    uint64_t started_us = ckpt_clock_us();
    ckpt_ticket ticket;
    ckpt_status status = ckpt_ticket_parse(text, &ticket, error);

    if (status == CKPT_OK)
        status = ckpt_check_part_name(name, error);
    if (status == CKPT_OK)
        status = prepare(&run, name, error);
    if (status == CKPT_OK)
        status = ckpt_ticket_check(call, &ticket, error);
    if (status == CKPT_OK)
        status =
            ckpt_location_new_for_checkpoint(call->storage, ticket.id, &run.output.location, error);
    if (status == CKPT_OK && (status = fill_part(&run, &ticket, name, error)) == CKPT_OK)
        call->storage->observer.last_save_us = ckpt_clock_us() - started_us;
    return finish(&run, status, error);
}
