/* Loads the plugin through libckpt. */
#include "cli/base/plugin.h"

const ckpt_plugin *ckpt;

bool
plugin_load(char reason[CKPT_HOST_REASON_SIZE])
{
    return ckpt_host_load(NULL, &ckpt, reason, CKPT_HOST_REASON_SIZE) == CKPT_OK;
}
