/* ckpt latest URL: names the newest complete checkpoint. */
#include "cli/base/newest.h"
#include "cli/base/output.h"
#include "cli/verbs.h"
#include "cli/verify/inventory.h"

static ckpt_status
print_checkpoint(cli_session *session, const ckpt_completed *completed, void *context,
                 cli_failure *failure)
{
    ckpt_checkpoint_info info = *ckpt->completed->info(completed);
    bool is_readable;
    ckpt_status status = inventory_correct_info(session, completed, &info, &is_readable, failure);

    (void)context;
    if (status != CKPT_OK)
        return status;
    if ((info.flags & CKPT_CHECKPOINT_DAMAGED) != 0)
        output_note("warning: the _metadata of '%s' is damaged; 'ckpt verify' says why",
                    info.pointer);
    return output_checkpoint(&info, failure);
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    return newest_use(session, session->command->operands[0], NEWEST_OF_ANY_JOB, print_checkpoint,
                      NULL, failure);
}

const cli_verb verb_latest = {
    .name = "latest",
    .operand_names = "URL",
    .operand_count = 1,
    .summary = "print the pointer of the newest complete checkpoint",
    .description =
        "Prints the pointer of a job's highest complete checkpoint. For a folder of jobs it takes\n"
        "the job that committed last, and warns if that is in doubt. The exit status is 3 only "
        "when\n"
        "the store answered and holds no complete checkpoint there.\n",
    .examples = "  ckpt latest s3://bucket/job\n"
                "  ckpt latest s3://bucket --json\n",
    .run = run,
};
