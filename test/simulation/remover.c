/* Actors that dispose, retain and collect. */
#include <inttypes.h>
#include <stdio.h>

#include "actors.h"
#include "flink.h"
#include "inspector.h"
#include "network.h"

/* Picks one of the last three locations, which may be in use, or one that may not exist yet. */
static save
choose_victim(int job)
{
    uint32_t saves = ledger_save_count();
    save guess = {.job = job, .id = contested_id()};

    if (saves > 0 && chance(70))
        return *ledger_save(saves - 1 - (uint32_t)random_below(saves < 3 ? saves : 3));
    (void)snprintf(guess.prefix, sizeof guess.prefix, ROOT "/job%d/chk-%" PRId64 "/", job,
                   guess.id);
    return guess;
}

ckpt_status
dispose(const actor *self, const save *victim)
{
    uint32_t saves = ledger_save_count();
    const char *prefix = victim->prefix;
    removal call = {victim->job, victim->id, victim->id,
                    .epoch = self->epoch ? self->epoch : OPERATOR};
    bool is_superseded = call.epoch < ledger_owner(victim->job);
    bool quiet = !ledger_is_writing(victim->job, victim->id) && !network_pending_changes(prefix);

    ledger_begin_removal(&call);
    ckpt_status status =
        ckpt->storage->dispose(self->storage, prefix, maybe_deadline(&(ckpt_call){0}), NULL, NULL);
    note_result(self, "disposes", prefix, is_superseded, status);
    ledger_end_removal(&call);

    for (; saves < ledger_save_count(); saves++)
        quiet &= ledger_save(saves)->id != victim->id;
    if (status == CKPT_OK && quiet && count_stored(prefix) > 0)
        violation("promise 5: something is left in %s", prefix);
    totals.disposals += status == CKPT_OK && quiet;
    return status;
}

static void
dispose_once(actor *self, int job)
{
    const save victim = choose_victim(job);

    dispose(self, &victim);
}

void
play_disposer(actor *self)
{
    play_rounds(self, dispose_once, 25);
}

static void
note_finding(void *context, const ckpt_finding *finding)
{
    (void)context;
    trace("    %s: %s", finding->url, finding->reason);
    totals.collected += finding->is_garbage != 0;
    if (finding->kind == CKPT_FOUND_DAMAGED && !may_show_damage())
        violation("promise 3: retention calls %s damaged", finding->url);
}

ckpt_status
retain(const actor *self, int job, const ckpt_completed *newest, uint64_t count)
{
    char url[URL_SIZE];
    ckpt_retention retention = {sizeof retention, newest, count, .report = note_finding};
    removal call = {job, 0, newest ? ckpt->completed->info(newest)->id : SAVEPOINT_IDS - 1,
                    self->epoch, .keep = count ? count : UINT64_MAX};
    bool is_superseded = self->epoch < ledger_owner(job);

    ledger_begin_removal(&call);
    ckpt_status status = ckpt->storage->retain(self->storage, &retention, NULL, NULL);
    note_result(self, "retains in", job_url(url, job, ""), is_superseded, status);
    ledger_end_removal(&call);
    totals.retentions += status == CKPT_OK;
    return status;
}

static void
retain_once(actor *self, int job)
{
    pause_for(random_below(500 * MS));
    retain(self, job, NULL, random_below(3));
}

void
play_retainer(actor *self)
{
    play_rounds(self, retain_once, 25);
}

ckpt_status
collect(actor *self, const char *url, uint64_t grace_us)
{
    ckpt_collection collection = {
        sizeof collection, CKPT_COLLECT_DELETE | (grace_us ? 0 : CKPT_COLLECT_NO_GRACE),
        grace_us / MS,     self,
        note_finding,      mix.has_flink_job ? give_flink_references : NULL,
    };
    ckpt_status status = ckpt->storage->collect(self->storage, url, &collection, NULL, NULL);

    note_result(self, "collects", url, false, status);
    if (status == CKPT_DAMAGED && !may_show_damage())
        violation("promise 3: the collector saw damage where there is none");
    return status;
}

/* Collecting one job alone relies on the marks of the jobs that borrow from it. */
static void
collect_once(actor *self, int job)
{
    char url[URL_SIZE];

    if (mix.has_flink_job)
        collect(self, chance(50) ? ROOT : job_url(url, FLINK_JOB, ""), FLINK_GRACE_US);
    else
        collect(self, chance(60) ? ROOT : job_url(url, job, ""), 0);
}

void
play_collector(actor *self)
{
    play_rounds(self, collect_once, 40);
}

/* With no age, every job that has no save in progress is dead, so jobs wake up under the prune. */
static void
prune_once(actor *self, int job)
{
    char url[URL_SIZE];
    const char *root = chance(50) ? ROOT : job_url(url, job, "");
    const ckpt_collection collection = {
        sizeof collection, CKPT_COLLECT_DELETE | CKPT_COLLECT_NO_GRACE, .report = note_finding};
    uint64_t keep = random_below(3);
    removal calls[JOBS];

    pause_for(random_below(2 * SECOND));
    for (int each = 0; each < mix.jobs; each++) {
        calls[each] = (removal){each, 0, root != url || each == job ? SAVEPOINT_IDS - 1 : -1,
                                OPERATOR, .keep = keep};
        ledger_begin_removal(&calls[each]);
    }
    ckpt_status status = ckpt->storage->prune(self->storage, root, &collection, keep, NULL, NULL);
    note_result(self, "prunes", root, false, status);
    for (int each = 0; each < mix.jobs; each++)
        ledger_end_removal(&calls[each]);
    if (status == CKPT_DAMAGED && !may_show_damage())
        violation("promise 3: prune saw damage where there is none");
}

void
play_pruner(actor *self)
{
    play_rounds(self, prune_once, 40);
}
