/* ckpt gc URL: has the plugin collect garbage, and shows what it found. */
#include "cli/base/abilities.h"
#include "cli/base/output.h"
#include "cli/gc/findings.h"
#include "cli/gc/references.h"
#include "cli/verbs.h"

enum { HOUR_MS = 3600 * 1000 };

typedef struct collection {
    cli_session *session;
    gc_findings findings;
    bool met_flink;
    bool met_outside;
} collection;

static ckpt_status
give_references(void *context, ckpt_inquiry *inquiry)
{
    collection *state = context;
    ckpt_status status = gc_give_references(state->session, inquiry);

    state->met_flink |= status == CKPT_OK;
    return status;
}

static void
keep_finding(void *context, const ckpt_finding *finding)
{
    collection *state = context;

    state->met_outside |= finding->kind == CKPT_FOUND_OUTSIDE;
    gc_findings_add(&state->findings, finding);
}

static void
print_notes(const collection *state, uint64_t grace_ms)
{
    unsigned flags = state->session->command->flags;

    if (state->met_outside)
        output_note("some state lies outside '%s', as it does under entropy injection, after a "
                    "restore from elsewhere and in a copy; to see garbage there, name a folder "
                    "above both",
                    state->session->command->operands[0]);
    if (state->met_flink && (flags & FLAG_OLDER_THAN) != 0 && grace_ms < HOUR_MS)
        output_note("warning: --older-than is all that protects the pending checkpoints of a "
                    "running Flink job; see 'ckpt gc --help'");
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    const cli_command *command = session->command;
    collection state = {.session = session};
    ckpt_collection request = {
        .size = sizeof request,
        .grace_ms = command->older_than_ms,
        .context = &state,
        .report = keep_finding,
        .references = give_references,
    };

    if ((command->flags & FLAG_DELETE) != 0)
        request.flags |= CKPT_COLLECT_DELETE;
    if ((command->flags & FLAG_OLDER_THAN) != 0 && command->older_than_ms == 0)
        request.flags |= CKPT_COLLECT_NO_GRACE;

    ckpt_status status = ckpt->storage->collect(session->storage, command->operands[0], &request,
                                                &session->call, &failure->cause);
    state.findings.keeps_versions =
        ability_is_lacking(session->storage, command->operands[0], "deletes_free_space");
    if (status == CKPT_OK) {
        status = gc_findings_print(&state.findings, command, true, failure);
    } else if (state.findings.count > 0) {
        cli_failure ignored = {0};

        gc_findings_print(&state.findings, command, false, &ignored);
        failure_clear(&ignored);
    }
    print_notes(&state, request.grace_ms);
    gc_findings_clear(&state.findings);
    return status;
}

const cli_verb verb_gc = {
    .name = "gc",
    .operand_names = "URL",
    .operand_count = 1,
    .flags = FLAG_OLDER_THAN | FLAG_DELETE | FLAG_LIST,
    .summary = "find what no checkpoint references, and delete it if asked",
    .description =
        "Reads every checkpoint under URL, ours and Flink's, and shows the shared state that none\n"
        "references, abandoned checkpoints and unfinished uploads. Nothing goes without --delete,\n"
        "or while a checkpoint cannot be read or misses a file.\n"
        "\n"
        "URL must hold every job that may use another's files. Beside a running Flink job,\n"
        "--older-than must exceed twice its checkpoint timeout and interval together.\n",
    .examples = "  ckpt gc s3://bucket/checkpoints\n"
                "  ckpt gc s3://bucket/checkpoints --older-than 7d --list\n"
                "  ckpt gc s3://bucket/checkpoints --delete\n",
    .default_options = session_survey_options,
    .run = run,
};
