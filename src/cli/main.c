/* The entry point of the ckpt command, which uses the plugin through its public ABI alone. */
#include "cli/base/complete.h"
#include "cli/base/help.h"
#include "cli/base/output.h"
#include "cli/base/session.h"
#include "cli/base/text.h"
#include "cli/verbs.h"

#include <ckpt/host.h>
#include <signal.h>

/* In the order of --help. */
static const cli_verb *const verbs[] = {&verb_save,    &verb_restore, &verb_latest, &verb_ls,
                                        &verb_du,      &verb_inspect, &verb_verify, &verb_rm,
                                        &verb_gc,      &verb_prune,   &verb_cp,     &verb_mirror,
                                        &verb_acquire, &verb_doctor,  NULL};

static ckpt_status
print_version(cli_failure *failure)
{
    ckpt_status status = session_load_plugin(failure);
    const char *path;

    if (status != CKPT_OK)
        return fail(failure, status, "release " PACKAGE_VERSION);
    path = ckpt_host_path(ckpt);
    if (path == NULL)
        path = "an unknown file";

    if (output_is_json()) {
        cJSON *result = cJSON_CreateObject();
        bool is_built = cJSON_AddStringToObject(result, "release", PACKAGE_VERSION) &&
                        cJSON_AddStringToObject(result, "plugin_release", ckpt->release) &&
                        cJSON_AddStringToObject(result, "plugin_path", path);

        return output_json(result, is_built, failure);
    }
    printf("ckpt " PACKAGE_VERSION "\nplugin %s from ", ckpt->release);
    text_put_line(path, stdout);
    return output_flush(failure);
}

static ckpt_status
run(const cli_command *command, cli_failure *failure)
{
    if ((command->flags & FLAG_HELP) != 0) {
        help_print(verbs, command->verb);
        return output_flush(failure);
    }
    if ((command->flags & FLAG_VERSION) != 0)
        return print_version(failure);
    return session_run(command, failure);
}

int
main(int argc, char **argv)
{
    cli_failure failure = {0};
    cli_command command;
    ckpt_status status;

    /* Make a closed pipe or a file size limit fail the write instead of killing the process, so
     * that the verb can report it and clean up. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    output_init();
    if (complete_answer(argc, argv, verbs))
        return 0;

    status = command_parse(argc, argv, verbs, &command, &failure);
    if ((command.flags & FLAG_JSON) != 0)
        output_use_json();
    if (status == CKPT_OK)
        status = run(&command, &failure);
    if (status != CKPT_OK)
        output_error(&failure, status);

    failure_clear(&failure);
    command_free(&command);
    return failure_exit_status(status);
}
