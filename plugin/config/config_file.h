/* Parses a config file: one flat JSON object of options, with comments allowed. */
#ifndef CKPT_CONFIG_CONFIG_FILE_H
#define CKPT_CONFIG_CONFIG_FILE_H

#include "base/error.h"

/* Numbers (less any ".0") and booleans come as text, and null as NULL. Lines count from 1. */
typedef ckpt_status (*ckpt_config_visitor)(void *context, const char *name, const char *value,
                                           unsigned line, ckpt_error **error);

/* Visits the members in `length` bytes that are followed by a NUL. An error begins with `path` and
 * the line. It quotes nothing from the text, since any of that may be a secret. */
ckpt_status ckpt_config_parse(const char *text, size_t length, const char *path,
                              ckpt_config_visitor visit, void *context, ckpt_error **error);

/* The same for a file or a pipe. One that cannot be read is CKPT_INVALID. */
ckpt_status ckpt_config_read(const char *path, ckpt_config_visitor visit, void *context,
                             ckpt_error **error);

#endif
