/* Answers the shell completion in packaging/completion.sh, from the tables of verbs and flags. */
#ifndef CLI_BASE_COMPLETE_H
#define CLI_BASE_COMPLETE_H

#include "cli/base/command.h"

/*
 * If the command line is one of these queries, print the answer and return true. They are private
 * to the completion, and may change.
 *
 *     ckpt __verbs          A line for each verb.
 *     ckpt __flags [VERB]   A line such as "-o --option KEY=VALUE" for each flag that VERB takes.
 *                           For no VERB, or an unknown one, the flags that every verb takes.
 */
bool complete_answer(int argc, char **argv, const cli_verb *const *verbs);

#endif
