/* Prints results, notes, errors and the status line. */
#include "cli/base/output.h"

#include "cli/base/plugin.h"
#include "cli/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool use_json;
static int status_line_width; /* Guarded by the lock of stderr. */

void
output_init(void)
{
    /* Open /dev/null on each closed standard descriptor, or a socket or restored file could take
     * its number and receive our output. It is read-only, so that writing still fails. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY);
    }
    setvbuf(stderr, NULL, _IOLBF, 0);
}

void
output_use_json(void)
{
    use_json = true;
}

bool
output_is_json(void)
{
    return use_json;
}

ckpt_status
output_json(cJSON *result, bool is_built, cli_failure *failure)
{
    if (!json_put(result, is_built, "}\n", stdout))
        return fail_no_memory(failure);
    return output_flush(failure);
}

ckpt_status
output_checkpoint(const ckpt_checkpoint_info *info, cli_failure *failure)
{
    if (use_json)
        return output_json(json_checkpoint(info), true, failure);

    /* Escape the pointer only on a terminal: a script needs the exact bytes to pass it back. */
    if (isatty(STDOUT_FILENO))
        text_put_printable(info->pointer, stdout);
    else
        fputs(info->pointer, stdout);
    putchar('\n');
    return output_flush(failure);
}

ckpt_status
output_flush(cli_failure *failure)
{
    if (fflush(stdout) != 0)
        return fail(failure, CKPT_IO, "cannot write to standard output: %s", strerror(errno));
    if (ferror(stdout))
        return fail(failure, CKPT_IO, "cannot write to standard output");
    return CKPT_OK;
}

void
output_status_line(const char *line)
{
    flockfile(stderr);
    if (status_line_width > 0 || line[0] != '\0') {
        /* Spaces erase the old line on any terminal. */
        fprintf(stderr, "\r%-*s\r", status_line_width, line);
        fflush(stderr);
        status_line_width = (int)strlen(line);
    }
    funlockfile(stderr);
}

/* `status_name` is NULL for a note. */
static void
put_message(const char *status_name, const char *message)
{
    bool is_written = false;

    flockfile(stderr);
    output_status_line("");
    if (use_json) {
        cJSON *object = cJSON_CreateObject();
        bool is_built =
            (status_name == NULL || cJSON_AddStringToObject(object, "error", status_name)) &&
            cJSON_AddStringToObject(object, "message", message);

        is_written = json_put(object, is_built, "}\n", stderr);
    }
    if (!is_written) {
        fputs("ckpt: ", stderr);
        text_put_line(message, stderr);
    }
    funlockfile(stderr);
}

void
output_note(const char *format, ...)
{
    va_list arguments;
    char *message;

    va_start(arguments, format);
    if (vasprintf(&message, format, arguments) >= 0) {
        put_message(NULL, message);
        free(message);
    }
    va_end(arguments);
}

bool
output_skipped(cJSON *array, const ckpt_finding *finding)
{
    cJSON *entry = json_add_entry(array);

    output_note("warning: skipped '%s', which cannot be restored: %s", finding->url,
                finding->reason);
    return json_add_text(entry, "pointer", finding->url) &&
           json_add_text(entry, "reason", finding->reason);
}

void
output_warning(const cli_failure *failure)
{
    char *message = failure_message(failure);

    output_note("warning: %s", message != NULL ? message : "out of memory");
    free(message);
}

static const char *
name_of_status(ckpt_status status)
{
    if (ckpt != NULL)
        return ckpt->error->status_name(status);

    /* Before the plugin is loaded, only these three statuses occur. */
    if (status == CKPT_NO_MEMORY)
        return "no_memory";
    return status == CKPT_INVALID ? "invalid" : "io";
}

void
output_error(const cli_failure *failure, ckpt_status status)
{
    char *message = failure_message(failure);

    put_message(name_of_status(status), message != NULL ? message : "out of memory");
    free(message);
}
