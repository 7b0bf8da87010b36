/* Sums up and prints the findings of `ckpt prune`. */
#include "cli/gc/jobs.h"

#include "cli/base/output.h"
#include "cli/base/text.h"

#include <stdlib.h>
#include <string.h>

/* A job's finding, and those that follow it. */
typedef struct job_report {
    const ckpt_finding *job;
    const ckpt_finding *end;
    uint64_t garbage_bytes;
    size_t garbage_count;
    size_t removed_count; /* Of its checkpoints. */
    size_t kept_count;
} job_report;

void
gc_jobs_add(gc_jobs *jobs, const ckpt_finding *finding)
{
    char *texts;

    jobs->has_state_outside |= finding->kind == CKPT_FOUND_OUTSIDE;
    if (jobs->count == jobs->capacity) {
        size_t capacity = 2 * jobs->capacity + 64;
        ckpt_finding *findings = reallocarray(jobs->findings, capacity, sizeof *findings);

        if (findings == NULL) {
            jobs->is_incomplete = true;
            return;
        }
        jobs->findings = findings;
        jobs->capacity = capacity;
    }
    if (asprintf(&texts, "%s%c%s", finding->url, '\0', finding->reason) < 0) {
        jobs->is_incomplete = true;
        return;
    }

    ckpt_finding *copy = &jobs->findings[jobs->count++];
    *copy = *finding;
    copy->url = texts;
    copy->reason = texts + strlen(texts) + 1;
}

static bool
is_checkpoint(const ckpt_finding *finding)
{
    return finding->kind == CKPT_FOUND_CHECKPOINT || finding->kind == CKPT_FOUND_DAMAGED;
}

static bool
is_file(const ckpt_finding *finding)
{
    return finding->kind == CKPT_FOUND_OBJECT || finding->kind == CKPT_FOUND_UPLOAD;
}

/* Moves `report`, which starts zeroed, on to the next job. False if there is none. */
static bool
next_job(const gc_jobs *jobs, job_report *report)
{
    const ckpt_finding *last = jobs->count > 0 ? jobs->findings + jobs->count : jobs->findings;
    const ckpt_finding *each = report->end != NULL ? report->end : jobs->findings;

    if (each == last || each->kind != CKPT_FOUND_JOB)
        return false;
    *report = (job_report){.job = each};
    for (each++; each < last && (is_checkpoint(each) || is_file(each)); each++) {
        if (is_checkpoint(each)) {
            ++*(each->is_garbage ? &report->removed_count : &report->kept_count);
        } else if (each->is_garbage) {
            report->garbage_bytes += each->bytes;
            report->garbage_count++;
        }
    }
    report->end = each;
    return true;
}

static void
print_detail(const char *verdict, const ckpt_finding *finding)
{
    printf("      %-6s %10s  ", verdict, text_size(finding->bytes).text);
    text_put_printable(finding->url, stdout);
    if (!finding->is_garbage) {
        fputs(": ", stdout);
        text_put_printable(finding->reason, stdout);
    }
    putchar('\n');
}

static void
print_job(const job_report *report, bool lists_each)
{
    const ckpt_finding *job = report->job;

    printf("%-5s %6s %10s %10s %7zu %5zu  ", job->is_garbage ? "dead" : "kept",
           text_age(job->time_ms).text, text_size(job->bytes).text,
           text_size(report->garbage_bytes).text, report->removed_count, report->kept_count);
    text_put_printable(job->url, stdout);
    if (!job->is_garbage)
        printf(": %s", job->reason);
    putchar('\n');
    for (const ckpt_finding *each = job + 1; each < report->end; each++) {
        if (each->kind == CKPT_FOUND_DAMAGED || (lists_each && is_file(each)))
            print_detail(each->is_garbage ? "delete" : "keep", each);
    }
}

static void
print_text(const gc_jobs *jobs, unsigned flags, bool is_finished)
{
    bool deletes = (flags & FLAG_DELETE) != 0;
    uint64_t bytes = 0;
    size_t count = 0;

    for (job_report report = {0}; next_job(jobs, &report);) {
        if (report.job == jobs->findings)
            printf("%-5s %6s %10s %10s %7s %5s  JOB\n", "STATE", "SILENT", "SIZE", "GARBAGE",
                   "REMOVE", "KEEP");
        print_job(&report, (flags & FLAG_LIST) != 0);
        bytes += report.garbage_bytes;
        count += report.garbage_count;
    }
    for (size_t i = 0; i < jobs->count; i++) {
        if (jobs->findings[i].kind == CKPT_FOUND_OBSTACLE) {
            fputs("Cannot be read: ", stdout);
            text_put_line(jobs->findings[i].url, stdout);
        }
    }
    if (!is_finished)
        return;
    if (count == 0)
        puts("Nothing to delete.");
    else if (deletes && jobs->keeps_versions)
        printf("Deleted %s, but the bucket is versioned: old versions still take that space until\n"
               "a lifecycle rule expires them.\n",
               text_size(bytes).text);
    else if (deletes)
        printf("Freed %s.\n", text_size(bytes).text);
    else
        printf("This was a dry run. With --delete it would free %s.\n", text_size(bytes).text);
}

static bool
put_finding(const ckpt_finding *finding)
{
    cJSON *object = cJSON_CreateObject();
    const char *kind = finding->kind == CKPT_FOUND_UPLOAD ? "upload" : "object";
    bool is_built = json_add_text(object, "uri", finding->url) &&
                    json_add_text(object, "kind", is_file(finding) ? kind : "checkpoint") &&
                    json_add_integer(object, "size", finding->bytes) &&
                    json_add_time(object, finding->time_ms) &&
                    json_add_text(object, "reason", finding->reason);

    return json_put(object, is_built, "}", stdout);
}

typedef enum list { REMOVED, KEPT, PASSED_OVER, GARBAGE, SPARED, OBSTACLES, OTHER } list;

static list
list_of(const ckpt_finding *finding)
{
    if (is_file(finding))
        return finding->is_garbage ? GARBAGE : SPARED;
    if (finding->kind == CKPT_FOUND_CHECKPOINT)
        return finding->is_garbage ? REMOVED : KEPT;
    if (finding->kind == CKPT_FOUND_DAMAGED)
        return PASSED_OVER;
    return finding->kind == CKPT_FOUND_OBSTACLE ? OBSTACLES : OTHER;
}

/* Print one finding at a time: a whole cJSON tree would take several times their memory. */
static bool
put_list(list which, const ckpt_finding *findings, size_t count)
{
    static const char *const names[] = {
        "checkpoints_removed", "checkpoints_kept", "passed_over", "garbage", "kept", "obstacles"};
    const char *comma = "";

    printf(",\"%s\":[", names[which]);
    for (size_t i = 0; i < count; i++) {
        if (list_of(&findings[i]) != which)
            continue;
        fputs(comma, stdout);
        comma = ",";
        if (!put_finding(&findings[i]))
            return false;
    }
    putchar(']');
    return true;
}

static bool
put_job(const job_report *report)
{
    const ckpt_finding *job = report->job;
    cJSON *head = cJSON_CreateObject();
    bool is_built = json_add_text(head, "job", job->url) &&
                    cJSON_AddBoolToObject(head, "dead", job->is_garbage != 0) &&
                    json_add_text(head, "reason", job->is_garbage ? NULL : job->reason) &&
                    json_add_time(head, job->time_ms) &&
                    json_add_integer(head, "size", job->bytes) &&
                    json_add_integer(head, "garbage_size", report->garbage_bytes);
    bool is_put = json_put(head, is_built, "", stdout);

    for (list which = REMOVED; is_put && which <= SPARED; which++)
        is_put = put_list(which, job, (size_t)(report->end - job));
    putchar('}');
    return is_put;
}

static bool
print_json(const gc_jobs *jobs, const cli_command *command, bool is_finished)
{
    uint64_t bytes = 0;

    for (job_report report = {0}; next_job(jobs, &report);)
        bytes += report.garbage_bytes;

    cJSON *head = cJSON_CreateObject();
    bool is_built = json_add_text(head, "url", command->operands[0]) &&
                    cJSON_AddBoolToObject(head, "dry_run", (command->flags & FLAG_DELETE) == 0) &&
                    cJSON_AddBoolToObject(head, "finished", is_finished) &&
                    (!jobs->keeps_versions || cJSON_AddTrueToObject(head, "old_versions_kept")) &&
                    json_add_integer(head, "garbage_size", bytes);
    bool is_put = json_put(head, is_built, ",\"jobs\":[", stdout);

    for (job_report report = {0}; is_put && next_job(jobs, &report);) {
        if (report.job != jobs->findings)
            putchar(',');
        is_put = put_job(&report);
    }
    putchar(']');
    is_put = is_put && put_list(OBSTACLES, jobs->findings, jobs->count);
    puts("}");
    return is_put;
}

ckpt_status
gc_jobs_print(const gc_jobs *jobs, const cli_command *command, bool is_finished,
              cli_failure *failure)
{
    if (jobs->is_incomplete)
        return fail_no_memory(failure);
    if (!output_is_json())
        print_text(jobs, command->flags, is_finished);
    else if (!print_json(jobs, command, is_finished))
        return fail_no_memory(failure);
    return output_flush(failure);
}

void
gc_jobs_clear(gc_jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++)
        free((void *)jobs->findings[i].url);
    free(jobs->findings);
    *jobs = (gc_jobs){0};
}
