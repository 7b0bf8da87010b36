/* ckpt mirror SOURCE TARGET: keeps a standby copy of every job's latest checkpoint. */
#include "cli/base/clock.h"
#include "cli/base/interrupt.h"
#include "cli/base/output.h"
#include "cli/mirror/report.h"
#include "cli/mirror/round.h"
#include "cli/verbs.h"

/* With two, a restore from the latest copy outlasts the round that replaces it. */
enum { USUAL_KEEP = 2, PAUSE_STEP_MS = 100 };

typedef struct mirror_run {
    cli_session *source;
    cli_session target;
    bool is_apart;
    bool cannot_go_on; /* Another round would fail in the same way. */
} mirror_run;

static ckpt_status
run_round(mirror_run *run, cli_failure *failure)
{
    const cli_command *command = run->source->command;
    uint64_t keep = (command->flags & FLAG_KEEP) != 0 ? (uint64_t)command->keep : USUAL_KEEP;
    mirror_jobs jobs = {0};
    cli_failure printing = {0};
    ckpt_status status = run->is_apart
                             ? CKPT_OK
                             : ckpt->mirror->check_apart(run->source->storage, run->target.storage,
                                                         &run->source->call, &failure->cause);

    run->is_apart = status == CKPT_OK;
    run->cannot_go_on = status == CKPT_INVALID;
    if (run->cannot_go_on)
        return status;
    if (status == CKPT_OK)
        status = mirror_round(run->source, &run->target, keep, &jobs, failure);

    /* A single round that reached no job has only its error to show. */
    bool has_report = command->every_ms > 0 || (jobs.count > 0 && status != CKPT_NOT_FOUND);
    ckpt_status printed =
        has_report ? mirror_report(command, &jobs, status, failure, &printing) : CKPT_OK;
    mirror_jobs_clear(&jobs);
    if (printed == CKPT_OK)
        return status;
    run->cannot_go_on = true;
    failure_clear(failure);
    *failure = printing;
    return printed;
}

static ckpt_status
repeat(mirror_run *run, cli_failure *failure)
{
    uint64_t every_ms = run->source->command->every_ms;

    interrupt_set_outcome(CKPT_OK, NULL, NULL);
    while (interrupt_check(failure) == CKPT_OK) {
        uint64_t start_us = clock_us();
        ckpt_status status = run_round(run, failure);

        if (run->cannot_go_on)
            return status;
        if (status != CKPT_OK && status != CKPT_CANCELLED)
            output_error(failure, status);
        failure_clear(failure);
        while ((clock_us() - start_us) / 1000 < every_ms && interrupt_check(failure) == CKPT_OK)
            clock_sleep_ms(every_ms < PAUSE_STEP_MS ? (unsigned)every_ms : PAUSE_STEP_MS);
    }
    return failure_dismiss(failure);
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    bool repeats = (session->command->flags & FLAG_EVERY) != 0;
    mirror_run state = {.source = session};

    if (repeats && session->command->every_ms == 0)
        return fail(failure, CKPT_INVALID, "--every takes a duration above 0");

    ckpt_status status = session_open_target(session, &state.target, failure);
    if (status == CKPT_OK)
        status = repeats ? repeat(&state, failure) : run_round(&state, failure);
    ckpt->storage->close(state.target.storage);
    return status;
}

const cli_verb verb_mirror = {
    .name = "mirror",
    .operand_names = "SOURCE TARGET",
    .operand_count = 2,
    .flags = FLAG_KEEP | FLAG_EVERY | FLAG_TARGET_OPTION,
    .summary = "keep a standby copy of every job's latest checkpoint",
    .description =
        "Copies the latest checkpoint of each job at or under SOURCE to the same path under\n"
        "TARGET. Only what TARGET lacks is sent, and it is checked on the way. TARGET can be\n"
        "restored at every moment, without SOURCE. Savepoints are not copied.\n"
        "\n"
        "It then keeps each job's newest 2 copies, or N, and frees what only older ones used. A\n"
        "job's folder that holds anyone else's checkpoint is left alone, as a conflict.\n"
        "\n"
        "TARGET gets the options of SOURCE, less those about a server or an account that\n"
        "--target-option names. A session token never goes to the other end's endpoint. Other\n"
        "users can see a command line, so give secrets with profile=NAME or config_file=FILE.\n",
    .examples = "  ckpt mirror s3://bucket/checkpoints s3://standby/checkpoints\n"
                "  ckpt mirror s3://bucket/jobs s3://standby/jobs --target-option profile=standby\n"
                "  ckpt mirror s3://bucket/job /mnt/standby/job --keep 5 --every 1m\n",
    .run = run,
};
