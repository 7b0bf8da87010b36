/* Lays out the table of `ckpt du`, and draws its bars. */
#include "cli/du/table.h"

#include "cli/base/text.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { BAR_COLUMNS = 20 };

typedef struct column {
    const char *title;
    int use;
    char fill; /* Of its part of a bar. */
    bool is_always_shown;
} column;

static const column columns[] = {
    {"LATEST", CKPT_USE_LATEST, '#', true},   {"OLDER", CKPT_USE_OLDER, '=', true},
    {"LENT", CKPT_USE_LENT, '>', true},       {"SAVEPOINTS", CKPT_USE_SAVEPOINTS, 's', false},
    {"GARBAGE", CKPT_USE_GARBAGE, 'x', true}, {"HELD", CKPT_USE_HELD, '?', false},
    {"OTHER", CKPT_USE_OTHER, '.', false},    {"UPLOADS", CKPT_USE_UPLOADS, '^', true},
};
enum { COLUMN_COUNT = sizeof columns / sizeof columns[0] };

static bool
is_shown(const usage_report *report, const column *each)
{
    return each->is_always_shown || report->total.objects[each->use] > 0;
}

/* Uploads are counted, since S3 does not list their sizes. */
static void
print_amounts(const usage_report *report, const job_usage *job)
{
    printf("%10s %8" PRIu64, text_size(job->total_bytes).text, job->total_objects);
    for (const column *each = columns; each < columns + COLUMN_COUNT; each++) {
        if (!is_shown(report, each))
            continue;
        if (job->objects[each->use] == 0)
            printf(" %10s", "-");
        else if (each->use == CKPT_USE_UPLOADS)
            printf(" %10" PRIu64, job->objects[each->use]);
        else
            printf(" %10s", text_size(job->bytes[each->use]).text);
    }
}

static void
print_bar(const job_usage *job, uint64_t largest_bytes)
{
    char bar[BAR_COLUMNS + 1] = "";
    uint64_t bytes = 0;
    size_t drawn = 0;

    /* Rounding the running total keeps the whole bar to scale. */
    for (const column *each = columns; largest_bytes > 0 && each < columns + COLUMN_COUNT; each++) {
        bytes += job->bytes[each->use];

        size_t end = (size_t)(((double)bytes / (double)largest_bytes * 2 * BAR_COLUMNS + 1) / 2);
        memset(bar + drawn, each->fill, end - drawn);
        drawn = end;
    }
    printf("[%-*s]  ", BAR_COLUMNS, bar);
}

static void
print_heading(const usage_report *report, bool has_bars)
{
    printf("%10s %8s", "SIZE", "OBJECTS");
    for (const column *each = columns; each < columns + COLUMN_COUNT; each++) {
        if (is_shown(report, each))
            printf(" %10s", each->title);
    }
    printf(" %8s %6s  %*sJOB\n", "WRITTEN", "SOUND", has_bars ? BAR_COLUMNS + 4 : 0, "");
}

static void
print_ages(const job_usage *job)
{
    short_text written = {"-"};
    short_text sound = {"-"};

    if (job->written_ms > 0)
        written = text_duration((int64_t)(usage_age_ms(job, job->written_ms) / 1000));
    if (job->sound_pointer != NULL)
        sound = text_duration((int64_t)(usage_age_ms(job, job->sound_ms) / 1000));
    else if (job->kind == CKPT_FOLDER_JOB)
        sound = (short_text){"none"};
    printf(" %8s %6s  ", written.text, sound.text);
}

static void
print_legend(const usage_report *report)
{
    putchar('\n');
    for (const column *each = columns; each < columns + COLUMN_COUNT; each++) {
        if (report->total.bytes[each->use] > 0)
            printf("  %c %s", each->fill, usage_names[each->use]);
    }
    putchar('\n');
}

void
du_print_table(const usage_report *report)
{
    bool has_bars = isatty(STDOUT_FILENO);

    print_heading(report, has_bars);
    for (const job_usage *job = report->jobs; job < report->jobs + report->job_count; job++) {
        print_amounts(report, job);
        print_ages(job);
        if (has_bars)
            print_bar(job, report->jobs[0].total_bytes);
        text_put_printable(job->url, stdout);
        if (job->kind != CKPT_FOLDER_JOB)
            printf(" (%s)", usage_kind_name(job));
        putchar('\n');
    }
    if (report->job_count > 1) {
        print_amounts(report, &report->total);
        printf(" %8s %6s  %*stotal\n", "", "", has_bars ? BAR_COLUMNS + 4 : 0, "");
    }
    if (has_bars)
        print_legend(report);
}
