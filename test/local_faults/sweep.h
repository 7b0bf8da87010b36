/* Runs a scenario repeatedly, injecting a fault at each call in turn. */
#ifndef TEST_LOCAL_FAULTS_SWEEP_H
#define TEST_LOCAL_FAULTS_SWEEP_H

#include "injector.h"
#include "support/host.h"
#include "support/inspector.h"
#include "support/runner.h"

/* One run. After its first failure the remaining steps are skipped. */
typedef struct trial {
    ckpt_status status; /* CKPT_OUTCOME_UNKNOWN too if it was killed. */
    const char *step;   /* The last that ran. */
    const char *wrong;  /* The first expectation that failed, or NULL. */
    char message[512];
    ckpt_error *error;

    /* Made beforehand, since a trial may neither assert nor use the fixture. */
    bytes old_state; /* Of checkpoint 1, which every trial finds in the store. */
    bytes state;
    bytes buffer; /* One byte longer than `state`. */
    int source;   /* A file that holds `state`. */
    int target;   /* An empty file. */
    const char *root;
    const char *scratch;
    const ckpt_config *config;
    manner manner; /* Of this round's fault. */

    /* Released after the scenario, while the fault is still active. */
    ckpt_storage *storage;
    ckpt_location *location;
    ckpt_stream *stream;
    ckpt_metadata *metadata;
    ckpt_completed *completed;
    ckpt_handle *handle;
    ckpt_handle *original;
    ckpt_reader *reader;
    ckpt_tasks *tasks;
    ckpt_snapshot *snapshot;
    ckpt_output *output;
} trial;

typedef struct scenario {
    size_t state_size;
    const char *const *options;
    void (*prepare)(fixture *f, const trial *t); /* May be NULL. */
    void (*attempt)(trial *t);
    void (*check)(fixture *f, const trial *t); /* May be NULL. */
} scenario;

void sweep(fixture *f, scenario work);

/*
 * Calls `function` with the arguments and an error. Only a PUBLISH step may return
 * CKPT_OUTCOME_UNKNOWN, and its success must be durable.
 */
#define STEP(t, function, ...) RUN_STEP(t, false, function, __VA_ARGS__)
#define PUBLISH(t, function, ...) RUN_STEP(t, true, function, __VA_ARGS__)
#define RUN_STEP(t, publishes, function, ...)                                                      \
    ((t)->status == CKPT_OK                                                                        \
         ? end_step(t, #function, publishes, (function)(__VA_ARGS__, &(t)->error))                 \
         : (void)0)
void end_step(trial *t, const char *step, bool publishes, ckpt_status status);

/* While all steps have succeeded, `condition` has to hold. */
#define EXPECT(t, condition)                                                                       \
    ((t)->status == CKPT_OK && !(t)->wrong && !(condition) ? (void)((t)->wrong = #condition)       \
                                                           : (void)0)

/* If the outcome is unknown, lifts the fault and returns true, so the caller repeats the step. */
bool must_settle(trial *t);

/* Has the plugin repeat a step once if its outcome is unknown. */
#define SETTLING (&(ckpt_call){.size = sizeof(ckpt_call), .settle_attempts = 1})

/* After a step with SETTLING, the outcome may be unknown only if the fault is persistent. */
void expect_settled(trial *t);

/* Asserts that `is_published` matches the status that the host got, unless that was unknown. */
void assert_status_matches(const trial *t, bool is_published);

bool same_bytes(const void *data, size_t size, bytes expected);

/* The URL of `key`. Two results are valid at a time. */
const char *trial_url(const trial *t, const char *key);

extern const test_case checkpoint_scenarios[];
extern const test_case record_scenarios[];
extern const test_case tree_scenarios[];

#endif
