/* The actor that copies checkpoints to the other job, and moves them back. */
#include <inttypes.h>
#include <stdio.h>

#include "actors.h"
#include "inspector.h"

enum { TRIES = 3 };

/* Each try after the first resumes the copy. */
static ckpt_status
copy_opened(const actor *self, ckpt_completed *source, uint32_t number, int job, int64_t id)
{
    char url[URL_SIZE];
    ckpt_status status = CKPT_TIMED_OUT;

    (void)snprintf(url, sizeof url, ROOT "/job%d/chk-%" PRId64, job, id);
    save *entry = ledger_add_save(job, id, url, self->epoch, false);
    entry->content = number;
    inspector_look_at(entry->prefix);

    for (int i = 0; i < TRIES && (status == CKPT_TIMED_OUT || status == CKPT_OUTCOME_UNKNOWN);
         i++) {
        status = ckpt->completed->copy(source, url, 0, maybe_deadline(&(ckpt_call){0}), NULL, NULL);
        note_result(self, "copies to", url, false, status);
    }
    if (status == CKPT_DAMAGED)
        violation("promise 3: the source of %s is called damaged", url);
    if (status == CKPT_OK && !self->crashed) {
        entry->outcome = COMMITTED;
        totals.copies++;
    }
    return status;
}

ckpt_status
copy_checkpoint(const actor *self, const save *source, int job, int64_t id)
{
    ckpt_completed *completed = NULL;
    content found = {0};
    ckpt_status status =
        ckpt->storage->resolve(self->storage, source->prefix, NULL, &completed, NULL);

    if (status == CKPT_OK)
        status = read_metadata(completed, &found);
    if (status == CKPT_OK)
        status = copy_opened(self, completed, found.save, job, id);
    free_content(&found);
    ckpt->completed->free(completed);
    return status;
}

/* Once the original is collected, a copy back brings names that have just been deleted. */
static void
copy_once(actor *self, int job)
{
    if (!ledger_highest_kept(job))
        save_once(self, job);

    const save *original = ledger_highest_kept(job);
    if (!original)
        return;
    int64_t id = chance(50) ? original->id : contested_id();
    if (copy_checkpoint(self, original, 1 - job, id) != CKPT_OK || chance(20))
        return;

    save copy = {.job = 1 - job};
    (void)snprintf(copy.prefix, sizeof copy.prefix, ROOT "/job%d/chk-%" PRId64, copy.job, id);
    dispose(self, original);
    if (chance(70))
        retain(self, job, NULL, 0);
    if (chance(70))
        copy_checkpoint(self, &copy, job, original->id + chance(30));
}

void
play_copier(actor *self)
{
    play_rounds(self, copy_once, 10);
}
