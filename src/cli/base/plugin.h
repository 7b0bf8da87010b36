/* The loaded plugin, which the whole command calls through `ckpt`. */
#ifndef CLI_BASE_PLUGIN_H
#define CLI_BASE_PLUGIN_H

#include <ckpt/host.h>
#include <stdbool.h>

/* NULL until plugin_load() has succeeded, and constant from then on. */
extern const ckpt_plugin *ckpt;

/* On failure, gives false and says why in `reason`. */
bool plugin_load(char reason[CKPT_HOST_REASON_SIZE]);

#endif
