/* Prints the overview and each verb's page of --help. */
#include "cli/base/help.h"

#include <stdio.h>

enum { SUMMARY_COLUMN = 28 };

static void
print_summary(int column, const char *summary)
{
    printf("%*s%s\n", column < SUMMARY_COLUMN ? SUMMARY_COLUMN - column : 1, "", summary);
}

static void
print_flags(unsigned flags)
{
    puts("\nFlags:");
    for (const cli_flag_info *info = cli_flags; info->name != NULL; info++) {
        int column;

        if ((flags & info->flag) == 0)
            continue;
        column = info->letter != 0 ? printf("  -%c, ", info->letter) : printf("      ");
        column += printf("--%s %s", info->name, info->value_name != NULL ? info->value_name : "");
        print_summary(column, info->summary);
    }
}

static void
print_overview(const cli_verb *const *verbs)
{
    puts("Usage: ckpt COMMAND [FLAGS] OPERANDS\n\n"
         "Saves folders as checkpoints in S3 or a file system, and restores them. Inspects,\n"
         "verifies, copies and collects those and Apache Flink's.\n\n"
         "Commands:");
    for (const cli_verb *const *verb = verbs; *verb != NULL; verb++)
        print_summary(printf("  %s %s", (*verb)->name, (*verb)->operand_names), (*verb)->summary);
    print_flags(FLAGS_OF_EVERY_VERB);
    puts("\nExamples:\n"
         "  ckpt save ./state s3://bucket/job\n"
         "  ckpt restore s3://bucket/job ./restored\n"
         "  ckpt ls s3://bucket -o endpoint=http://127.0.0.1:9000\n"
         "  ckpt save --help\n\n"
         "A URL is s3://bucket/key, file:///path or a plain path. A JOB is the URL of a folder of\n"
         "checkpoints, and a POINTER that of one checkpoint, such as s3://bucket/job/chk-7.\n"
         "\n"
         "S3 is reached with the standard AWS settings: variables such as AWS_ACCESS_KEY_ID,\n"
         "AWS_PROFILE, AWS_REGION and AWS_ENDPOINT_URL; ~/.aws/config and ~/.aws/credentials; and\n"
         "roles, whether assumed, from a web identity token, or given by ECS, EKS or EC2.\n"
         "'ckpt doctor URL' shows which are in use.");
}

void
help_print(const cli_verb *const *verbs, const cli_verb *verb)
{
    if (verb == NULL) {
        print_overview(verbs);
    } else {
        printf("Usage: ckpt %s [FLAGS] %s\n\n%s", verb->name, verb->operand_names,
               verb->description);
        print_flags(verb->flags | FLAGS_OF_EVERY_VERB);
        printf("\nExamples:\n%s", verb->examples);
    }
    puts("\nExit status: 0 done, 1 failed, 2 usage or configuration, 3 no such checkpoint,\n"
         "4 conflict, 5 damaged, 6 outcome unknown.");
}
