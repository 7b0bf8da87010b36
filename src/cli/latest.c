/* ckpt latest URL: names the newest complete checkpoint. */
#include "cli/base/output.h"
#include "cli/base/stored.h"
#include "cli/verbs.h"
#include "cli/verify/inventory.h"

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    ckpt_completed *completed = NULL;
    ckpt_status status = stored_latest(session, session->command->operands[0], &completed, failure);

    if (status != CKPT_OK)
        return status;

    ckpt_checkpoint_info info = *ckpt->completed->info(completed);
    bool is_readable;
    status = inventory_correct_info(session, completed, &info, &is_readable, failure);
    if ((info.flags & CKPT_CHECKPOINT_DAMAGED) != 0)
        output_note("warning: the _metadata of '%s' is damaged; 'ckpt verify' says why",
                    info.pointer);
    if (status == CKPT_OK)
        status = output_checkpoint(&info, failure);
    ckpt->completed->free(completed);
    return status;
}

const cli_verb verb_latest = {
    .name = "latest",
    .operand_names = "URL",
    .operand_count = 1,
    .summary = "print the pointer of the newest complete checkpoint",
    .description =
        "Prints the pointer of a job's highest complete checkpoint. For a folder of jobs it takes\n"
        "the job that committed last. The exit status is 3 only when the store answered and holds\n"
        "no complete checkpoint there.\n",
    .examples = "  ckpt latest s3://bucket/job\n"
                "  ckpt latest s3://bucket --json\n",
    .run = run,
};
