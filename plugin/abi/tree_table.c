/* The table for trees: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "checkpoint/catalog/completed.h"
#include "checkpoint/format/layout.h"
#include "tree/parts.h"
#include "tree/restore.h"
#include "tree/save.h"

#include <stdlib.h>
#include <string.h>

enum {
    PART_FLAGS = CKPT_SAVE_INCREMENTAL | CKPT_SAVE_COMPRESS | CKPT_SAVE_ALLOW_EMPTY,
    SAVE_FLAGS = PART_FLAGS | CKPT_SAVE_WITH_ID | CKPT_SAVE_CLEAR_DEBRIS,
    RESTORE_FLAGS = CKPT_RESTORE_DELTA | CKPT_RESTORE_SYNC | CKPT_RESTORE_SOUND |
                    CKPT_RESTORE_IF_EXISTS | CKPT_RESTORE_BLOB
};

static bool
require(ckpt_frame *frame, bool condition, const char *message)
{
    return condition || ckpt_step(frame, ckpt_fail(&frame->error, CKPT_INVALID, "%s", message));
}

static bool
check_totals(ckpt_frame *frame, const ckpt_tree_totals *totals)
{
    return !totals || ckpt_check_size(frame, "ckpt_tree_totals", totals->size,
                                      CKPT_SIZE_THROUGH(ckpt_tree_totals, removed_files));
}

static bool
begin_call(ckpt_frame *frame, ckpt_storage *storage, const ckpt_call *call,
           const ckpt_tree_totals *totals, ckpt_tree_call *ours)
{
    *ours = (ckpt_tree_call){storage, &frame->deadline, .limits = &frame->call};
    return ckpt_begin_on(frame, storage, call) && check_totals(frame, totals) &&
           ckpt_step(frame, ckpt_storage_check_persistent(storage, "a tree", &frame->error));
}

static ckpt_status
end_call(ckpt_frame *frame, ckpt_tree_totals ours, ckpt_tree_totals *totals, ckpt_error **error)
{
    if (frame->status == CKPT_OK && totals) {
        ours.size = totals->size;
        memcpy(totals, &ours, ckpt_min(totals->size, sizeof ours));
    }
    return ckpt_end(frame, error);
}

static bool
take_save(ckpt_frame *frame, const ckpt_save_request *request, uint64_t flags,
          ckpt_save_request *ours, ckpt_tree_call *call)
{
    if (!ckpt_need(frame, request) ||
        !ckpt_take_struct(frame, "ckpt_save_request", request,
                          CKPT_SIZE_THROUGH(ckpt_save_request, report), ours, sizeof *ours))
        return false;
    call->context = ours->context;
    call->tell_progress = ours->progress;
    call->report = ours->report;
    return ckpt_check_flags(frame, ours->flags, flags) &&
           require(frame, ours->folder ? !ours->blob && ours->blob_size == 0 : ours->blob != NULL,
                   "a save takes either a folder or a blob") &&
           (!(ours->flags & CKPT_SAVE_WITH_ID) ||
            ckpt_step(frame, ckpt_check_id(ours->id, &frame->error)));
}

static ckpt_status
save(ckpt_storage *storage, const ckpt_save_request *request, const ckpt_call *call,
     ckpt_tree_totals *totals, ckpt_completed **completed, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_tree_call tree;
    ckpt_save_request ours;

    ckpt_clear_output(completed);
    if (begin_call(&frame, storage, call, totals, &tree) &&
        take_save(&frame, request, SAVE_FLAGS, &ours, &tree))
        frame.status = ckpt_tree_save(&tree, &ours, completed, &frame.error);
    return end_call(&frame, tree.totals, totals, error);
}

static ckpt_status
restore(ckpt_storage *storage, const ckpt_restore_request *request, const ckpt_call *call,
        ckpt_tree_totals *totals, ckpt_completed **completed, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_tree_call tree;
    ckpt_restore_request ours;
    char *url = NULL;

    ckpt_clear_output(completed);
    if (begin_call(&frame, storage, call, totals, &tree) && ckpt_need(&frame, request) &&
        ckpt_need(&frame, completed) &&
        ckpt_take_struct(&frame, "ckpt_restore_request", request,
                         CKPT_SIZE_THROUGH(ckpt_restore_request, take_meta), &ours, sizeof ours) &&
        ckpt_check_flags(&frame, ours.flags, RESTORE_FLAGS) &&
        require(&frame, !ours.folder || !(ours.flags & CKPT_RESTORE_BLOB),
                "a restore takes either a folder or a blob") &&
        require(&frame, ours.folder ? ours.folder[0] != '\0' : !ours.only,
                "the folder to restore into is empty or NULL") &&
        ckpt_step(&frame,
                  ckpt_pointer_parse(ours.url ? ours.url : storage->job_url, &url, &frame.error))) {
        tree.context = ours.context;
        tree.tell_progress = ours.progress;
        frame.status = ckpt_tree_restore(&tree, url, &ours, completed, &frame.error);
    }
    free(url);
    return end_call(&frame, tree.totals, totals, error);
}

static ckpt_status
describe(const ckpt_completed *completed, ckpt_meta_fn visit, void *context, const ckpt_call *call,
         ckpt_tree_totals *totals, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_tree_totals ours = {0};

    if (ckpt_begin_on(&frame, completed ? completed->resolver.storage : NULL, call) &&
        check_totals(&frame, totals))
        frame.status = ckpt_tree_describe(completed, visit, context, &frame.deadline,
                                          totals ? &ours : NULL, &frame.error);
    return end_call(&frame, ours, totals, error);
}

static ckpt_status
begin(ckpt_storage *storage, const char *const *names, const ckpt_call *call, ckpt_parts **parts,
      ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_tree_call tree;

    ckpt_clear_output(parts);
    if (begin_call(&frame, storage, call, NULL, &tree) && ckpt_need(&frame, names) &&
        ckpt_need(&frame, parts))
        frame.status = ckpt_parts_begin(&tree, names, parts, &frame.error);
    return ckpt_end(&frame, error);
}

static const char *
ticket_of(const ckpt_parts *parts)
{
    return parts ? parts->ticket_text : NULL;
}

static ckpt_status
save_part(ckpt_storage *storage, const char *ticket, const char *name,
          const ckpt_save_request *request, const ckpt_call *call, ckpt_tree_totals *totals,
          ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_tree_call tree;
    ckpt_save_request ours;

    if (begin_call(&frame, storage, call, totals, &tree) && ckpt_need(&frame, ticket) &&
        ckpt_need(&frame, name) && take_save(&frame, request, PART_FLAGS, &ours, &tree) &&
        require(&frame, !ours.meta, "a part has no metadata; give that to the commit"))
        frame.status = ckpt_tree_save_part(&tree, ticket, name, &ours, &frame.error);
    return end_call(&frame, tree.totals, totals, error);
}

static ckpt_storage *
storage_of(const ckpt_parts *parts)
{
    return parts ? parts->location->resolver.storage : NULL;
}

static ckpt_status
commit(ckpt_parts *parts, const char *const *meta, const ckpt_call *call,
       ckpt_completed **completed, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_tree_call tree;

    ckpt_clear_output(completed);
    if (begin_call(&frame, storage_of(parts), call, NULL, &tree))
        frame.status = ckpt_parts_commit(&tree, parts, meta, completed, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
close_parts(ckpt_parts *parts, const ckpt_call *call, ckpt_error **error)
{
    ckpt_storage *storage = storage_of(parts);
    ckpt_frame frame;
    ckpt_tree_call tree;

    if (!parts || ckpt_is_inherited(storage))
        return CKPT_OK;
    ckpt_storage_retain(storage);
    parts->has_ended |= !begin_call(&frame, storage, call, NULL, &tree);

    ckpt_status closed = ckpt_parts_close(&tree, parts, &frame.error);
    if (frame.status == CKPT_OK)
        frame.status = closed;
    ckpt_end(&frame, error);
    ckpt_storage_release(storage);
    return frame.status;
}

const ckpt_tree_api ckpt_tree_table = {
    .size = sizeof ckpt_tree_table,
    .version = 1,
    .save = save,
    .restore = restore,
    .describe = describe,
    .begin = begin,
    .ticket = ticket_of,
    .save_part = save_part,
    .commit = commit,
    .close = close_parts,
};
