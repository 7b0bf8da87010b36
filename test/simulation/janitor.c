/* The actor that runs last, alone and on a sound network. */
#include "actors.h"
#include "flink.h"
#include "inspector.h"

/* Above every other id, and below those of savepoints. */
enum { COPY_ID = 100, OBJECTS_PER_FOLDER = 3 };

static void
open_job(actor *self, int job)
{
    ckpt->storage->close(self->storage);
    self->epoch = 0;
    self->storage = open_storage(self, job);
}

static void
dispose_earlier(actor *self, bool savepoints_only)
{
    for (uint32_t i = 0; i < ledger_save_count(); i++) {
        const save *each = ledger_save(i);

        if ((savepoints_only && each->id < SAVEPOINT_IDS) || count_stored(each->prefix) == 0)
            continue;
        if (dispose(self, each) != CKPT_OK || count_stored(each->prefix) > 0)
            violation("promise 5: %s cannot be disposed", each->prefix);
    }
}

/* Whatever became of the names in the other job, a copy into it must work. */
static void
copy_across(const actor *self)
{
    const save *sources[JOBS] = {ledger_highest_kept(0), ledger_highest_kept(1)};

    for (int job = 0; job < JOBS; job++) {
        if (sources[job] && copy_checkpoint(self, sources[job], 1 - job, COPY_ID) != CKPT_OK)
            violation("%s cannot be copied in a store at rest", sources[job]->prefix);
    }
}

/* Gives the job a checkpoint with one shared state. */
static void
save_anew(actor *self, int job)
{
    char url[URL_SIZE];

    open_job(self, job);
    if (is_stored(job_url(url, job, "/_claims/epoch")) && acquire(self, job) != CKPT_OK)
        violation("job%d cannot be acquired", job);

    const save *entry = save_once(self, job);
    if (!entry || entry->outcome != COMMITTED)
        violation("job%d can commit no further checkpoint", job);
}

static void
retain_newest(actor *self, int job)
{
    char url[URL_SIZE];

    ckpt->storage->close(self->storage);
    self->epoch = ledger_owner(job);
    self->storage = open_storage(self, job);
    if (retain(self, job, NULL, 1) != CKPT_OK)
        violation("retention fails in job%d at rest", job);

    /* Only its mark tells this collection of what the other job has borrowed. */
    if (mix.jobs > 1 && job == 0)
        collect(self, job_url(url, job, ""), 0);
}

static void
check_no_garbage(const char *rest, size_t expected)
{
    char url[URL_SIZE];

    for (int job = 0; job < mix.jobs; job++) {
        if (count_stored(job_url(url, job, rest)) != expected)
            violation("garbage is left in %s", url);
    }
}

void
play_janitor(actor *self)
{
    bool uses_retention = chance(50);

    /* Wait for claims to expire. */
    pause_for(60 * SECOND);
    open_job(self, 0);
    if (mix.has_copies)
        copy_across(self);
    dispose_earlier(self, uses_retention);

    /* The store's times may be whole seconds, and garbage must be older than the new checkpoint. */
    pause_for(uses_retention ? SECOND : 60 * SECOND);
    for (int job = 0; job < mix.jobs; job++)
        save_anew(self, job);

    if (uses_retention) {
        /* The first job goes again, once the second no longer borrows from it. */
        for (int turn = 0; turn < 2 * mix.jobs - 1; turn++)
            retain_newest(self, turn % mix.jobs);
    } else if (collect(self, ROOT, 0) != CKPT_OK) {
        violation("the collector fails on a store at rest");
    } else {
        check_no_garbage("/chk-", OBJECTS_PER_FOLDER);
        check_flink_garbage_is_gone();
    }
    check_no_garbage("/shared/", 1);
    ckpt->storage->close(self->storage);
}
