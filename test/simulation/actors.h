/* The processes that share the store. Each runs the plugin through its ABI. */
#ifndef TEST_SIMULATION_ACTORS_H
#define TEST_SIMULATION_ACTORS_H

#include "ledger.h"

/* The mix of actions in one schedule. Varying it by seed finds more bugs than a fixed mix. */
typedef struct workload {
    int jobs;
    int rounds; /* Of each actor. */
    unsigned given_id_percent;
    unsigned savepoint_percent; /* Of the saves with a given id. */
    unsigned retain_percent;
    unsigned reuse_percent;
    unsigned remember_percent; /* Of saves: those that declare a handle from an earlier save. */
    unsigned discard_percent;  /* Of saves: those that declare a handle which they discard. */
    unsigned abort_percent;
    unsigned large_percent;
    unsigned disruption_percent; /* Of all rounds: those with a crash or a lost connection. */
    uint64_t longest_pause_us;
    uint64_t latest_start_us; /* The others begin by then, once a steady saver is under way. */
    uint64_t largest_skew_us;
    bool remembers_old_state; /* Others declare what the steady saver has just let go of. */
    bool never_retains;       /* The steady saver is an owner that only commits. */
    bool has_flink_job;
    bool has_copies;
} workload;

extern workload mix;

/* Each round simulates a new process, working on a random job. If that has an owner, the process
 * mostly has its epoch, and otherwise an earlier one or none. */
void play_rounds(actor *self, void (*round)(actor *self, int job), unsigned sluggish_percent);

/* Schedules a crash or a lost connection. end_process() withdraws it, and revives the actor. */
void plan_disruption(actor *victim, uint64_t within_us);
void end_process(actor *self);

int random_job(void);
void random_pause(void);

/* Few ids, so that savers collide. */
int64_t contested_id(void);

/* Sometimes returns a short random deadline, to interrupt the call partway. Otherwise NULL. */
const ckpt_call *maybe_deadline(ckpt_call *call);

/* Traces a call. One that began when its epoch `was_superseded` must not succeed. */
void note_result(const actor *self, const char *verb, const char *object, bool was_superseded,
                 ckpt_status status);

/* saver.c */
void savers_begin(void);
void play_saver(actor *self);
void play_owner(actor *self);

/* Only acquires, soon after the start. */
void play_quick_owner(actor *self);

/* One process that commits and retains many times in the first job. */
void play_steady_saver(actor *self);

/* Returns NULL if it got no location. */
const save *save_once(actor *self, int job);
ckpt_status acquire(actor *self, int job);

/* remover.c */
void play_disposer(actor *self);
void play_retainer(actor *self);
void play_collector(actor *self);
void play_pruner(actor *self);
ckpt_status dispose(const actor *self, const save *victim);

/* `newest` may be NULL. */
ckpt_status retain(const actor *self, int job, const ckpt_completed *newest, uint64_t count);
ckpt_status collect(actor *self, const char *url, uint64_t grace_us);

/* restorer.c */
void play_restorer(actor *self);
void restore_once(actor *self, int job);

/* copier.c */
void play_copier(actor *self);

/* Copies `source` to checkpoint `id` of `job`. */
ckpt_status copy_checkpoint(const actor *self, const save *source, int job, int64_t id);

/* janitor.c. Runs last, and checks that the job can go on and that all garbage can be removed. */
void play_janitor(actor *self);

#endif
