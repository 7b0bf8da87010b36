/* Loads the plugin through libckpt. */
#include "cli/base/plugin.h"

#include <stdio.h>

const ckpt_plugin *ckpt;

/* libckpt checks only for version 1 of each table. */
static bool
is_new_enough(const ckpt_plugin *plugin)
{
    return CKPT_HAS(ckpt_error_api, plugin->error, reason) &&
           CKPT_HAS(ckpt_completed_api, plugin->completed, metadata_sha256) &&
           CKPT_HAS(ckpt_handle_api, plugin->handle, compare) && plugin->storage->version >= 9 &&
           plugin->metadata->version >= 2 && plugin->version >= 4;
}

bool
plugin_load(char reason[CKPT_HOST_REASON_SIZE])
{
    const ckpt_plugin *loaded;

    if (ckpt_host_load(NULL, &loaded, reason, CKPT_HOST_REASON_SIZE) != CKPT_OK)
        return false;
    if (!is_new_enough(loaded)) {
        snprintf(reason, CKPT_HOST_REASON_SIZE,
                 "the plugin, of release %s, is older than this command", loaded->release);
        return false;
    }
    ckpt = loaded;
    return true;
}
