/* Credentials from the host's `keys` callback. */
#include "aws/providers/source.h"

#include "base/clock.h"
#include "base/process.h"

ckpt_status
ckpt_provider_from_host(const ckpt_options *options, ckpt_credentials **credentials,
                        ckpt_error **error)
{
    ckpt_keys keys = {.size = sizeof keys};

    /* Once exit has begun, the host may have freed what its callback uses. */
    if (ckpt_process_exiting())
        return ckpt_fail(error, CKPT_CANCELLED, "the process is exiting");

    int number = options->host_keys(options->host_keys_context, &keys);
    return number
               ? ckpt_fail_errno(error, number, "it failed")
               : ckpt_credentials_new(&keys, ckpt_unix_time_us() / 1000, NULL, credentials, error);
}
