/* Builds the JSON report of `ckpt doctor` and, without --json, prints each line as it is known. */
#include "cli/doctor/report.h"

#include "cli/base/output.h"
#include "cli/base/text.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/diagnosis.h"

#include <stdlib.h>
#include <string.h>

static const char *const verdict_names[] = {
    [VERDICT_SKIPPED] = "skipped",
    [VERDICT_OK] = "ok",
    [VERDICT_WAIVED] = "waived",
    [VERDICT_FAILED] = "failed",
};

static cJSON *
member(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

/* A `text` that is NULL becomes null. */
static void
add_text(doctor_run *run, cJSON *object, const char *name, const char *text)
{
    if (!json_add_text(object, name, text))
        run->is_report_incomplete = true;
}

static void
add_integer(doctor_run *run, cJSON *object, const char *name, uint64_t value)
{
    if (!json_add_integer(object, name, value))
        run->is_report_incomplete = true;
}

/* Gives NULL without memory. add_text() and add_integer() then mark the report incomplete. */
static cJSON *
add_entry(doctor_run *run, const char *list)
{
    return json_add_entry(member(run->report, list));
}

static void
print_line(const char *label, int width, const char *text)
{
    if (output_is_json() || text == NULL)
        return;
    printf("%-*s ", width, label);
    text_put_line(text, stdout);
    fflush(stdout);
}

void
report_start(doctor_run *run, const char *url)
{
    run->report = cJSON_CreateObject();
    add_text(run, run->report, "url", url);
    add_text(run, run->report, "folder", run->folder);
    if (cJSON_AddObjectToObject(run->report, "settings") == NULL ||
        cJSON_AddObjectToObject(run->report, "abilities") == NULL ||
        cJSON_AddArrayToObject(run->report, "checks") == NULL ||
        cJSON_AddArrayToObject(run->report, "left_behind") == NULL)
        run->is_report_incomplete = true;
    print_line("folder", 13, run->folder);
}

void
report_setting(doctor_run *run, const char *name, const char *value, const char *source)
{
    cJSON *settings = member(run->report, "settings");
    const char *known = cJSON_GetStringValue(member(member(settings, name), "value"));
    cJSON *setting;
    char *line;

    if (known != NULL && strcmp(known, value) == 0)
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(settings, name);
    setting = cJSON_AddObjectToObject(settings, name);
    add_text(run, setting, "value", value);
    add_text(run, setting, "source", source);

    if (asprintf(&line, "%s (%s)", value, source) < 0) {
        run->is_report_incomplete = true;
        return;
    }
    print_line(name, 13, line);
    free(line);
}

void
report_ability(doctor_run *run, const char *name, bool is_present)
{
    cJSON *abilities = member(run->report, "abilities");

    if (!output_is_json())
        printf("%s%-8s %s\n", cJSON_GetArraySize(abilities) == 0 ? "\n" : "",
               is_present ? "has" : "lacks", name);
    if (cJSON_AddBoolToObject(abilities, name, is_present) == NULL)
        run->is_report_incomplete = true;
}

/* Start the entry of a check, and the line too unless `summary` is NULL. */
static cJSON *
add_check(doctor_run *run, check_id id, const char *time, const char *summary)
{
    check_verdict verdict = run->verdicts[id];
    cJSON *entry = add_entry(run, "checks");

    add_text(run, entry, "name", doctor_checks[id].name);
    add_text(run, entry, "result", verdict_names[verdict]);
    if (summary != NULL && !output_is_json()) {
        printf("%s%-8s %-16s %10s  %s\n", id == CHECK_CONNECT ? "\n" : "",
               verdict == VERDICT_FAILED ? "FAILED" : verdict_names[verdict],
               doctor_checks[id].name, time, summary);
        fflush(stdout);
    }
    return entry;
}

static short_text
text_milliseconds(uint64_t microseconds)
{
    short_text result;

    snprintf(result.text, sizeof result.text, "%.1f ms", (double)microseconds / 1000);
    return result;
}

static void
add_failure(doctor_run *run, cJSON *entry, check_id id, ckpt_status status,
            const cli_failure *failure)
{
    const doctor_check *check = &doctor_checks[id];
    doctor_diagnosis diagnosis =
        doctor_diagnose(check->lost, check->is_conditional, status, failure);
    const char *permission = diagnosis.permission[0] != '\0' ? diagnosis.permission : NULL;
    char *message = failure_message(failure);

    add_text(run, entry, "error", ckpt->error->status_name(status));
    add_text(run, entry, "message", message);
    add_text(run, entry, "permission", permission);
    add_text(run, entry, "lost_guarantee", diagnosis.lost);
    add_text(run, entry, "remedy", diagnosis.remedy);
    print_line("         missing permission:", 0, permission);
    print_line("         lost guarantee:", 0, diagnosis.lost);
    print_line("         cause:", 0, message);
    print_line("         to do:", 0, diagnosis.remedy);
    free(message);
}

void
report_check(doctor_run *run, check_id id, uint64_t elapsed_us, ckpt_status status,
             const cli_failure *failure)
{
    const char *summary = doctor_checks[id].summary;
    bool has_latency = id == CHECK_LATENCY && status == CKPT_OK;
    char latency[128];
    cJSON *entry;

    if (has_latency) {
        snprintf(latency, sizeof latency, "write %s, read %s (%s)",
                 text_milliseconds(run->write_us).text, text_milliseconds(run->read_us).text,
                 summary);
        summary = latency;
    }
    entry = add_check(run, id, text_milliseconds(elapsed_us).text, summary);
    add_integer(run, entry, "elapsed_us", elapsed_us);
    if (has_latency) {
        add_integer(run, entry, "write_us", run->write_us);
        add_integer(run, entry, "read_us", run->read_us);
    }
    if (status != CKPT_OK)
        add_failure(run, entry, id, status, failure);
}

void
report_waiver(doctor_run *run, check_id id, const char *reason)
{
    add_check(run, id, "", reason);
}

void
report_skip(doctor_run *run, check_id id, check_id cause, bool is_shown)
{
    const char *name = cause != CHECK_COUNT ? doctor_checks[cause].name : NULL;
    char reason[64];

    snprintf(reason, sizeof reason, "needs %s", name != NULL ? name : "");
    add_text(run, add_check(run, id, "", is_shown ? reason : NULL), "needs", name);
}

void
report_leftover(doctor_run *run, const char *kind, const char *url)
{
    cJSON *entry = add_entry(run, "left_behind");
    char label[32];

    add_text(run, entry, "kind", kind);
    add_text(run, entry, "uri", url);
    snprintf(label, sizeof label, "%-8s %s", "LEFT", kind);
    print_line(label, 25, url);
}

ckpt_status
report_finish(doctor_run *run, bool is_fit, cli_failure *failure)
{
    if (output_is_json()) {
        bool is_built =
            cJSON_AddBoolToObject(run->report, "fit", is_fit) && !run->is_report_incomplete;

        return output_json(run->report, is_built, failure);
    }
    cJSON_Delete(run->report);
    if (is_fit)
        printf("\nThe store is fit for checkpoints%s. Nothing is left behind.\n",
               run->is_single_writer ? ", with one writer to a job" : "");
    return run->is_report_incomplete ? fail_no_memory(failure) : output_flush(failure);
}
