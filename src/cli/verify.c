/* ckpt verify POINTER|URL: checks each complete checkpoint, and shows the verdicts. */
#include "cli/base/newest.h"
#include "cli/base/output.h"
#include "cli/base/stored.h"
#include "cli/base/text.h"
#include "cli/base/url.h"
#include "cli/verbs.h"
#include "cli/verify/audit.h"

#include <stdlib.h>
#include <string.h>

static const char *const verdict_names[] = {[AUDIT_SOUND] = "sound",
                                            [AUDIT_DAMAGED] = "damaged",
                                            [AUDIT_UNKNOWN] = "unknown",
                                            [AUDIT_GONE] = "gone"};
static const char *const problem_names[] = {[PROBLEM_MISSING] = "missing",
                                            [PROBLEM_WRONG_SIZE] = "wrong_size",
                                            [PROBLEM_CORRUPT] = "corrupt",
                                            [PROBLEM_ARCHIVED] = "archived",
                                            [PROBLEM_UNCHECKED] = "unchecked"};

typedef struct listed_checkpoint {
    char *pointer;
    char *job_url;
    int64_t id;
    bool starts_job;
    ckpt_completed *completed; /* NULL if it has yet to be opened. */
} listed_checkpoint;

typedef struct verification {
    cli_session *session;
    listed_checkpoint waiting; /* It is verified once the next shows whether it ends its job. */
    size_t listed_count;       /* Of complete ones. */
    verify_memo memo;
    int64_t gone_id; /* Of the checkpoint whose successor is sought. */
    size_t counts[AUDIT_GONE + 1];
    cJSON *array; /* NULL when the output is text. */
} verification;

static bool
is_deep(const audit *result)
{
    return (result->session->command->flags & FLAG_DEEP) != 0;
}

static bool
has_checksums(const audit *result)
{
    return (result->found.info.flags & CKPT_CHECKPOINT_DECLARED) != 0;
}

static size_t
problems_to_show(const audit *result)
{
    return result->verdict == AUDIT_GONE ? 0 : result->problem_count;
}

/* For free(). NULL without memory. */
static char *
describe_copy(const audit *result)
{
    char *note;

    return asprintf(&note,
                    "this is a plain copy, and still depends on the old place: Flink reads %zu "
                    "file%s there, such as %s; 'ckpt cp' makes a copy that stands alone",
                    result->copied_count, text_plural(result->copied_count), result->old_url) < 0
               ? NULL
               : note;
}

static void
print_detail(const char *label, const char *text, const char *more)
{
    printf("  %-10s  ", label);
    text_put_printable(text, stdout);
    if (more != NULL) {
        fputs(": ", stdout);
        text_put_printable(more, stdout);
    }
    putchar('\n');
}

static void
print_audit(const audit *result, const char *note)
{
    const inventory *found = &result->found;

    printf("%-7s  ", verdict_names[result->verdict]);
    text_put_printable(result->pointer, stdout);
    if (found->is_known && result->verdict != AUDIT_GONE)
        printf("  (%zu object%s, %s)", found->file_count, text_plural(found->file_count),
               text_size(found->info.bytes).text);
    putchar('\n');
    for (size_t i = 0; i < problems_to_show(result); i++) {
        const audit_problem *each = &result->problems[i];

        print_detail(problem_names[each->kind], each->url, each->reason);
    }
    if (is_deep(result) && found->is_known && !has_checksums(result))
        print_detail("note", "Flink stores no checksums, so altered bytes go unnoticed", NULL);
    if (note != NULL)
        print_detail("note", note, NULL);
}

static bool
json_add_audit(cJSON *array, const audit *result, const char *note)
{
    cJSON *object = json_add_entry(array);
    cJSON *problems = NULL;
    bool is_built =
        cJSON_AddStringToObject(object, "pointer", result->pointer) &&
        cJSON_AddStringToObject(object, "result", verdict_names[result->verdict]) &&
        json_add_integer(object, "file_count", result->found.file_count) &&
        cJSON_AddBoolToObject(object, "checksums", is_deep(result) && has_checksums(result)) &&
        json_add_text(object, "note", note) &&
        (problems = cJSON_AddArrayToObject(object, "problems"));

    for (size_t i = 0; is_built && i < problems_to_show(result); i++) {
        const audit_problem *each = &result->problems[i];
        cJSON *problem = json_add_entry(problems);

        is_built = cJSON_AddStringToObject(problem, "kind", problem_names[each->kind]) &&
                   cJSON_AddStringToObject(problem, "uri", each->url) &&
                   json_add_text(problem, "reason", each->reason);
    }
    return is_built;
}

/* CKPT_NOT_FOUND if the checkpoint was removed meanwhile, which is also shown as its verdict. */
static ckpt_status
verify_one(verification *all, const char *pointer, ckpt_completed *completed, cli_failure *failure)
{
    audit result;
    ckpt_status status =
        audit_run_opened(all->session, &all->memo, pointer, completed, &result, failure);
    char *note = result.copied_count > 0 ? describe_copy(&result) : NULL;

    if (status != CKPT_OK) {
        fail(failure, status, "verifying '%s'", pointer);
        if (note != NULL)
            failure_advise(failure, "%s", note);
    } else if (all->array == NULL) {
        print_audit(&result, note);
        status = output_flush(failure);
    } else if (!json_add_audit(all->array, &result, note)) {
        status = fail_no_memory(failure);
    }
    all->counts[result.verdict]++;
    if (status == CKPT_OK && result.verdict == AUDIT_GONE)
        status = CKPT_NOT_FOUND;
    free(note);
    audit_clear(&result);
    return status;
}

static ckpt_status
verify_if_newer(cli_session *session, const ckpt_completed *completed, void *context,
                cli_failure *failure)
{
    const ckpt_checkpoint_info *info = ckpt->completed->info(completed);
    verification *all = context;

    (void)session;
    return info->id < all->gone_id ? CKPT_OK : verify_one(all, info->pointer, NULL, failure);
}

/* Retention removes a checkpoint only after committing a newer one, which the listing missed. */
static ckpt_status
verify_successor(verification *all, const char *url, int64_t gone_id, cli_failure *failure)
{
    all->gone_id = gone_id;

    ckpt_status status =
        newest_use(all->session, url, NEWEST_OF_ANY_JOB, verify_if_newer, all, failure);
    return status == CKPT_NOT_FOUND ? failure_dismiss(failure) : status;
}

static void
clear_listed(listed_checkpoint *listed)
{
    free(listed->pointer);
    free(listed->job_url);
    ckpt->completed->free(listed->completed);
    *listed = (listed_checkpoint){0};
}

/* Whether the checkpoint may have gone since it was opened: the tree was listed without it, or
 * reading the checkpoints before it has taken long. */
static bool
may_have_gone(verification *all, const char *pointer)
{
    char url[CKPT_URL_SIZE + sizeof "/_metadata"];

    snprintf(url, sizeof url, "%s/_metadata", pointer);
    return all->listed_count > 1 && ((all->session->command->flags & FLAG_DEEP) != 0 ||
                                     !memo_recall_object(&all->memo, &(object_lookup){.url = url}));
}

static ckpt_status
verify_waiting(verification *all, bool ends_job, cli_failure *failure)
{
    listed_checkpoint *waiting = &all->waiting;
    ckpt_completed *completed = NULL;

    if (!may_have_gone(all, waiting->pointer)) {
        completed = waiting->completed;
        waiting->completed = NULL;
    }

    ckpt_status status = verify_one(all, waiting->pointer, completed, failure);
    if (status != CKPT_NOT_FOUND)
        return status;
    if (!ends_job)
        return CKPT_OK;

    /* An operand that lists just one may be its pointer, which has no successor. */
    return all->listed_count > 1
               ? verify_successor(all, waiting->job_url, waiting->id, failure)
               : verify_successor(all, all->session->command->operands[0], -1, failure);
}

/* For several checkpoints, one listing is cheaper than finding the files of each. A remote store is
 * listed as a whole, to save round trips, and a local one by job. */
static ckpt_status
list_files(verification *all, bool ends_job, cli_failure *failure)
{
    const char *job = all->waiting.job_url;
    bool is_local = url_is_local(job);
    bool is_due = is_local ? all->waiting.starts_job && !ends_job : all->listed_count == 2;

    return is_due ? lookup_tree(all->session, &all->memo,
                                is_local ? job : all->session->command->operands[0], failure)
                  : CKPT_OK;
}

static ckpt_status
take_if_complete(void *context, const ckpt_checkpoint_info *info, ckpt_completed *completed,
                 cli_failure *failure)
{
    verification *all = context;
    ckpt_status status = CKPT_OK;

    if ((info->flags & CKPT_CHECKPOINT_COMPLETE) == 0)
        return CKPT_OK;

    bool starts_job = ++all->listed_count == 1 || strcmp(all->waiting.job_url, info->job_url) != 0;
    if (all->listed_count > 1) {
        status = list_files(all, starts_job, failure);
        if (status == CKPT_OK)
            status = verify_waiting(all, starts_job, failure);
    }
    clear_listed(&all->waiting);
    all->waiting = (listed_checkpoint){strdup(info->pointer), strdup(info->job_url), info->id,
                                       starts_job, completed};
    if (status == CKPT_OK && (all->waiting.pointer == NULL || all->waiting.job_url == NULL))
        return fail_no_memory(failure);
    return status;
}

static ckpt_status
verify_all(verification *all, const char *url, cli_failure *failure)
{
    ckpt_status status = stored_each_opened(all->session, url, take_if_complete, all, failure);

    if (status != CKPT_OK)
        return status;
    return all->listed_count == 0 ? verify_successor(all, url, -1, failure)
                                  : verify_waiting(all, true, failure);
}

static ckpt_status
conclude(const size_t *counts, const char *url, cli_failure *failure)
{
    size_t total = counts[AUDIT_SOUND] + counts[AUDIT_DAMAGED] + counts[AUDIT_UNKNOWN];

    if (counts[AUDIT_DAMAGED] > 0)
        return fail(failure, CKPT_DAMAGED, "damage in %zu of %zu checkpoint%s",
                    counts[AUDIT_DAMAGED], total, text_plural(total));
    if (counts[AUDIT_UNKNOWN] > 0)
        return fail(failure, CKPT_UNSUPPORTED, "%zu of %zu checkpoint%s could not be verified",
                    counts[AUDIT_UNKNOWN], total, text_plural(total));
    if (total == 0)
        return fail(failure, CKPT_NOT_FOUND, "no complete checkpoint at or under '%s'%s", url,
                    counts[AUDIT_GONE] > 0 ? ": it was removed meanwhile" : "");
    return CKPT_OK;
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    const char *url = session->command->operands[0];
    cJSON *report = output_is_json() ? cJSON_CreateObject() : NULL;
    verification all = {session, .memo = VERIFY_MEMO_EMPTY,
                        .array = cJSON_AddArrayToObject(report, "checkpoints")};
    ckpt_status status = output_is_json() && all.array == NULL ? fail_no_memory(failure)
                                                               : verify_all(&all, url, failure);

    clear_listed(&all.waiting);
    memo_clear(&all.memo);
    if (status == CKPT_OK && output_is_json())
        status = output_json(report, true, failure);
    else
        cJSON_Delete(report);
    return status == CKPT_OK ? conclude(all.counts, url, failure) : status;
}

static const char *const *
default_options(unsigned flags)
{
    return (flags & FLAG_DEEP) != 0 ? NULL : session_survey_options(flags);
}

const cli_verb verb_verify = {
    .name = "verify",
    .operand_names = "POINTER|URL",
    .operand_count = 1,
    .flags = FLAG_DEEP,
    .summary = "check that checkpoints have all their files",
    .description =
        "Checks that each file of the checkpoint at POINTER, or of every complete one under URL,\n"
        "exists at its size and is not archived, and names those that fail. It reads a file that\n"
        "is newer than its checkpoint, against its checksums. --deep reads them all; Flink's have\n"
        "no checksums. The exit status is 5 for damage, and 1 if a checkpoint could not be\n"
        "checked.\n",
    .examples = "  ckpt verify s3://bucket/job/chk-7 --deep\n"
                "  ckpt verify s3://bucket/checkpoints --json\n",
    .default_options = default_options,
    .run = run,
};
