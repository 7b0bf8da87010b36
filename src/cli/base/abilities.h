/* What the plugin has learnt of a store, which it describes as settings named "ability.NAME". */
#ifndef CLI_BASE_ABILITIES_H
#define CLI_BASE_ABILITIES_H

#include "cli/base/plugin.h"

#include <stdbool.h>

/* The NAME of such a setting, or NULL for any other setting. */
const char *ability_name(const char *setting);

/* Whether the store at `url` has shown that it lacks the ability `name`. */
bool ability_is_lacking(ckpt_storage *storage, const char *url, const char *name);

#endif
