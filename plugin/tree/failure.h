/* Errors and warnings that name local files. A control code or a byte that is not UTF-8 becomes
 * \xNN, so that the file can still be found. */
#ifndef CKPT_TREE_FAILURE_H
#define CKPT_TREE_FAILURE_H

#include "base/observer.h"

#include <errno.h>

void ckpt_tree_set_error(ckpt_error **error, ckpt_status status, const char *format, ...)
    CKPT_PRINTF(3);
#define ckpt_tree_fail(error, status, ...) (ckpt_tree_set_error(error, status, __VA_ARGS__), status)

/* As ckpt_error_wrap(). */
ckpt_status ckpt_tree_wrap(ckpt_error **error, ckpt_status status, const char *format, ...)
    CKPT_PRINTF(3);

/* Sets "cannot `action` '`path`'" with the text of errno, which it keeps. */
void ckpt_set_file_error(ckpt_error **error, const char *action, const char *path);
#define ckpt_file_status(number) ((number) == ENOMEM ? CKPT_NO_MEMORY : CKPT_IO)
#define ckpt_fail_file(error, action, path)                                                        \
    (ckpt_set_file_error(error, action, path), ckpt_file_status(errno))

void ckpt_tree_warn(const ckpt_observer *observer, const char *format, ...) CKPT_PRINTF(2);

/* The text of an errno value. */
typedef struct {
    char text[128];
} ckpt_errno_text;

ckpt_errno_text ckpt_describe_errno(int number);

#endif
