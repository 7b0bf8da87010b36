/* Prints the verbs and flags that a shell can complete, from their tables. */
#include "cli/base/complete.h"

#include <stdio.h>
#include <string.h>

static void
print_flags(const cli_verb *const *verbs, const char *verb_name)
{
    unsigned flags = FLAGS_OF_EVERY_VERB;

    for (const cli_verb *const *verb = verbs; *verb != NULL; verb++) {
        if (strcmp((*verb)->name, verb_name) == 0)
            flags |= (*verb)->flags;
    }
    for (const cli_flag_info *info = cli_flags; info->name != NULL; info++) {
        if ((flags & info->flag) == 0)
            continue;
        if (info->letter != 0)
            printf("-%c ", info->letter);
        printf("--%s", info->name);
        if (info->value_name != NULL)
            printf(" %s", info->value_name);
        putchar('\n');
    }
}

bool
complete_answer(int argc, char **argv, const cli_verb *const *verbs)
{
    if (argc == 2 && strcmp(argv[1], "__verbs") == 0) {
        for (const cli_verb *const *verb = verbs; *verb != NULL; verb++)
            puts((*verb)->name);
        return true;
    }
    if ((argc == 2 || argc == 3) && strcmp(argv[1], "__flags") == 0) {
        print_flags(verbs, argc == 3 ? argv[2] : "");
        return true;
    }
    return false;
}
