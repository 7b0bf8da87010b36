/* Copies the plugin's account of each job, and turns the parts that `ls` shares into JSON. */
#include "cli/du/usage.h"

#include "cli/gc/references.h"

#include <stdlib.h>
#include <string.h>

const char *const usage_names[USE_COUNT] = {
    [CKPT_USE_LENT] = "lent",       [CKPT_USE_LATEST] = "latest",
    [CKPT_USE_OLDER] = "older",     [CKPT_USE_SAVEPOINTS] = "savepoints",
    [CKPT_USE_GARBAGE] = "garbage", [CKPT_USE_HELD] = "held",
    [CKPT_USE_UPLOADS] = "uploads", [CKPT_USE_OTHER] = "other",
};

static void
add_amount(job_usage *job, size_t use, uint64_t bytes, uint64_t objects)
{
    job->bytes[use] += bytes;
    job->objects[use] += objects;
    job->total_bytes += bytes;
    job->total_objects += use == CKPT_USE_UPLOADS ? 0 : objects;
}

static void
keep_job(void *context, const ckpt_job_usage *found)
{
    usage_report *report = context;
    job_usage *jobs = reallocarray(report->jobs, report->job_count + 1, sizeof *jobs);

    if (jobs == NULL) {
        report->lacks_memory = true;
        return;
    }
    report->jobs = jobs;

    job_usage *job = &jobs[report->job_count++];
    *job = (job_usage){
        .url = strdup(found->url),
        .kind = found->kind,
        .has_state_outside = found->has_state_outside != 0,
        .checkpoints = found->checkpoints,
        .savepoints = found->savepoints,
        .now_ms = found->now_ms,
        .written_ms = found->written_ms,
        .latest_id = found->latest_id,
        .sound_id = found->sound_id,
        .sound_pointer = found->sound_pointer != NULL ? strdup(found->sound_pointer) : NULL,
        .sound_ms = found->sound_ms,
    };
    report->lacks_memory |=
        job->url == NULL || (found->sound_pointer != NULL && job->sound_pointer == NULL);

    /* A newer plugin may tell more uses apart. */
    for (size_t i = 0; i < found->use_count; i++) {
        size_t use = i < USE_COUNT ? i : CKPT_USE_OTHER;

        add_amount(job, use, found->bytes[i], found->objects[i]);
        add_amount(&report->total, use, found->bytes[i], found->objects[i]);
    }
}

static void
keep_obstacle(void *context, const ckpt_finding *finding)
{
    usage_report *report = context;

    if (finding->kind != CKPT_FOUND_OBSTACLE)
        return;

    usage_obstacle *obstacles =
        reallocarray(report->obstacles, report->obstacle_count + 1, sizeof *obstacles);
    if (obstacles == NULL) {
        report->lacks_memory = true;
        return;
    }
    report->obstacles = obstacles;

    usage_obstacle *obstacle = &obstacles[report->obstacle_count++];
    *obstacle = (usage_obstacle){strdup(finding->url), strdup(finding->reason)};
    report->lacks_memory |= obstacle->url == NULL || obstacle->reason == NULL;
}

static ckpt_status
give_references(void *context, ckpt_inquiry *inquiry)
{
    const usage_report *report = context;

    return gc_give_references(report->session, inquiry);
}

ckpt_status
usage_measure(cli_session *session, const char *url, uint64_t flags, usage_report *report,
              cli_failure *failure)
{
    const ckpt_usage request = {
        .size = sizeof request,
        .flags = flags,
        .context = report,
        .visit = keep_job,
        .report = keep_obstacle,
        .references = give_references,
    };

    *report = (usage_report){.session = session};

    ckpt_status status =
        ckpt->storage->usage(session->storage, url, &request, &session->call, &failure->cause);
    return status == CKPT_OK && report->lacks_memory ? fail_no_memory(failure) : status;
}

void
usage_clear(usage_report *report)
{
    for (size_t i = 0; i < report->job_count; i++) {
        free(report->jobs[i].url);
        free(report->jobs[i].sound_pointer);
    }
    for (size_t i = 0; i < report->obstacle_count; i++) {
        free(report->obstacles[i].url);
        free(report->obstacles[i].reason);
    }
    free(report->jobs);
    free(report->obstacles);
    *report = (usage_report){0};
}

/* S3 tells the time in whole seconds, so an object can seem to be from the future. */
uint64_t
usage_age_ms(const job_usage *job, int64_t time_ms)
{
    return job->now_ms > time_ms ? (uint64_t)(job->now_ms - time_ms) : 0;
}

const char *
usage_kind_name(const job_usage *job)
{
    if (job->kind == CKPT_FOLDER_JOB)
        return "job";
    return job->kind == CKPT_FOLDER_SAVEPOINTS ? "savepoints" : "other";
}

static bool
add_newest_sound(cJSON *object, const job_usage *job)
{
    if (job->sound_pointer == NULL)
        return json_add_text(object, "newest_sound", NULL);

    cJSON *sound = cJSON_AddObjectToObject(object, "newest_sound");
    return json_add_text(sound, "pointer", job->sound_pointer) &&
           json_add_integer(sound, "checkpoint_id", (uint64_t)job->sound_id) &&
           json_add_time(sound, job->sound_ms) &&
           json_add_integer(sound, "age_us", usage_age_ms(job, job->sound_ms) * 1000);
}

bool
usage_add_health(cJSON *object, const job_usage *job)
{
    return json_add_text(object, "job", job->url) &&
           json_add_if_known(object, "latest_id", (uint64_t)job->latest_id, job->latest_id >= 0) &&
           add_newest_sound(object, job) &&
           json_add_integer(object, "garbage_size", job->bytes[CKPT_USE_GARBAGE]);
}

bool
usage_add_obstacles(cJSON *object, const usage_report *report)
{
    cJSON *array = cJSON_AddArrayToObject(object, "obstacles");
    bool is_built = array != NULL;

    for (size_t i = 0; is_built && i < report->obstacle_count; i++) {
        cJSON *entry = json_add_entry(array);

        is_built = json_add_text(entry, "uri", report->obstacles[i].url) &&
                   json_add_text(entry, "reason", report->obstacles[i].reason);
    }
    return is_built;
}
