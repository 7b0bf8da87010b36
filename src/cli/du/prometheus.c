/* Names the metrics of `ckpt du --prometheus`, and escapes their labels. */
#include "cli/du/prometheus.h"

#include "cli/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Gives the label's value as it is written between its quotes, for free(). NULL without memory.
 *
 * The format allows only UTF-8 and has no escape for most control codes, so the value is the name
 * as a terminal shows it, with \xNN. The name's own backslashes become \x5c: two jobs with one
 * label would be a duplicate series, which fails the whole scrape. */
static char *
escape_label(const char *name)
{
    char *shown = NULL;
    size_t size = 0;
    char *copy = strdup(name);
    FILE *stream = copy != NULL ? open_memstream(&shown, &size) : NULL;

    for (char *rest = copy; stream != NULL && rest != NULL;) {
        text_put_printable(strsep(&rest, "\\"), stream);
        fputs(rest != NULL ? "\\x5c" : "", stream);
    }

    bool is_shown = stream != NULL && !ferror(stream);
    is_shown = stream != NULL && fclose(stream) == 0 && is_shown && shown != NULL;

    char *label = is_shown ? calloc(2 * size + 1, 1) : NULL;
    for (size_t i = 0, length = 0; label != NULL && i < size; i++) {
        if (shown[i] == '\\' || shown[i] == '"')
            label[length++] = '\\';
        label[length++] = shown[i];
    }
    free(shown);
    free(copy);
    return label;
}

static void
print_family(const char *name, const char *help)
{
    printf("# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
}

static void
print_seconds(uint64_t ms)
{
    printf("%" PRIu64 ".%03" PRIu64 "\n", ms / 1000, ms % 1000);
}

/* A job with no sound checkpoint is infinitely old, so that every threshold catches it. */
static void
print_sound_age(const job_usage *job)
{
    if (job->sound_pointer != NULL)
        print_seconds(usage_age_ms(job, job->sound_ms));
    else
        puts("+Inf");
}

static void
print_write_age(const job_usage *job)
{
    print_seconds(job->written_ms > 0 ? usage_age_ms(job, job->written_ms) : 0);
}

static void
print_checkpoints(const job_usage *job)
{
    printf("%" PRIu64 "\n", job->checkpoints);
}

static void
print_garbage(const job_usage *job)
{
    printf("%" PRIu64 "\n", job->bytes[CKPT_USE_GARBAGE]);
}

static const struct {
    const char *name;
    const char *help;
    void (*print_value)(const job_usage *job);
} job_gauges[] = {
    {"ckpt_job_sound_checkpoint_age_seconds",
     "Age of the job's newest sound checkpoint, or +Inf if it has none.", print_sound_age},
    {"ckpt_job_last_write_age_seconds", "Time since anything in the job was written.",
     print_write_age},
    {"ckpt_job_checkpoints", "Complete checkpoints of the job, sound or not.", print_checkpoints},
    {"ckpt_job_garbage_bytes", "What ckpt gc would delete if it had no grace period.",
     print_garbage},
};

/* The label is not called `job`, which Prometheus uses for the target of a scrape. */
static void
print_job_gauges(const usage_report *report, char *const *labels)
{
    for (size_t each = 0; each < sizeof job_gauges / sizeof job_gauges[0]; each++) {
        print_family(job_gauges[each].name, job_gauges[each].help);
        for (size_t i = 0; i < report->job_count; i++) {
            if (report->jobs[i].kind != CKPT_FOLDER_JOB)
                continue;
            printf("%s{folder=\"%s\"} ", job_gauges[each].name, labels[i]);
            job_gauges[each].print_value(&report->jobs[i]);
        }
    }
}

static void
print_uses(const char *name, const char *label, const uint64_t amounts[USE_COUNT])
{
    for (int use = 0; use < USE_COUNT; use++)
        printf("%s{folder=\"%s\",use=\"%s\"} %" PRIu64 "\n", name, label, usage_names[use],
               amounts[use]);
}

static void
print_metrics(const usage_report *report, char *const *labels, const char *url_label)
{
    print_job_gauges(report, labels);
    print_family("ckpt_stored_bytes", "Bytes in the folder, by what they are kept for.");
    for (size_t i = 0; i < report->job_count; i++)
        print_uses("ckpt_stored_bytes", labels[i], report->jobs[i].bytes);
    print_family("ckpt_stored_objects", "Objects in the folder, by what they are kept for.");
    for (size_t i = 0; i < report->job_count; i++)
        print_uses("ckpt_stored_objects", labels[i], report->jobs[i].objects);
    print_family("ckpt_obstacles", "Damaged or unreadable checkpoints, which stop ckpt gc.");
    printf("ckpt_obstacles{url=\"%s\"} %zu\n", url_label, report->obstacle_count);
}

ckpt_status
du_print_prometheus(const usage_report *report, const char *url, cli_failure *failure)
{
    size_t count = report->job_count;
    char **labels = calloc(count + 1, sizeof *labels);
    bool has_memory = labels != NULL;

    for (size_t i = 0; has_memory && i <= count; i++) {
        labels[i] = escape_label(i < count ? report->jobs[i].url : url);
        has_memory = labels[i] != NULL;
    }
    if (has_memory)
        print_metrics(report, labels, labels[count]);
    for (size_t i = 0; labels != NULL && i <= count; i++)
        free(labels[i]);
    free(labels);
    return has_memory ? CKPT_OK : fail_no_memory(failure);
}
