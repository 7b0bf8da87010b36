#include "cli/mirror/round.h"

#include "cli/base/interrupt.h"
#include "cli/base/newest.h"
#include "cli/base/output.h"
#include "cli/flink/checkpoint.h"
#include "cli/gc/references.h"
#include "cli/mirror/copy.h"
#include "cli/mirror/heirs.h"

#include <stdlib.h>
#include <string.h>

typedef struct round_run {
    cli_session *source;
    cli_session *target;
    mirror_job *job; /* The one in hand. */
    mirror_heirs heirs;

    /* Of the copies so far, whose sources are all older than that of the next. */
    int64_t newest_ms;
    bool has_committed;
} round_run;

static ckpt_counters
counters_of(const cli_session *session)
{
    ckpt_counters counters = {.size = sizeof counters};

    ckpt->storage->counters(session->storage, &counters);
    return counters;
}

/* Writes a copy's `_metadata` again, with the same bytes. */
static ckpt_status
renew_time(cli_session *target, const ckpt_completed *copy, cli_failure *failure)
{
    char url[CKPT_URL_SIZE + sizeof "/_metadata"];
    flink_checkpoint flink = {0};
    ckpt_output *output = NULL;
    ckpt_status status = flink_checkpoint_open(target, copy, &flink, failure);

    snprintf(url, sizeof url, "%s/_metadata", ckpt->completed->info(copy)->pointer);
    if (status == CKPT_OK && flink.bytes != NULL)
        status = ckpt->objects->create(target->storage, url, 0, &output, &failure->cause);
    if (output != NULL &&
        (status = ckpt->objects->write(output, flink.bytes, flink.size, &target->call,
                                       &failure->cause)) == CKPT_OK)
        status = ckpt->objects->finish(output, &target->call, &failure->cause);
    ckpt->objects->close(output);
    flink_checkpoint_close(&flink);
    return status;
}

/* Across Flink's jobs, `latest` goes by the time of `_metadata`. So at the target those times must
 * have the source's order, also when an older job's copy was late. */
static ckpt_status
keep_order(round_run *run, const ckpt_completed *copy, bool is_new, cli_failure *failure)
{
    const ckpt_checkpoint_info *info = ckpt->completed->info(copy);
    bool is_behind = !is_new && (run->has_committed || info->time_ms < run->newest_ms);

    if ((info->flags & CKPT_CHECKPOINT_MANIFEST) != 0)
        return CKPT_OK;
    run->has_committed |= is_new || is_behind;
    if (info->time_ms > run->newest_ms)
        run->newest_ms = info->time_ms;
    return is_behind ? renew_time(run->target, copy, failure) : CKPT_OK;
}

static ckpt_status
copy_latest(cli_session *session, const ckpt_completed *source, void *context, cli_failure *failure)
{
    round_run *run = context;
    mirror_job *job = run->job;
    const ckpt_checkpoint_info *info = ckpt->completed->info(source);
    uint64_t sent = counters_of(run->target).bytes_sent;
    uint64_t unchecked = counters_of(session).unchecked_bytes;
    ckpt_completed *copy = NULL;

    free(job->source);
    job->id = info->id;
    job->time_ms = info->time_ms;
    if ((job->source = strdup(info->pointer)) == NULL)
        return fail_no_memory(failure);

    ckpt_status status = copy_checkpoint(session, run->target, source, NULL, &copy, failure);
    sent = counters_of(run->target).bytes_sent - sent;
    job->bytes_sent += sent;

    /* The counter includes packs, which are read as plain objects and checked afterwards. */
    if ((info->flags & CKPT_CHECKPOINT_DECLARED) == 0 && sent > 0)
        job->bytes_unchecked += counters_of(session).unchecked_bytes - unchecked;
    if (status == CKPT_OK) {
        job->pointer = strdup(ckpt->completed->info(copy)->pointer);
        job->standby = strdup(ckpt->completed->info(copy)->job_url);
        status = job->pointer != NULL && job->standby != NULL
                     ? keep_order(run, copy, sent > 0, failure)
                     : fail_no_memory(failure);
    }
    ckpt->completed->free(copy);
    return status;
}

static ckpt_status
copy_job(round_run *run, cli_failure *failure)
{
    run->source->has_confirmed_damage = false;

    ckpt_status status =
        newest_use(run->source, run->job->url, NEWEST_OF_ANY_JOB, copy_latest, run, failure);

    /* It has no checkpoint yet, or none any more. What the target has of it stays. */
    if (status == CKPT_NOT_FOUND)
        return failure_dismiss(failure);
    return status == CKPT_OK ? status : fail(failure, status, "mirroring '%s'", run->job->url);
}

static void
note_finding(void *context, const ckpt_finding *finding)
{
    mirror_job *job = ((round_run *)context)->job;

    job->checkpoints_removed += finding->kind == CKPT_FOUND_DISPOSED;
    job->bytes_freed += finding->is_garbage ? finding->bytes : 0;
    if (finding->kind == CKPT_FOUND_DAMAGED)
        output_note("warning: '%s' cannot be restored, and does not count for --keep: %s",
                    finding->url, finding->reason);
}

static ckpt_status
give_references(void *context, ckpt_inquiry *inquiry)
{
    return gc_give_references(((round_run *)context)->target, inquiry);
}

static ckpt_status
give_heirs(void *context, ckpt_inquiry *inquiry)
{
    return mirror_heirs_give(&((round_run *)context)->heirs, inquiry);
}

static ckpt_status
trim_job(round_run *run, uint64_t keep, cli_failure *failure)
{
    const ckpt_mirror_retention retention = {sizeof retention, keep,      run, note_finding,
                                             give_references,  give_heirs};
    ckpt_status status = ckpt->mirror->retain(run->target->storage, run->job->standby, &retention,
                                              &run->target->call, &failure->cause);

    return status == CKPT_OK ? status
                             : fail(failure, status, "'%s' is complete, but older copies stay",
                                    run->job->pointer);
}

/* Gives CKPT_OK unless the round must end. */
static ckpt_status
note_result(mirror_job *job, ckpt_status status, cli_failure *own, cli_failure *failure)
{
    ckpt_status interrupt = interrupt_check(failure);

    if (status != CKPT_OK && interrupt == CKPT_OK) {
        job->status = status;
        job->message = failure_message(own);
        output_error(own, status);
    }
    failure_clear(own);
    return interrupt;
}

static ckpt_status
sum_up(const mirror_jobs *jobs, const char *source, cli_failure *failure)
{
    ckpt_status status = CKPT_OK;
    size_t failed = 0;
    size_t count = 0;

    for (size_t i = 0; i < jobs->count; i++) {
        const mirror_job *job = &jobs->items[i];

        failed += job->status != CKPT_OK;
        count += job->status != CKPT_OK || job->pointer != NULL;
        if (status == CKPT_OK || job->status == CKPT_DAMAGED)
            status = job->status;
    }
    if (count == 0)
        return fail(failure, CKPT_NOT_FOUND, "no job at or under '%s' has a complete checkpoint",
                    source);
    return failed == 0 ? CKPT_OK : fail(failure, status, "%zu of %zu jobs failed", failed, count);
}

/* Otherwise each job would wait out the time-out. */
static ckpt_status
reach_target(cli_session *target, cli_failure *failure)
{
    ckpt_object_info info = {.size = sizeof info};
    ckpt_status status =
        ckpt->objects->stat(target->storage, target->command->operands[1], CKPT_OBJECT_FOLDERS,
                            &target->call, &info, &failure->cause);

    if (status == CKPT_OK || status == CKPT_NOT_FOUND)
        return failure_dismiss(failure);
    return fail(failure, status, "the target");
}

ckpt_status
mirror_round(cli_session *source, cli_session *target, uint64_t keep, mirror_jobs *jobs,
             cli_failure *failure)
{
    const char *url = source->command->operands[0];
    round_run run = {source, target, .heirs = {.target = target, .jobs = jobs}};
    cli_failure own = {0};
    ckpt_status status = reach_target(target, failure);

    if (status == CKPT_OK)
        status = mirror_jobs_find(source, url, jobs, failure);
    for (size_t i = 0; status == CKPT_OK && i < jobs->count; i++) {
        run.job = &jobs->items[i];
        status = note_result(run.job, copy_job(&run, &own), &own, failure);
    }

    /* After all copies, so that one search for heirs is recent enough for every job. */
    for (size_t i = 0; status == CKPT_OK && i < jobs->count; i++) {
        run.job = &jobs->items[i];
        if (run.job->status == CKPT_OK && run.job->standby != NULL)
            status = note_result(run.job, trim_job(&run, keep, &own), &own, failure);
    }
    mirror_heirs_clear(&run.heirs);
    return status == CKPT_OK ? sum_up(jobs, url, failure) : status;
}
