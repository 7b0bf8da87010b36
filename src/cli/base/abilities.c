#include "cli/base/abilities.h"

#include "cli/base/text.h"

#include <string.h>

typedef struct search {
    const char *name;
    bool is_lacking;
} search;

const char *
ability_name(const char *setting)
{
    static const char prefix[] = "ability.";

    return text_starts_with(setting, prefix) ? setting + strlen(prefix) : NULL;
}

static void
note_setting(void *context, const char *setting, const char *value, const char *source)
{
    search *wanted = context;
    const char *name = ability_name(setting);

    (void)source;
    if (name != NULL && strcmp(name, wanted->name) == 0)
        wanted->is_lacking = strcmp(value, "no") == 0;
}

bool
ability_is_lacking(ckpt_storage *storage, const char *url, const char *name)
{
    search wanted = {.name = name};

    return ckpt->storage->describe(storage, url, note_setting, &wanted, NULL) == CKPT_OK &&
           wanted.is_lacking;
}
