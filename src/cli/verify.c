/* ckpt verify POINTER|URL: checks each complete checkpoint, and shows the verdicts. */
#include "cli/base/output.h"
#include "cli/base/stored.h"
#include "cli/base/text.h"
#include "cli/verbs.h"
#include "cli/verify/audit.h"

#include <stdlib.h>

static const char *const verdict_names[] = {[AUDIT_SOUND] = "sound",
                                            [AUDIT_DAMAGED] = "damaged",
                                            [AUDIT_UNKNOWN] = "unknown",
                                            [AUDIT_GONE] = "gone"};
static const char *const problem_names[] = {[PROBLEM_MISSING] = "missing",
                                            [PROBLEM_WRONG_SIZE] = "wrong_size",
                                            [PROBLEM_CORRUPT] = "corrupt",
                                            [PROBLEM_UNCHECKED] = "unchecked"};

typedef struct verification {
    cli_session *session;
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

static ckpt_status
verify_one(void *context, const ckpt_checkpoint_info *info, cli_failure *failure)
{
    verification *all = context;
    const char *pointer = info->pointer;
    audit result;

    if ((info->flags & CKPT_CHECKPOINT_COMPLETE) == 0)
        return CKPT_OK;

    ckpt_status status = audit_run(all->session, pointer, &result, failure);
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
    free(note);
    audit_clear(&result);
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
    verification all = {session, .array = cJSON_AddArrayToObject(report, "checkpoints")};
    ckpt_status status = output_is_json() && all.array == NULL
                             ? fail_no_memory(failure)
                             : stored_each(session, url, verify_one, &all, failure);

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
        "exists at its size, and names those that do not. --deep also reads them, against their\n"
        "checksums; Flink's have none. The exit status is 5 for damage, and 1 if a checkpoint\n"
        "could not be checked.\n",
    .examples = "  ckpt verify s3://bucket/job/chk-7 --deep\n"
                "  ckpt verify s3://bucket/checkpoints --json\n",
    .run = run,
};
