/* Sets up the plugin, the storage and signal handling around a verb. */
#include "cli/base/session.h"

#include "cli/base/interrupt.h"
#include "cli/base/output.h"

ckpt_status
session_load_plugin(cli_failure *failure)
{
    char reason[CKPT_HOST_REASON_SIZE];

    if (plugin_load(reason))
        return CKPT_OK;

    /* Report CKPT_INVALID, not the loader's status: a script would take CKPT_NOT_FOUND to mean that
     * there is no checkpoint. */
    failure_advise(failure, "check CKPT_PLUGIN, or install ckpt again");
    return fail(failure, CKPT_INVALID, "%s", reason);
}

static void
log_line(void *context, int32_t level, const char *message)
{
    (void)context;
    output_note("%s%s", level == CKPT_LOG_WARNING ? "warning: " : "", message);
}

const char *const *
session_survey_options(unsigned flags)
{
    static const char *const options[] = {"max_connections", "192", NULL};

    (void)flags;
    return options;
}

ckpt_config
session_config(const cli_command *command, const char *url)
{
    return (ckpt_config){
        .size = sizeof(ckpt_config),
        .checkpoint_url = url,
        .options = command->options,
        .default_options = command->verb->default_options != NULL
                               ? command->verb->default_options(command->flags)
                               : NULL,
        .log = log_line,
        .log_level = (command->flags & FLAG_VERBOSE) != 0 ? CKPT_LOG_TRACE : CKPT_LOG_WARNING,
    };
}

static ckpt_status
open_storage(cli_session *session, cli_failure *failure)
{
    const cli_command *command = session->command;
    /* A target with options of its own gets another storage, so this one is the source's. */
    size_t operand = (command->flags & FLAG_TARGET_OPTION) != 0 ? 0 : command->verb->url_operand;
    const ckpt_config config = session_config(command, command->operands[operand]);

    return ckpt->storage->open(&config, &session->storage, &failure->cause);
}

ckpt_status
session_open_target(const cli_session *source, cli_session *target, cli_failure *failure)
{
    const cli_command *command = source->command;
    ckpt_config config = session_config(command, command->operands[1]);

    config.options = command->target_options;
    *target = (cli_session){.command = command, .call = source->call};

    ckpt_status status =
        ckpt->mirror->open_target(source->storage, &config, &target->storage, &failure->cause);
    return status == CKPT_OK ? status : fail(failure, status, "the target");
}

/* Replace the message with "interrupted", since it does not matter which request was cancelled.
 * Keep the advice. */
static void
reword_as_interrupt(cli_failure *failure)
{
    cli_failure interrupt = {0};

    if (interrupt_check(&interrupt) == CKPT_OK)
        return;
    interrupt.advice = failure->advice;
    failure->advice = NULL;
    failure_clear(failure);
    *failure = interrupt;
}

ckpt_status
session_run(const cli_command *command, cli_failure *failure)
{
    cli_session session = {.command = command, .call = {.size = sizeof session.call}};
    ckpt_status status = session_load_plugin(failure);

    if (status != CKPT_OK)
        return status;

    status = ckpt->cancel->create(&session.call.cancel, &failure->cause);
    if (status == CKPT_OK)
        status = interrupt_start(session.call.cancel, failure);
    if (status == CKPT_OK)
        status = open_storage(&session, failure);
    if (status == CKPT_OK)
        status = command->verb->run(&session, failure);
    if (status == CKPT_CANCELLED)
        reword_as_interrupt(failure);

    ckpt->storage->close(session.storage);
    interrupt_stop();
    ckpt->cancel->free(session.call.cancel);
    return status;
}
