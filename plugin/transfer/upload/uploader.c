/* Operations on all the uploads of a storage. */
#include "transfer/upload/state_machine.h"

enum { MAX_QUEUED_COPIES = 1024 };

void
ckpt_uploader_init(ckpt_uploader *uploader, ckpt_store *store)
{
    *uploader = (ckpt_uploader){.store = store};
    ckpt_monitor_init(&uploader->monitor);
    TAILQ_INIT(&uploader->unfinished);
}

static bool
belongs_to(const ckpt_upload *upload, uint64_t owner)
{
    return upload && (owner == 0 || upload->owner == owner);
}

/*
 * Aborts the owner's uploads and moves them to the front of the list, idle ones first, so that the
 * caller need not search the list for each. Returns whether there are any.
 */
static bool
abort_and_gather(ckpt_uploader *uploader, uint64_t owner)
{
    for (int idle = 0; idle <= 1; idle++) {
        for (ckpt_upload *each = TAILQ_FIRST(&uploader->unfinished), *next; each; each = next) {
            next = TAILQ_NEXT(each, link);
            if (!belongs_to(each, owner) || ckpt_upload_is_idle(each) != idle)
                continue;
            ckpt_upload_abort_locked(each);
            each->gathered = true;
            TAILQ_REMOVE(&uploader->unfinished, each, link);
            TAILQ_INSERT_HEAD(&uploader->unfinished, each, link);
        }
    }
    return belongs_to(TAILQ_FIRST(&uploader->unfinished), owner);
}

ckpt_status
ckpt_uploader_abort(ckpt_uploader *uploader, uint64_t owner, const ckpt_deadline *deadline,
                    ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    ckpt_lock(&uploader->monitor);
    for (bool any = abort_and_gather(uploader, owner); any && status == CKPT_OK;) {
        ckpt_upload *first = TAILQ_FIRST(&uploader->unfinished);

        if (!belongs_to(first, owner) || !first->gathered) {
            any = abort_and_gather(uploader, owner);
        } else if (ckpt_upload_is_idle(first)) {
            /* Move it to the back, so the others start their clean-up without waiting for it. */
            TAILQ_REMOVE(&uploader->unfinished, first, link);
            TAILQ_INSERT_TAIL(&uploader->unfinished, first, link);
            ckpt_upload_advance(first);
            ckpt_lock(&uploader->monitor);
        } else {
            status = ckpt_wait(&uploader->monitor, deadline, error);
        }
    }
    ckpt_unlock(&uploader->monitor);
    return status;
}

ckpt_status
ckpt_uploader_admit_copy(ckpt_uploader *uploader, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    ckpt_lock(&uploader->monitor);
    while (status == CKPT_OK && uploader->copied_parts >= MAX_QUEUED_COPIES)
        status = ckpt_wait(&uploader->monitor, deadline, error);
    ckpt_unlock(&uploader->monitor);
    return status;
}

void
ckpt_uploader_destroy(ckpt_uploader *uploader)
{
    ckpt_monitor_destroy(&uploader->monitor);
}
