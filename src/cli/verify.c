/* ckpt verify POINTER|URL: checks each complete checkpoint, and shows the verdicts. */
#include "cli/base/newest.h"
#include "cli/base/output.h"
#include "cli/base/stored.h"
#include "cli/base/text.h"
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
} listed_checkpoint;

typedef struct verification {
    cli_session *session;
    listed_checkpoint *listed; /* The complete ones, by job and then id. */
    size_t listed_count;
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
verify_one(verification *all, const char *pointer, cli_failure *failure)
{
    audit result;
    ckpt_status status = audit_run(all->session, &all->memo, pointer, &result, failure);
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
    return info->id < all->gone_id ? CKPT_OK : verify_one(all, info->pointer, failure);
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

static ckpt_status
keep_if_complete(void *context, const ckpt_checkpoint_info *info, cli_failure *failure)
{
    verification *all = context;
    size_t count = all->listed_count;

    if ((info->flags & CKPT_CHECKPOINT_COMPLETE) == 0)
        return CKPT_OK;
    if ((count & (count - 1)) == 0) {
        listed_checkpoint *more = reallocarray(all->listed, 2 * count + 1, sizeof *more);
        if (more == NULL)
            return fail_no_memory(failure);
        all->listed = more;
    }

    listed_checkpoint *added = &all->listed[all->listed_count++];
    *added = (listed_checkpoint){strdup(info->pointer), strdup(info->job_url), info->id};
    return added->pointer != NULL && added->job_url != NULL ? CKPT_OK : fail_no_memory(failure);
}

static ckpt_status
verify_job(verification *all, const listed_checkpoint *checkpoints, size_t count,
           cli_failure *failure)
{
    const listed_checkpoint *newest = &checkpoints[count - 1];
    ckpt_status status =
        count > 1 ? lookup_tree(all->session, &all->memo, newest->job_url, failure) : CKPT_OK;

    for (size_t i = 0; (status == CKPT_OK || status == CKPT_NOT_FOUND) && i < count; i++)
        status = verify_one(all, checkpoints[i].pointer, failure);
    if (status != CKPT_NOT_FOUND)
        return status;

    /* An operand that lists just one may be its pointer, which has no successor. */
    const char *url = all->listed_count > 1 ? newest->job_url : all->session->command->operands[0];
    return verify_successor(all, url, all->listed_count > 1 ? newest->id : -1, failure);
}

static ckpt_status
verify_all(verification *all, const char *url, cli_failure *failure)
{
    ckpt_status status = stored_each(all->session, url, keep_if_complete, all, failure);

    if (status == CKPT_OK && all->listed_count == 0)
        return verify_successor(all, url, -1, failure);
    for (size_t first = 0, end = 0; status == CKPT_OK && first < all->listed_count; first = end) {
        while (end < all->listed_count &&
               strcmp(all->listed[end].job_url, all->listed[first].job_url) == 0)
            end++;
        status = verify_job(all, &all->listed[first], end - first, failure);
    }
    return status;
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

    for (size_t i = 0; i < all.listed_count; i++) {
        free(all.listed[i].pointer);
        free(all.listed[i].job_url);
    }
    free(all.listed);
    memo_clear(&all.memo);
    if (status == CKPT_OK && output_is_json())
        status = output_json(report, true, failure);
    else
        cJSON_Delete(report);
    return status == CKPT_OK ? conclude(all.counts, url, failure) : status;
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
    .run = run,
};
