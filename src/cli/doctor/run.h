/* The state of one `ckpt doctor`, shared by its checks, its clean-up and its report. */
#ifndef CLI_DOCTOR_RUN_H
#define CLI_DOCTOR_RUN_H

#include "cli/base/session.h"

#include <cJSON.h>
#include <stdatomic.h>

/* In the order in which they run. */
typedef enum check_id {
    CHECK_CONNECT,
    CHECK_WRITE,
    CHECK_READ,
    CHECK_LIST,
    CHECK_DELETE,
    CHECK_CREATE_ONLY,
    CHECK_CREATE_RACE,
    CHECK_IF_MATCH,
    CHECK_MULTIPART,
    CHECK_LIST_UPLOADS,
    CHECK_ABORT_UPLOAD,
    CHECK_CREATE_MULTIPART,
    CHECK_COPY,
    CHECK_BATCH_DELETE,
    CHECK_LATENCY,
    CHECK_COUNT
} check_id;

typedef enum check_verdict {
    VERDICT_SKIPPED,
    VERDICT_OK,
    VERDICT_WAIVED,
    VERDICT_FAILED
} check_verdict;

enum { MAX_OBJECTS = 40 };

typedef struct doctor_run {
    ckpt_storage *storage; /* Opened on `folder`. */
    const ckpt_call *interruptible;
    char *folder; /* All that is written lies below this URL. */
    bool is_single_writer;
    atomic_bool cannot_list_uploads; /* The plugin has warned of it. */
    check_verdict verdicts[CHECK_COUNT];
    uint64_t write_us; /* Medians, once CHECK_LATENCY has passed. */
    uint64_t read_us;

    /* Every URL handed out, for a clean-up that cannot list. */
    struct doctor_object {
        char *url;
        bool may_exist;
    } objects[MAX_OBJECTS];
    size_t object_count;
    bool may_have_untracked; /* A failure may have left something that is not in `objects`. */

    cJSON *report;
    bool is_report_incomplete; /* Memory ran out while it was built. */
} doctor_run;

#endif
