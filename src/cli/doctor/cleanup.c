/* Deletes the folder of `ckpt doctor`, and reports the objects and uploads that remain. */
#include "cli/doctor/cleanup.h"

#include "cli/base/output.h"
#include "cli/base/url.h"
#include "cli/doctor/diagnosis.h"
#include "cli/doctor/report.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct leftovers {
    doctor_run *run;
    size_t count;
} leftovers;

/* The path in `url`, or NULL if it is not local. */
static const char *
local_path(const char *url)
{
    static const char scheme[] = "file://";

    if (strncmp(url, scheme, strlen(scheme)) == 0)
        return url + strlen(scheme);
    return strstr(url, "://") == NULL ? url : NULL;
}

size_t
doctor_existing_length(const char *url)
{
    char *part = local_path(url) != NULL ? strdup(url) : NULL;
    struct stat facts;
    size_t length;

    if (part == NULL)
        return strlen(url);
    while (local_path(part)[0] != '\0' && lstat(local_path(part), &facts) != 0 && errno == ENOENT)
        url_cut_name(part);
    length = strlen(part);
    free(part);
    return length;
}

/* Remove the parent folders that our writes created. rmdir() spares any that someone else has used
 * since. */
static void
remove_new_folders(const char *url, size_t existing_length)
{
    char *part = strdup(url);

    for (; part != NULL && strlen(part) > existing_length; url_cut_name(part))
        (void)rmdir(local_path(part));
    free(part);
}

/* Needs only the permission to delete. Returns false if the store has stopped answering. */
static bool
remove_one_by_one(doctor_run *run, ckpt_storage *storage)
{
    bool is_fatal = false;

    for (size_t i = 0; !is_fatal && i < run->object_count; i++) {
        struct doctor_object *object = &run->objects[i];
        cli_failure failure = {0};
        ckpt_status status;

        if (!object->may_exist)
            continue;
        status = ckpt->objects->remove(storage, object->url, NULL, &failure.cause);
        object->may_exist = status != CKPT_OK;
        is_fatal = doctor_is_fatal(status, &failure);
        failure_clear(&failure);
    }
    return !is_fatal;
}

static void
note_finding(void *context, const ckpt_finding *finding)
{
    leftovers *left = context;
    const char *name = strrchr(finding->url, '/') + 1;
    bool is_upload = finding->kind == CKPT_FOUND_UPLOAD;
    char *record;

    left->count++;
    report_leftover(left->run, is_upload ? "upload" : "object", finding->url);
    if (!is_upload)
        return;

    /* The collector does not report an upload's `_upload.` record, but other tools show it as an
     * object, so name it too. */
    if (asprintf(&record, "%.*s_upload.%s", (int)(name - finding->url), finding->url, name) < 0) {
        left->run->is_report_incomplete = true;
        return;
    }
    report_leftover(left->run, "object", record);
    free(record);
}

/* When the folder cannot be listed, report everything that may still exist. */
static void
note_possible_leftovers(leftovers *left)
{
    doctor_run *run = left->run;

    for (size_t i = 0; i < run->object_count; i++) {
        if (run->objects[i].may_exist) {
            left->count++;
            report_leftover(run, "object", run->objects[i].url);
        }
    }
    if (run->may_have_untracked) {
        left->count++;
        report_leftover(run, "unchecked", run->folder);
    }
}

bool
doctor_clean_up(doctor_run *run, ckpt_storage *storage, size_t existing_length)
{
    leftovers left = {.run = run};
    const ckpt_collection collection = {
        .size = sizeof collection, .context = &left, .report = note_finding};
    cli_failure failure = {0};
    ckpt_status status =
        ckpt->objects->remove_prefix(storage, run->folder, NULL, NULL, &failure.cause);
    bool is_answering = status == CKPT_OK ||
                        (!doctor_is_fatal(status, &failure) && remove_one_by_one(run, storage));

    /* The collector sees uploads too, which a listing does not show. */
    if (!is_answering ||
        ckpt->storage->collect(storage, run->folder, &collection, NULL, NULL) != CKPT_OK) {
        run->may_have_untracked |= !is_answering;
        if (status != CKPT_OK && left.count == 0)
            note_possible_leftovers(&left);
    }
    if (left.count > 0 && status != CKPT_OK && run->verdicts[CHECK_DELETE] != VERDICT_FAILED &&
        run->verdicts[CHECK_ABORT_UPLOAD] != VERDICT_FAILED) {
        fail(&failure, status, "cleaning up");
        output_warning(&failure);
    }
    failure_clear(&failure);
    remove_new_folders(run->folder, existing_length);
    return left.count == 0;
}
