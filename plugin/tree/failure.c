#include "tree/failure.h"

#include "base/text.h"
#include "common/escape.h"

#include <errno.h>
#include <string.h>

enum { MESSAGE_BYTES = 2048, LONGEST_SHOWN_PATH = 1024 };

static const char *
escape(const char *text, char escaped[MESSAGE_BYTES])
{
    escaped[0] = '\0';
    for (size_t at = 0; *text && at + CKPT_ESCAPED_SIZE <= MESSAGE_BYTES;
         at += strlen(escaped + at))
        text = ckpt_escape_first(text, false, escaped + at);
    return escaped;
}

void
ckpt_tree_set_error(ckpt_error **error, ckpt_status status, const char *format, ...)
{
    char text[MESSAGE_BYTES];
    char escaped[MESSAGE_BYTES];

    CKPT_FORMAT_INTO(text, format);
    ckpt_error_set(error, status, "%s", escape(text, escaped));
}

ckpt_status
ckpt_tree_wrap(ckpt_error **error, ckpt_status status, const char *format, ...)
{
    char text[MESSAGE_BYTES];
    char escaped[MESSAGE_BYTES];

    CKPT_FORMAT_INTO(text, format);
    return ckpt_error_wrap(error, status, "%s", escape(text, escaped));
}

void
ckpt_set_file_error(ckpt_error **error, const char *action, const char *path)
{
    int cause = errno;
    bool is_full = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
    size_t hidden = strlen(path) - ckpt_min(strlen(path), LONGEST_SHOWN_PATH);

    ckpt_tree_set_error(error, ckpt_file_status(cause), "cannot %s '%s%s': %s%s", action,
                        hidden ? "..." : "", path + hidden, ckpt_describe_errno(cause).text,
                        is_full ? "; make room or choose another file system" : "");
    errno = cause;
}

void
ckpt_tree_warn(const ckpt_observer *observer, const char *format, ...)
{
    char text[MESSAGE_BYTES];
    char escaped[MESSAGE_BYTES];

    CKPT_FORMAT_INTO(text, format);
    ckpt_log(observer, CKPT_LOG_WARNING, "%s", escape(text, escaped));
}

ckpt_errno_text
ckpt_describe_errno(int number)
{
    ckpt_errno_text result;
    char room[sizeof result.text];

    ckpt_text_copy(result.text, sizeof result.text, strerror_r(number, room, sizeof room));
    return result;
}
