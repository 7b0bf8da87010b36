/* Checks operands before anything is opened. They are not repeated, since a URL may hold keys. */
#include "cli/base/operand.h"

#include "cli/base/text.h"
#include "common/slip.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool
is_url(const char *text)
{
    return isalpha((unsigned char)text[0]) && text_starts_with(text + strcspn(text, ":/"), "://");
}

static bool
is_file_url(const char *text)
{
    return strncasecmp(text, "file:/", strlen("file:/")) == 0;
}

ckpt_status
operand_check_folder(const char *folder, const char *verb, const char *names, cli_failure *failure)
{
    bool is_slip;
    ckpt_slip slip;

    if (is_file_url(folder)) {
        const char *path = folder + strlen("file:");

        return fail(failure, CKPT_INVALID, "DIR is a plain path, not a URL; write %s",
                    path + strspn(path, "/") - 1);
    }
    is_slip = ckpt_slip_find(folder, &slip);
    if (is_url(folder) || (is_slip && slip.is_url))
        return fail(failure, CKPT_INVALID,
                    "DIR is a local folder, not a URL; the order is 'ckpt %s %s', and 'ckpt cp' "
                    "copies from one store to another",
                    verb, names);
    return is_slip ? fail(failure, CKPT_INVALID, "DIR %s", slip.text) : CKPT_OK;
}

/* A key may end in a space, so the plugin has to accept one. */
ckpt_status
operand_check_url(const char *url, cli_failure *failure)
{
    if ((is_url(url) || is_file_url(url)) && strchr(" \t\r\n", url[strlen(url) - 1]) != NULL)
        return fail(failure, CKPT_INVALID,
                    "the URL ends in a space or a line break; remove that, or add a '/' if it is "
                    "part of the name");
    return CKPT_OK;
}
