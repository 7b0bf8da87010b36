/* Asks the plugin what each job under a URL stores, and keeps the answer. */
#ifndef CLI_DU_USAGE_H
#define CLI_DU_USAGE_H

#include "cli/base/json.h"
#include "cli/base/session.h"

enum { USE_COUNT = CKPT_USE_OTHER + 1 };

/* By CKPT_USE_*, as JSON members and Prometheus labels. */
extern const char *const usage_names[USE_COUNT];

typedef struct job_usage {
    char *url;
    int32_t kind;
    bool has_state_outside;
    uint64_t bytes[USE_COUNT];
    uint64_t objects[USE_COUNT];
    uint64_t total_bytes;
    uint64_t total_objects; /* Without the uploads, which a listing does not show. */
    uint64_t checkpoints;
    uint64_t savepoints;
    int64_t now_ms;
    int64_t written_ms;
    int64_t latest_id;
    int64_t sound_id;
    char *sound_pointer; /* NULL if no checkpoint is sound. */
    int64_t sound_ms;
} job_usage;

typedef struct usage_obstacle {
    char *url;
    char *reason;
} usage_obstacle;

typedef struct usage_report {
    cli_session *session;
    job_usage *jobs; /* By URL. */
    size_t job_count;
    usage_obstacle *obstacles;
    size_t obstacle_count;
    job_usage total; /* Only its bytes and objects are set. */
    bool lacks_memory;
} usage_report;

/* `flags` are CKPT_USAGE_*. Clear `report` whatever the result. */
ckpt_status usage_measure(cli_session *session, const char *url, uint64_t flags,
                          usage_report *report, cli_failure *failure);
void usage_clear(usage_report *report);

/* How long ago `time_ms` was, by the store's clock. */
uint64_t usage_age_ms(const job_usage *job, int64_t time_ms);

const char *usage_kind_name(const job_usage *job);

/* These give false without memory, or if `object` is NULL. */

/* Add what an alert needs: the job's name, its newest sound checkpoint and its garbage. */
bool usage_add_health(cJSON *object, const job_usage *job);
bool usage_add_obstacles(cJSON *object, const usage_report *report);

#endif
