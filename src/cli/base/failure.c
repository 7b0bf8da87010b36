/* Builds the text of a failure. output.c prints it. */
#include "cli/base/failure.h"

#include "cli/base/plugin.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Join two texts, of which either may be NULL. Gives NULL when both are, or without memory. */
static char *
join(const char *first, const char *separator, const char *second)
{
    char *joined;

    if (first == NULL)
        return second != NULL ? strdup(second) : NULL;
    if (second == NULL)
        return strdup(first);
    return asprintf(&joined, "%s%s%s", first, separator, second) < 0 ? NULL : joined;
}

/* A NULL `replacement` means that memory ran out, so the old text is kept. */
static void
replace(char **text, char *replacement)
{
    if (replacement == NULL)
        return;
    free(*text);
    *text = replacement;
}

ckpt_status
fail(cli_failure *failure, ckpt_status status, const char *format, ...)
{
    va_list arguments;
    char *words;

    va_start(arguments, format);
    if (vasprintf(&words, format, arguments) >= 0) {
        replace(&failure->context, join(words, ": ", failure->context));
        free(words);
    }
    va_end(arguments);
    return status;
}

ckpt_status
fail_errno(cli_failure *failure, const char *action, const char *path)
{
    int cause = errno;

    fail(failure, CKPT_IO, "cannot %s '%s': %s", action, path, strerror(cause));
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        failure_advise(failure, "make room or choose another file system");
    return CKPT_IO;
}

ckpt_status
fail_no_memory(cli_failure *failure)
{
    return fail(failure, CKPT_NO_MEMORY, "out of memory");
}

void
failure_advise(cli_failure *failure, const char *format, ...)
{
    va_list arguments;
    char *words;

    va_start(arguments, format);
    if (vasprintf(&words, format, arguments) >= 0) {
        replace(&failure->advice, join(failure->advice, "; ", words));
        free(words);
    }
    va_end(arguments);
}

void
failure_clear(cli_failure *failure)
{
    free(failure->context);
    free(failure->advice);
    if (failure->cause != NULL)
        ckpt->error->free(failure->cause);
    *failure = (cli_failure){0};
}

ckpt_status
failure_dismiss(cli_failure *failure)
{
    failure_clear(failure);
    return CKPT_OK;
}

char *
failure_message(const cli_failure *failure)
{
    const char *cause = failure->cause != NULL ? ckpt->error->message(failure->cause) : NULL;
    char *account = join(failure->context, ": ", cause);
    char *message = join(account, "; ", failure->advice);

    free(account);
    return message;
}

int
failure_exit_status(ckpt_status status)
{
    switch (status) {
    case CKPT_OK:
        return 0;
    case CKPT_INVALID:
        return 2;
    case CKPT_NOT_FOUND:
        return 3;
    case CKPT_CONFLICT:
        return 4;
    case CKPT_DAMAGED:
        return 5;
    case CKPT_OUTCOME_UNKNOWN:
        return 6;
    default:
        return 1;
    }
}
