/* The verbs of the command. To add one, give it a file, declare it here and list it in main.c. */
#ifndef CLI_VERBS_H
#define CLI_VERBS_H

#include "cli/base/command.h"

extern const cli_verb verb_save, verb_restore, verb_latest, verb_ls, verb_inspect, verb_verify,
    verb_rm, verb_gc, verb_prune, verb_cp, verb_mirror, verb_acquire, verb_doctor, verb_du;

#endif
