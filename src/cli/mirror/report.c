#include "cli/mirror/report.h"

#include "cli/base/output.h"
#include "cli/base/text.h"

#include <stdlib.h>

/* NULL for a job that has no checkpoint, or that the round did not reach. */
static const char *
result_name(const mirror_job *job)
{
    if (job->pointer == NULL)
        return job->status != CKPT_OK ? "failed" : NULL;
    return job->bytes_sent > 0 ? "copied" : "unchanged";
}

static bool
add_error(cJSON *object, ckpt_status status, const char *message)
{
    return json_add_text(object, "error",
                         status != CKPT_OK ? ckpt->error->status_name(status) : NULL) &&
           json_add_text(object, "message", status != CKPT_OK ? message : NULL);
}

static bool
add_job(cJSON *array, const mirror_job *job)
{
    cJSON *entry = json_add_entry(array);

    return json_add_text(entry, "job", job->url) &&
           json_add_text(entry, "result", result_name(job)) &&
           json_add_text(entry, "source", job->source) &&
           json_add_text(entry, "pointer", job->pointer) &&
           json_add_if_known(entry, "checkpoint_id", (uint64_t)job->id, job->source != NULL) &&
           json_add_time(entry, job->time_ms) &&
           json_add_integer(entry, "bytes_sent", job->bytes_sent) &&
           json_add_integer(entry, "bytes_unchecked", job->bytes_unchecked) &&
           json_add_integer(entry, "checkpoints_removed", job->checkpoints_removed) &&
           json_add_integer(entry, "bytes_freed", job->bytes_freed) &&
           add_error(entry, job->status, job->message);
}

static ckpt_status
print_json(const cli_command *command, const mirror_jobs *jobs, ckpt_status status,
           const cli_failure *failure, cli_failure *own_failure)
{
    cJSON *result = cJSON_CreateObject();
    cJSON *array = cJSON_AddArrayToObject(result, "jobs");
    char *message = failure_message(failure);
    bool is_built = array != NULL;
    uint64_t bytes_sent = 0;

    for (size_t i = 0; is_built && i < jobs->count; i++) {
        bytes_sent += jobs->items[i].bytes_sent;
        is_built = result_name(&jobs->items[i]) == NULL || add_job(array, &jobs->items[i]);
    }
    is_built = is_built && json_add_text(result, "source", command->operands[0]) &&
               json_add_text(result, "target", command->operands[1]) &&
               json_add_integer(result, "bytes_sent", bytes_sent) &&
               add_error(result, status, message);
    free(message);
    return output_json(result, is_built, own_failure);
}

ckpt_status
mirror_report(const cli_command *command, const mirror_jobs *jobs, ckpt_status status,
              const cli_failure *failure, cli_failure *own_failure)
{
    if (output_is_json())
        return print_json(command, jobs, status, failure, own_failure);
    for (size_t i = 0; i < jobs->count; i++) {
        const mirror_job *job = &jobs->items[i];

        if (result_name(job) == NULL)
            continue;
        printf("%-9s  %10s sent  %10s freed  ", result_name(job), text_size(job->bytes_sent).text,
               text_size(job->bytes_freed).text);
        text_put_line(job->pointer != NULL ? job->pointer : job->url, stdout);
    }
    return output_flush(own_failure);
}
