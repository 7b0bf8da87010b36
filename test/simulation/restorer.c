/* The actor that restores a job's latest checkpoint. */
#include <inttypes.h>

#include "actors.h"
#include "inspector.h"

void
restore_once(actor *self, int job)
{
    const save *kept_before = ledger_highest_kept(job);
    ckpt_completed *completed = NULL;
    content found = {0};
    ckpt_status status = ckpt->storage->latest(self->storage, NULL, NULL, &completed, NULL);
    int64_t id = completed ? ckpt->completed->info(completed)->id : -1;

    /* Compare saves, not just ids: the id may have been removed and claimed again. */
    if ((status == CKPT_OK || status == CKPT_NOT_FOUND) && kept_before && id < kept_before->id &&
        kept_before == ledger_highest_kept(job))
        violation("promise 3: the latest of job%d is given as %" PRId64 ", not %" PRId64, job, id,
                  kept_before->id);
    if (status == CKPT_OK)
        status = read_metadata(completed, &found);
    random_pause();
    for (size_t i = 0; status == CKPT_OK && i < found.count; i++)
        status = read_state(completed, &found.states[i]);
    trace("%s restores job%d/chk-%" PRId64 ": %s", self->name, job, id,
          ckpt->error->status_name(status));
    if (status == CKPT_DAMAGED && !may_show_damage())
        violation("promise 3: job%d/chk-%" PRId64 " is called damaged", job, id);
    totals.restores += status == CKPT_OK;
    free_content(&found);
    ckpt->completed->free(completed);
}

void
play_restorer(actor *self)
{
    play_rounds(self, restore_once, 25);
}
