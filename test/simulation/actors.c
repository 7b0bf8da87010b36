#include "actors.h"

#include <inttypes.h>
#include <stdio.h>

#include "ledger.h"
#include "network.h"

enum { ROUNDS = 4, SETTLING_TRIES = 3 };

static workload mix;
static int64_t savepoints;

void
actors_begin(workload chosen)
{
    mix = chosen;
    savepoints = 0;
}

static void
crash(void *context)
{
    actor *victim = context;

    trace("%s crashes", victim->name);
    victim->crashed = true;
    totals.crashes++;
}

static void
cut_off(void *context)
{
    actor *victim = context;

    victim->cut_off_until_us = now_us() + random_below(20 * SECOND);
    trace("%s is cut off", victim->name);
}

static void
random_pause(void)
{
    pause_for(random_below(chance(30) ? mix.longest_pause_us : 20 * MS));
}

/* Each round simulates a new process, working on a random job. */
static void
play_rounds(actor *self, void (*round)(actor *self, int job), unsigned sluggish_percent)
{
    for (int i = 0; i < ROUNDS; i++) {
        int job = (int)random_below((uint64_t)mix.jobs);

        random_pause();
        self->storage = open_storage(self, job);
        self->sluggish = chance(sluggish_percent);
        if (chance(mix.disruption_percent))
            schedule(random_below(chance(60) ? 300 * MS : 3 * SECOND), chance(50) ? crash : cut_off,
                     self);
        round(self, job);
        ckpt->storage->close(self->storage);
        unschedule(crash, self);
        unschedule(cut_off, self);
        self->crashed = false;
    }
}

/* Sometimes returns a short random deadline, to interrupt the call partway. Otherwise NULL. */
static const ckpt_call *
maybe_deadline(ckpt_call *call)
{
    *call = (ckpt_call){sizeof *call, .timeout_ms = 1 + random_below(chance(50) ? 40 : 1500)};
    return chance(mix.disruption_percent) ? call : NULL;
}

/* Few ids, so that savers collide. 10 is there because "chk-1" is a prefix of "chk-10". */
static int64_t
contested_id(void)
{
    static const int64_t ids[] = {1, 2, 3, 10};

    return ids[random_below(sizeof ids / sizeof ids[0])];
}

static const char *
job_url(char url[URL_SIZE], int job, const char *rest)
{
    (void)snprintf(url, URL_SIZE, ROOT "/job%d%s", job, rest);
    return url;
}

/* Reuses shared state from the latest checkpoint of a random job, if it has one. */
static ckpt_status
reuse_state(actor *self, save *entry, ckpt_metadata *metadata, content *written)
{
    char url[URL_SIZE];
    ckpt_completed *base = NULL;
    content old = {0};
    ckpt_status status = CKPT_OK;

    job_url(url, (int)random_below((uint64_t)mix.jobs), "");
    if (ckpt->storage->latest(self->storage, url, NULL, &base, NULL) == CKPT_OK &&
        read_metadata(base, &old) == CKPT_OK) {
        entry->exposed |= ledger_save(old.save)->exposed;
        for (size_t i = 0; status == CKPT_OK && i < old.count && written->count < 2; i++) {
            if (!old.states[i].shared || chance(20))
                continue;
            status = ckpt->metadata->declare(metadata, base, &old.states[i].handle, 1, NULL);
            written->states[written->count++] = old.states[i];
            old.states[i].handle = NULL;
        }
    }
    free_content(&old);
    ckpt->completed->free(base);
    return status;
}

static ckpt_status
write_checkpoint(actor *self, save *entry, ckpt_location *location, ckpt_metadata *metadata)
{
    content written = {.save = entry->number};
    ckpt_status status = entry->id < SAVEPOINT_IDS && chance(mix.reuse_percent)
                             ? reuse_state(self, entry, metadata, &written)
                             : CKPT_OK;

    for (int shared = 1; status == CKPT_OK && shared >= 0; shared--) {
        random_pause();
        status = write_state(location, shared, chance(mix.large_percent), &written);
        if (status == CKPT_OK)
            status = ckpt->metadata->declare(metadata, NULL,
                                             &written.states[written.count - 1].handle, 1, NULL);
    }
    if (status == CKPT_OK)
        status = write_metadata(metadata, &written, chance(mix.large_percent));
    free_content(&written);
    return status;
}

static ckpt_status
finalize(const actor *self, save *entry, ckpt_metadata *metadata, ckpt_completed **completed)
{
    ckpt_status status = CKPT_OUTCOME_UNKNOWN;
    ckpt_call call;

    for (int i = 0; status == CKPT_OUTCOME_UNKNOWN && i < SETTLING_TRIES && !self->crashed; i++) {
        random_pause();
        status = ckpt->metadata->finalize(metadata, maybe_deadline(&call), completed, NULL);
        trace("%s finalizes %s: %s", self->name, entry->prefix, ckpt->error->status_name(status));
        totals.unknowns += status == CKPT_OUTCOME_UNKNOWN && !self->crashed;
    }
    if (status != CKPT_OUTCOME_UNKNOWN && !self->crashed)
        entry->outcome = status == CKPT_OK ? COMMITTED : FAILED;
    totals.commits += entry->outcome == COMMITTED;
    totals.refusals += status == CKPT_CONFLICT;
    return status;
}

static void
retain(const save *entry, ckpt_completed *completed)
{
    removal call = {entry->job, 0, entry->id - 1, NULL};

    ledger_begin_removal(&call);
    ckpt->completed->retain(completed, 1 + random_below(2), NULL, NULL, NULL);
    ledger_end_removal(&call);
}

/* Calls dispose_on_failure(). The ledger allows it to remove only the holder's own work. */
static void
clean_up(save *entry, ckpt_location *location)
{
    removal call = {.job = -1};

    entry->may_go = true;
    ledger_begin_removal(&call);
    for (int tries = 0; tries < 2; tries++)
        ckpt->location->dispose_on_failure(location, maybe_deadline(&(ckpt_call){0}), NULL);
    ledger_end_removal(&call);
}

static ckpt_status
take_location(const actor *self, int job, bool automatic, ckpt_location **location)
{
    char url[URL_SIZE];

    if (automatic)
        return ckpt->storage->next_location(self->storage, NULL, location, NULL);
    if (!chance(mix.savepoint_percent))
        return ckpt->storage->checkpoint_location(self->storage, contested_id(), NULL, location,
                                                  NULL);
    return ckpt->storage->savepoint_location(self->storage, SAVEPOINT_IDS + savepoints++,
                                             job_url(url, job, ""), NULL, location, NULL);
}

static void
save_once(actor *self, int job)
{
    bool automatic = !chance(mix.given_id_percent);
    ckpt_location *location = NULL;
    ckpt_metadata *metadata = NULL;
    ckpt_completed *completed = NULL;
    ckpt_status status = ckpt->storage->initialize(self->storage, NULL, NULL);

    if (status == CKPT_OK)
        status = take_location(self, job, automatic, &location);
    if (status != CKPT_OK)
        return;

    save *entry = ledger_add_save(job, location, automatic);
    trace("%s holds %s%s", self->name, entry->prefix, entry->exposed ? " (exposed)" : "");
    status = ckpt->location->metadata_stream(location, &metadata, NULL);
    if (status == CKPT_OK)
        status = write_checkpoint(self, entry, location, metadata);
    if (status == CKPT_OK)
        status = finalize(self, entry, metadata, &completed);
    ckpt->metadata->close(metadata);
    if (status == CKPT_OK && entry->id < SAVEPOINT_IDS && chance(mix.retain_percent))
        retain(entry, completed);
    else if (chance(status == CKPT_OK ? 10 : 70))
        clean_up(entry, location);
    ckpt->completed->free(completed);
    ckpt->location->free(location);
    ckpt->storage->close(self->storage);
    self->storage = NULL;
    entry->writing = false;
}

/* Picks one of the last three locations, which may be in use, or one that may not exist yet. */
static save
choose_victim(int job)
{
    size_t saves = ledger_save_count();
    save guess = {.job = job, .id = contested_id()};

    if (saves > 0 && chance(70))
        return *ledger_save((uint32_t)(saves - 1 - random_below(saves < 3 ? saves : 3)));
    (void)snprintf(guess.prefix, sizeof guess.prefix, ROOT "/job%d/chk-%" PRId64 "/", job,
                   guess.id);
    return guess;
}

static void
dispose_once(actor *self, int job)
{
    size_t saves = ledger_save_count();
    const save victim = choose_victim(job);
    const char *prefix = victim.prefix;
    removal call = {victim.job, victim.id, victim.id, NULL};
    bool quiet =
        !ledger_is_writing(victim.job, victim.id) && network_pending_changes(prefix, false) == 0;

    ledger_begin_removal(&call);
    ckpt_status status =
        ckpt->storage->dispose(self->storage, prefix, maybe_deadline(&(ckpt_call){0}), NULL, NULL);
    trace("%s disposes %s: %s", self->name, prefix, ckpt->error->status_name(status));
    ledger_end_removal(&call);

    for (; saves < ledger_save_count(); saves++)
        quiet &= ledger_save((uint32_t)saves)->id != victim.id;
    if (status == CKPT_OK && quiet && count_stored(prefix) > 0)
        violation("promise 5: something is left in %s", prefix);
    totals.disposals += status == CKPT_OK && quiet;
}

static void
note_finding(void *context, const ckpt_finding *finding)
{
    (void)context;
    totals.collected += finding->is_garbage != 0;
}

static ckpt_status
collect(actor *self)
{
    ckpt_collection collection = {sizeof collection, CKPT_COLLECT_DELETE | CKPT_COLLECT_NO_GRACE,
                                  .report = note_finding};
    removal call = {.job = -1};

    ledger_begin_removal(&call);
    ckpt_status status = ckpt->storage->collect(self->storage, ROOT, &collection, NULL, NULL);
    trace("%s collects: %s", self->name, ckpt->error->status_name(status));
    ledger_end_removal(&call);
    return status;
}

static bool
any_exposed(void)
{
    for (uint32_t i = 0; i < ledger_save_count(); i++) {
        if (ledger_save(i)->exposed)
            return true;
    }
    return false;
}

static void
collect_once(actor *self, int job)
{
    (void)job;
    if (collect(self) == CKPT_DAMAGED && !any_exposed())
        violation("promise 3: the collector saw damage where there is none");
}

static void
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
    if (status == CKPT_OK)
        status = read_states(completed, &found);
    trace("%s restores job%d/chk-%" PRId64 ": %s", self->name, job, id,
          ckpt->error->status_name(status));
    if (status == CKPT_DAMAGED && !any_exposed())
        violation("promise 3: job%d/chk-%" PRId64 " is called damaged", job, id);
    totals.restores += status == CKPT_OK;
    free_content(&found);
    ckpt->completed->free(completed);
}

void
play_saver(actor *self)
{
    play_rounds(self, save_once, 10);
}

void
play_disposer(actor *self)
{
    play_rounds(self, dispose_once, 25);
}

void
play_collector(actor *self)
{
    play_rounds(self, collect_once, 60);
}

void
play_restorer(actor *self)
{
    play_rounds(self, restore_once, 25);
}

static void
dispose_earlier(actor *self, uint32_t saves)
{
    for (uint32_t i = 0; i < saves; i++)
        ledger_save(i)->may_go = true;
    for (uint32_t i = 0; i < saves; i++) {
        const char *prefix = ledger_save(i)->prefix;

        if (count_stored(prefix) > 0 &&
            (ckpt->storage->dispose(self->storage, prefix, NULL, NULL, NULL) != CKPT_OK ||
             count_stored(prefix) > 0))
            violation("promise 5: %s cannot be disposed", prefix);
    }
}

void
play_janitor(actor *self)
{
    uint32_t saves = (uint32_t)ledger_save_count();
    char url[URL_SIZE];

    self->storage = open_storage(self, 0);
    dispose_earlier(self, saves);
    ckpt->storage->close(self->storage);

    /* Wait for claims to expire. Then give each job a checkpoint with one shared state. */
    pause_for(60 * SECOND);
    for (int job = 0; job < mix.jobs; job++) {
        ckpt_location *location = NULL;
        ckpt_metadata *metadata = NULL;

        self->storage = open_storage(self, job);
        ckpt->storage->initialize(self->storage, NULL, NULL);
        if (ckpt->storage->next_location(self->storage, NULL, &location, NULL) != CKPT_OK)
            violation("job%d can take no further checkpoint", job);

        save *entry = ledger_add_save(job, location, true);
        ckpt->location->metadata_stream(location, &metadata, NULL);
        if (write_checkpoint(self, entry, location, metadata) != CKPT_OK ||
            finalize(self, entry, metadata, NULL) != CKPT_OK)
            violation("job%d can commit no further checkpoint", job);
        ckpt->metadata->close(metadata);
        ckpt->location->free(location);
        ckpt->storage->close(self->storage);
    }

    self->storage = open_storage(self, 0);
    if (collect(self) != CKPT_OK)
        violation("the collector fails on a store at rest");
    ckpt->storage->close(self->storage);
    for (int job = 0; job < mix.jobs; job++) {
        if (count_stored(job_url(url, job, "/shared/")) != 1)
            violation("garbage is left in %s", url);
    }
}
