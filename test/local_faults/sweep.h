/* Runs one piece of a host's work again and again, with a fault at each call in turn. */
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
    const char *wrong;  /* The first wrong answer, or NULL. */
    char message[512];
    ckpt_error *error;

    /* Made beforehand, since a trial may neither assert nor use the fixture. */
    bytes old_state; /* Of checkpoint 1, which every trial finds in the store. */
    bytes state;
    bytes buffer; /* One byte longer than `state`. */
    int source;   /* A file that holds `state`. */
    int target;   /* An empty file. */
    const char *root;
    manner manner; /* Of this round's fault. */

    /* Released afterwards, while the fault still holds. */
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

/* Call `function` with the arguments and an error. Only a step that publishes may leave its outcome
 * unknown, and its success has to be durable. */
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

/* If the outcome is unknown, end the fault and say so, for the step to be repeated. */
bool must_settle(trial *t);

/* Has the plugin repeat a step once if its outcome is unknown. */
#define SETTLING (&(ckpt_call){.size = sizeof(ckpt_call), .settle_attempts = 1})

/* After a step with SETTLING: only a fault that lasts may have left the outcome unknown. */
void expect_settled(trial *t);

/* Assert that whether the work `is_published` agrees with what the host was told. */
void assert_told_truly(const trial *t, bool is_published);

bool same_bytes(const void *data, size_t size, bytes expected);

/* The URL of `key`, valid until the next call but one. */
const char *trial_url(const trial *t, const char *key);

extern const test_case checkpoint_scenarios[];
extern const test_case record_scenarios[];

#endif
