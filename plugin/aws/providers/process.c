/* Credentials from the output of a profile's credential_process. */
#include "aws/providers/source.h"

#include "base/clock.h"
#include "base/command.h"

enum { PROCESS_TIMEOUT_MS = 60000 };

ckpt_status
ckpt_provider_from_process(ckpt_provider *provider, const ckpt_key_source *source,
                           ckpt_credentials **credentials, ckpt_error **error)
{
    ckpt_buffer output = {0};
    ckpt_status status =
        ckpt_command_run(source->command, PROCESS_TIMEOUT_MS, CKPT_LARGEST_CREDENTIALS,
                         &provider->cancelled, &output, error);

    if (status == CKPT_OK)
        status = ckpt_credentials_from_json(ckpt_buffer_text(&output), output.length,
                                            ckpt_unix_time_us() / 1000, NULL, credentials, error);
    ckpt_buffer_wipe(&output);
    return status;
}
