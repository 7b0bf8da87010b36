/* ckpt acquire JOB: becomes the job's owner, and prints the new epoch. */
#include "cli/base/output.h"
#include "cli/base/session.h"
#include "cli/verbs.h"

#include <inttypes.h>

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    uint64_t epoch = 0;
    ckpt_status status =
        ckpt->storage->acquire(session->storage, &session->call, &epoch, &failure->cause);

    if (status != CKPT_OK)
        return status;
    if (!output_is_json()) {
        printf("%" PRIu64 "\n", epoch);
        return output_flush(failure);
    }

    cJSON *result = cJSON_CreateObject();
    bool is_built = json_add_text(result, "url", session->command->operands[0]) &&
                    json_add_integer(result, "epoch", epoch);
    return output_json(result, is_built, failure);
}

const cli_verb verb_acquire = {
    .name = "acquire",
    .operand_names = "JOB",
    .operand_count = 1,
    .summary = "become the job's owner, and shut out earlier ones",
    .description =
        "Makes the caller the job's owner, and prints its epoch. Give that to later commands as\n"
        "-o epoch=N. Earlier owners can then neither commit nor remove anything: they get exit\n"
        "status 4. Acquire the job first, and restore it after.\n"
        "\n"
        "Once a job has an owner, 'save' and 'cp' into it need the epoch. 'rm' and 'gc' do not.\n",
    .examples = "  ckpt acquire s3://bucket/job --json\n"
                "  epoch=$(ckpt acquire s3://bucket/job)\n"
                "  ckpt save ./state s3://bucket/job -o epoch=\"$epoch\"\n",
    .run = run,
};
