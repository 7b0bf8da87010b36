/* What every verb is given: the command, an open storage, and a ckpt_call that signals cancel. */
#ifndef CLI_BASE_SESSION_H
#define CLI_BASE_SESSION_H

#include "cli/base/command.h"
#include "cli/base/plugin.h"

struct cli_session {
    const cli_command *command;
    ckpt_storage *storage;
    ckpt_call call;
    bool has_confirmed_damage; /* See stored_confirm(). */
};

ckpt_status session_load_plugin(cli_failure *failure);

/* The `default_options` of the verbs that survey many jobs, whose requests are small. */
const char *const *session_survey_options(unsigned flags);

/* The configuration for a storage on `url`, with the command line's options. */
ckpt_config session_config(const cli_command *command, const char *url);

/* Make a second session, on the last operand and with --target-option, for copies from `source`.
 * The caller closes its storage. */
ckpt_status session_open_target(const cli_session *source, cli_session *target,
                                cli_failure *failure);

/* Open a storage on the command's URL and run its verb. */
ckpt_status session_run(const cli_command *command, cli_failure *failure);

#endif
