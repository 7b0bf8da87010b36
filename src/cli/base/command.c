/* Parses the command line with getopt_long(), from the table of flags. */
#include "cli/base/command.h"

#include "cli/base/operand.h"
#include "cli/base/text.h"
#include "common/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const cli_flag_info cli_flags[] = {
    {FLAG_ID, 0, "id", "N", "save as checkpoint N instead of the next free id"},
    {FLAG_INCREMENTAL, 0, "incremental", NULL,
     "send only content that the latest checkpoint lacks"},
    {FLAG_IMMUTABLE, 0, "immutable", "GLOB",
     "files of such names never change: do not read them again"},
    {FLAG_COMPRESS, 0, "compress", NULL, "compress with zstd whatever shrinks"},
    {FLAG_META, 0, "meta", "KEY=VALUE", "commit a named string, such as an offset, with the tree"},
    {FLAG_KEEP, 0, "keep", "N", "remove all but a job's newest N checkpoints"},
    {FLAG_ALLOW_EMPTY, 0, "allow-empty", NULL, "save a tree with no files after one that had some"},
    {FLAG_DELTA, 0, "delta", NULL, "update an older tree in DIR, fetching only what differs"},
    {FLAG_ONLY, 0, "only", "PATH", "restore just this part or subfolder, as DIR/PATH"},
    {FLAG_IF_EXISTS, 0, "if-exists", NULL, "succeed if the job has no checkpoint yet"},
    {FLAG_SYNC, 0, "sync", NULL, "flush the restored tree to disk before reporting success"},
    {FLAG_SAVEPOINTS, 0, "savepoints", NULL, "count complete savepoints too"},
    {FLAG_SOUND, 0, "sound", NULL, "check that its files are there, or else take an older one"},
    {FLAG_DEEP, 0, "deep", NULL, "read every byte, and check the checksums that there are"},
    {FLAG_SHALLOW, 0, "shallow", NULL, "do not read the objects that S3 copies by itself"},
    {FLAG_FORCE, 0, "force", NULL, "remove it even if a Flink job may need its files"},
    {FLAG_OLDER_THAN, 0, "older-than", "AGE",
     "spare all that is younger; for gc, the default is 24h"},
    {FLAG_DELETE, 0, "delete", NULL, "delete the garbage instead of only showing it"},
    {FLAG_LIST, 0, "list", NULL, "show each object, not only the totals"},
    {FLAG_EVERY, 0, "every", "DURATION", "start a round this often, until a signal comes"},
    {FLAG_TARGET_OPTION, 0, "target-option", "KEY=VALUE",
     "set a plugin option for the target alone"},
    {FLAG_PROMETHEUS, 0, "prometheus", NULL, "print metrics in Prometheus's text format"},
    {FLAG_OPTION, 'o', "option", "KEY=VALUE", "set a plugin option, such as endpoint or timeout"},
    {FLAG_CONFIG, 0, "config", "FILE", "read plugin options from a JSON file; -o overrides it"},
    {FLAG_JSON, 0, "json", NULL, "print results and errors as JSON"},
    {FLAG_VERBOSE, 'v', "verbose", NULL, "log every request to standard error"},
    {FLAG_HELP, 'h', "help", NULL, "show this help"},
    {FLAG_VERSION, 0, "version", NULL, "show the release, and which plugin is used"},
    {0},
};

enum {
    FLAG_COUNT = sizeof cli_flags / sizeof cli_flags[0] - 1,
    CODE_OPERAND = 1,     /* What getopt_long() returns for a word that is no flag. */
    FIRST_LONG_CODE = 256 /* Larger than any short flag's letter. */
};

typedef struct parser {
    const cli_verb *const *verbs;
    cli_command *command;

    const char *keep; /* Its least value depends on the verb, which may come later. */
    char letters[3 + 2 * FLAG_COUNT];
    struct option names[FLAG_COUNT + 1];
} parser;

static void
describe_flags_to_getopt(parser *state)
{
    /* '-' allows flags after operands, even under POSIXLY_CORRECT. ':' stops getopt_long() from
     * printing its own errors. */
    char *letter = stpcpy(state->letters, "-:");

    for (int i = 0; i < FLAG_COUNT; i++) {
        const cli_flag_info *info = &cli_flags[i];
        int has_value = info->value_name != NULL ? required_argument : no_argument;

        state->names[i] = (struct option){info->name, has_value, NULL, FIRST_LONG_CODE + i};
        if (info->letter != 0) {
            *letter++ = info->letter;
            if (has_value == required_argument)
                *letter++ = ':';
        }
    }
}

static const cli_flag_info *
find_flag(int code)
{
    for (int i = 0; i < FLAG_COUNT; i++) {
        if (code == FIRST_LONG_CODE + i || (code != 0 && code == cli_flags[i].letter))
            return &cli_flags[i];
    }
    return NULL;
}

static ckpt_status
take_number(const char *flag, const char *text, int64_t least, int64_t *number,
            cli_failure *failure)
{
    char *end;

    errno = 0;
    *number = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end != '\0' || errno != 0 || *number < least)
        return fail(failure, CKPT_INVALID,
                    "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", flag,
                    least, INT64_MAX, text);
    return CKPT_OK;
}

static ckpt_status
take_duration(const cli_flag_info *info, const char *text, uint64_t *duration_ms,
              cli_failure *failure)
{
    if (ckpt_parse_age_ms(text, duration_ms))
        return CKPT_OK;
    return fail(failure, CKPT_INVALID,
                "--%s takes 0 or a number with a unit, as in 90s, 1h30m, 7d or 2w, not '%s'",
                info->name, text);
}

static ckpt_status
add_word(const char ***list, const char *word, cli_failure *failure)
{
    size_t count = 0;

    while (*list != NULL && (*list)[count] != NULL)
        count++;

    const char **words = reallocarray(*list, count + 2, sizeof *words);
    if (words == NULL)
        return fail_no_memory(failure);
    words[count] = word;
    words[count + 1] = NULL;
    *list = words;
    return CKPT_OK;
}

static ckpt_status
add_option(const char ***list, const char *name, const char *value, cli_failure *failure)
{
    ckpt_status status = add_word(list, name, failure);

    return status == CKPT_OK ? add_word(list, value, failure) : status;
}

static ckpt_status
take_option(const char ***list, const char *flag, char *text, cli_failure *failure)
{
    char *equals = strchr(text, '=');

    /* The text is not shown, since it may be a secret. */
    if (equals == NULL || equals == text)
        return fail(failure, CKPT_INVALID, "%s takes KEY=VALUE", flag);
    *equals = '\0';
    return add_option(list, text, equals + 1, failure);
}

static ckpt_status
take_word(parser *state, const char *word, cli_failure *failure)
{
    cli_command *command = state->command;

    if (command->verb != NULL) {
        const char **operands =
            reallocarray(command->operands, command->operand_count + 1, sizeof *operands);

        if (operands == NULL)
            return fail_no_memory(failure);
        operands[command->operand_count++] = word;
        command->operands = operands;
        return CKPT_OK;
    }
    if (strcmp(word, "help") == 0) {
        command->flags |= FLAG_HELP;
        return CKPT_OK;
    }
    for (const cli_verb *const *verb = state->verbs; *verb != NULL; verb++) {
        if (strcmp(word, (*verb)->name) == 0) {
            command->verb = *verb;
            return CKPT_OK;
        }
    }
    return fail(failure, CKPT_INVALID, "unknown command '%s'", word);
}

/* The text after '=' is not shown, since it may be a secret. */
static ckpt_status
refuse_name(const char *word, cli_failure *failure)
{
    return fail(failure, CKPT_INVALID, "unknown flag '%.*s'", (int)strcspn(word, "="), word);
}

static ckpt_status
refuse_flag(const char *word, cli_failure *failure)
{
    const cli_flag_info *info = find_flag(optopt);

    if (info != NULL)
        return fail(failure, CKPT_INVALID, "--%s takes %s", info->name,
                    info->value_name != NULL ? info->value_name : "no value");
    if (optopt != 0)
        return fail(failure, CKPT_INVALID, "unknown flag '-%c'", optopt);
    return refuse_name(word, failure);
}

/* `last` is the argument that getopt_long() last finished with. */
static ckpt_status
take(parser *state, int code, char *const *last, cli_failure *failure)
{
    const cli_flag_info *info = find_flag(code);
    const char *word =
        info != NULL && info->value_name != NULL && optarg == *last ? last[-1] : *last;

    if (code == CODE_OPERAND)
        return take_word(state, optarg, failure);
    if (info == NULL)
        return refuse_flag(word, failure);

    /* Refuse the abbreviations that getopt_long() accepts: a flag added later could make one
     * ambiguous. */
    if (code >= FIRST_LONG_CODE && !text_starts_with(word + strlen("--"), info->name))
        return refuse_name(word, failure);
    if (info->flag == FLAG_ID)
        return take_number(info->name, optarg, 0, &state->command->id, failure);
    if (info->flag == FLAG_KEEP)
        state->keep = optarg;
    if (info->flag == FLAG_OLDER_THAN)
        return take_duration(info, optarg, &state->command->older_than_ms, failure);
    if (info->flag == FLAG_IMMUTABLE)
        return add_word(&state->command->immutable, optarg, failure);
    if (info->flag == FLAG_ONLY)
        return add_word(&state->command->only, optarg, failure);
    if (info->flag == FLAG_META)
        return take_option(&state->command->meta, "--meta", optarg, failure);
    if (info->flag == FLAG_OPTION)
        return take_option(&state->command->options, "-o", optarg, failure);
    if (info->flag == FLAG_TARGET_OPTION)
        return take_option(&state->command->target_options, "--target-option", optarg, failure);
    if (info->flag == FLAG_EVERY)
        return take_duration(info, optarg, &state->command->every_ms, failure);
    if (info->flag == FLAG_CONFIG)
        return *optarg != '\0'
                   ? add_option(&state->command->options, "config_file", optarg, failure)
                   : fail(failure, CKPT_INVALID, "--config takes FILE");
    return CKPT_OK;
}

static ckpt_status
check_against_verb(const parser *state, cli_failure *failure)
{
    cli_command *command = state->command;
    const cli_verb *verb = command->verb;
    ckpt_status status = CKPT_OK;

    if (verb == NULL)
        return fail(failure, CKPT_INVALID, "no command given");
    for (const cli_flag_info *info = cli_flags; info->name != NULL; info++) {
        if ((command->flags & info->flag & ~(verb->flags | FLAGS_OF_EVERY_VERB)) != 0)
            return fail(failure, CKPT_INVALID, "'%s' does not take --%s", verb->name, info->name);
    }
    if ((command->flags & (FLAG_IMMUTABLE | FLAG_INCREMENTAL)) == FLAG_IMMUTABLE)
        return fail(failure, CKPT_INVALID, "--immutable needs --incremental");
    if (state->keep != NULL && take_number("keep", state->keep, verb->may_keep_none ? 0 : 1,
                                           &command->keep, failure) != CKPT_OK)
        return CKPT_INVALID;
    if (command->operand_count < verb->operand_count ||
        (command->operand_count > verb->operand_count && !verb->repeats_operand))
        return fail(failure, CKPT_INVALID, "usage: ckpt %s %s", verb->name, verb->operand_names);

    /* An empty operand is most likely an unset shell variable. It must not be taken for the current
     * folder. */
    for (size_t i = 0; i < command->operand_count; i++) {
        if (command->operands[i][0] == '\0')
            return fail(failure, CKPT_INVALID, "operand %zu of '%s' is empty", i + 1, verb->name);
    }
    for (size_t i = 0; i < command->operand_count && status == CKPT_OK; i++) {
        if (verb->has_folder && i != verb->url_operand)
            status = operand_check_folder(command->operands[i], verb->name, verb->operand_names,
                                          failure);
        else
            status = operand_check_url(command->operands[i], failure);
    }
    return status;
}

ckpt_status
command_parse(int argc, char **argv, const cli_verb *const *verbs, cli_command *command,
              cli_failure *failure)
{
    parser state = {.verbs = verbs, .command = command};
    ckpt_status status = CKPT_OK;
    int code;

    *command = (cli_command){0};
    describe_flags_to_getopt(&state);
    while ((code = getopt_long(argc, argv, state.letters, state.names, NULL)) != -1) {
        const cli_flag_info *info = find_flag(code);

        /* Keep recording flags after a mistake, so that a later --json applies to the error. */
        if (info != NULL)
            command->flags |= info->flag;
        if (status == CKPT_OK)
            status = take(&state, code, &argv[optind - 1], failure);
    }
    for (int i = optind; i < argc && status == CKPT_OK; i++)
        status = take_word(&state, argv[i], failure);

    if (status == CKPT_OK && (command->flags & (FLAG_HELP | FLAG_VERSION)) == 0)
        status = check_against_verb(&state, failure);

    if (status != CKPT_OK && command->verb != NULL)
        failure_advise(failure, "see 'ckpt %s --help'", command->verb->name);
    else if (status != CKPT_OK)
        failure_advise(failure, "see 'ckpt --help'");
    return status;
}

void
command_free(cli_command *command)
{
    free(command->operands);
    free(command->options);
    free(command->target_options);
    free(command->meta);
    free(command->immutable);
    free(command->only);
}
