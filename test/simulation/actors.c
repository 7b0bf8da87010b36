#include "actors.h"

workload mix;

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

void
plan_disruption(actor *victim, uint64_t within_us)
{
    uint64_t delay_us = random_below(within_us);

    schedule(delay_us, chance(50) ? crash : cut_off, victim);
}

void
end_process(actor *self)
{
    unschedule(crash, self);
    unschedule(cut_off, self);
    self->crashed = false;
    self->process++;
}

void
play_rounds(actor *self, void (*round)(actor *self, int job), unsigned sluggish_percent)
{
    if (mix.latest_start_us)
        pause_for(mix.latest_start_us / 3 + random_below(mix.latest_start_us * 2 / 3));
    for (int i = 0; i < mix.rounds; i++) {
        int job = random_job();

        random_pause();
        self->epoch = chance(80) ? ledger_owner(job) : random_below(ledger_owner(job) + 1);
        self->skew_us =
            (int64_t)random_below(2 * mix.largest_skew_us + 1) - (int64_t)mix.largest_skew_us;
        self->storage = open_storage(self, job);
        self->sluggish = chance(sluggish_percent);
        if (chance(mix.disruption_percent))
            plan_disruption(self, chance(60) ? 300 * MS : 3 * SECOND);
        round(self, job);
        ckpt->storage->close(self->storage);
        end_process(self);
    }
}

int
random_job(void)
{
    return (int)random_below((uint64_t)mix.jobs);
}

void
random_pause(void)
{
    pause_for(random_below(chance(30) ? mix.longest_pause_us : 20 * MS));
}

/* 10 is there because "chk-1" is a prefix of "chk-10". */
int64_t
contested_id(void)
{
    return ONE_OF(1, 2, 3, 10);
}

const ckpt_call *
maybe_deadline(ckpt_call *call)
{
    *call = (ckpt_call){sizeof *call, .timeout_ms = 1 + random_below(chance(50) ? 40 : 1500)};
    return chance(mix.disruption_percent) ? call : NULL;
}

void
note_result(const actor *self, const char *verb, const char *object, bool was_superseded,
            ckpt_status status)
{
    trace("%s %s %s: %s", self->name, verb, object, ckpt->error->status_name(status));
    if (was_superseded && status == CKPT_OK)
        violation("fencing: %s %s %s, though it was superseded", self->name, verb, object);
    totals.fenced += was_superseded && status == CKPT_CONFLICT;
}
