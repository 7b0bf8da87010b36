/* The command line: verbs, their flags, and the parsed result. */
#ifndef CLI_BASE_COMMAND_H
#define CLI_BASE_COMMAND_H

#include "cli/base/failure.h"

#include <stdbool.h>

typedef enum cli_flag {
    FLAG_ID = 1 << 0,
    FLAG_SYNC = 1 << 1,
    FLAG_OPTION = 1 << 2,
    FLAG_JSON = 1 << 3,
    FLAG_VERBOSE = 1 << 4,
    FLAG_HELP = 1 << 5,
    FLAG_VERSION = 1 << 6,
    FLAG_INCREMENTAL = 1 << 7,
    FLAG_KEEP = 1 << 8,
    FLAG_CONFIG = 1 << 9,
    FLAG_DEEP = 1 << 10,
    FLAG_OLDER_THAN = 1 << 11,
    FLAG_DELETE = 1 << 12,
    FLAG_LIST = 1 << 13,
    FLAG_ALLOW_EMPTY = 1 << 14,
    FLAG_SHALLOW = 1 << 15,
    FLAG_FORCE = 1 << 16,
    FLAG_IMMUTABLE = 1 << 17,
    FLAG_DELTA = 1 << 18,
    FLAG_SAVEPOINTS = 1 << 19,
    FLAG_SOUND = 1 << 20,
    FLAG_META = 1 << 21,
    FLAG_COMPRESS = 1 << 22,
    FLAG_IF_EXISTS = 1 << 23,
    FLAG_ONLY = 1 << 24,
    FLAG_PROMETHEUS = 1 << 25,
    FLAG_TARGET_OPTION = 1 << 26,
    FLAG_EVERY = 1 << 27,
    FLAGS_OF_EVERY_VERB =
        FLAG_OPTION | FLAG_CONFIG | FLAG_JSON | FLAG_VERBOSE | FLAG_HELP | FLAG_VERSION
} cli_flag;

typedef struct cli_flag_info {
    cli_flag flag;
    char letter; /* The short form, or 0. */
    const char *name;
    const char *value_name; /* NULL if it takes no value. */
    const char *summary;
} cli_flag_info;

typedef struct cli_session cli_session;

typedef struct cli_verb {
    const char *name;
    const char *operand_names; /* As --help shows them, such as "DIR JOB". */
    size_t operand_count;
    bool repeats_operand; /* It takes its last operand any number of times. */
    size_t url_operand;   /* The operand that the storage is opened on. */
    bool has_folder;      /* Its other operand is DIR, a local folder. */
    unsigned flags;       /* The flags that it takes besides FLAGS_OF_EVERY_VERB. */
    bool may_keep_none;   /* It takes --keep 0. */
    const char *summary;
    const char *description; /* Lines that each end in a newline. */
    const char *examples;    /* Likewise. */
    /* May be NULL. Gives the verb's default plugin options for the flags that were given, as name,
     * value, ..., NULL. */
    const char *const *(*default_options)(unsigned flags);
    ckpt_status (*run)(cli_session *session, cli_failure *failure);
} cli_verb;

typedef struct cli_command {
    const cli_verb *verb; /* NULL only with FLAG_HELP or FLAG_VERSION. */
    const char **operands;
    size_t operand_count;
    unsigned flags; /* The flags that were given. */
    int64_t id;
    int64_t keep;
    uint64_t older_than_ms;
    uint64_t every_ms;
    const char **target_options; /* As `options`. */
    const char **options;        /* For ckpt_config. */
    const char **meta;           /* As `options`. */
    const char **immutable;      /* Globs, and then NULL. NULL if there are none. */
    const char **only;           /* Paths, likewise. */
} cli_command;

extern const cli_flag_info cli_flags[]; /* Ends with a NULL name. */

/* `verbs` ends with NULL. `argv` is modified, and `command` points into it. Even after a failure,
 * `command->flags` says whether --json was given, and `command` must be freed. */
ckpt_status command_parse(int argc, char **argv, const cli_verb *const *verbs, cli_command *command,
                          cli_failure *failure);

void command_free(cli_command *command);

#endif
