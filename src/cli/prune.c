/* ckpt prune ROOT: has the plugin reclaim dead jobs, and shows what became of each. */
#include "cli/base/abilities.h"
#include "cli/base/output.h"
#include "cli/base/progress.h"
#include "cli/gc/jobs.h"
#include "cli/gc/references.h"
#include "cli/verbs.h"

enum { HOUR_MS = 3600 * 1000 };

typedef struct pruning {
    cli_session *session;
    gc_jobs jobs;
    _Atomic bool met_flink;
} pruning;

static ckpt_status
give_references(void *context, ckpt_inquiry *inquiry)
{
    pruning *state = context;
    ckpt_status status = gc_give_references(state->session, inquiry);

    state->met_flink |= status == CKPT_OK;
    return status;
}

static void
keep_finding(void *context, const ckpt_finding *finding)
{
    gc_jobs_add(&((pruning *)context)->jobs, finding);
}

static void
print_notes(const pruning *state)
{
    const cli_command *command = state->session->command;

    if (state->jobs.has_state_outside)
        output_note("some state lies outside '%s' and is not pruned, as under entropy injection; "
                    "name a folder above both",
                    command->operands[0]);
    if (state->met_flink && command->older_than_ms < HOUR_MS)
        output_note("warning: --older-than is all that tells a running Flink job from a dead one; "
                    "see 'ckpt prune --help'");
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    const cli_command *command = session->command;
    const char *root = command->operands[0];
    uint64_t keep = (command->flags & FLAG_KEEP) != 0 ? (uint64_t)command->keep : 1;
    pruning state = {.session = session};
    ckpt_collection request = {
        .size = sizeof request,
        .flags = command->older_than_ms == 0 ? CKPT_COLLECT_NO_GRACE : 0,
        .grace_ms = command->older_than_ms,
        .context = &state,
        .report = keep_finding,
        .references = give_references,
    };

    if ((command->flags & FLAG_OLDER_THAN) == 0) {
        failure_advise(failure, "say how long a job must have been silent, as in --older-than 30d");
        return fail(failure, CKPT_INVALID, "'prune' needs --older-than");
    }
    if ((command->flags & FLAG_DELETE) != 0)
        request.flags |= CKPT_COLLECT_DELETE;

    progress_bar *bar = progress_start(session->storage, PROGRESS_PRUNING, 0);
    ckpt_status status = ckpt->storage->prune(session->storage, root, &request, keep,
                                              &session->call, &failure->cause);
    progress_stop(bar);

    state.jobs.keeps_versions = ability_is_lacking(session->storage, root, "deletes_free_space");
    if (status == CKPT_OK) {
        status = gc_jobs_print(&state.jobs, command, true, failure);
    } else if (state.jobs.count > 0) {
        cli_failure ignored = {0};

        gc_jobs_print(&state.jobs, command, false, &ignored);
        failure_clear(&ignored);
    }
    print_notes(&state);
    gc_jobs_clear(&state.jobs);
    return status;
}

const cli_verb verb_prune = {
    .name = "prune",
    .operand_names = "ROOT",
    .operand_count = 1,
    .flags = FLAG_OLDER_THAN | FLAG_KEEP | FLAG_DELETE | FLAG_LIST,
    .may_keep_none = true,
    .summary = "find dead jobs, and reclaim their space if asked",
    .description =
        "A job under ROOT is dead if nothing in it was written for AGE, which must be given. It\n"
        "keeps its newest N sound checkpoints, 1 by default, and what they need. The rest of its\n"
        "checkpoints and state goes, but only with --delete. Savepoints, other programs' files\n"
        "and whatever a remaining checkpoint of any job references all stay.\n"
        "\n"
        "ROOT must hold every Flink job that may use another's files, unless it is one job and\n"
        "they lie beside it. AGE must exceed the longest that a job goes without a checkpoint.\n"
        "With --keep 0, no Flink job may be starting from a dead job's checkpoint.\n",
    .examples = "  ckpt prune s3://bucket/checkpoints --older-than 30d\n"
                "  ckpt prune s3://bucket/checkpoints --older-than 30d --delete\n"
                "  ckpt prune s3://bucket/checkpoints --older-than 180d --keep 0 --delete\n",
    .default_options = session_survey_options,
    .run = run,
};
