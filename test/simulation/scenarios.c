/*
 * A race needs two or three particular actors to meet, which in a crowd they seldom do. So each
 * schedule plays one scenario, with a small cast.
 */
#include "scenarios.h"

#include "actors.h"
#include "base/text.h"
#include "flink.h"
#include "inspector.h"
#include "mishaps.h"
#include "network.h"
#include "tasks.h"

static network_conditions network;

static void
after_step(void)
{
    network_poll();
    ledger_check();
}

static void
add(unsigned count, const char *role, void (*play)(actor *self))
{
    while (count-- > 0)
        world_add_actor(role, play);
}

static void
play_alone(const char *role, void (*play)(actor *self))
{
    network_begin((network_conditions){0}, inspector_note_change);
    add(1, role, play);
    world_run((world_conditions){0}, after_step);
}

static void
contest_ids(void)
{
    mix.jobs = 1;
    mix.rounds = 3;
    mix.given_id_percent = ONE_OF(30, 100, 100);
    mix.savepoint_percent = ONE_OF(0, 0, 50);
    add(2, "saver", play_saver);
    add(ONE_OF(1, 2), "disposer", play_disposer);
    add(ONE_OF(0, 0, 1), "restorer", play_restorer);
}

static void
race_for_shared_state(void)
{
    mix.remember_percent = ONE_OF(0, 60, 100);
    mix.discard_percent = ONE_OF(0, 0, 20);
    mix.abort_percent = ONE_OF(10, 40);
    add(2, "saver", play_saver);
    add(ONE_OF(0, 1), "collector", play_collector);
    add(1, "retainer", play_retainer);
}

static void
fail_over(void)
{
    mix.jobs = 1;
    add(ONE_OF(1, 2), "saver", play_saver);
    add(ONE_OF(1, 1, 2), "owner", play_owner);
    add(ONE_OF(0, 1), "disposer", play_disposer);
    add(ONE_OF(0, 0, 1), "retainer", play_retainer);
    add(ONE_OF(0, 0, 0, 1), "collector", play_collector);
}

/* The old owner is about to dispose a checkpoint when the new one takes over. */
static void
fail_over_during_retention(void)
{
    network = (network_conditions){.held_text = "disposing", .held_percent = 80};
    mix = (workload){.jobs = 1, .rounds = 3, .retain_percent = 100, .longest_pause_us = 20 * MS};
    add(1, "saver", play_saver);
    add(1, "disposer", play_disposer);
    add(1, "owner", play_owner);
}

/* A commit that is only a little slow succeeds with no second look at its claim. */
static void
overtake_commits(void)
{
    network = (network_conditions){.held_text = "_metadata", .held_percent = 100};
    mix.jobs = 1;
    mix.longest_pause_us = 500 * MS;
    add(1, "saver", play_saver);
    if (chance(50))
        add(2, "disposer", play_disposer);
    else
        add(1, "owner", play_owner);
}

/* A saver reuses state that has become garbage, just as that is purged. */
static void
revive_garbage(void)
{
    network.held_text = chance(70) ? "deleting" : "purge";
    network.held_percent = 70;
    network.slow_percent = 0;
    mix = (workload){.jobs = 1,
                     .rounds = 4,
                     .remember_percent = 80,
                     .abort_percent = 40,
                     .longest_pause_us = 2 * SECOND};
    add(1, "saver", play_saver);
    add(1, "retainer", play_retainer);
}

static void
fail_over_tasks(void)
{
    mix.jobs = 1;
    add(2, "task", play_task_writer);
    add(ONE_OF(1, 2), "owner", play_owner);
}

static void
copy_between_jobs(void)
{
    mix.jobs = JOBS;
    mix.has_copies = true;
    mix.abort_percent = 0;
    network.fault_percent = ONE_OF(2, 10, 25);
    add(ONE_OF(0, 1), "saver", play_saver);
    add(ONE_OF(1, 1, 2), "copier", play_copier);
    add(ONE_OF(0, 1, 2), "collector", play_collector);
}

/* A checkpoint is copied back while the deletes of its dispose are on their way. */
static void
copy_past_deletes(void)
{
    network = (network_conditions){.held_text = "deleting", .held_percent = 70};
    mix.jobs = JOBS;
    mix.has_copies = true;
    mix.abort_percent = 0;
    mix.disruption_percent = 50;
    add(1, "copier", play_copier);
}

static void
lose_objects(void)
{
    mix.rounds = 3;
    add(ONE_OF(1, 2), "saver", play_saver);
    add(1, "decay", play_decay);
    add(ONE_OF(0, 1), "retainer", play_retainer);
    add(ONE_OF(0, 1), "restorer", play_restorer);
    add(ONE_OF(0, 0, 1), "collector", play_collector);
}

static void
share_with_strangers(void)
{
    mix.abort_percent = 40;
    add(1, "saver", play_saver);
    add(1, "stranger", play_stranger);
    add(1, "collector", play_collector);
    add(1, "retainer", play_retainer);
}

static void
collect_beside_flink(void)
{
    /* Without a claim, nothing stops a late duplicate from bringing a deleted checkpoint back. */
    network.fault_percent = 0;
    mix.jobs = 1;
    mix.has_flink_job = true;
    play_alone("flink", play_flink_past);
    add(1, "flink", play_flink);
    add(ONE_OF(1, 2), "collector", play_collector);
}

static void
do_everything(void)
{
    mix.savepoint_percent = ONE_OF(0, 0, 50);
    mix.remember_percent = ONE_OF(0, 30);
    add(ONE_OF(2, 3), "saver", play_saver);
    add(ONE_OF(0, 1), "disposer", play_disposer);
    add(ONE_OF(1, 2), "collector", play_collector);
    add(1, "restorer", play_restorer);
}

static void
start_steady_saver(void)
{
    mix.rounds = (int)ONE_OF(1, 2);
    mix.abort_percent = 0;
    mix.longest_pause_us = ONE_OF(20, 100) * MS;
    mix.latest_start_us = 3 * SECOND;
    network.slow_percent = ONE_OF(0, 0, 2);
    network.fault_percent = ONE_OF(0, 0, 2, 5);
    add(1, "steady", play_steady_saver);
}

/* Another saver reuses state just as a steady one deletes it. */
static void
reuse_beside_steady_saver(void)
{
    start_steady_saver();
    network.held_text = chance(70) ? "deleting" : "_manifest";
    network.held_percent = ONE_OF(10, 30);
    mix.latest_start_us = 5 * SECOND;
    mix.reuse_percent = ONE_OF(0, 50, 100);
    mix.remember_percent = ONE_OF(0, 0, 20);
    mix.remembers_old_state = true;
    mix.given_id_percent = 0;
    add(ONE_OF(1, 2), "saver", play_saver);
}

/* An owner's claim is on its way while its successor looks for claims. */
static void
fail_over_during_a_claim(void)
{
    network = (network_conditions){.held_text = "lease_ms", .held_percent = 40};
    mix = (workload){.jobs = 1, .rounds = 1, .never_retains = true, .longest_pause_us = 200 * MS};
    add(1, "steady", play_steady_saver);
    add(1, "owner", play_quick_owner);
}

static void
disturb_steady_saver(void)
{
    static const struct {
        const char *role;
        void (*play)(actor *self);
    } others[] = {{"owner", play_owner},       {"owner", play_owner},
                  {"saver", play_saver},       {"disposer", play_disposer},
                  {"retainer", play_retainer}, {"collector", play_collector},
                  {"restorer", play_restorer}, {"decay", play_decay}};

    start_steady_saver();
    network.held_percent = ONE_OF(0, 5, 10);
    mix.jobs = 1;
    for (unsigned count = ONE_OF(1, 2); count > 0; count--) {
        size_t chosen = random_below(CKPT_COUNT(others) - (count > 1));

        add(1, others[chosen].role, others[chosen].play);
    }
}

static void
prune_beside_savers(void)
{
    mix.rounds = 3;
    mix.retain_percent = ONE_OF(0, 0, 50);
    mix.savepoint_percent = ONE_OF(0, 0, 50);
    mix.remember_percent = ONE_OF(0, 50);
    add(ONE_OF(1, 2), "saver", play_saver);
    add(ONE_OF(1, 1, 2), "pruner", play_pruner);
    add(ONE_OF(0, 1), "restorer", play_restorer);
}

static void (*const SCENARIOS[])(void) = {
    contest_ids,
    race_for_shared_state,
    fail_over,
    fail_over_tasks,
    copy_between_jobs,
    lose_objects,
    share_with_strangers,
    collect_beside_flink,
    do_everything,
    fail_over_during_retention,
    overtake_commits,
    revive_garbage,
    copy_past_deletes,
    reuse_beside_steady_saver,
    disturb_steady_saver,
    fail_over_during_a_claim,
    prune_beside_savers,
};

/* Uses separate statements, since an initializer's order of evaluation is unspecified. */
static void
choose_conditions(world_conditions *world)
{
    static const char *const held_texts[] = {"",          "",        "",      "_metadata",
                                             "_manifest", "shared/", "purge", "deleting"};

    network.slow_percent = ONE_OF(0, 3, 10, 30);
    network.fault_percent = ONE_OF(0, 0, 2, 10, 25);
    network.held_text = held_texts[random_below(CKPT_COUNT(held_texts))];
    network.held_percent = *network.held_text ? 50 : ONE_OF(0, 5, 20);
    network.page_size = ONE_OF(0, 0, 0, 4);
    network.whole_seconds = chance(30);
    network.absent_matches = chance(30);

    world->freeze_permille = ONE_OF(0, 10, 30);
    world->seen_death_percent = ONE_OF(0, 100);
    world->false_death_percent = ONE_OF(0, 0, 50);

    mix = (workload){.rounds = 2, .abort_percent = 10};
    mix.jobs = (int)ONE_OF(1, 1, JOBS);
    mix.given_id_percent = ONE_OF(0, 0, 30, 100);
    mix.retain_percent = ONE_OF(0, 50, 100);
    mix.reuse_percent = ONE_OF(50, 100);
    mix.large_percent = random_below(200) == 0 ? 20 : 0;
    mix.disruption_percent = ONE_OF(0, 15, 50);
    mix.longest_pause_us = ONE_OF(20, 500, 3000, 8000) * MS;
    mix.largest_skew_us = ONE_OF(0, 2, 900) * SECOND;
}

void
run_schedule(uint64_t seed)
{
    world_conditions world;

    world_begin(seed);
    ledger_begin();
    inspector_begin();
    mishaps_begin();
    savers_begin();
    tasks_begin();
    flink_begin();

    choose_conditions(&world);
    SCENARIOS[seed % CKPT_COUNT(SCENARIOS)]();
    network_begin(network, inspector_note_change);
    world_run(world, after_step);

    mix = (workload){.jobs = mix.jobs,
                     .longest_pause_us = MS,
                     .has_flink_job = mix.has_flink_job,
                     .has_copies = mix.has_copies};

    /* The janitor costs as much as a small scenario, and matters most where jobs share state. */
    if (chance(mix.jobs > 1 ? 70 : 30))
        play_alone("janitor", play_janitor);
    inspector_end();
}
