/* Actors that take checkpoints, and those that acquire the job first. */
#include <inttypes.h>
#include <string.h>

#include "actors.h"
#include "inspector.h"

enum { SETTLING_TRIES = 3 };

/* A save in progress. */
typedef struct saving {
    actor *self;
    save *entry;
    ckpt_location *location;
    ckpt_metadata *metadata;
    content written;
    char reused[MAX_STATES][URL_SIZE]; /* The objects that it did not upload. */
    size_t reused_count;
} saving;

/* A shared state from any earlier save of each job, committed or not. */
static struct memory {
    uint64_t mark;
    size_t size;
    char bytes[URL_SIZE];
} memories[JOBS];

/* The steady saver's newest shared states, newest first. */
static struct memory steady_memories[4];

static int64_t savepoints;
static uint64_t steady_keep;

void
savers_begin(void)
{
    memset(memories, 0, sizeof memories);
    memset(steady_memories, 0, sizeof steady_memories);
    savepoints = 0;
}

static ckpt_status
declare_last(saving *run, const ckpt_completed *origin)
{
    return ckpt->metadata->declare(run->metadata, origin,
                                   &run->written.states[run->written.count - 1].handle, 1, NULL);
}

/* Takes over the handle of `state`. `origin` may be NULL. */
static ckpt_status
reuse(saving *run, struct state *state, const ckpt_completed *origin)
{
    locate_state(run->reused[run->reused_count++], state,
                 (ckpt_origin){.completed = origin, .location = origin ? NULL : run->location});
    run->written.states[run->written.count++] = *state;
    state->handle = NULL;
    return declare_last(run, origin);
}

/* Reuses shared state from the latest checkpoint of a random job, if it has one. */
static ckpt_status
reuse_latest(saving *run)
{
    char url[URL_SIZE];
    ckpt_completed *base = NULL;
    content old = {0};
    ckpt_status status = CKPT_OK;

    job_url(url, run->self->is_steady ? run->entry->job : random_job(), "");
    if (ckpt->storage->latest(run->self->storage, url, NULL, &base, NULL) == CKPT_OK &&
        read_metadata(base, &old) == CKPT_OK) {
        for (size_t i = 0; status == CKPT_OK && i < old.count && run->written.count < 2; i++) {
            if (old.states[i].shared && !chance(20))
                status = reuse(run, &old.states[i], base);
        }
    }
    free_content(&old);
    ckpt->completed->free(base);

    return status;
}

static ckpt_status
reuse_remembered(saving *run, const struct memory *memory)
{
    struct state state = {memory->mark, true, NULL};

    return ckpt->handle->from_bytes(memory->bytes, memory->size, &state.handle, NULL) == CKPT_OK
               ? reuse(run, &state, NULL)
               : CKPT_OK;
}

static void
remember(struct memory *memory, const struct state *state)
{
    const void *bytes;
    size_t size;

    if (ckpt->handle->to_bytes(state->handle, 0, NULL, &bytes, &size, NULL) != CKPT_OK)
        return;
    *memory = (struct memory){state->mark, size, ""};
    memcpy(memory->bytes, bytes, size);
}

/* A host's mistake: it discards a state that it has declared. */
static ckpt_status
discard(const saving *run, const struct state *state)
{
    ckpt_origin origin = {sizeof origin, .location = run->location};

    trace("%s discards a state of %s", run->self->name, run->entry->prefix);
    return ckpt->handle->discard(state->handle, &origin, NULL, NULL);
}

static ckpt_status
write_checkpoint(saving *run)
{
    bool may_reuse = run->entry->id < SAVEPOINT_IDS;
    content *written = &run->written;
    ckpt_status status = may_reuse && chance(mix.reuse_percent) ? reuse_latest(run) : CKPT_OK;

    if (status == CKPT_OK && may_reuse && chance(mix.remember_percent))
        status = reuse_remembered(run, &memories[run->entry->job]);
    else if (status == CKPT_OK && mix.remembers_old_state && run->entry->job == 0 &&
             chance(run->self->is_steady ? 5 : 70))
        status = reuse_remembered(run, &steady_memories[1 + random_below(3)]);

    const struct state *fresh = &written->states[written->count];
    for (int shared = 1; status == CKPT_OK && shared >= 0; shared--) {
        random_pause();
        status = write_state(run->location, shared, chance(mix.large_percent), written);
        if (status == CKPT_OK)
            status = declare_last(run, NULL);
    }
    if (status == CKPT_OK)
        status = write_metadata(run->metadata, written, chance(mix.large_percent));
    if (status == CKPT_OK && chance(mix.discard_percent))
        return discard(run, fresh + random_below(2));
    if (status == CKPT_OK && may_reuse && chance(mix.remember_percent))
        remember(&memories[run->entry->job], fresh);
    if (status == CKPT_OK && run->self->is_steady) {
        memmove(steady_memories + 1, steady_memories, 3 * sizeof steady_memories[0]);
        remember(steady_memories, fresh);
    }
    return status == CKPT_OK && chance(mix.abort_percent) ? CKPT_CANCELLED : status;
}

static const char *
find_missing(const saving *run)
{
    for (size_t i = 0; i < run->reused_count; i++) {
        if (!is_stored(run->reused[i]))
            return run->reused[i];
    }
    return NULL;
}

static ckpt_status
finalize(const saving *run, ckpt_completed **completed)
{
    const actor *self = run->self;
    save *entry = run->entry;
    const char *missing = find_missing(run);
    bool is_superseded = self->epoch < ledger_owner(entry->job);
    ckpt_status status = CKPT_OUTCOME_UNKNOWN;
    ckpt_call call;

    for (int i = 0; status == CKPT_OUTCOME_UNKNOWN && i < SETTLING_TRIES && !self->crashed; i++) {
        random_pause();
        status = ckpt->metadata->finalize(run->metadata, maybe_deadline(&call), completed, NULL);
        note_result(self, "finalizes", entry->prefix, is_superseded, status);
        totals.unknowns += status == CKPT_OUTCOME_UNKNOWN && !self->crashed;
    }
    if (status == CKPT_OK && missing && !is_stored(missing) && entry->damaged_us)
        violation("%s was committed, though %s had been lost before", entry->prefix, missing);
    if (status != CKPT_OUTCOME_UNKNOWN && !self->crashed)
        entry->outcome = status == CKPT_OK ? COMMITTED : FAILED;
    totals.commits += entry->outcome == COMMITTED;
    totals.refusals += status == CKPT_CONFLICT;
    return status;
}

static void
clean_up(const saving *run)
{
    ledger_give_up(run->entry, run->self->epoch);
    for (int tries = 0; tries < 2; tries++) {
        ckpt_status status = ckpt->location->dispose_on_failure(
            run->location, maybe_deadline(&(ckpt_call){0}), NULL);

        note_result(run->self, "cleans up", run->entry->prefix, false, status);
        if (status == CKPT_OK && chance(80))
            break;
    }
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

/* A storage that has claimed or acquired before may claim the id that it expects to be next. If
 * others have gone past that id and tidied its claim away, only the commit finds out. */
static bool
is_stale_guess(const actor *self, int job, const ckpt_location *location, bool is_superseded)
{
    int64_t id = ckpt->location->id(location);

    return self->is_steady && (is_superseded || ledger_has_id(job, id)) && has_claim_above(job, id);
}

const save *
save_once(actor *self, int job)
{
    bool automatic = self->is_steady || !chance(mix.given_id_percent);
    bool is_superseded = self->epoch < ledger_owner(job);
    saving run = {.self = self};
    ckpt_completed *completed = NULL;
    ckpt_status status = ckpt->storage->initialize(self->storage, NULL, NULL);

    if (status == CKPT_OK)
        status = take_location(self, job, automatic, &run.location);
    bool must_fail = status == CKPT_OK && is_stale_guess(self, job, run.location, is_superseded);
    note_result(self, "claims",
                status == CKPT_OK ? ckpt->location->pointer(run.location) : "nothing",
                is_superseded && !must_fail, status);
    if (status != CKPT_OK)
        return NULL;

    save *entry = run.entry = ledger_add_save(job, ckpt->location->id(run.location),
                                              ckpt->location->pointer(run.location), self->epoch,
                                              automatic && !must_fail);
    run.written.save = entry->number;
    status = ckpt->location->metadata_stream(run.location, &run.metadata, NULL);
    if (status == CKPT_OK)
        status = write_checkpoint(&run);
    if (status == CKPT_OK)
        status = finalize(&run, &completed);
    if (status == CKPT_OK && must_fail)
        violation("%s was committed, though its claim should have failed", entry->prefix);
    free_content(&run.written);
    ckpt->metadata->close(run.metadata);
    if (status == CKPT_OK && self->is_steady && !mix.never_retains)
        retain(self, job, completed, steady_keep);
    else if (status == CKPT_OK && entry->id < SAVEPOINT_IDS && chance(mix.retain_percent))
        retain(self, job, completed, 1 + random_below(2));
    else if (status == CKPT_OK ? chance(mix.abort_percent) : chance(70))
        clean_up(&run);
    ckpt->completed->free(completed);
    ckpt->location->free(run.location);
    return entry;
}

/* Uploads may go on until the storage is closed. */
static void
save_and_close(actor *self, int job)
{
    const save *entry = save_once(self, job);

    ckpt->storage->close(self->storage);
    self->storage = NULL;
    if (entry)
        ledger_save(entry->number)->writing = false;
}

void
play_saver(actor *self)
{
    play_rounds(self, save_and_close, 10);
}

ckpt_status
acquire(actor *self, int job)
{
    uint64_t epoch = 0;
    ckpt_status status =
        ckpt->storage->acquire(self->storage, maybe_deadline(&(ckpt_call){0}), &epoch, NULL);

    trace("%s acquires epoch %" PRIu64 ": %s", self->name, epoch, ckpt->error->status_name(status));
    if (status == CKPT_OK) {
        ledger_note_owner(job, self->epoch = epoch);
        totals.acquires++;
    }
    return status;
}

void
play_steady_saver(actor *self)
{
    enum { MAX_CYCLES = 9 };
    const save *entries[MAX_CYCLES] = {NULL};
    size_t cycles = MAX_CYCLES - random_below(4);

    steady_keep = 1 + random_below(2);
    self->is_steady = true;
    self->storage = open_storage(self, 0);
    if (mix.never_retains || chance(40))
        acquire(self, 0);
    if (chance(mix.disruption_percent))
        plan_disruption(self, mix.latest_start_us);
    for (size_t i = 0; i < cycles && !self->crashed; i++) {
        entries[i] = save_once(self, 0);
        if (i >= 2 && chance(15))
            pause_for(random_below(SECOND));
    }
    ckpt->storage->close(self->storage);
    end_process(self);
    for (size_t i = 0; i < cycles; i++) {
        if (entries[i])
            ledger_save(entries[i]->number)->writing = false;
    }
}

static void
take_over(actor *self, int job)
{
    pause_for(random_below(ONE_OF(200, 1000, 3000) * MS));
    if (acquire(self, job) != CKPT_OK)
        return;
    if (chance(30))
        restore_once(self, job);
    if (chance(30))
        save_and_close(self, job);
}

void
play_owner(actor *self)
{
    play_rounds(self, take_over, 5);
}

static void
take_over_soon(actor *self, int job)
{
    pause_for(random_below(200 * MS));
    acquire(self, job);
}

void
play_quick_owner(actor *self)
{
    play_rounds(self, take_over_soon, 0);
}
