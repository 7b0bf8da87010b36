/* ckpt doctor URL: runs the checks of a store in a folder of their own. */
#include "cli/base/abilities.h"
#include "cli/base/clock.h"
#include "cli/base/interrupt.h"
#include "cli/base/output.h"
#include "cli/base/text.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/cleanup.h"
#include "cli/doctor/diagnosis.h"
#include "cli/doctor/report.h"
#include "cli/verbs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>

static ckpt_status
name_folder(const char *url, char **folder, cli_failure *failure)
{
    const char *slash = url[0] != '\0' && url[strlen(url) - 1] == '/' ? "" : "/";
    uint64_t number;

    if (getrandom(&number, sizeof number, 0) != sizeof number)
        return fail_errno(failure, "choose a name under", url);
    if (asprintf(folder, "%s%sckpt-doctor-%016" PRIx64, url, slash, number) >= 0)
        return CKPT_OK;
    *folder = NULL;
    return fail_no_memory(failure);
}

/* Parse a boolean option, which the plugin has already validated. */
static bool
is_on(const char *value)
{
    return strcasecmp(value, "true") == 0 || strcasecmp(value, "yes") == 0 ||
           strcasecmp(value, "on") == 0 || strcmp(value, "1") == 0;
}

/* The warning about uploads becomes the verdict of a check. */
static void
note_log_line(void *context, int32_t level, const char *message)
{
    doctor_run *run = context;

    if (level == CKPT_LOG_WARNING && strstr(message, LIST_UPLOADS_PERMISSION) != NULL)
        run->cannot_list_uploads = true;
    else
        output_note("%s%s", level == CKPT_LOG_WARNING ? "warning: " : "", message);
}

/* Open a separate storage for the checks, with a part size that makes 5 MiB a multipart upload. */
static ckpt_status
open_storage(const cli_command *command, doctor_run *run, cli_failure *failure)
{
    static const char *const overrides[] = {"part_size", "5MiB", "inline_only", "false", NULL};
    ckpt_config config = session_config(command, run->folder);
    const char **options;
    size_t count = 0;
    ckpt_status status;

    for (; command->options != NULL && command->options[count] != NULL; count += 2) {
        if (strcmp(command->options[count], "single_writer") == 0)
            run->is_single_writer = is_on(command->options[count + 1]);
    }
    options = malloc(count * sizeof *options + sizeof overrides);
    if (options == NULL)
        return fail_no_memory(failure);
    for (size_t i = 0; i < count; i++)
        options[i] = command->options[i];
    memcpy(options + count, overrides, sizeof overrides);
    config.options = options;
    config.log = note_log_line;
    config.log_context = run;
    status = ckpt->storage->open(&config, &run->storage, &failure->cause);
    free(options);
    return status;
}

static void
note_setting(void *context, const char *name, const char *value, const char *source)
{
    doctor_run *run = context;

    /* single_writer may be set in a config file, which only the plugin reads. */
    if (strcmp(name, "single_writer") == 0)
        run->is_single_writer = is_on(value);
    if (ability_name(name) != NULL)
        report_ability(run, ability_name(name), strcmp(value, "yes") == 0);
    else
        report_setting(run, name, value, source);
}

/* The failed check that keeps `id` from running, or CHECK_COUNT. */
static check_id
find_obstacle(const doctor_run *run, check_id id, const check_id obstacles[CHECK_COUNT])
{
    for (check_id needed = 0; needed < id; needed++) {
        if ((doctor_checks[id].needs & 1U << needed) != 0 && run->verdicts[needed] != VERDICT_OK &&
            obstacles[needed] != CHECK_COUNT)
            return obstacles[needed];
    }
    return CHECK_COUNT;
}

static ckpt_status
run_check(doctor_run *run, check_id id, bool *is_fatal)
{
    cli_failure failure = {0};
    uint64_t start_us = clock_us();
    ckpt_status status = doctor_checks[id].run(run, &failure);

    *is_fatal = status != CKPT_OK && (id == CHECK_CONNECT || doctor_is_fatal(status, &failure));
    if (*is_fatal && id != CHECK_CONNECT)
        run->may_have_untracked = true;
    if (status == CKPT_CANCELLED) {
        report_skip(run, id, CHECK_COUNT, false);
    } else {
        run->verdicts[id] = status == CKPT_OK ? VERDICT_OK : VERDICT_FAILED;
        report_check(run, id, clock_us() - start_us, status, &failure);
    }
    failure_clear(&failure);
    return status;
}

/* Gives the status of the first failure. */
static ckpt_status
run_checks(doctor_run *run, cli_failure *failure)
{
    check_id obstacles[CHECK_COUNT];
    check_id last_run = CHECK_COUNT;
    ckpt_status first = CKPT_OK;
    bool is_fatal = false;
    bool is_interrupted = false;

    for (check_id id = 0; id < CHECK_COUNT; id++) {
        is_interrupted = is_interrupted || interrupt_check(failure) != CKPT_OK;
        obstacles[id] = find_obstacle(run, id, obstacles);
        if (is_interrupted || is_fatal) {
            report_skip(run, id, is_interrupted ? CHECK_COUNT : last_run, false);
        } else if (doctor_checks[id].is_conditional && run->is_single_writer) {
            run->verdicts[id] = VERDICT_WAIVED;
            report_waiver(run, id, "by the option single_writer");
        } else if (id == CHECK_ABORT_UPLOAD &&
                   ability_is_lacking(run->storage, run->folder, "upload_listing")) {
            run->verdicts[id] = VERDICT_WAIVED;
            obstacles[id] = CHECK_COUNT;
            report_waiver(run, id, "the store cannot list uploads, so use a lifecycle rule");
        } else if (obstacles[id] != CHECK_COUNT) {
            report_skip(run, id, obstacles[id], true);
        } else {
            ckpt_status status = run_check(run, id, &is_fatal);

            obstacles[id] = last_run = id;
            if (first == CKPT_OK)
                first = status;
        }
    }
    return is_interrupted ? CKPT_CANCELLED : first;
}

static ckpt_status
fail_as_unfit(const doctor_run *run, ckpt_status status, cli_failure *failure)
{
    unsigned failed = 0;

    for (check_id id = 0; id < CHECK_COUNT; id++)
        failed += run->verdicts[id] == VERDICT_FAILED;
    if (run->verdicts[CHECK_CONNECT] == VERDICT_FAILED)
        fail(failure, status, "the store cannot be used, so nothing else was tried");
    else
        fail(failure, status, "the store is not fit for checkpoints: %u check%s failed", failed,
             text_plural(failed));

    /* The exit codes of these statuses describe a checkpoint, and doctor has none. */
    if (status == CKPT_NOT_FOUND || status == CKPT_CONFLICT || status == CKPT_DAMAGED ||
        status == CKPT_OUTCOME_UNKNOWN)
        return CKPT_REJECTED;
    return status;
}

static ckpt_status
examine(cli_session *session, doctor_run *run, cli_failure *failure)
{
    size_t existing_length = doctor_existing_length(run->folder);
    ckpt_status status;
    ckpt_status printed;
    bool is_clean = true;

    report_start(run, session->command->operands[0]);
    status = ckpt->storage->describe(run->storage, run->folder, note_setting, run, &failure->cause);
    if (status != CKPT_OK) {
        cJSON_Delete(run->report);
        return status;
    }
    status = run_checks(run, failure);
    if (ckpt->storage->describe(run->storage, run->folder, note_setting, run, NULL) != CKPT_OK)
        run->is_report_incomplete = true;

    /* Closing waits for the aborts that are still going on in the background. */
    ckpt->storage->close(run->storage);
    run->storage = NULL;
    if (run->verdicts[CHECK_WRITE] != VERDICT_SKIPPED)
        is_clean = doctor_clean_up(run, session->storage, existing_length);

    if (status != CKPT_OK && status != CKPT_CANCELLED)
        status = fail_as_unfit(run, status, failure);
    if (!is_clean && status == CKPT_OK)
        status = fail(failure, CKPT_REJECTED, "the checks passed, but their clean-up failed");
    if (!is_clean)
        failure_advise(failure, "remove what is left under '%s'", run->folder);
    printed = report_finish(run, status == CKPT_OK, failure);
    return status != CKPT_OK ? status : printed;
}

static ckpt_status
run_doctor(cli_session *session, cli_failure *failure)
{
    doctor_run run = {.interruptible = &session->call};
    ckpt_status status = name_folder(session->command->operands[0], &run.folder, failure);

    if (status == CKPT_OK)
        status = open_storage(session->command, &run, failure);
    if (status == CKPT_OK)
        status = examine(session, &run, failure);

    ckpt->storage->close(run.storage);
    for (size_t i = 0; i < run.object_count; i++)
        free(run.objects[i].url);
    free(run.folder);
    return status;
}

/* Use a short timeout: a user is waiting, and an outage should be reported, not waited out. */
static const char *const *
default_options(unsigned flags)
{
    static const char *const options[] = {"timeout", "10s", NULL};

    (void)flags;
    return options;
}

const cli_verb verb_doctor = {
    .name = "doctor",
    .operand_names = "URL",
    .operand_count = 1,
    .summary = "check that a store is fit for checkpoints",
    .description =
        "Shows where the endpoint, region and credentials came from, then tries all that\n"
        "checkpoints need of the store. A failed check names the missing permission or the lost\n"
        "guarantee. It writes 20 to 60 MiB into a new folder below URL and removes that, also\n"
        "after Ctrl-C. The exit status is 0 only if the store is fit and nothing is left.\n",
    .examples = "  ckpt doctor s3://bucket/jobs\n"
                "  ckpt doctor s3://bucket/jobs -o endpoint=http://127.0.0.1:9000\n"
                "  ckpt doctor --json /mnt/checkpoints\n",
    .default_options = default_options,
    .run = run_doctor,
};
