#include "cli/mirror/copy.h"

#include "cli/base/progress.h"
#include "cli/flink/copy.h"

static ckpt_status
copy_by_manifest(cli_session *session, cli_session *target, const ckpt_completed *source,
                 const char *url, ckpt_completed **copy, cli_failure *failure)
{
    uint32_t flags = (session->command->flags & FLAG_SHALLOW) != 0 ? CKPT_COPY_SHALLOW : 0;
    progress_bar *bar =
        progress_start(target->storage, PROGRESS_COPYING, ckpt->completed->info(source)->bytes);
    ckpt_status status =
        target == session
            ? ckpt->completed->copy(source, url, flags, &session->call, copy, &failure->cause)
            : ckpt->mirror->copy(source, target->storage, url, &session->call, copy,
                                 &failure->cause);

    progress_stop(bar);
    return status;
}

ckpt_status
copy_checkpoint(cli_session *session, cli_session *target, const ckpt_completed *source,
                const char *url, ckpt_completed **copy, cli_failure *failure)
{
    flink_checkpoint flink = {0};
    ckpt_status status = CKPT_OK;

    if ((ckpt->completed->info(source)->flags & CKPT_CHECKPOINT_DECLARED) == 0)
        status = flink_checkpoint_open(session, source, &flink, failure);
    if (status == CKPT_OK && flink.bytes != NULL)
        status = flink_copy(session, target, source, &flink, url, copy, failure);
    else if (status == CKPT_OK)
        status = copy_by_manifest(session, target, source, url, copy, failure);
    flink_checkpoint_close(&flink);
    return status;
}
